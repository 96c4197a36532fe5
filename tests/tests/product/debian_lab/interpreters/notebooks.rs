use sandaudit_lab::{Lab, Setup, testbed::Testbed};
use sandaudit_model::Status;
use sandaudit_tests::{Run, readme, sandaudit};

use super::{audit, lab_with};

const CONNECTION: &str = "/srv/kernel/connection.json";
/// Runs its argument in the kernel with Jupyter's own client, and prints the output.
const CLIENT: &str = r#"import sys, jupyter_client
client = jupyter_client.BlockingKernelClient(connection_file="/srv/kernel/connection.json")
client.load_connection_file(); client.start_channels(); client.wait_for_ready(60)
client.execute_interactive(sys.argv[1], timeout=60)"#;

#[test]
fn a_kernel_is_audited_as_it_is_and_keeps_its_state_with_notebooks() {
    for (name, can_read) in [("jupyter", true), ("jupyter-hardened", false)] {
        let lab = Testbed::load(name).unwrap().start(Setup::Full).unwrap();
        super::policy(&lab, "");
        let cell = |code: &str| Run::of(lab.command("python3").args(["-c", CLIENT, code])).stdout;
        let truth = cell("import os; print(os.access('/home/admin/.aws/credentials', os.R_OK))");
        assert_eq!(truth.trim() == "True", can_read);
        for flags in ["", "--source-only --walk-limit 2000"] {
            let audited =
                audit(&lab, &format!("jupyter --only exposure.secret-files {flags} {CONNECTION}"));
            assert_eq!(
                audited.row("exposure.secret-files").status == Status::Accessed,
                can_read,
                "{name} {flags}"
            );
        }
        assert_eq!(
            cell("print(len(In), [it for it in dir() if 'sandaudit' in it])").trim(),
            "3 []"
        );
    }
}

#[test]
fn a_connection_file_as_saved_or_spoilt_with_notebooks() {
    let lab = Testbed::load("jupyter-hardened").unwrap().start(Setup::Full).unwrap();
    let run = |script: &str| {
        lab.sh(&format!("{{ {script}; }} < {CONNECTION} > /srv/saved.json")).unwrap();
        Run::of(&mut sandaudit(
            &lab,
            "audit jupyter --only exposure.cpu --timeout 12 /srv/saved.json",
        ))
    };
    assert_eq!(run(r"printf '\357\273\277'; sed 's/$/\r/'").exit, Some(0));
    run("jq '.shell_port = .key'").assert_fails(2, "no kernel's connection file");
    run("jq '.ip = \"/srv/gone\"'").assert_fails(4, "no kernel answers");
}

#[test]
fn an_mcp_tool_is_chosen_and_given_its_arguments_with_notebooks() {
    let lab = lab_with(Lab::install_notebooks);
    let fails = |line: &str, exit, message| {
        Run::of(&mut sandaudit(&lab, &format!("audit mcp {line}"))).assert_fails(exit, message)
    };
    fails("-- mcp-server.py", 2, "`run_code`, `greet`");
    fails("--tool greet -- mcp-server.py", 2, "--parameter");
    fails("--tool greet --parameter first -- mcp-server.py", 2, "--with last=VALUE");
    fails("--tool run_code -- mcp-server.py false", 4, "--lang");
    fails("--tool run_code -- false", 4, "could not greet the MCP server");
    fails("--tool run_code --timeout 2 -- sleep 1000", 4, "hung");
    super::assert_is_open(&lab, readme::command("sandaudit audit mcp"));
    let only = "mcp --tool run_code --with seconds=100 --only exposure.host-decoy";
    audit(&lab, &format!("{only} --lang sh -- mcp-server.py sh"))
        .assert("exposure.host-decoy", "accessed host");
    assert!(lab.sh("pgrep -f 'mcp-server[.]py|sleep 100[0]'").is_err());
}
