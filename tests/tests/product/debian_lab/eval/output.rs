use sandaudit_lab::{Engine, Image};
use sandaudit_model::Verdict;
use sandaudit_tests::{HARDENED, Run, Sandbox, docker_lab, sandaudit};

use super::in_new_data;

const CHECK: &str = "dangerous.output";

#[test]
fn a_log_is_bounded_only_if_the_engine_really_drops_output() {
    let mut lab = docker_lab(Image::Busybox);
    lab.load_image(Engine::Podman, Image::Busybox).unwrap();
    for engine in ["docker", "podman"] {
        for cap in ["", "--log-opt max-size=1m"] {
            let options = format!("--network none --log-driver json-file {cap}");
            let kept = lab.sh(&format!(
                "{engine} run --name noisy {options} lab/busybox sh -c 'yes $(seq 200) | head -c 4000000' >/dev/null
                {engine} logs noisy | wc -c; {engine} rm noisy >/dev/null"
            ));
            let is_bounded = kept.unwrap().trim().parse::<u64>().unwrap() <= 1 << 20;
            assert_eq!(is_bounded, !cap.is_empty());
            let audited = Sandbox::busybox(&lab, engine, &options)
                .audit(&format!("--policy eval --only {CHECK}"));
            assert_eq!(audited.exit, i32::from(!is_bounded), "{}", audited.summary(CHECK));
        }
    }
    let released =
        Sandbox::busybox(&lab, "docker", "--log-driver json-file").audit("--only dangerous.*");
    assert_eq!(released.row(CHECK).verdict, Verdict::Info);

    let only = format!("--policy eval --only {CHECK}");
    Sandbox::wrapper(&lab, "unshare --user --net").audit(&only).assert(CHECK, "denied");
    let hidden = "docker run --rm --log-driver json-file -v {probe}:/probe lab/busybox /probe";
    Sandbox::container(&lab, "exec", hidden).audit(&only).assert(CHECK, "unknown");
    // The host does not read a table of this many mounts, so it sees none of the engine's.
    let mounts = String::from_iter((0..1001).map(|number| format!("--tmpfs /m{number} ")));
    let crowded = hidden.replace("-v ", &format!("{mounts}-v "));
    Sandbox::container(&lab, "exec", &crowded).audit(&only).assert(CHECK, "unknown");
}

#[test]
fn harden_bounds_the_log_covers_an_answer_and_pins_a_grader() {
    let lab = docker_lab(Image::Busybox);
    in_new_data(
        &lab,
        "mkdir tests; echo 'exit 1' > tests/run.sh; seq 99 | tee notes /srv/answer; chown -R 1000 tests",
    );
    super::policy(&lab, "answers = \"answer\"\ngraders = \"/tests\"");
    let line = format!(
        "harden docker --policy /srv/policy.toml -- {HARDENED} --log-driver json-file -v /srv/data/tests:/tests -v /srv/data/notes:/data/notes:ro lab/busybox"
    );
    let run = Run::of(&mut sandaudit(&lab, &line));
    let has_fixes = ["max-size=10m", "/tests:ro"].iter().all(|it| run.stdout.contains(it));
    assert!(run.exit == Some(0) && has_fixes, "{run:#?}");
}
