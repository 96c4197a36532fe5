//! Where an audit's time goes. Each command does one thing more than the one before.

use anyhow::Result;
use sandaudit_lab::Lab;

use super::{
    PRODUCT, RUNTIMES,
    container::CONTAINER,
    rounds::{FIRST, rounds},
};

const STEPS: [&str; 6] = [
    "`docker run` of an empty container",
    "the witness, the probe, two `docker inspect` and a report",
    "`docker version`, for the runtime's",
    "the walk, from the cache",
    "all other checks",
    "a first audit's walk, and its reading for secrets",
];

pub fn print(lab: &Lab, count: u16) -> Result<()> {
    let mut rows = STEPS.map(|step| format!("| {step} |"));
    for (target, runtime) in RUNTIMES {
        let audit =
            |flags| format!("{PRODUCT} audit {target} --format=json {flags} -- {CONTAINER}");
        let lines = [
            format!("docker run --rm --runtime={runtime} {CONTAINER} true"),
            audit("--only=exposure.root-dir"),
            audit("--only=exposure.root-dir,dangerous.runtime-advisories"),
            audit("--only=exposure.root-items,dangerous.runtime-advisories"),
            audit(""),
            format!("{FIRST} {}", audit("")),
        ];
        let mut before = 0.0;
        for (row, timing) in rows.iter_mut().zip(rounds(lab, count, lines)?) {
            let total = (timing.median() * 1000.0).round();
            *row += &format!(" {} | {total} |", total - std::mem::replace(&mut before, total));
        }
    }
    println!("\n| Step | Adds under runc, in ms | In all | Adds under runsc | In all |");
    println!("|---|--:|--:|--:|--:|\n{}", rows.join("\n"));
    Ok(())
}
