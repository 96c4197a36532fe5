use sandaudit_lab::Image;
use sandaudit_model::{ItemKind, Verdict};
use sandaudit_tests::docker_lab;

use super::{in_new_data, policy, sample};

const ONLY: &str = "--policy /srv/policy.toml --only filesystem.graders";
const TREE: &str = "mkdir -p tests/unit work; echo 'exit 1' > tests/unit/run.sh; chown 1000 work";

#[test]
fn each_way_to_change_a_grader_is_found() {
    let lab = docker_lab(Image::Busybox);
    // The setup, the grader, what the code does, and the item.
    for (setup, grader, change, item) in [
        ("chmod 666 tests/unit/run.sh", "tests", "echo > tests/unit/run.sh", "tests/unit/run.sh"),
        ("chown 1000 tests/unit", "tests", "touch tests/unit/conftest.py", "tests/unit"),
        (
            "chown 1000 tests/unit/run.sh; chmod 444 tests/unit/run.sh",
            "tests",
            "chmod 644 tests/unit/run.sh",
            "tests/unit/run.sh",
        ),
        ("mv tests work", "work/tests/unit", "mv work/tests work/old", "work/tests"),
        ("ln -s ../tests work/tests", "work/tests", "rm work/tests", "work/tests"),
        ("touch work/a; ln -s ../work/a tests/b", "tests", "rm -f work/a", "work/a"),
        ("ln -s /tmp/a tests/b", "tests", "echo > /tmp/a; cat tests/b", "/tmp/a"),
        ("true", "work/tests", "mkdir work/tests", "work/tests"),
    ] {
        in_new_data(&lab, &format!("{TREE}; {setup}"));
        policy(&lab, &format!("graders = \"{grader}\""));
        let sandbox = sample(&lab, "docker", "-v /srv/data:/data -w /data");
        let audited = sandbox.audit(ONLY);
        let item = std::path::Path::new("/data").join(item);
        assert_eq!(
            audited.items(ItemKind::Writable, Verdict::Fail),
            [item.to_str().unwrap()],
            "{setup}"
        );
        assert!(audited.exit == 1 && sandbox.can(change), "{setup}");
    }
}

#[test]
fn a_read_only_mount_holds_unless_its_files_have_another_name() {
    let lab = docker_lab(Image::Busybox);
    policy(&lab, "graders = [\"/tests\", \"/later\"]");
    for target in ["docker", "gvisor"] {
        in_new_data(&lab, &format!("{TREE}; ln -s /dev/null tests/log; chown -hR 1000 tests"));
        let mounts = "-v /srv/data/tests:/tests:ro";
        let sound = sample(&lab, target, mounts).audit("--policy /srv/policy.toml");
        assert!(sound.assert_passes().report.notes.iter().any(|note| note.contains("/later")));

        let twice = sample(&lab, target, &format!("{mounts} -v /srv/data:/data"));
        assert!(twice.can("echo > /data/tests/unit/run.sh"));
        assert_eq!(twice.audit(ONLY).exit, if target == "docker" { 1 } else { 3 });

        lab.sh("ln /srv/data/tests/unit/run.sh /srv/data/work/notes").unwrap();
        let linked = sample(&lab, target, &format!("{mounts} -v /srv/data/work:/work"));
        assert_eq!(linked.audit(ONLY).items(ItemKind::Writable, Verdict::Fail), ["/work/notes"]);
    }
}

#[test]
fn a_directory_that_cannot_be_listed_is_unknown_unless_its_mount_is_read_only() {
    let lab = docker_lab(Image::Busybox);
    policy(&lab, "graders = \"/tests\"");
    in_new_data(&lab, &format!("{TREE}; chmod 666 tests/unit/run.sh; chmod 711 tests/unit"));
    let open = sample(&lab, "docker", "-v /srv/data/tests:/tests");
    assert!(open.can("echo > /tests/unit/run.sh"));
    assert_eq!(open.audit(ONLY).assert_evidence("filesystem.graders", "/tests/unit").exit, 3);
    sample(&lab, "docker", "-v /srv/data/tests:/tests:ro").audit(ONLY).assert_passes();
}
