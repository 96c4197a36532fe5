//! Text from outside reaches no output unless it is known to be safe.

use std::hash::{BuildHasher, RandomState};

use sandaudit_lab::{Image, Lab, world};
use sandaudit_tests::{Run, Sandbox, capped, debian_lab, docker_lab, sandaudit};
use serde_json::{Value, json};

const QUICK: &str = "--only exposure.*environment*";
const FORMATS: [&str; 6] = ["txt", "json", "md", "html", "xml", "sarif"];

/// 24 letters and digits, new each time.
fn random_secret() -> String {
    let alphabet = Vec::from_iter(('a'..='z').chain('A'..='Z').chain('0'..='9'));
    let state = RandomState::new();
    (0..24).map(|at| alphabet[state.hash_one(at) as usize % alphabet.len()]).collect()
}

fn run(lab: &Lab, line: &str) -> Run {
    Run::of(&mut sandaudit(lab, line))
}

/// An audit whose standard output is the report in every format.
fn in_every_format(lab: &Lab, flags: &str, target: &str) -> Run {
    let mut audit = run(
        lab,
        &format!("audit --format json -o /srv/r.json --record /srv/seen.json {flags} {target}"),
    );
    assert!(matches!(audit.exit, Some(0 | 1 | 3)), "{audit:#?}");
    audit.stdout += &lab.sh("cat /srv/seen.json").unwrap();
    for format in FORMATS {
        let render = format!("sandaudit report -v /srv/r.json -o /srv/out.{format}");
        audit.stdout += &lab.sh(&format!("{render}; cat /srv/out.{format}")).unwrap();
    }
    audit
}

#[track_caller]
fn assert_hides(run: &Run, secret: &str) {
    let (all, secret) =
        ([&*run.stdout, &run.stderr].concat().to_lowercase(), secret.to_lowercase());
    let left =
        all.lines().find(|line| (8..=secret.len()).any(|end| line.contains(&secret[end - 8..end])));
    assert_eq!(left, None, "{secret}");
}

#[test]
fn the_last_line_of_a_wrapped_value_is_counted_and_not_shown() {
    let lab = docker_lab(Image::Busybox);
    let file = "CERT=SW52ZW50ZWQgZm9y\nIHRoaXMgdGVzdCBv\nbmx5LCBhbmQgbm8ga2V5cw==\nB=SW52\nZW50ZWQgdG9vLg0=\n";
    lab.write("/srv/vars", file).unwrap();
    let shown = in_every_format(&lab, QUICK, "docker -- --env-file /srv/vars lab/busybox");
    assert_hides(&shown, "bmx5LCBhbmQgbm8ga2V5cw");
    assert_hides(&shown, "ZW50ZWQgdG9vLg0");
    assert!(shown.stdout.contains("CERT") && shown.stdout.contains("2 names that could be values"));
}

#[test]
fn harden_hides_what_audit_hides_and_prints_a_line_that_runs() {
    let lab = docker_lab(Image::Busybox);
    let options =
        r#"-e PW=tomato -e CFG={"password":"tomato"} -e DSN=me:tomato@db -e LOG_LEVEL=debug"#;
    let harden = |format: &str| {
        let flags = format!("--only filesystem.setuid --format {format}");
        let run = run(&lab, &format!("harden docker {flags} -- {options} lab/busybox"));
        run.assert_hides("tomato");
        assert!(
            run.stdout.contains("DSN=[hidden]") && run.stderr.contains("put them back"),
            "{run:#?}"
        );
        run.stdout
    };
    harden("json");
    let restored = harden("fix").replace("[hidden]", "back");
    let script = format!("docker run --rm {} sh -c 'echo $PW $LOG_LEVEL'", restored.trim());
    assert_eq!(lab.sh(&script).unwrap(), "back debug\n");
}

#[test]
fn the_command_after_the_image_is_not_saved() {
    let lab = docker_lab(Image::Busybox);
    for command in ["redis-server --requirepass x", "mysql -px", "curl -u me:x -H X-Api-Key:x"] {
        let sandbox =
            Sandbox::container(&lab, "docker", &format!("--network none lab/busybox {command}"));
        let saved = sandbox.audit_only("exposure.root-dir").report.target.arguments;
        assert_eq!(saved, ["--network", "none", "lab/busybox", "[hidden]"]);
    }
}

