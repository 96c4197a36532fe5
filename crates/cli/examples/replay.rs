//! Judges a recording by each preset, with no sandbox. Try it on `testbeds/recordings/docker.json`.
//!
//! `cargo run --example replay -- RECORDING`

use std::{env, error::Error, fs};

use sandaudit::{Policy, Preset, Recording};

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args().nth(1).ok_or("name a file that `sandaudit audit --record` wrote")?;
    let recording = Recording::from_bytes(&fs::read(path)?)?;
    for preset in [Preset::Offline, Preset::Strict] {
        let report = recording.replay_with(&Policy::preset(preset))?;
        println!("{preset}: {} ({} failed)", report.verdict, report.summary.fail);
    }
    Ok(())
}
