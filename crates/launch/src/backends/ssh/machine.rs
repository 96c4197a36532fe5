//! A Linux machine that has been logged in to.

use std::{
    path::Path,
    process::ExitStatus,
    sync::Arc,
    time::{Duration, Instant},
};

use sandaudit_model::Token;
use sandaudit_sys::fs;

use super::{
    link::{Link, Login},
    survey::Survey,
};
use crate::{
    Architecture, Error, MachineView, Result,
    process::{
        delivery::Delivery,
        executor::Executor,
        script,
        session::{Event, Session},
    },
};

/// How long a script may take to remove its directory.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Machine {
    pub view: MachineView,
    pub(super) link: Link,
    /// As `uname` gives it, made fit to show.
    pub(super) architecture: String,
    probe: Arc<[u8]>,
}

impl std::fmt::Debug for Machine {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Machine").field("view", &self.view).finish_non_exhaustive()
    }
}

impl Machine {
    /// Picks the one of `probes` that runs there.
    pub(super) fn with_probe(self, probes: &[&[u8]]) -> Result<Self> {
        match probes.iter().copied().find(|probe| self.runs(probe)) {
            Some(probe) => Ok(Self { probe: probe.into(), ..self }),
            None => Err(Error::NoProbe(self.architecture)),
        }
    }

    pub(super) fn log_in(login: &Login, executor: Executor, run: &Token) -> Result<Self> {
        let link = Link::open(login, executor.timeout, executor.cancel)?;
        let (survey, status, output) = survey(&link, executor, run)?;
        let (Some(system), Some(architecture)) = (survey.get("system"), survey.get("architecture"))
        else {
            return Err(Error::NoShell { status: describe(status), output });
        };
        if system != "Linux" {
            return Err(Error::NotLinux(shown(system)));
        }
        let own_boot = fs::read_text("/proc/sys/kernel/random/boot_id").ok();
        let view = survey.view(own_boot.as_deref().map(str::trim), link.peer());
        Ok(Self { view, link, architecture: shown(architecture), probe: Arc::default() })
    }

    pub(super) fn runs(&self, program: &[u8]) -> bool {
        Architecture::of_program(program).is_some_and(|it| self.architecture.parse() == Ok(it))
    }

    /// Whether the file is gone.
    pub(crate) fn remove(&self, file: &Path) -> bool {
        let command = ["rm", "-f", "--", &file.to_string_lossy()].map(String::from);
        self.link
            .start(&command, Duration::ZERO)
            .is_ok_and(|session| session.succeeds(Instant::now() + GRACE))
    }

    pub(crate) fn start_probe(&self, run: &Token, plan: &str) -> Result<Session> {
        let delivery = Delivery::of_probe(run, &self.probe, plan);
        self.link.start(&delivery.command(), GRACE).inspect(|session| delivery.send(session))
    }
}

/// Also returns how the login ended, and what else it said.
fn survey(link: &Link, executor: Executor, run: &Token) -> Result<(Survey, ExitStatus, String)> {
    let command = script::command(include_str!("survey.sh"), [run.to_string()]);
    let (mut session, mut lines) = (link.start(&command, Duration::ZERO)?, Vec::new());
    let deadline = Instant::now() + executor.timeout;
    loop {
        match session.next(deadline, executor.cancel)? {
            Event::Line(line) => match unframed(run, &line) {
                Some(text) => lines.push(text),
                None => session.remark(&line),
            },
            Event::Exited(status) => {
                return Ok((Survey(lines), status, session.remarks(executor.redactor)));
            }
            Event::TimedOut => return Err(executor.hung("while logging in", &session)),
        }
    }
}

/// The text of a line of `@RUN TEXT`, which may follow a login shell's unfinished line.
pub(super) fn unframed(run: &Token, line: &[u8]) -> Option<String> {
    Some(String::from_utf8_lossy(line).split_once(&format!("@{run} "))?.1.trim_end().to_owned())
}

pub(super) fn describe(status: ExitStatus) -> String {
    status.code().map_or_else(|| status.to_string(), |code| format!("exit status {code}"))
}

/// A word of the other machine's, fit for an error.
pub(super) fn shown(word: &str) -> String {
    word.chars().filter(char::is_ascii_graphic).take(40).collect()
}
