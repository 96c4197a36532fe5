//! The program that runs inside the sandbox: a plan in, records out.
//!
//! It needs no threads, `/proc`, shell or writable folder.

#![cfg_attr(not(test), no_main)]

mod decoy;
mod hosted;
mod output;
mod outset;
mod supervisor;
mod survey;
mod worker;

use std::{
    ffi::OsString,
    path::Path,
    time::{Duration, Instant},
};

use sandaudit_model::{Plan, Record};
use sandaudit_sys::{guard, process, system};

use crate::supervisor::Death;

const LONGEST_HOLD: Duration = Duration::from_secs(20);
const USAGE: &str =
    "usage: sandaudit-probe PLAN | @FILE\nThis program is started by `sandaudit audit`.";

#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

sandaudit_sys::entry_point!(start);

fn start(words: Vec<OsString>) -> u8 {
    let program = Path::new(words.first().map(OsString::as_os_str).unwrap_or_default());
    let arguments: Vec<_> = words.iter().skip(1).map(|it| it.to_string_lossy()).collect();
    let outcome = match arguments.as_slice() {
        [flag, name] if flag == "--decoy" => decoy::play(name),
        [flag, page, plan] if flag == "--hosted" => {
            read_plan(plan).and_then(|plan| hosted::run(&plan, program, page.parse()?))
        }
        [flag, time, plan] if flag == hosted::WITHIN => read_plan(plan).and_then(|plan| {
            run(&plan, program, Some(Instant::now() + Duration::from_millis(time.parse()?)))
        }),
        [plan] => read_plan(plan).and_then(|plan| run(&plan, program, None)),
        _ => Err(Death::Other(USAGE.to_owned())),
    };
    match outcome {
        Ok(()) => 0,
        Err(Death::Signal(signal)) => 128 + signal as u8,
        Err(Death::Other(message)) => {
            output::complain(&message);
            1
        }
    }
}

fn read_plan(argument: &str) -> Result<Plan, Death> {
    let text = match argument.strip_prefix('@') {
        Some(path) => std::fs::read_to_string(path)
            .map_err(|error| Death::Other(format!("{path}: {error}")))?,
        None => argument.to_owned(),
    };
    Plan::from_argument(&text).map_err(|error| Death::Other(format!("{error}\n{USAGE}")))
}

fn run(plan: &Plan, program: &Path, end: Option<Instant>) -> Result<(), Death> {
    output::to_host(&plan.run);
    guard::configure(&plan.resume, output::emit);
    process::prepare();
    let outset = outset::note(program);
    // By this name the host finds the probe among its own processes.
    process::set_name(plan.run.process_name());
    output::emit(Record::Hello);
    let outcome = supervisor::run(plan, &outset, end);
    output::flush();
    outcome?;
    // The sandbox must live until the host has looked at it from outside.
    let start = Instant::now();
    while start.elapsed() < LONGEST_HOLD && outset.is_held(plan) {
        system::pause(Duration::from_millis(2));
    }
    output::end();
    Ok(())
}
