//! Pipes a program into a sandbox that shares no file with the host. It needs `sh` there, and a
//! way to run a command with its standard input attached.

use std::time::Duration;

use sandaudit_model::Token;

use super::{script, session::Session};

/// How long the script may take to end the probe and remove its directory.
pub const GRACE: Duration = Duration::from_secs(10);

/// What the program's standard input is. Either way, closing the session ends the program.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Input {
    /// Nothing. A probe that is delivered so waits for [`release`].
    Held,
    /// The session's, whose end it must heed. Send it nothing until it has spoken.
    Attached,
}

pub struct Delivery<'a> {
    pub run: &'a Token,
    pub program: &'a [u8],
    pub input: Input,
    pub arguments: &'a [&'a str],
    /// One line. It travels with the program, so it may be longer than a command can be.
    pub last_argument: &'a str,
}

impl<'a> Delivery<'a> {
    pub fn of_probe(run: &'a Token, program: &'a [u8], plan: &'a str) -> Self {
        Self { run, program, input: Input::Held, arguments: &[], last_argument: plan }
    }

    /// What to run in the sandbox.
    pub fn command(&self) -> Vec<String> {
        let own = [self.run.folder_name(), self.program.len().to_string(), self.input.to_string()];
        let arguments = self.arguments.iter().map(ToString::to_string);
        script::command(include_str!("delivery.sh"), own.into_iter().chain(arguments))
    }

    /// `session` runs [`Self::command`].
    pub fn send(&self, session: &Session) {
        session.send([self.last_argument.as_bytes(), b"\n", self.program].concat());
    }
}

/// Lets a held probe go on.
pub fn release(session: &Session) {
    session.send(b"\n".to_vec());
}
