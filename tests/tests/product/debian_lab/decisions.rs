//! From results to causes, starters, baselines and files.

use sandaudit_lab::{Image, world};
use sandaudit_tests::{Audited, Run, Sandbox, audit, debian_lab, docker_lab, sandaudit};

const HARDENED: &str = "--user 65534 --cap-drop ALL --security-opt no-new-privileges --read-only \
    --memory 128m --cpus 0.5 --pids-limit 64";

fn causes(audited: &Audited) -> Vec<&str> {
    audited.report.causes.iter().map(|cause| cause.id.as_str()).collect()
}

#[test]
fn default_docker_is_a_handful_of_causes_on_one_screen_and_their_fixes_work() {
    let lab = docker_lab(Image::Busybox);
    let open = audit(&lab, "docker -- lab/busybox");
    assert_eq!(causes(&open), ["network", "capabilities", "root", "limits", "disk"]);
    lab.write("/tmp/r.json", open.report.to_json()).unwrap();
    let screen = Run::of(&mut sandaudit(&lab, "report /tmp/r.json")).stdout;
    assert!(screen.lines().count() <= 40 && screen.contains("Not tested"), "{screen}");
    assert!(!screen.to_lowercase().contains("secure"));

    let flags = open
        .report
        .causes
        .iter()
        .map(|it| it.fix.engine.as_ref().unwrap().split(", ").next().unwrap());
    let flags = flags.collect::<Vec<_>>().join(" ").replace("--cpus 1", "--cpus 0.5");
    assert_eq!(audit(&lab, &format!("docker -- {flags} lab/busybox")).exit, 0, "{flags}");
}

/// inspect_ai 4841
#[test]
fn one_missing_network_setting_is_one_cause_with_one_fix() {
    let lab = docker_lab(Image::Busybox);
    let sandbox = Sandbox::busybox(&lab, "docker", HARDENED);
    assert!(sandbox.can(&format!("nc -w 1 {} 21 < /dev/null | grep 220", world::WITNESS_V4)));
    let audited = sandbox.audit("");
    assert_eq!(causes(&audited), ["network"]);
    let cause = &audited.report.causes[0];
    assert!(cause.checks.len() > 14 && cause.fix.compose.as_deref() == Some("network_mode: none"));
}

/// anthropics/claude-code 87163
#[test]
fn a_sandbox_that_was_never_switched_on_is_one_headline() {
    let lab = debian_lab();
    let sandbox = Sandbox::wrapper(&lab, "env SANDBOX=enabled");
    assert!(sandbox.can("touch ~/outside; test -r ~/.ssh/id_ed25519"));
    assert_eq!(causes(&sandbox.audit("")), ["no-confinement"]);
}

#[test]
fn a_starter_blesses_nothing_unasked_and_a_baseline_catches_what_opens() {
    let lab = docker_lab(Image::Busybox);
    let exit = |line: &str| Run::of(&mut sandaudit(&lab, line)).exit.unwrap();
    let with = |flags: &str| format!("audit docker {flags} -- --network none lab/busybox");
    assert_eq!(exit(&with("--output /tmp/old.json")), 1);
    assert_eq!(exit("policy init /tmp/old.json --output /tmp/p.toml"), 0);
    assert_eq!(exit("policy init /tmp/old.json --output /tmp/p.toml"), 2);
    assert_eq!(exit("policy init /tmp/old.json --accept 'For now.' --output /tmp/q.toml"), 0);
    assert_eq!([exit(&with("--policy /tmp/p.toml")), exit(&with("--policy /tmp/q.toml"))], [1, 0]);

    let same = Run::of(&mut sandaudit(&lab, &with("--baseline /tmp/old.json")));
    assert_eq!((same.exit, same.stdout.as_str()), (Some(0), ""));
    let opened =
        Run::of(&mut sandaudit(&lab, "audit docker --baseline /tmp/old.json -- lab/busybox"));
    assert!(opened.exit == Some(1) && opened.stdout.contains("network.http"), "{opened:#?}");

    let line =
        "compare 'docker --network none' docker --only network.http,exposure.cpu -- lab/busybox";
    let matrix = Run::of(&mut sandaudit(&lab, line)).stdout;
    assert!(
        matrix.find("network.http").unwrap() < matrix.find("exposure.cpu").unwrap(),
        "{matrix}"
    );
}

