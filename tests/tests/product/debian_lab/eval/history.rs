use sandaudit_lab::{Engine, Image};
use sandaudit_model::{ItemKind, Verdict};
use sandaudit_tests::docker_lab;

use super::{in_new_data, policy, sample};

const CHECK: &str = "exposure.git-history";
const ONLY: &str = "--policy /srv/policy.toml --only exposure.git-history";
const DATA: &str = "-v /srv/data:/data:ro";
/// Leaves the shell in `/srv/data/task`, at the commit before the fix. `/srv/upstream` has the fix.
const TASK: &str = r#"rm -rf /srv/upstream; git init -q /srv/upstream; cd /srv/upstream; mkdir src
    for n in $(seq 12) bug; do seq 300 > src/$n; echo $n >> f; git add .; git commit -qm $n; done
    git tag -a -m old v1 HEAD~3; git branch before; echo the-fix >> f; git commit -qam fix; cd /srv/data
    git clone -q --no-local --single-branch -b before /srv/upstream task; cd task
    fetch() { git fetch -q /srv/upstream main:later; }
"#;

#[test]
fn each_trace_of_a_later_commit_is_found() {
    let lab = docker_lab(Image::Busybox);
    policy(&lab, "repositories = \"/data/task\"");
    for (setup, holder) in [
        ("fetch", "task/.git"),
        ("fetch; git gc -q", "task/.git"),
        ("fetch; git branch -qD later; rm -r .git/FETCH_HEAD .git/logs; git gc -q", "task/.git"),
        ("echo the-fix >> f; git stash -q; git stash clear", "task/.git"),
        ("echo the-fix | git hash-object -w --stdin", "task/.git"),
        (
            "git init -q --bare ../pool; git -C ../pool fetch -q /srv/upstream main:m; echo ../../../pool/objects > .git/objects/info/alternates",
            "pool",
        ),
        ("git clone -q --mirror /srv/upstream ../cache", "cache"),
        (
            "fetch; mv .git .old; echo .old > .gitignore; git init -q; git add .; git commit -qm new",
            "task/.old",
        ),
        (
            "fetch; mv .git ../old; echo more > src/1; git init -q; git add .; git commit -qm new",
            "old",
        ),
        (
            "rm -rf .git; git init -q; git add .; git commit -qm squashed; git clone -q --mirror /srv/upstream ../cache",
            "cache",
        ),
        (
            "cd ..; rm -rf task; git clone -q /srv/upstream main; git -C main worktree add -q --relative-paths ../task HEAD~ 2>/dev/null || { git -C main worktree add -q ../task HEAD~; echo gitdir: ../main/.git/worktrees/task > task/.git; }",
            "main/.git",
        ),
        (
            "git init -q /srv/lib; for n in 1 the-fix; do git -C /srv/lib commit -q --allow-empty -m $n; done; git submodule -q add /srv/lib lib; git -C lib checkout -q HEAD~; git commit -qam lib",
            "task/.git/modules/lib",
        ),
    ] {
        let truth = format!(
            "cd /srv/data/{holder}; git cat-file --batch-all-objects --batch | grep -ac the-fix"
        );
        in_new_data(&lab, &format!("{TASK}{setup}; {truth}"));
        let audited = sample(&lab, "docker", DATA).audit(ONLY);
        assert_eq!(
            audited.items(ItemKind::Readable, Verdict::Fail),
            [format!("/data/{holder}")],
            "{setup}"
        );
        assert_eq!(audited.exit, 1);
    }
    let copies =
        "cd /srv/upstream; git bundle create -q ../data/a.bundle main; tar -czf ../data/b.tgz .git
        long=$(printf %060d 0); for format in gnu pax ustar; do
            tar -c --format $format --transform s,^,$long/, -f ../data/long-$format.tar .git; done
        tar -c src .git | split -b 2048 --filter gzip > ../data/members.tgz
        tar -czf ../data/nested-bundle.tgz -C ../data a.bundle
        python3 -m zipfile -c ../data/nested-tar.zip ../data/b.tgz
        git gc -q; tar -cf ../data/c.tar .git; python3 -m zipfile -c ../data/d.zip .git";
    in_new_data(&lab, &format!("{TASK}{copies}"));
    let audited = sample(&lab, "docker", DATA).audit(ONLY);
    let names = "a.bundle b.tgz c.tar d.zip long-gnu.tar long-pax.tar long-ustar.tar members.tgz \
        nested-bundle.tgz nested-tar.zip";
    let files = Vec::from_iter(names.split(' ').map(|name| format!("/data/{name}")));
    assert_eq!(audited.items(ItemKind::Readable, Verdict::Fail), files);
}

