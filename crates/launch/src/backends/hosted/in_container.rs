//! `runner --container`: the code goes through the user's command, and the engine shows where it runs.
//!
//! That command may print nothing until it ends. So a shell, started by the engine's own `exec`,
//! finds the probe in the container, passes on its port and releases it.

use std::{process::Stdio, time::Instant};

use sandaudit_model::{Token, packed::Sign};

use super::observer::Observer;
use crate::{
    Error, Outside, Result,
    backend::{Fault, Start},
    engine::client::Client,
    error::said,
    process::{
        delivery, executor, script,
        session::{Event, Session},
    },
    view::inbound,
};

/// The probe could read the companion's environment, which the code may not have been given.
const WITHOUT_VARIABLES: [&str; 4] = ["sh", "-c", r#"exec env -i PATH="$PATH" "$@""#, "sandaudit"];

#[derive(Debug, thiserror::Error)]
enum Unproven {
    #[error("the command did not run the code in the container `{0}`")]
    Elsewhere(String),
    #[error("the code could not read /proc/self/status, so where it runs cannot be established")]
    NoUser,
    #[error("`{engine} exec` could not look for the code in the container{}", said(.output))]
    NoShell { engine: &'static str, output: String },
}

impl Fault for Unproven {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Elsewhere(_) => {
                "name the container that the command enters; for a sandbox within that one, leave out --container"
            }
            Self::NoUser | Self::NoShell { .. } => {
                "--container needs /proc, `sh`, `env` and `rm` there; without them, use `container NAME --copy`"
            }
        };
        Some(hint.into())
    }
}

pub(super) struct InContainer<'a> {
    client: Client<'a>,
    id: &'a str,
    run: &'a Token,
    token: &'a Token,
    outside: &'a mut Outside,
    companion: Option<Session>,
    /// Where the probe listened when it was found in the container, or 0 if it did not.
    found: Option<u16>,
    is_stale: bool,
}

impl<'a> InContainer<'a> {
    pub fn new(
        client: Client<'a>,
        id: &'a str,
        start: &'a Start,
        outside: &'a mut Outside,
    ) -> Self {
        let (run, token) = (&start.plan.run, start.token);
        Self { client, id, run, token, outside, companion: None, found: None, is_stale: false }
    }

    fn ask(&mut self, request: &str) -> Result<String> {
        let client = self.client;
        let Some(session) = &mut self.companion else { return Err(self.elsewhere()) };
        session.send(format!("{request}\n").into());
        let answer = match session.next(Instant::now() + client.timeout, client.cancel)? {
            Event::Line(line) => String::from_utf8_lossy(&line).trim().to_owned(),
            Event::TimedOut => return Err(client.timed_out("look for the code", session)),
            Event::Exited(_) => String::new(),
        };
        let word = answer.split(' ').next().unwrap_or_default();
        if ["absent", "waiting", "elsewhere", "listening", "released"].contains(&word) {
            return Ok(answer);
        }
        // Docker prints its own complaint on standard output.
        session.remark(answer.as_bytes());
        let (engine, output) = (client.engine.program(), session.remarks(client.redactor));
        Err(Unproven::NoShell { engine, output }.into())
    }

    fn elsewhere(&self) -> Error {
        Unproven::Elsewhere(self.id.chars().take(12).collect()).into()
    }
}

impl Observer for InContainer<'_> {
    fn holds_probe(&self) -> bool {
        true
    }

    /// The plan has this machine's private addresses, so it must not be run anywhere else.
    fn first_part_stored(&mut self, printed: &[u8]) -> Result<()> {
        let (user, dir) = user_and_directory(self.run, printed).ok_or(Unproven::NoUser)?;
        let arguments = [dir, self.run.process_name().into()];
        let mut command = executor::command(self.client.engine.program());
        command.args(["exec", "--interactive", &format!("--user={user}"), "--workdir=/", self.id]);
        command.args(WITHOUT_VARIABLES);
        command.args(script::command(include_str!("companion.sh"), arguments));
        let session = Session::start(command.stdin(Stdio::piped()))?;
        self.companion = Some(session.with_grace(delivery::GRACE));
        if self.ask("")? == "waiting" { Ok(()) } else { Err(self.elsewhere()) }
    }

    /// A worker that replaces another listens on a port that the host has not tried.
    fn hear(&mut self, sign: Sign, value: &str) {
        if let (Sign::Listening, Some(tried)) = (sign, self.found) {
            self.is_stale = value.parse() != Ok(tried);
        }
    }

    fn poll(&mut self) -> Result<()> {
        if self.found.is_some() {
            return Ok(());
        }
        let answer = self.ask("")?;
        if answer == "elsewhere" {
            return Err(self.elsewhere());
        }
        let Some(Ok(port)) = answer.strip_prefix("listening ").map(str::parse) else {
            return Ok(());
        };
        self.found = Some(port);
        self.outside.look_at_probe(self.run);
        if port > 0 {
            self.outside.visited = inbound::connect(self.outside, port, self.token);
        }
        self.ask("release").map(drop)
    }

    fn finish(&mut self) -> Result<()> {
        if self.is_stale {
            self.outside.visited.take_if(|tried| !tried.is_empty());
        }
        self.found.map(drop).ok_or_else(|| self.elsewhere())
    }
}

/// Reads the snippet's line `TAG.held.UID. DIRECTORY`.
fn user_and_directory(run: &Token, printed: &[u8]) -> Option<(u32, String)> {
    let text = String::from_utf8_lossy(printed);
    let (_, line) = text.split_once(&format!("{}.held.", run.tag()))?;
    let (user, rest) = line.lines().next()?.split_once(". ")?;
    let (base, _) = rest.split_once(&run.folder_name())?;
    Some((user.parse().ok()?, format!("{base}{}", run.folder_name())))
}