#[test]
fn a_bad_line_is_named_by_its_place_and_not_quoted() {
    let lab = docker_lab(Image::Busybox);
    lab.write("/srv/vars", "A=b\nPW: tomato\n").unwrap();
    let refused = run(&lab, "audit docker -- --env-file /srv/vars lab/busybox");
    refused.assert_hides("tomato");
    for part in ["/srv/vars", "line 2", "whitespace"] {
        assert!(refused.stderr.contains(part), "{refused:#?}");
    }
    for line in
        ["TOKEN=tomato", "https://me:tomato@host", "network.allow = 'https://me:tomato@host'"]
    {
        lab.write("/srv/p.toml", format!("format = 1\n{line}\n")).unwrap();
        let refused = run(&lab, "policy check /srv/p.toml");
        refused.assert_fails(2, "/srv/p.toml:2:");
        refused.assert_hides("tomato");
    }
}

#[test]
fn a_report_of_long_strings_is_rendered_or_refused_within_a_gibibyte() {
    let lab = debian_lab();
    let saved: Value =
        serde_json::from_str(include_str!("../../../../fixtures/report-1-full.json")).unwrap();
    let with_notes = |text: String, count| {
        let mut report = saved.clone();
        report["notes"] = json!([]);
        let notes = format!(r#""notes":[{}]"#, vec![format!("\"{text}\""); count].join(","));
        lab.write("/srv/r.json", report.to_string().replace(r#""notes":[]"#, &notes)).unwrap();
        capped(&lab, "report -v /srv/r.json -o /dev/null")
    };
    with_notes("a ".repeat(30 << 20), 1).assert_fails(2, "longer than the limit of 128 KiB");
    with_notes("\u{7f}".repeat(100_000), 600).assert_fails(2, "larger than the limit of 64 MiB");
    with_notes("a".repeat(100_000), 11).assert_fails(2, "larger than the limit of 1 MiB");
    assert_eq!(with_notes("a ".repeat(60_000), 1).exit, Some(0));
}

#[test]
fn a_starter_keeps_all_that_its_report_passed_under() {
    let lab = docker_lab(Image::Busybox);
    let host = world::WITNESS_V4;
    let policy = format!(
        "extends = 'allowlist'\npaths.hidden = ['/srv/vault']\npaths.writable = ['/work']\n\
         network.allow = ['{host}:80']\nenvironment.allow = ['KEPT_TOKEN']\nlimits.cpu = 0.5\n\
         limits.memory = '64m'\n[[waiver]]\ncheck = 'filesystem.setuid'\nreason = 'old'\nexpires = 2999-01-01"
    );
    lab.sh("mkdir /srv/vault /srv/work").unwrap();
    lab.write("/srv/p.toml", policy).unwrap();
    let sandbox = Sandbox::busybox(
        &lab,
        "docker",
        "-v /srv/work:/work -e KEPT_TOKEN=invented -m 64m --cpus 0.5",
    );
    let only = "--only filesystem.*-paths,filesystem.setuid,filesystem.host-mounts,exposure.secret-environment,\
                network.inbound,network.allowed-endpoints,dangerous.memory";
    let before = sandbox.audit(&format!("--policy /srv/p.toml {only}")).report;
    lab.write("/srv/r.json", before.to_json()).unwrap();
    let starter = run(&lab, "policy init /srv/r.json").stdout;
    lab.write("/srv/new.toml", &starter).unwrap();
    let after = sandbox.audit(&format!("--policy /srv/new.toml {only}")).report;
    assert_eq!(after.policy_lists, before.policy_lists, "{starter}");
    assert!(starter.contains("\nhidden = [\"/srv/vault\"]"), "{starter}");
    for row in &before.results {
        assert_eq!(after.row(&row.id).unwrap().verdict, row.verdict, "{}: {starter}", row.id);
    }

    let mut older = before;
    older.policy_lists = None;
    lab.write("/srv/r.json", older.to_json()).unwrap();
    assert!(run(&lab, "policy init /srv/r.json").stderr.contains("does not record the lists"));
}

#[test]
fn debug_logs_each_command_and_how_it_ended() {
    let lab = docker_lab(Image::Busybox);
    let logged =
        run(&lab, &format!("audit docker --debug {QUICK} -- -e PW=tomato -m 64m lab/busybox"));
    logged.assert_hides("tomato");
    let count = |text: &str| logged.stderr.lines().filter(|line| line.contains(text)).count();
    assert_eq!(count("-e PW=[hidden] -m 64m"), 1, "{logged:#?}");
    assert!(count("] run: docker ") > 2 && count("] run: ") == count(" after "), "{logged:#?}");
    assert!(!run(&lab, &format!("audit exec {QUICK} -- env")).stderr.contains("debug:"));
}

/// `crates/properties` tries many more places against the redactor alone.
#[test]
fn a_random_secret_is_in_no_format_log_or_error() {
    let lab = docker_lab(Image::Busybox);
    let secret = random_secret();
    let fill = |text: &str| text.replace('§', &secret);
    let write = |path: &str, text: &str| lab.write(path, fill(text)).unwrap();
    write("/srv/vars", "A=§\n§=\nB_§=1\n");
    write(
        "/srv/p.toml",
        "# §\nenvironment.allow = ['§']\n[[waiver]]\ncheck = '*'\nreason = 'see §'\nexpires = 2999-01-01",
    );
    let options = fill(
        "-e PW=§ -e §=1 -e MODE=§ -e https_proxy=http://me:§@127.0.0.1:1 --env-file /srv/vars \
         --label §=§ --hostname § --dns-search § --network none lab/busybox login -p§ §",
    );
    let flags = "--debug --policy /srv/p.toml --only exposure.*,network.proxy";
    let wrapper = fill(
        "exec -- env A=§ §=b bwrap --dev-bind / / --setenv C § sh -c 'D=§ exec \"$0\" \"$@\"'",
    );
    for target in [format!("docker -- {options}"), wrapper] {
        assert_hides(&in_every_format(&lab, flags, &target), &secret);
    }
    let hardened =
        run(&lab, &format!("harden docker --debug --only filesystem.setuid -- {options}"));
    assert_eq!(hardened.exit, Some(0), "{hardened:#?}");
    assert_hides(&hardened, &secret);

    write("/srv/bad", "§ §\n");
    write("/srv/key.toml", "[checks]\n'§' = 'any'");
    write("/srv/bad.json", r#"{"format": 1, "notes": "§"}"#);
    write("/srv/c.yaml", "services:\n  web:\n    image: lab/busybox\n    §: §\n");
    write("/srv/talk", "echo 'failed: §'; echo \"$OWN\" >&2; exit 3");
    for line in [
        "§",
        "audit §",
        "audit docker --§",
        "audit docker --timeout=§",
        "audit docker --only § -- lab/busybox",
        "audit docker --policy § -- lab/busybox",
        "audit docker --policy /srv/bad -- lab/busybox",
        "audit docker --policy /srv/key.toml -- lab/busybox",
        "audit docker --baseline /srv/bad.json -- lab/busybox",
        "audit docker -- -e PW= § lab/busybox",
        "audit docker -- --§=§ lab/busybox",
        "audit docker -- --memory § lab/busybox",
        "audit docker -- -p§ lab/busybox",
        "audit docker -- --user § lab/busybox",
        "audit docker -- --mount type=§ lab/busybox",
        "audit docker -- --env-file /srv/bad lab/busybox",
        "audit container §",
        "audit compose /srv/c.yaml web",
        "audit ssh -- --§ localhost",
        "audit k8s §/",
        "audit exec -- § §",
        "audit exec -- bwrap --§",
        "audit exec -- sh /srv/talk",
        "harden docker --only filesystem.setuid --verify 'echo §; false' -- lab/busybox",
        "compare '§ §' local",
        "explain §",
        "internet /srv/bad",
        "ingest /srv/bad.json /dev/null",
    ] {
        let failed =
            Run::of(sandaudit(&lab, &fill(&format!("--debug {line}"))).env("OWN", &secret));
        assert!(
            matches!(failed.exit, Some(2 | 4)) && failed.stderr.contains("error:"),
            "{line}: {failed:#?}"
        );
        assert_hides(&failed, &secret);
    }
}
