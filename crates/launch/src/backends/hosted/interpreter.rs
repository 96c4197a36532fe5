//! The round trip of a snippet through a command that takes code on its standard input.

use std::{
    net::IpAddr,
    process::{Command, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

use sandaudit_model::{Plan, Progress, Token, packed::Sign};
use sandaudit_sys::fs;

use super::{
    Capture, HostedFault, Snippet, Terms,
    snippet::{Action, request},
};
use crate::{
    Architecture, Error, Outside, Result, Standing,
    process::{
        executor::Executor,
        session::{Event, Session},
    },
    view::inbound,
};

/// How long the call that removes the parts may take.
const GRACE: Duration = Duration::from_secs(20);
const MAX_CONNECTIONS: usize = 10;
const MAX_PAGES: usize = 1000;
/// All pages together get the time of this many calls.
const TIMEOUTS_FOR_PAGES: u32 = 5;

/// A command that has shown that it runs code.
#[derive(Clone)]
pub(crate) struct Interpreter {
    pub standing: Standing,
    words: Vec<String>,
    terms: Terms,
    probe: Arc<[u8]>,
}

/// The probe's bytes would fill a screen.
impl std::fmt::Debug for Interpreter {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Interpreter").finish_non_exhaustive()
    }
}

#[derive(Clone, Copy)]
struct Caller<'a> {
    words: &'a [String],
    /// Each call gets its whole timeout.
    executor: Executor<'a>,
}

/// How a call ended, and what it said beside the snippet's lines.
struct Ending {
    status: String,
    output: String,
}

impl Interpreter {
    pub(super) fn survey(
        executor: Executor,
        words: &[String],
        terms: Terms,
        probes: &[&[u8]],
        run: &Token,
    ) -> Result<Self> {
        let (caller, mut said) = (Caller { words, executor }, Capture::new(run));
        let ending = caller.call(&request(terms, run, Action::Survey), &mut said, |_, _| ())?;
        let Some(architecture) = said.value(Sign::Architecture) else {
            return Err(ending.blame(said.fault()));
        };
        let system = said.value(Sign::System).unwrap_or_default();
        let runs = |probe: &&[u8]| {
            system == "Linux"
                && Architecture::of_program(probe).is_some_and(|it| architecture.parse() == Ok(it))
        };
        let foreign = || HostedFault::Foreign(format!("{system}-{architecture}"));
        let probe = probes.iter().copied().find(runs).ok_or_else(foreign)?;
        let own_boot = fs::read_text("/proc/sys/kernel/random/boot_id").ok();
        let is_here = own_boot.is_some_and(|own| Some(own.trim()) == said.value(Sign::Boot));
        let standing = if is_here { Standing::Here } else { Standing::Undetermined };
        Ok(Self { standing, words: words.to_vec(), terms, probe: probe.into() })
    }

    /// `token` is what the host sends to a probe that listens.
    pub fn run(
        &self,
        executor: Executor,
        plan: &Plan,
        outside: &mut Outside,
        token: &Token,
    ) -> Result<Progress> {
        let (snippet, words) = (Snippet::new(self.terms, plan, &self.probe)?, &self.words);
        self.converse(Caller { words, executor }, &snippet, plan, outside, token).map_err(|cause| {
            let mut said = Capture::new(&plan.run);
            let caller = Caller { words, executor: executor.deaf_for(GRACE) };
            let _ = caller.call(&snippet.remove, &mut said, |_, _| ());
            match said.value(Sign::Removed) {
                Some(_) => cause,
                None => Error::Abandoned { cause: cause.into(), folder: plan.run.folder_name() },
            }
        })
    }

