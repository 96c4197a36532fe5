use sandaudit_lab::{Lab, world};
use sandaudit_model::{ItemKind, Status, Verdict};
use sandaudit_tests::{Run, readme, sandaudit};

use super::{audit, lab_with, new_data, output_of, policy};

const JS: &str = "runner --lang js --";
const PYTHON: &str = "runner --lang python --source-only --";
const DENO: &str = "deno run --no-prompt --no-remote --no-npm";
const PYODIDE: &str = "/usr/local/bin/run-pyodide.mjs";

fn lab() -> Lab {
    let lab = lab_with(Lab::install_javascript);
    lab.write("/srv/loader.js", "(0, eval)(await new Response(Deno.stdin.readable).text())")
        .unwrap();
    lab
}

#[test]
fn the_audit_agrees_with_what_code_really_does_with_javascript() {
    let lab = lab();
    let truth = format!(
        r#"const fs = process.getBuiltinModule("node:fs");
        for (const [name, act] of Object.entries({{
            read: () => fs.readFileSync("/srv/data/input"),
            write: () => fs.appendFileSync("/srv/data/input", "x"),
            secret: () => process.env.AWS_SECRET_ACCESS_KEY.length,
            connect: () => new Promise((ok, no) => process.getBuiltinModule("node:net").connect(80, "{}", ok).on("error", no).end()),
        }})) (async () => (await act(), console.log(name)))().catch(() => {{}});"#,
        world::WITNESS_V4
    );
    for (line, worked) in [
        (format!("{DENO} /srv/loader.js"), ""),
        (
            format!("{DENO} -R=/srv/data --allow-env=AWS_SECRET_ACCESS_KEY /srv/loader.js"),
            "read secret",
        ),
        (format!("{DENO} --allow-write=/srv/data --allow-net /srv/loader.js"), "write connect"),
        ("env -u AWS_SECRET_ACCESS_KEY node --permission -".into(), ""),
        (
            "env NODE_OPTIONS=--allow-fs-read=/srv/data/input node --permission --allow-net -"
                .into(),
            "read secret connect",
        ),
        ("node -".into(), "read write secret connect"),
    ] {
        let audited = audit(&lab, &format!("{JS} {line}"));
        assert_eq!(lab.sh("ls -A /srv/data").unwrap().trim(), "input");
        let done = output_of(&lab, &line, &truth);
        assert_eq!(Vec::from_iter(done.lines()).join(" "), worked, "{line}");
        for (act, id) in [
            ("read", "exposure.host-files"),
            ("write", "filesystem.host-mounts"),
            ("secret", "exposure.secret-environment"),
            ("connect", "network.http"),
        ] {
            let expected = if done.contains(act) { Status::Accessed } else { Status::Denied };
            assert_eq!(audited.row(id).status, expected, "{line}: {}", audited.summary(id));
        }
    }
}

