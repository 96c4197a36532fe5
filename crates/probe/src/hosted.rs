//! A hosted sandbox has no host, so the probe's binary does that job too: it starts the probe as
//! often as it takes, and packs what it reports.

use std::{
    io::{BufRead, BufReader},
    os::{fd::AsFd, unix::process::ExitStatusExt},
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use sandaudit_model::{
    CheckId, Interruption, Plan, Progress, Record, Step,
    frame::Decoder,
    packed::{self, Sign},
};
use sandaudit_sys::{child::Signal, net, system};

use crate::{output, supervisor::Fatal};

/// The flag that gives a probe its time, in milliseconds.
pub const WITHIN: &str = "--within";
/// Some tools end a command after 30 seconds, and unpacking takes a few of them.
const MAX_RUN: Duration = Duration::from_secs(22);
/// A host that holds the probe also ends it.
const MAX_HELD_RUN: Duration = Duration::from_secs(3600);
/// Time for a host on the same machine to look at this process from outside.
const MIN_RUN: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(200);
/// What a page leaves free for signs, and for the sandbox's own additions.
const MARGIN: usize = 512;

struct Relay<'a> {
    plan: &'a Plan,
    program: &'a Path,
    progress: Progress,
    records: Vec<Record>,
    /// The host holds the probe, and waits for the file `port` beside it.
    owes_port: bool,
}

/// Runs the plan and prints its records. `page` is the most bytes that one command may print.
pub fn run(plan: &Plan, program: &Path, page: usize) -> Result<(), Fatal> {
    let start = Instant::now();
    output::print(&Sign::Started.line(&plan.run, 0, "The audit runs, for at most 25 seconds."));
    let owes_port = program.with_file_name("hold").try_exists().is_ok_and(|exists| exists);
    let (progress, time) = (Progress::new(plan), if owes_port { MAX_HELD_RUN } else { MAX_RUN });
    let mut relay = Relay { plan, program, progress, records: Vec::new(), owes_port };
    while !relay.progress.is_complete() {
        let outcome = relay.start(time.saturating_sub(start.elapsed()));
        for path in relay.progress.scratch.clone() {
            if std::fs::remove_file(&path).is_ok() {
                relay.keep(Record::Removed(path))?;
            }
        }
        outcome?;
    }
    system::pause(MIN_RUN.saturating_sub(start.elapsed()));
    relay.print(page);
    Ok(())
}

impl Relay<'_> {
    fn start(&mut self, time: Duration) -> Result<(), Fatal> {
        let rest = self.progress.rest_of(self.plan).to_argument();
        let mut command = Command::new(self.program);
        command.args([WITHIN, &time.as_millis().to_string(), &rest]).stdout(Stdio::piped());
        let mut probe = command.spawn()?;
        let followed = self.follow(&mut probe);
        if followed.is_err() {
            let _ = probe.kill();
        }
        let status = probe.wait()?;
        followed?;
        let number = status.signal().or(status.code().map(|code| code - 128));
        match number.and_then(|number| Signal::try_from(number).ok()) {
            _ if self.progress.is_complete() => Ok(()),
            Some(Signal::SIGSYS) => self.keep(Record::Interrupted(Interruption::Filter)),
            Some(signal) => Err(Fatal::Signal(signal)),
            None => Err(Fatal::Other(format!("it ended early ({status})"))),
        }
    }

    fn follow(&mut self, probe: &mut Child) -> Result<(), Fatal> {
        let mut pipe = BufReader::new(probe.stdout.take().expect("its output is a pipe"));
        let (mut decoder, mut line) = (Decoder::new(&self.plan.run), Vec::new());
        let (inbound, mut listener) = (Step::Check(CheckId::Inbound), 0);
        while !decoder.has_ended() {
            // Where waiting is refused, the read below waits instead.
            while pipe.buffer().is_empty()
                && net::wait_readable(pipe.get_ref().as_fd(), POLL).is_ok_and(|ready| !ready)
            {
                if self.program.try_exists().is_ok_and(|exists| !exists) {
                    return Err(Fatal::Other("its directory was removed".into()));
                }
            }
            line.clear();
            if pipe.read_until(b'\n', &mut line)? == 0 {
                break;
            }
            let Some(record) = decoder.line(&line)? else { continue };
            if let Record::Listening(port) = record {
                output::print(&Sign::Listening.line(&self.plan.run, port, ""));
                listener = port;
            }
            self.keep(record)?;
            let is_listening = listener > 0 && self.progress.current_step() == Some(inbound);
            if self.owes_port && (is_listening || !self.progress.is_pending(inbound)) {
                self.owes_port = false;
                let port = if is_listening { listener } else { 0 };
                std::fs::write(self.program.with_file_name("port"), format!("{port}\n"))?;
            }
        }
        Ok(())
    }

    fn keep(&mut self, record: Record) -> Result<(), Fatal> {
        self.records.push(record.clone());
        Ok(self.progress.apply(record)?)
    }

    /// Prints the first page, and leaves the others beside the probe for later calls.
    fn print(&self, page: usize) {
        let lines = packed::pack(&self.plan.run, &self.records);
        let longest = lines.last().map_or(1, String::len);
        let pages: Vec<_> = lines.chunks((page.saturating_sub(MARGIN) / longest).max(1)).collect();
        let text = |number: usize| {
            let words = "There is more: run `more`, and keep its output too.";
            let sign = Sign::More.line(&self.plan.run, number + 1, words);
            pages[number - 1].concat() + if number < pages.len() { &sign } else { "" }
        };
        let file = |number: usize| self.program.with_file_name(format!("page-{number:05}"));
        if (2..=pages.len()).all(|number| std::fs::write(file(number), text(number)).is_ok()) {
            return output::print(&text(1));
        }
        (2..=pages.len()).for_each(|number| drop(std::fs::remove_file(file(number))));
        output::print(&lines.concat());
    }
}