    fn converse(
        &self,
        caller: Caller,
        snippet: &Snippet,
        plan: &Plan,
        outside: &mut Outside,
        token: &Token,
    ) -> Result<Progress> {
        let (last, others) = snippet.parts.split_last().expect("a snippet has a part");
        for (part, next) in others.iter().zip(2..) {
            let mut said = Capture::new(&plan.run);
            let ending = caller.call(part, &mut said, |_, _| ())?;
            if said.value(Sign::Next) != Some(&next.to_string()) {
                return Err(ending.blame(said.fault()));
            }
        }
        let mut said = Capture::new(&plan.run);
        let (mut may_look, mut connections) = (self.standing == Standing::Here, 0);
        let mut ending =
            caller.call(last, &mut said, |sign, value| match (sign, value.parse()) {
                (Sign::Started, _) if std::mem::take(&mut may_look) => {
                    outside.look_at_probe(&plan.run)
                }
                // A worker that replaces another listens anew. That sign may have waited behind
                // the earlier connection, so only an arrival, or having no address, then proves anything.
                (Sign::Listening, Ok(port)) => {
                    connections += 1;
                    let tried = (connections <= MAX_CONNECTIONS)
                        .then(|| connect_in_time(outside, port, token));
                    outside.visited =
                        tried.flatten().filter(|it| connections == 1 || it.is_empty());
                    outside.listener_outlasted_visit =
                        outside.visited.as_ref().is_some_and(|it| !it.is_empty());
                }
                _ => {}
            })?;
        let (start, patience) = (Instant::now(), caller.executor.timeout * TIMEOUTS_FOR_PAGES);
        for page in 2..MAX_PAGES {
            if said.value(Sign::More) != Some(&page.to_string()) || start.elapsed() > patience {
                break;
            }
            ending = caller.call(&snippet.more, &mut said, |_, _| ())?;
        }
        said.progress(plan).map_err(|fault| ending.blame(fault))
    }
}

impl Caller<'_> {
    fn call(
        &self,
        code: &str,
        said: &mut Capture,
        mut on_sign: impl FnMut(Sign, &str),
    ) -> Result<Ending> {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).stdin(Stdio::piped()).stderr(Stdio::piped());
        let mut session = Session::start(&mut command)?;
        session.send(code.into());
        session.end_input();
        let (deadline, mut whole) = (Instant::now() + self.executor.timeout, Vec::new());
        loop {
            match session.next(deadline, self.executor.cancel)? {
                Event::Line(line) => {
                    let mut news = Capture::new(said.run());
                    news.add(&line);
                    news.signs().iter().for_each(|(sign, value)| on_sign(*sign, value));
                    if news.is_empty() {
                        session.remark(&line);
                    }
                    whole.extend(line);
                }
                // Ctrl-C reaches the command too, which may end first.
                Event::Exited(_) if self.executor.is_cancelled() => {
                    return Err(Error::Cancelled);
                }
                Event::Exited(status) => {
                    said.add(&whole);
                    let output = session.remarks(self.executor.redactor);
                    let code = status.code().map(|code| format!("exit status {code}"));
                    return Ok(Ending { status: code.unwrap_or(status.to_string()), output });
                }
                Event::TimedOut => return Err(self.executor.hung("in one call", &session)),
            }
        }
    }
}

impl Ending {
    fn blame(self, fault: HostedFault) -> Error {
        let fault =
            if fault == HostedFault::Silent { HostedFault::Deaf(self.status) } else { fault };
        Error::Runner { fault, output: self.output }
    }
}

/// This probe does not wait for the host, so a connection in vain counts only if it still listens.
fn connect_in_time(outside: &Outside, port: u16, token: &Token) -> Option<Vec<IpAddr>> {
    let process = outside.process.as_ref()?.id;
    let ending = format!(":{port:04X}");
    let is_listener = |row: &str| {
        let fields: Vec<&str> = row.split_whitespace().collect();
        matches!(fields[..], [_, local, _, "0A", ..] if local.ends_with(&ending))
    };
    let lists_it = |table| {
        fs::read_text(format!("/proc/{process}/net/{table}"))
            .is_ok_and(|rows| rows.lines().any(is_listener))
    };
    let listens = || ["tcp", "tcp6"].into_iter().any(lists_it);
    // Once it has closed the port, that may be somebody else's.
    if !listens() {
        return inbound::addresses(outside).filter(Vec::is_empty);
    }
    inbound::connect(outside, port, token).filter(|tried| tried.is_empty() || listens())
}
