//! A program for the lab, written against the first release's `audit` and `launch` crates.
#![allow(deprecated)]

use std::{
    env,
    error::Error,
    fs,
    sync::atomic::AtomicBool,
    time::{Duration, Instant},
};

use sandaudit_audit::{Audit, Target, TargetKind};
use sandaudit_launch::{Host, Launch, Machine, Outside, Runner, Stage};
use sandaudit_model::{CheckId, Plan, Step, Token, secrets::Redactor};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, probe, hidden] = &Vec::from_iter(env::args())[..] else {
        return Err("PROBE PATH".into());
    };
    let probe = fs::read(probe)?;
    let target = Target::new(TargetKind::Exec, vec!["unshare".into(), "--net".into()])?;

    let mut audit = Audit::new(target.clone(), &probe);
    audit.demands.hidden.push(hidden.into());
    for result in audit.run()?.results.iter().filter(|result| result.id == CheckId::HiddenPaths) {
        println!("audit: {}", result.status);
    }

    let (stage, redactor, cancel) =
        (&Stage::new(&probe)?, &Redactor::default(), &AtomicBool::new(false));
    let (timeout, run) = (Duration::from_secs(120), Token::from_random([7; 12]));
    let machine = Machine::of(&target, [&probe[..]], &run, redactor, timeout, cancel)?;
    assert!(Runner::of(&target, [&probe[..]], &run, redactor, timeout, cancel)?.is_none());
    let launch = Launch {
        target: &target.surveyed(stage, redactor, timeout, cancel)?,
        stage,
        redactor,
        timeout,
        deadline: Instant::now() + timeout,
        cancel,
        on_step: &|_| (),
        on_leftover: &|_| (),
        greeting: &Token::from_random([8; 12]),
    };
    let plan = Plan {
        run,
        steps: vec![Step::Survey, Step::Check(CheckId::Platform)],
        resume: Default::default(),
        budget: Default::default(),
        paths: Default::default(),
        demands: Default::default(),
        stations: Vec::new(),
        attempts: Vec::new(),
        exchanges: Vec::new(),
        decoys: None,
        host: Default::default(),
        metadata_service: None,
        act: None,
        hold: None,
    };
    let launched =
        launch.run_on(machine.as_ref(), &plan, Outside::new(target.kind(), Host::current()))?;
    assert!(launched.outside.process.is_some_and(|process| process.is_probe));
    println!("launch: {} check answered", launched.progress.observations.len());
    Ok(())
}
