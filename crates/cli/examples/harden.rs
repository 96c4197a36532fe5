//! Prints the options of `docker run` that limit a container's resources, once they are proven.
//!
//! `cargo run --example harden -- [RUN OPTIONS] IMAGE`

use std::{env, error::Error};

use sandaudit::{Audit, Target, TargetKind};

fn main() -> Result<(), Box<dyn Error>> {
    let target = Target::new(TargetKind::Docker, env::args().skip(1).collect())?;
    let must_work = ["sh", "-c", "echo it runs"].map(String::from);
    let hardening = Audit::new(target)
        .only(["dangerous.memory".parse()?, "dangerous.processes".parse()?])
        .harden(Some(&must_work))?;

    eprintln!("{} with these:", hardening.summary.after.verdict);
    print!("{}", hardening.summary.fix());
    Ok(())
}
