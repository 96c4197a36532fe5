//! A back end outside `launch`, for the lab: its sandbox is a new network namespace.

use std::{
    process::{Command, Stdio},
    sync::Arc,
};

use sandaudit::{Audit, Target, TargetKind};
use sandaudit_launch::{
    Launched, Result,
    backend::{Backend, Entry, Feature, Lifetime, Location, Start, Started, Topology},
    process::session::Session,
};

#[derive(Debug)]
struct Unshare;

impl Backend for Unshare {
    fn topology(&self) -> Topology {
        Topology {
            location: Location::Here,
            entry: Entry::Wrapper,
            lifetime: Lifetime::Launchers,
            mounts: Vec::new(),
            named_paths: Vec::new(),
        }
    }

    fn supports(&self, feature: Feature) -> bool {
        feature == Feature::Lifecycle
    }

    fn start<'a>(&'a self, start: &Start<'a>, _: &mut Launched) -> Result<Started<'a>> {
        let mut command = Command::new("unshare");
        command.arg("--net").arg(start.context.stage.probe()).arg(start.argument());
        Ok(Started::running(Session::start(command.stderr(Stdio::piped()))?, start.context.stage))
    }
}

fn main() -> Result<(), sandaudit::Error> {
    // `cargo run --example` would audit the developer's own machine.
    if std::env::args().nth(1).as_deref() != Some("--in-the-lab") {
        return Err(sandaudit::Error::usage("only its test runs this, in the lab"));
    }
    let target = Target::with_backend(TargetKind::Exec, Vec::new(), Arc::new(Unshare));
    print!("{}", Audit::new(target).run()?.to_json());
    Ok(())
}
