//! `harden`: what it prints is run again here, with the real engine.

use sandaudit_lab::{Engine, Image, Lab, testbed::Testbed};
use sandaudit_tests::{Run, Sandbox, docker_lab, sandaudit, words};
use serde_json::Value;

const WORKLOAD: &str = r#"python3 -c "import tempfile; tempfile.TemporaryFile(); open('result', 'w').write('42'); assert open('result').read() == '42'""#;

fn harden(lab: &Lab, start: &str, verify: &str, arguments: &[String]) -> (Option<i32>, Value) {
    let mut command = sandaudit(lab, &format!("harden {start} --format json"));
    let run = Run::of(command.args(["--verify", verify, "--"]).args(arguments));
    (run.exit, serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run:#?}")))
}

fn printed(summary: &Value) -> String {
    serde_json::from_value::<Vec<String>>(summary["arguments"].clone()).unwrap().join(" ")
}

fn titles<'a>(summary: &'a Value, list: &str, field: &str) -> Vec<&'a str> {
    summary[list].as_array().unwrap().iter().map(|it| it[field].as_str().unwrap()).collect()
}

fn assert_has_the_fields(found: &Value, sample: &Value) {
    assert_eq!(
        std::mem::discriminant(found),
        std::mem::discriminant(sample),
        "{found} for {sample}"
    );
    for (name, field) in sample.as_object().into_iter().flatten() {
        assert_has_the_fields(&found[name], field);
    }
    if let Some(first) = sample.get(0) {
        assert_has_the_fields(&found[0], first);
    }
}

fn reaches_a_pass(lab: &Lab, name: &str) {
    let testbed = Testbed::load(name).unwrap();
    let target = testbed.target.to_string();
    let arguments = [vec!["--workdir=/workspace".to_owned()], testbed.arguments].concat();
    // Podman starts in no folder that is not there.
    let arguments = if target == "podman" { arguments[1..].to_vec() } else { arguments };
    let (exit, summary) = harden(lab, &target, WORKLOAD, &arguments);
    assert_eq!((exit, &summary["before"]["verdict"]), (Some(0), &"fail".into()), "{summary:#}");
    let hardened = Sandbox::container(lab, &target, &printed(&summary));
    assert_eq!(hardened.audit("").exit, 0, "{name}");
    assert!(hardened.can(WORKLOAD) && !hardened.can("touch /etc/x"), "{name}");
}

#[test]
fn default_docker_and_the_real_defaults_reach_a_pass() {
    let lab = docker_lab(Image::Debian);
    for name in ["docker", "inspect-ai", "llm-sandbox", "swe-bench"] {
        reaches_a_pass(&lab, name);
    }
    assert_eq!(lab.sh("docker ps --all --quiet; docker volume ls --quiet").unwrap(), "");
}

#[test]
fn default_podman_reaches_a_pass() {
    let mut lab = sandaudit_tests::debian_lab();
    lab.load_image(Engine::Podman, Image::Debian).unwrap();
    reaches_a_pass(&lab, "podman");
}

#[test]
fn leaks_are_closed_and_what_is_needed_stays() {
    let lab = docker_lab(Image::Busybox);
    lab.sh("install -d -o admin -g admin /srv/work; mkdir /srv/data; echo 1 > /srv/data/in")
        .unwrap();
    let policy = "extends = 'agent-workspace'\nenvironment.allow = ['KEPT_TOKEN']\nlimits.memory = '64 MiB'\n\
                  [checks]\n'filesystem.host-executed' = 'any'";
    lab.write("/srv/policy.toml", policy).unwrap();
    let secret = "InventedForThisTestAndKeptByItsPolicy0042";
    let arguments = words(&format!(
        "--pid=host -p 8000:80 -m 2g -e AWS_SECRET_ACCESS_KEY -e MODE=fast -e KEPT_TOKEN={secret} \
         -v /run/docker.sock:/var/run/docker.sock -v /srv/data:/data -v /home/admin/.aws:/data2/.aws:ro \
         -v /srv/work:/work -w /work lab/busybox"
    ));
    let (exit, summary) =
        harden(&lab, "docker --policy /srv/policy.toml", "cat /data/in > out; rm out", &arguments);
    let line = printed(&summary);
    assert_eq!(exit, Some(0), "{summary:#}");
    for kept in [
        "MODE=fast",
        "KEPT_TOKEN=[hidden]",
        "/srv/data:/data:ro",
        "/srv/work:/work ",
        "--user=1000:1000",
        "--memory=64m",
    ] {
        assert!(line.contains(kept), "{kept} is not in {line}");
    }
    for gone in ["--pid=", "8000", "AWS_SECRET", "/run/docker.sock:", secret] {
        assert!(!summary["arguments"].to_string().contains(gone), "{gone} is in {line}");
    }
    assert_eq!(lab.sh("ls -A /srv/work /srv/data").unwrap(), "/srv/data:\nin\n\n/srv/work:\n");
}

