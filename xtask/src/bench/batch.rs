//! A batch of 100 images, against 100 empty containers of them.

use anyhow::{Result, ensure};
use sandaudit_lab::Lab;

use super::{
    PRODUCT,
    rounds::rounds,
    table::{Goal, ratio},
};

const JOBS: u8 = 4;

pub fn run(lab: &Lab) -> Result<()> {
    lab.sh(include_str!("images.sh"))?;
    let list = "/tmp/images.txt";
    let batch = format!(
        "{PRODUCT} batch docker --format=json --jobs={JOBS} --each={list} -- --network=none {{}}"
    );
    let empty = format!("xargs -a {list} -P {JOBS} -I @ docker run --rm --network=none @ true");
    let [empty, first, later] = rounds(lab, 1, [empty, batch.clone(), batch])?;
    for (batch, which) in [(first, "The first batch of 100 images"), (later, "A later one")] {
        ensure!(batch.output.contains("bench/100"), "the batch gave no report");
        ratio(&format!("{which} over 100 empty containers"), &batch, &empty, Goal::AtMost(1.5));
    }
    Ok(())
}