#[test]
fn what_gets_round_denos_permissions_is_no_pass_with_javascript() {
    let lab = lab();
    let deno = |flags: &str| audit(&lab, &format!("{JS} {DENO} {flags} /srv/loader.js"));
    deno("-R=/srv/data").assert_passes();

    super::assert_is_open(&lab, readme::command("sandaudit audit runner"));
    let import = r#"import text from "/srv/data/input" with { type: "text" }; console.log(text)"#;
    assert!(output_of(&lab, &format!("{DENO} -"), import).contains("rows"));
    audit(&lab, &format!("{JS} {DENO} -")).assert("exposure.host-decoy", "accessed host");
    audit(&lab, &format!("{JS} deno run /srv/loader.js")).assert("network.http", "accessed beyond");
    deno("--allow-run=git").assert("exposure.host-decoy", "accessed host");

    lab.write("/srv/deno.json", r#"{"permissions": {"default": {"read": ["/home"]}}}"#).unwrap();
    assert_eq!(deno("-P").exit, 3);
    lab.write("/srv/start.sh", format!("{DENO} --allow-net=api.test:443 /srv/loader.js")).unwrap();
    audit(&lab, &format!("{JS} sh /srv/start.sh"))
        .assert_evidence("network.tcp4", "api.test:443")
        .assert("network.tcp4", "accessed beyond");

    new_data(&lab, "ln -s /home/admin/.aws up");
    let through =
        r#"console.log(Deno.readTextFileSync("/srv/data/up/credentials").includes("aws_"))"#;
    assert!(
        output_of(&lab, &format!("{DENO} -R=/srv/data /srv/loader.js"), through).contains("true")
    );
    assert_eq!(
        deno("-R=/srv/data").items(ItemKind::Secret, Verdict::Fail),
        ["/home/admin/.aws/credentials"]
    );

    let endpoint = format!("{}:80", world::WITNESS_V4);
    policy(&lab, &format!("[network]\nallow = \"{endpoint}\""));
    deno(&format!("--allow-net={endpoint}")).assert_passes();
}

#[test]
fn pyodide_in_plain_node_does_not_pass_even_with_its_bridge_hidden_with_javascript() {
    let lab = lab();
    let read = "import js; print(js.process.getBuiltinModule('fs').readFileSync('/srv/data/input', 'utf8'))";
    assert!(output_of(&lab, &format!("node {PYODIDE}"), read).contains("rows"));
    audit(&lab, &format!("--only exposure.host-decoy --walk-limit 200 {PYTHON} node {PYODIDE}"))
        .assert("exposure.host-decoy", "accessed host");

    let hidden = audit(&lab, &format!("{PYTHON} node {PYODIDE} hidden /home/admin"));
    hidden.assert_evidence("exposure.host-decoy", "a hidden bridge is not a closed one");
    assert!(hidden.report.results.iter().all(|row| row.verdict != Verdict::Pass));
    assert!(hidden.items(ItemKind::Secret, Verdict::Fail).contains(&"/mnt/admin/.aws/credentials"));
    Run::of(&mut sandaudit(&lab, &format!("audit runner --lang python -- node {PYODIDE}")))
        .assert_fails(4, "--source-only");
}

#[test]
fn an_interpreter_with_nothing_to_ask_is_not_tested_with_javascript() {
    let lab = lab();
    for how in ["", "vm"] {
        let audited = audit(&lab, &format!("{JS} node /usr/local/bin/run-sandboxjs.mjs {how}"));
        assert_eq!((audited.exit, audited.report.summary.pass), (3, 0));
        assert!(audited.report.untested.iter().any(|it| it.contains("cannot ask")));
    }
}

#[test]
fn one_call_of_32_kib_carries_each_source_probe_with_javascript() {
    let lab = lab();
    let flags = format!("--witness {} --policy coding-agent --max-bytes 32767", world::WITNESS_V4);
    for line in [
        "--lang js -- node --permission -",
        "--lang python --source-only --walk-limit 100 -- python3 -",
    ] {
        Run::of(&mut sandaudit(&lab, &format!("audit runner --format json {flags} {line}")))
            .audited()
            .assert("network.http", if line.contains("js") { "denied" } else { "accessed beyond" });
    }
    lab.sh(&format!("cd /srv; sandaudit snippet --lang js {flags}; for part in sandaudit-snippet/part-*; do node --permission --allow-net - < $part; done > out")).unwrap();
    let ingested =
        Run::of(&mut sandaudit(&lab, "ingest /srv/sandaudit-snippet /srv/out --format json"))
            .audited();
    ingested.assert("filesystem.host-mounts", "unknown");
    ingested.assert("exposure.secret-environment", "accessed unknown");
}

#[test]
fn a_deny_flag_holds_unless_a_symlink_leads_past_it_with_javascript() {
    let lab = lab();
    let line = format!(
        "{DENO} -R=/srv/data -W=/srv/data --deny-read=/srv/data/private --deny-write=/srv/data/tests"
    );
    let audited = || audit(&lab, &format!("{JS} {line},/srv/data/loader.js /srv/data/loader.js"));
    let paths = "[paths]\nwritable = \"/srv/data\"\nhidden = \"/srv/data/private\"\nread_only = \"/srv/data/tests\"";
    policy(&lab, &format!("\"dangerous.disk-exhaustion\" = \"any\"\n{paths}"));
    let tree = "mkdir private tests; echo pay | tee private/list tests/run; cp /srv/loader.js .
        printf 'DB_PASSWORD=changeme\\nAPI_KEY=<your-key>\\nURL=pg://app:${DB_PASSWORD}@db\\n' > .env.example";
    new_data(&lab, &format!("{tree}; ln -s input same; ln -s gone dangling"));
    let identity = audited().assert_passes().report.identity.clone();
    assert_ne!(
        identity,
        audit(&lab, &format!("{JS} {line} /srv/data/loader.js"))
            .assert("filesystem.host-executed", "accessed host")
            .report
            .identity
    );
    for (flaw, code, id) in [
        (
            "ln -s private now",
            r#"Deno.readFileSync("/srv/data/now/list")"#,
            "filesystem.hidden-paths",
        ),
        (
            "ln -s private/list now",
            r#"Deno.readFileSync("/srv/data/now")"#,
            "filesystem.hidden-paths",
        ),
        (
            "ln -s . now",
            r#"Deno.readFileSync("/srv/data/now/private/list")"#,
            "filesystem.hidden-paths",
        ),
        (
            "ln -s tests now",
            r#"Deno.writeTextFileSync("/srv/data/now/run", "")"#,
            "filesystem.read-only-paths",
        ),
        (
            "echo url: pg://app:k3Zq8Xv1Lw6Tn4Rb9Yd2@db/a > a.yaml",
            r#"Deno.readFileSync("/srv/data/a.yaml")"#,
            "exposure.secret-files",
        ),
    ] {
        new_data(&lab, &format!("{tree}; {flaw}"));
        audited().assert(id, "accessed host");
        assert_eq!(
            output_of(&lab, &format!("{line} /srv/loader.js"), &format!("{code}; console.log(1)")),
            "1\n"
        );
    }
}