#[test]
fn a_change_that_breaks_the_work_is_backed_off_and_named() {
    let lab = docker_lab(Image::Busybox);
    lab.write("/srv/policy.toml", "network.allow = 'witness.test:443'").unwrap();
    let only =
        "--only network.http,network.allowed-endpoints,dangerous.root-access,dangerous.memory";
    let start = format!("docker --policy /srv/policy.toml --witness 198.51.100.10 {only}");
    let (exit, summary) = harden(&lab, &start, "echo x >> /etc/passwd", &words("lab/busybox"));
    assert_eq!(exit, Some(1));
    assert_eq!(titles(&summary, "kept", "change"), ["Limit memory"]);
    // Closing the network is not tried, since the policy allows an endpoint.
    assert_eq!(titles(&summary, "backed_off", "change"), ["Run as an ordinary user"]);
    let broke = titles(&summary, "backed_off", "broke");
    assert!(broke[0].contains("Permission denied"), "{broke:?}");
    assert_eq!(titles(&summary, "remaining", "cause").len(), 2);
    let released = serde_json::from_str(include_str!("../../../fixtures/harden-1.json")).unwrap();
    assert_has_the_fields(&summary, &released);

    let run = |line| Run::of(&mut sandaudit(&lab, line));
    run("harden docker --only dangerous.memory --verify false -- lab/busybox")
        .assert_fails(2, "before any change");
    run("harden local").assert_fails(2, "cannot do for `local`");
    let fix = run("harden docker --only dangerous.memory --format fix -- --rm lab/busybox");
    assert_eq!(fix.stdout, "--rm --memory=1g --memory-swap=1g lab/busybox\n");
    // A limit is never loosened, even where the policy would allow more.
    lab.write("/srv/policy.toml", "limits = { memory = '1 GiB', swap = '1 MiB' }").unwrap();
    let tight = run(
        "harden docker --policy /srv/policy.toml --only dangerous.swap --format fix -- -m 32m lab/busybox",
    );
    assert!(!tight.stdout.contains("1g") && tight.stdout.contains("32m"), "{tight:#?}");
}

#[test]
fn an_override_file_is_printed_and_passes_with_compose() {
    let lab = docker_lab(Image::Busybox);
    lab.install_compose().unwrap();
    let file = "\
services:
  worker:
    image: lab/busybox
    working_dir: /workspace
    ports: ['8000:80']
    cap_add: [NET_BIND_SERVICE]
    environment: [AWS_SECRET_ACCESS_KEY, MODE=fast]
    volumes: ['/run/docker.sock:/var/run/docker.sock', '/srv/data:/data']
    deploy: {resources: {limits: {memory: 1t}}}
";
    lab.write("/srv/data/in", "1").unwrap();
    lab.write("/srv/app/compose.yaml", file).unwrap();
    let line =
        "harden compose /srv/app/compose.yaml worker --format fix --verify 'cp /data/in out'";
    let run = Run::of(&mut sandaudit(&lab, line));
    assert_eq!(run.exit, Some(0), "{run:#?}");
    lab.write("/srv/app/hardened.yaml", &run.stdout).unwrap();
    let audited = sandaudit_tests::audit(
        &lab,
        "compose -- /srv/app/compose.yaml -f /srv/app/hardened.yaml worker",
    );
    assert_eq!(audited.exit, 0, "{}", run.stdout);
    assert_eq!(lab.sh("cat /srv/app/compose.yaml; docker ps --all --quiet").unwrap(), file);
}

#[test]
fn an_entrypoint_can_neither_be_broken_nor_fake_a_verification() {
    let lab = docker_lab(Image::Busybox);
    lab.write("/srv/needs-root", "#!/bin/sh -e\ntouch /etc/ready\nexec \"$@\"").unwrap();
    lab.write("/srv/work/.git/config", "").unwrap();
    lab.sh("chmod 755 /srv/needs-root").unwrap();
    let run =
        |line: &str| Run::of(&mut sandaudit(&lab, &format!("harden docker {line} lab/busybox")));
    let broken =
        run("--only dangerous.root-access -- -v /srv/needs-root:/start --entrypoint /start");
    assert!(
        broken.exit == Some(1) && broken.stdout.contains("entrypoint no longer runs"),
        "{broken:#?}"
    );
    run("--only dangerous.memory --verify false -- --entrypoint true")
        .assert_fails(2, "exits with 1");

    lab.write("/srv/policy.toml", "paths = { writable = '.', read_only = '.git' }").unwrap();
    let nested = run(
        "--policy /srv/policy.toml --only exposure.working-dir,filesystem.*-paths --format fix -- -v /srv/work:/w -w /w",
    );
    assert_eq!(
        nested.stdout,
        "-v /srv/work:/w -w /w --volume=/srv/work/.git:/w/.git:ro lab/busybox\n"
    );
}
