//! A batch of 100 images, against 100 empty containers of them.

use anyhow::{Result, ensure};
use sandaudit_lab::Lab;

use super::{
    PRODUCT,
    rounds::rounds,
    table::{Goal, ratio},
};

const JOBS: u8 = 4;

pub fn run(lab: &Lab, count: u16) -> Result<()> {
    lab.sh(include_str!("images.sh"))?;
    let list = "/tmp/images.txt";
    let lines = [
        format!(
            "{PRODUCT} batch docker --format=json --jobs={JOBS} --each={list} -- --network=none {{}}"
        ),
        format!("xargs -a {list} -P {JOBS} -I @ docker run --rm --network=none @ true"),
    ];
    let [batch, empty] = rounds(lab, count, lines)?;
    ensure!(batch.output.contains("bench/100"), "the batch gave no report");
    ratio("A batch of 100 images, over 100 empty containers", &batch, &empty, Goal::AtMost(1.5));
    Ok(())
}
