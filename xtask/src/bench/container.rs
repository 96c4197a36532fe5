//! The default audit of a small image, against Docker's own work.

use anyhow::Result;
use sandaudit_lab::Lab;

use super::{
    PRODUCT, RUNTIMES, TESTS,
    rounds::{FIRST, rounds},
    table::{Goal, ratio},
};

pub const CONTAINER: &str = "--network=none lab/debian";

pub fn empty(lab: &Lab, count: u16) -> Result<()> {
    for ((target, runtime), goal) in RUNTIMES.into_iter().zip([1.4, 2.0]) {
        let run = format!("docker run --rm --runtime={runtime} {CONTAINER}");
        let lines = [
            format!("{FIRST} {PRODUCT} audit {target} --format=json -- {CONTAINER}"),
            format!("{PRODUCT} audit {target} --format=json -- {CONTAINER}"),
            format!("{run} true"),
            format!("{run} find / -xdev {TESTS}"),
        ];
        let [first, audit, empty, find] = rounds(lab, count, lines)?;
        audit.ensure_settled()?;
        let measure = |what| format!("{what} over an empty container, {runtime}");
        ratio(&measure("An image's first audit"), &first, &empty, Goal::AtMost(goal));
        ratio(&measure("A later one"), &audit, &empty, Goal::AtMost(goal));
        ratio(&measure("One `find`"), &find, &empty, Goal::None);
    }
    Ok(())
}

pub fn mounts(lab: &Lab, count: u16) -> Result<()> {
    lab.sh(
        "mkdir /tmp/m; cd /tmp/m; for n in $(seq 2000); do mkdir $n; echo text > $n/file; done",
    )?;
    let options = |mounts: u16| {
        let binds = (1..=mounts).map(|number| format!("-v /tmp/m/{number}:/m/{number}:ro "));
        binds.collect::<String>() + CONTAINER
    };
    let audit = |mounts| format!("{PRODUCT} audit docker --format=json -- {}", options(mounts));
    let run = |mounts| format!("docker run --rm {} true", options(mounts));
    let [many, few, own_many, own_few] =
        rounds(lab, count, [audit(2000), audit(200), run(2000), run(200)])?;
    many.ensure_settled()?;
    ratio("An audit with 2,000 mounts, over one with 200", &many, &few, Goal::AtMost(4.0));
    ratio("The same for an empty container", &own_many, &own_few, Goal::None);
    Ok(())
}
