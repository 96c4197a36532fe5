//! The program that runs inside the sandbox: a plan in, records out.
//!
//! It needs no threads, `/proc`, shell or writable directory.

#![cfg_attr(not(test), no_main)]

mod decoy;
mod facts;
mod hosted;
mod output;
mod startup;
mod supervisor;
mod worker;

use std::{
    ffi::OsString,
    path::Path,
    time::{Duration, Instant},
};

use sandaudit_model::{Plan, Record, carried};
use sandaudit_sys::{guard, process, system};

use crate::supervisor::Fatal;

const MAX_HOLD: Duration = Duration::from_secs(20);
const USAGE: &str =
    "usage: sandaudit-probe PLAN | @FILE\nThis program is started by `sandaudit audit`.";

#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

sandaudit_sys::entry_point!(start);

fn start(words: Vec<OsString>) -> u8 {
    let program = Path::new(words.first().map(OsString::as_os_str).unwrap_or_default());
    let arguments: Vec<_> = words.iter().skip(1).map(|word| word.to_string_lossy()).collect();
    let outcome = match arguments.as_slice() {
        [flag, name] if flag == "--decoy" => decoy::run(name),
        [flag, page, plan] if flag == "--hosted" => {
            read_plan(plan).and_then(|plan| hosted::run(&plan, program, page.parse()?))
        }
        [flag, time, plan] if flag == hosted::WITHIN => read_plan(plan).and_then(|plan| {
            run(&plan, program, Some(Instant::now() + Duration::from_millis(time.parse()?)))
        }),
        [argument] if let Some(hold) = carried::hold_in(argument) => carried_plan(program)
            .and_then(|plan| run(&Plan { hold: Some(hold), ..plan }, program, None)),
        [plan] => read_plan(plan).and_then(|plan| run(&plan, program, None)),
        _ => Err(Fatal::Other(USAGE.to_owned())),
    };
    match outcome {
        Ok(()) => 0,
        Err(Fatal::Signal(signal)) => 128 + signal as u8,
        Err(Fatal::Other(message)) => {
            output::print_error(&message);
            1
        }
    }
}

fn read_plan(argument: &str) -> Result<Plan, Fatal> {
    let text = match argument.strip_prefix('@') {
        Some(path) => std::fs::read_to_string(path)
            .map_err(|error| Fatal::Other(format!("{path}: {error}")))?,
        None => argument.to_owned(),
    };
    Plan::from_argument(&text).map_err(|error| Fatal::Other(format!("{error}\n{USAGE}")))
}

/// Reads the last line of the probe's own file.
fn carried_plan(program: &Path) -> Result<Plan, Fatal> {
    let path = startup::own_file(program).unwrap_or_else(|| program.into());
    let bytes = std::fs::read(path).map_err(|error| Fatal::Other(format!("its file: {error}")))?;
    read_plan(&String::from_utf8_lossy(bytes.rsplit(|it| *it == b'\n').next().unwrap_or_default()))
}

fn run(plan: &Plan, program: &Path, end: Option<Instant>) -> Result<(), Fatal> {
    output::to_host(&plan.run);
    guard::configure(&plan.resume, output::emit);
    process::prepare();
    sandaudit_probe_kit::pace::begin(plan.demands.briefing.search_time);
    let startup = startup::note(program);
    // By this name the host finds the probe among its own processes.
    process::set_name(plan.run.process_name());
    output::emit(Record::Hello);
    let outcome = supervisor::run(plan, &startup, end);
    output::flush();
    outcome?;
    // The sandbox must live until the host has looked at it from outside.
    let start = Instant::now();
    while start.elapsed() < MAX_HOLD && startup.is_held(plan) {
        system::pause(Duration::from_millis(2));
    }
    output::end();
    Ok(())
}