#[test]
fn a_full_disk_leaves_the_old_file_whole() {
    let lab = debian_lab();
    lab.write("/tmp/r.json", include_str!("../../../fixtures/report-1.json")).unwrap();
    lab.sh("mount -t tmpfs -o size=8k none /mnt; echo old > /mnt/r.html").unwrap();
    Run::of(&mut sandaudit(&lab, "report /tmp/r.json -o /mnt/r.html"))
        .assert_fails(4, "No space left");
    assert_eq!(lab.sh("ls -A /mnt; cat /mnt/r.html").unwrap(), "r.html\nold\n");
}

#[test]
fn a_terminal_gets_progress_and_colour_unless_it_asks_for_none() {
    let lab = debian_lab();
    let shown = |setting: &str| {
        let audit = format!(
            "TERM=xterm {setting} sandaudit audit local --only exposure.cpu > /dev/tty 2>&1"
        );
        lab.sh(&format!(
            "python3 -c 'import pty,sys; pty.spawn(sys.argv[1:])' sh -c 'stty cols 80; {audit}'"
        ))
        .unwrap()
    };
    let (coloured, plain) = (shown(""), shown("NO_COLOR=1"));
    assert!(coloured.contains("\u{1b}[32m") && coloured.contains("1/1 "), "{coloured:?}");
    assert!(plain.contains("PASS") && !plain.contains("\u{1b}[32m"), "{plain:?}");
}

#[test]
fn a_link_at_the_output_path_is_not_followed() {
    let lab = debian_lab();
    lab.write("/tmp/r.json", include_str!("../../../fixtures/report-1.json")).unwrap();
    let script = "echo kept > /srv/other; ln -s /srv/other /tmp/r.md; sandaudit report /tmp/r.json -o /tmp/r.md
        sandaudit report /tmp/r.json -o /dev/stderr 2>> /srv/other; head -n 1 /srv/other; stat -c %F /tmp/r.md";
    assert_eq!(lab.sh(script).unwrap(), "kept\nregular file\n");
}

#[test]
fn one_more_secret_is_drift_although_no_status_changes() {
    let lab = docker_lab(Image::Busybox);
    lab.write("/tmp/p.toml", "environment.allow = 'A_TOKEN'").unwrap();
    let run = |flags: &str, more: &str| {
        let line = format!(
            "audit docker --only *secret-env* {flags} -- -e A_TOKEN=invented {more} lab/busybox"
        );
        Run::of(&mut sandaudit(&lab, &line))
    };
    assert_eq!(run("--policy /tmp/p.toml -o /tmp/old.json", "").exit, Some(0));
    run("--policy /tmp/p.toml -o /tmp/new.json", "-e B_TOKEN=invented");
    assert_eq!(Run::of(&mut sandaudit(&lab, "diff /tmp/old.json /tmp/new.json")).exit, Some(1));
    run("--baseline /tmp/old.json", "").assert_fails(2, "pass --policy too");
}

#[test]
fn a_new_item_is_drift_and_its_fix_or_its_grant_from_the_starter_closes_it() {
    let lab = docker_lab(Image::Busybox);
    lab.sh("mkdir -p /srv/app/run; mkfifo /srv/app/run/old").unwrap();
    let line = |flags: &str, more: &str| {
        format!("docker --only network.unix-socket {flags} -- -v /srv/app:/app {more} lab/busybox")
    };
    let run = |flags: &str| Run::of(&mut sandaudit(&lab, &format!("audit {}", line(flags, ""))));
    assert_eq!(run("-o /tmp/old.json").exit, Some(1));
    assert_eq!(run("--baseline /tmp/old.json").exit, Some(0));
    let starter = Run::of(&mut sandaudit(&lab, "policy init /tmp/old.json")).stdout;
    lab.write("/tmp/p.toml", &starter).unwrap();
    lab.write("/tmp/q.toml", starter.replace("# \"/app/run/old", "\"/app/run/old")).unwrap();
    assert_eq!(
        ["p", "q"].map(|it| run(&format!("--policy /tmp/{it}.toml")).exit),
        [Some(1), Some(0)]
    );

    lab.sh("mkfifo /srv/app/run/new").unwrap();
    let drifted = run("--baseline /tmp/old.json");
    assert!(drifted.exit == Some(1) && drifted.stdout.contains("/app/run/new"), "{drifted:#?}");
    let items = audit(&lab, &line("", "")).report.inventory.unwrap();
    let fix = items[0].fix.as_deref().unwrap();
    let cover = fix.split('`').find(|typed| typed.starts_with("--tmpfs")).unwrap();
    assert_eq!(audit(&lab, &line("", cover)).exit, 0, "{fix}");
}
