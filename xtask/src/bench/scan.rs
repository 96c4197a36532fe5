//! The three access checks alone, against a `find` that must count the same.

use anyhow::{Result, ensure};
use sandaudit_lab::Lab;

use super::{
    AS_USER, PRODUCT, PROGRAMS, TESTS,
    rounds::rounds,
    table::{Goal, memory, ratio},
};

const ACCESS_TESTS: [(&str, char); 3] =
    [("filesystem.readable", 'r'), ("filesystem.writable", 'w'), ("filesystem.executable", 'x')];

pub fn run(lab: &Lab, count: u16) -> Result<()> {
    lab.sh("mkdir /trees; mount -t tmpfs -o nr_inodes=0,mode=755 trees /trees")?;
    lab.sh("trees.py mixed /trees/small 100000; trees.py mixed /trees/large 1000000")?;
    // An ordinary user's bubblewrap makes a user namespace, which hides the files' owners.
    let sandbox = |tree, mounts, is_rootless| match is_rootless {
        false => format!("bwrap --bind /trees/{tree} /data {PROGRAMS} {mounts} {AS_USER}"),
        true => format!("{AS_USER} bwrap --bind /trees/{tree} /data {PROGRAMS} {mounts}"),
    };
    let audit = |tree, is_rootless| {
        let checks = ACCESS_TESTS.map(|it| it.0).join(",");
        let sandbox = sandbox(tree, "--ro-bind {probe} /probe", is_rootless);
        format!("{PRODUCT} audit exec --format=json --only={checks} -- {sandbox} /probe")
    };
    let find = |tree, is_rootless| {
        format!("{} /usr/bin/find /data {TESTS}", sandbox(tree, "", is_rootless))
    };
    let [rootless, rootless_find] =
        rounds(lab, count, [audit("large", true), find("large", true)])?;
    let floor = format!("{} /usr/bin/find /data -printf %m", sandbox("large", "", false));
    let lines = [audit("large", false), find("large", false), audit("small", false), floor];
    let [large, find, small, floor] = rounds(lab, count, lines)?;

    let report = large.report()?;
    let ours = ACCESS_TESTS.map(|(id, _)| {
        let evidence = report.row(id).into_iter().flat_map(|row| &row.evidence);
        evidence.filter(|it| it.detail.contains(" in /data")).filter_map(|it| it.count).sum::<u64>()
    });
    let theirs = ACCESS_TESTS.map(|(_, letter)| find.output.matches(letter).count() as u64);
    ensure!(ours == theirs, "the scan counted {ours:?}, and `find` {theirs:?}");
    ratio("`find` over the scan, a million entries", &find, &large, Goal::AtLeast(2.0));
    memory(&large, Goal::Under(16.0));
    ratio("The same ratio in a user namespace", &rootless_find, &rootless, Goal::AtLeast(2.0));
    ratio("That `find` over one that only reads each mode", &find, &floor, Goal::None);
    ratio("The scan of a million entries over 100,000", &large, &small, Goal::Under(11.0));
    lab.sh("umount /trees").map(drop)
}
