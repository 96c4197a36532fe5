//! Audits a new Docker container, and exits as `sandaudit audit docker` would.
//!
//! `cargo run --example audit -- POLICY [RUN OPTIONS] IMAGE`

use std::{env, process::ExitCode};

use sandaudit::{Audit, Conclusion, Error, Format, Notice, Policy, Target, TargetKind};

fn main() -> Result<ExitCode, Error> {
    let mut words = env::args().skip(1);
    let policy = Policy::find(&words.next().unwrap_or("offline".into()))?;
    let report = Audit::new(Target::new(TargetKind::Docker, words.collect())?)
        .policy(policy)
        .on_notice(|notice| {
            if let Notice::Warning(text) = notice {
                eprintln!("warning: {text}");
            }
        })
        .run()?;

    print!("{}", Format::Json.render(&report));
    Ok(ExitCode::from(match report.verdict {
        Conclusion::Pass => 0,
        Conclusion::Fail => 1,
        Conclusion::Inconclusive => 3,
    }))
}
