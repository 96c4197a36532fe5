//! Audits many Docker images, and names those that do not pass.
//!
//! `cargo run --example batch -- LIST POLICY [RUN OPTIONS] {}`

use std::{env, error::Error, fs};

use sandaudit::{Batch, BatchList, Conclusion, Policy, TargetKind};

fn main() -> Result<(), Box<dyn Error>> {
    let mut words = env::args().skip(1);
    let list = BatchList::from_bytes(&fs::read(words.next().ok_or("give a list of images")?)?)?;
    let policy = Policy::find(&words.next().ok_or("give a policy")?)?;
    let report = Batch::new(TargetKind::Docker, words.collect(), list)?
        .with(|audit| audit.policy(policy))
        .run()?;

    for entry in report.batch().iter().filter(|entry| entry.verdict != Conclusion::Pass) {
        eprintln!("{}: {}", entry.name, entry.verdict);
    }
    print!("{}", report.to_json());
    Ok(())
}
