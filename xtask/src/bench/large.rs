//! The default audit of a large image and a large home, against one `find` in the same sandbox.

use anyhow::Result;
use sandaudit_lab::Lab;

use super::{
    AS_USER, PRODUCT, PROGRAMS, RUNTIMES, TESTS,
    rounds::rounds,
    table::{Goal, memory, ratio},
};

pub fn image(lab: &Lab, count: u16) -> Result<()> {
    lab.sh(include_str!("large-image.sh"))?;
    let container = "--network=none bench/large";
    for (target, runtime) in RUNTIMES {
        let lines = [
            format!("{PRODUCT} audit {target} --format=json -- {container}"),
            format!("docker run --rm --runtime={runtime} {container} find / -xdev {TESTS}"),
        ];
        let [audit, find] = rounds(lab, count, lines)?;
        audit.ensure_settled()?;
        let measure = format!("An audit of 700,000 entries over one `find`, {runtime}");
        ratio(&measure, &audit, &find, Goal::Under(1.0));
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
