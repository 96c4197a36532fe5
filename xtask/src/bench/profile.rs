//! Where an audit's time goes under runc. Each command does one thing more than the one before.

use anyhow::Result;
use sandaudit_lab::Lab;

use super::{PRODUCT, rounds::rounds};

const CONTAINER: &str = "--network=none lab/debian";

pub fn print(lab: &Lab, count: u16) -> Result<()> {
    let audit =
        |flags: &str| format!("{PRODUCT} audit docker --format=json {flags} -- {CONTAINER}");
    let steps = [
        ("`docker run` of an empty container", format!("docker run --rm {CONTAINER} true")),
        (
            "the witness, the probe, `docker inspect` and a report",
            audit("--only=exposure.root-dir"),
        ),
        (
            "`docker version`, for runc's",
            audit("--only=exposure.root-dir,dangerous.runtime-advisories"),
        ),
        ("the walk", audit("--only=exposure.root-items,dangerous.runtime-advisories")),
        ("all other checks", audit("")),
    ];
    let timings = rounds(lab, count, steps.clone().map(|step| step.1))?;
    println!("\n| Step | Adds, in ms | In all |\n|---|--:|--:|");
    let mut before = 0.0;
    for ((step, _), timing) in steps.iter().zip(timings) {
        let total = (timing.median() * 1000.0).round();
        println!("| {step} | {} | {total} |", total - std::mem::replace(&mut before, total));
    }
    Ok(())
}