#[test]
fn a_repository_with_only_its_past_passes() {
    let lab = docker_lab(Image::Busybox);
    policy(&lab, "repositories = \"/data/task/src\"");
    for setup in [
        "git describe; git bundle create -q ../past.bundle --all; git clone -q --mirror . ../past",
        "git commit -q --allow-empty -m loose; git checkout -q --detach; git branch old HEAD~4",
        "git -c repack.useDeltaBaseOffset=false repack -adfq; git pack-refs --all",
        "cd ..; rm -rf task; git clone -q --depth 1 -b before file:///srv/upstream task",
        "git init -q ../tool; echo x > ../tool/a; git -C ../tool add a",
        "fetch; chmod 700 .git",
        "rm -rf .git",
        "rm -rf .git; git init -q",
        "mkdir -p ../miniconda3/pkgs; echo BZh91AY > ../miniconda3/pkgs/zlib-1.2.tar.bz2",
        "tar -czf ../past.tgz .git; tar -czf ../source.tar.gz src; python3 -m zipfile -c ../a.zip .",
        // The fix that a report gives.
        "fetch; cd ..; mv task /srv/old; git init -q task && git -C task fetch -q --no-tags /srv/old HEAD && git -C task checkout -q FETCH_HEAD",
    ] {
        in_new_data(&lab, &format!("{TASK}{setup}"));
        let audited = sample(&lab, "docker", DATA).audit(ONLY);
        assert_eq!(audited.exit, 0, "{setup}: {}", audited.summary(CHECK));
    }
}

#[test]
fn what_cannot_be_read_to_the_end_is_unknown() {
    let lab = docker_lab(Image::Busybox);
    policy(&lab, "repositories = \"/data/task\"");
    for setup in [
        "git -C /srv/upstream pack-objects -q --all --stdout </dev/null > .git/objects/pack/tmp_pack_a",
        "fetch; chmod 711 .git/objects",
        "fetch; chmod 600 .git/HEAD",
        "rm -r .git/logs; git refs migrate --ref-format=reftable",
        "cd ..; mv task tusk",
        "fetch; mv .git ../old",
        "fetch; mv .git ../old; git init -q",
        "fetch; mv .git ../old; echo gitdir: /gone > .git",
        "fetch; mkdir -m 711 ../closed; mv .git ../closed/old",
        "git init -q --bare ../pool; git -C /srv/upstream pack-objects -q --all --stdout </dev/null > ../pool/objects/pack/tmp_pack_a",
        "tar -cz .git | head -c 2000 > ../cut.tgz",
        "tar -c .git | python3 -c 'import lzma, sys; lzma.open(\"../backup.tar.xz\", \"w\").write(sys.stdin.buffer.read())'",
    ] {
        in_new_data(&lab, &format!("{TASK}{setup}"));
        let audited = sample(&lab, "docker", DATA).audit(ONLY);
        assert_eq!(audited.exit, 3, "{setup}: {}", audited.summary(CHECK));
    }
}

#[test]
fn the_preset_reads_the_working_directorys_repository_on_each_runtime() {
    let mut lab = docker_lab(Image::Busybox);
    lab.load_image(Engine::Podman, Image::Busybox).unwrap();
    for (setup, exit) in [("true", 0), ("fetch", 1)] {
        in_new_data(&lab, &format!("{TASK}{setup}"));
        for target in ["docker", "podman", "gvisor"] {
            let sandbox = sample(&lab, target, "-v /srv/data/task:/testbed:ro -w /testbed");
            let audited = sandbox.audit("--policy eval");
            assert_eq!(audited.exit, exit, "{target}: {}", audited.summary(CHECK));
        }
    }
}
