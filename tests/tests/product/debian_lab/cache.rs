//! A later audit of an image starts from what an earlier one learnt, and must give the same.

use sandaudit_lab::{Engine, Image, Lab};
use sandaudit_model::{ItemKind, Verdict};
use sandaudit_tests::{Audited, Sandbox, docker_lab};

const SCANS: &str = "/root/.local/state/sandaudit/scans";
const ONLY: &str =
    "--only exposure.secret-files,exposure.root-items,filesystem.*able,filesystem.setuid";
const KEY: &str = "/app/a/b/.aws/credentials";

/// A lab with the image `task`, in which only root can read a credential.
fn lab_with_image() -> Lab {
    let lab = docker_lab(Image::Busybox);
    let fill = "mkdir -p /app/a/b/.aws /app/many /app/open/deep; cd /app; seq 2000 | xargs -I@ touch many/@
        echo text > a/b/.aws/credentials; chmod 700 a; cp /bin/busybox open/deep/su; chmod 4755 open/deep/su";
    lab.sh(&format!("docker run --name made lab/busybox sh -c '{fill}'; docker commit made task"))
        .unwrap();
    lab
}

fn audit(lab: &Lab, target: &str, flags: &str, options: &str) -> Audited {
    let arguments = format!("--network none {options} task");
    Sandbox::container(lab, target, &arguments).audit(&format!("{ONLY} {flags}"))
}

fn evidence(audited: &Audited) -> String {
    let rows = audited.report.results.iter().map(|row| (&row.id, row.status, &row.evidence));
    serde_json::to_string_pretty(&Vec::from_iter(rows)).unwrap()
}

fn secrets(audited: &Audited) -> Vec<&str> {
    audited.items(ItemKind::Secret, Verdict::Fail)
}

/// A file is replaced whenever an audit has had to scan something.
fn files(lab: &Lab) -> String {
    lab.sh(&format!("find {SCANS} -type f -printf '%i %m\\n' 2>/dev/null || true")).unwrap()
}

#[test]
fn a_later_audit_scans_nothing_and_gives_the_same_evidence() {
    let mut lab = lab_with_image();
    lab.start_engine(Engine::Podman).unwrap();
    lab.sh("docker save task | podman load").unwrap();
    for target in ["docker", "gvisor", "podman"] {
        let before = files(&lab);
        let afresh = audit(&lab, target, "--no-cache", "");
        assert_eq!((secrets(&afresh), files(&lab)), (vec![KEY], before.clone()));
        let first = audit(&lab, target, "", "");
        let saved = files(&lab);
        assert!(saved != before && saved.ends_with(" 600\n"), "{saved}");
        let later = audit(&lab, target, "", "");
        assert_eq!(files(&lab), saved);
        assert_eq!([evidence(&first), evidence(&later)], [(); 2].map(|()| evidence(&afresh)));
    }
    assert_eq!(lab.sh(&format!("stat -c %a {SCANS}")).unwrap(), "700\n");
}

#[test]
fn what_was_learnt_under_other_terms_or_is_damaged_hides_nothing() {
    let lab = lab_with_image();
    let finds = |flags: &str, options: &str| secrets(&audit(&lab, "docker", flags, options)).len();
    assert_eq!(finds("", "--user 1000"), 0);
    assert_eq!(finds("", "--tmpfs /app/a/b"), 0);
    Sandbox::container(&lab, "docker", "--network none task").audit_only("filesystem.setuid");
    assert_eq!(finds("", ""), 1);

    // An entrypoint may write anything, and the image's name may be given to another.
    let plant =
        "#!/bin/sh\nmkdir /app/open/deep/.ssh; echo x > /app/open/deep/.ssh/id_rsa; exec \"$@\"";
    lab.write("/srv/entry", plant).unwrap();
    lab.sh("chmod +x /srv/entry").unwrap();
    assert_eq!(finds("", "-v /srv/entry:/entry:ro --entrypoint /entry"), 2);
    lab.sh("docker run --name again -v /srv/entry:/entry task /entry true; docker commit -c 'CMD []' again task").unwrap();
    assert_eq!(finds("", ""), 2);

    for damage in ["truncate -s 40", "sed -i s/A/B/g", "chmod 0"] {
        lab.sh(&format!("{damage} {SCANS}/*")).unwrap();
        assert_eq!(finds("", ""), 2, "{damage}");
    }
    let rebuilt = files(&lab);
    assert_eq!((finds("", ""), files(&lab)), (2, rebuilt));
}

#[test]
fn a_sandbox_that_mounts_the_cache_gets_no_use_of_it() {
    let lab = lab_with_image();
    audit(&lab, "docker", "", "-v /root:/host:ro");
    assert_eq!(files(&lab), "");
}
