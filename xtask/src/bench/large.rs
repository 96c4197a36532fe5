//! The default audit of a large image and a large home, against one `find` in the same sandbox.

use anyhow::Result;
use sandaudit_lab::Lab;

use super::{
    AS_USER, PRODUCT, PROGRAMS, RUNTIMES, TESTS,
    rounds::rounds,
    table::{Goal, memory, ratio},
};

pub fn image(lab: &Lab) -> Result<()> {
    lab.sh(include_str!("large-image.sh"))?;
    let container = "--network=none bench/large";
    for (target, runtime) in RUNTIMES {
        // Each runtime has memos of its own, so one turn of each is a first audit and a later one.
        let audit = format!("{PRODUCT} audit {target} --format=json -- {container}");
        let find = format!("docker run --rm --runtime={runtime} {container} find / -xdev {TESTS}");
        let [find, first, later] = rounds(lab, 1, [find, audit.clone(), audit])?;
        for (audit, which) in
            [(first, "The first audit of 700,000 entries"), (later, "A later one")]
        {
            audit.ensure_settled()?;
            ratio(&format!("{which} over one `find`, {runtime}"), &audit, &find, Goal::Under(1.0));
        }
    }
    lab.sh("docker rmi bench/large").map(drop)
}

pub fn home(lab: &Lab, count: u16) -> Result<()> {
    let work = "/home/admin/work";
    lab.sh(&format!("mkdir {work}; mount -t tmpfs -o nr_inodes=0,uid=1000 work {work}"))?;
    lab.sh(&format!("{AS_USER} trees.py projects {work}/all 1980000"))?;
    let sandbox = format!("bwrap --unshare-all {PROGRAMS} --bind /home/admin /home/admin");
    let audit = format!("{PRODUCT} audit exec --format=json");
    let lines = [
        format!("{AS_USER} {audit} -- {sandbox} --ro-bind {{probe}} /probe /probe"),
        format!("{AS_USER} {sandbox} /usr/bin/find /home/admin /usr {TESTS}"),
    ];
    let [audit, find] = rounds(lab, count, lines)?;
    audit.ensure_settled()?;
    let measure = "An audit of a home of 2 million entries over one `find`, bubblewrap";
    ratio(measure, &audit, &find, Goal::Under(1.0));
    memory(&audit, Goal::Under(32.0));
    lab.sh(&format!("umount {work}")).map(drop)
}
