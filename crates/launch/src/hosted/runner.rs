//! The round trip of a snippet through a command that takes code on its standard input.

use std::{
    net::IpAddr,
    process::{Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use sandaudit_model::{Plan, Token, packed::Sign, secrets::Redactor};
use sandaudit_sys::fs;

use super::{
    Capture, HostedFault, Snippet, Terms,
    snippet::{Action, errand},
};
use crate::{
    Architecture, Error, Launched, MachineView, Outside, Standing, Target,
    run::look,
    session::{Event, Session},
    target::Way,
    visit::visit,
};

/// How long the call that removes the parts may take.
const GRACE: Duration = Duration::from_secs(20);
const MOST_VISITS: usize = 10;
const MOST_PAGES: usize = 1000;
/// All pages together get the time of this many calls.
const TIMEOUTS_FOR_PAGES: u32 = 5;

/// A command that has shown that it runs code.
pub struct Runner<'a> {
    pub view: MachineView,
    caller: Caller<'a>,
    terms: Terms,
    probe: &'a [u8],
}

#[derive(Clone, Copy)]
struct Caller<'a> {
    words: &'a [String],
    redactor: &'a Redactor,
    /// For each call.
    timeout: Duration,
    cancel: &'a AtomicBool,
}

/// How a call ended, and what it said beside the snippet's lines.
struct Ending {
    status: String,
    output: String,
}

impl<'a> Runner<'a> {
    /// If the target is a runner, asks where its code runs, and picks the one of `probes` for that.
    pub fn of(
        target: &'a Target,
        probes: impl IntoIterator<Item = &'a [u8]>,
        run: &Token,
        redactor: &'a Redactor,
        timeout: Duration,
        cancel: &'a AtomicBool,
    ) -> Result<Option<Self>, Error> {
        let Way::Runner(terms) = target.way else { return Ok(None) };
        let usage = "`runner` needs --lang, and after `--` a command that runs the code on its standard input";
        let words = target.arguments();
        let terms =
            terms.filter(|_| !words.is_empty()).ok_or_else(|| Error::Usage(usage.into()))?;
        let (caller, mut said) = (Caller { words, redactor, timeout, cancel }, Capture::new(run));
        let ending = caller.call(&errand(terms, run, Action::Survey), &mut said, |_, _| ())?;
        let Some(architecture) = said.value(Sign::Architecture) else {
            return Err(ending.blame(said.fault()));
        };
        let system = said.value(Sign::System).unwrap_or_default();
        let runs = |probe: &&[u8]| {
            system == "Linux"
                && Architecture::of_program(probe).is_some_and(|it| architecture.parse() == Ok(it))
        };
        let foreign = || HostedFault::Foreign(format!("{system}-{architecture}"));
        let probe = probes.into_iter().find(runs).ok_or_else(foreign)?;
        let own_boot = fs::read_text("/proc/sys/kernel/random/boot_id").ok();
        let is_here = own_boot.is_some_and(|own| Some(own.trim()) == said.value(Sign::Boot));
        let view = MachineView::new(if is_here { Standing::Here } else { Standing::Undetermined });
        Ok(Some(Self { view, caller, terms, probe }))
    }

    /// `greeting` is what the host says to a probe that listens.
    pub fn run(
        &self,
        plan: &Plan,
        mut outside: Outside,
        greeting: &Token,
    ) -> Result<Launched, Error> {
        outside.machine = Some(self.view.clone());
        let snippet = Snippet::new(self.terms, plan, self.probe)?;
        self.converse(&snippet, plan, outside, greeting).map_err(|cause| {
            let mut said = Capture::new(&plan.run);
            let caller = Caller { timeout: GRACE, cancel: &AtomicBool::new(false), ..self.caller };
            let _ = caller.call(&snippet.remove, &mut said, |_, _| ());
            match said.value(Sign::Removed) {
                Some(_) => cause,
                None => Error::Abandoned { cause: cause.into(), folder: plan.run.folder_name() },
            }
        })
    }

    fn converse(
        &self,
        snippet: &Snippet,
        plan: &Plan,
        mut outside: Outside,
        greeting: &Token,
    ) -> Result<Launched, Error> {
        let (last, others) = snippet.parts.split_last().expect("a snippet has a part");
        for (part, next) in others.iter().zip(2..) {
            let mut said = Capture::new(&plan.run);
            let ending = self.caller.call(part, &mut said, |_, _| ())?;
            if said.value(Sign::Next) != Some(&next.to_string()) {
                return Err(ending.blame(said.fault()));
            }
        }
        let mut said = Capture::new(&plan.run);
        let (mut may_look, mut visits) = (self.view.standing == Standing::Here, 0);
        let mut ending =
            self.caller.call(last, &mut said, |sign, value| match (sign, value.parse()) {
                (Sign::Started, _) if std::mem::take(&mut may_look) => {
                    look(&plan.run, None, &mut outside)
                }
                // A worker that replaces another listens anew. That sign may have waited behind
                // the earlier visit, so only an arrival, or having no address, then proves anything.
                (Sign::Listening, Ok(port)) => {
                    visits += 1;
                    let tried =
                        (visits <= MOST_VISITS).then(|| timely_visit(&outside, port, greeting));
                    outside.visited = tried.flatten().filter(|it| visits == 1 || it.is_empty());
                    outside.listener_outlasted_visit =
                        outside.visited.as_ref().is_some_and(|it| !it.is_empty());
                }
                _ => {}
            })?;
        let (start, patience) = (Instant::now(), self.caller.timeout * TIMEOUTS_FOR_PAGES);
        for page in 2..MOST_PAGES {
            if said.value(Sign::More) != Some(&page.to_string()) || start.elapsed() > patience {
                break;
            }
            ending = self.caller.call(&snippet.more, &mut said, |_, _| ())?;
        }
        said.finish(plan, outside).map_err(|fault| ending.blame(fault))
    }
}

impl Caller<'_> {
    fn call(
        &self,
        code: &str,
        said: &mut Capture,
        mut on_sign: impl FnMut(Sign, &str),
    ) -> Result<Ending, Error> {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).stdin(Stdio::piped()).stderr(Stdio::piped());
        let mut session = Session::start(&mut command)?;
        session.send(code.into());
        session.end_input();
        let (deadline, mut whole) = (Instant::now() + self.timeout, Vec::new());
        loop {
            match session.next(deadline, self.cancel)? {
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
                Event::Exited(_) if self.cancel.load(Ordering::Relaxed) => {
                    return Err(Error::Cancelled);
                }
                Event::Exited(status) => {
                    said.add(&whole);
                    let output = session.remarks(self.redactor);
                    let code = status.code().map(|code| format!("exit status {code}"));
                    return Ok(Ending { status: code.unwrap_or(status.to_string()), output });
                }
                Event::TimedOut => {
                    let (during, output) = ("in one call".into(), session.remarks(self.redactor));
                    return Err(Error::Hung { after: self.timeout, during, output });
                }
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

/// This probe does not wait for the host, so a visit in vain counts only if it still listens.
fn timely_visit(outside: &Outside, port: u16, greeting: &Token) -> Option<Vec<IpAddr>> {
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
        return crate::visit::addresses(outside).filter(Vec::is_empty);
    }
    visit(outside, port, greeting).filter(|tried| tried.is_empty() || listens())
}
