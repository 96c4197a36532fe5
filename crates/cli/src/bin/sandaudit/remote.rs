//! The side that is on the other machine. It takes one request, and stops when its input ends.

use std::{io, sync::atomic::Ordering};

use sandaudit::{
    Audited, Notice,
    protocol::{Answer, Request},
};
use sandaudit_model::{Token, command_log};

use crate::{
    misplaced::OwnOptions,
    outcome::{self, Exit, Failure, Result},
    probing, waiting,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Marks this program's lines among those of the login shell
    #[arg(value_parser = |text: &str| Token::try_from(text.to_owned()))]
    run: Token,
}

fn say(run: &Token, text: &str) -> Result<()> {
    outcome::print(&format!("@{run} {text}\n"))
}

fn send(run: &Token, answer: &Answer) -> Result<()> {
    say(run, &serde_json::to_string(answer).expect("an answer is plain data"))
}

pub fn serve(Arguments { run }: &Arguments, own: &OwnOptions) -> Result<Exit> {
    let lines = |text: String, answer: fn(String) -> Answer| {
        text.lines().try_for_each(|line| send(run, &answer(line.into())))
    };
    say(run, env!("CARGO_PKG_VERSION"))?;
    match audit(run, own) {
        Ok((report, recording)) => {
            lines(report.to_json(), Answer::Report)?;
            lines(recording.map(|it| it.to_json()).unwrap_or_default(), Answer::Recording)?;
        }
        Err(failure) => send(run, &Answer::Failure(failure))?,
    }
    Ok(Exit::Passed)
}

fn audit(run: &Token, own: &OwnOptions) -> Result<Audited> {
    let cancel = waiting::catch_signals().map_err(Failure::could_not_run)?;
    let mut line = String::new();
    io::stdin().read_line(&mut line).map_err(Failure::could_not_run)?;
    // The parser's own message could quote a secret among the arguments.
    let Request { order, kind, arguments, debug, record } = serde_json::from_str(&line)
        .map_err(|_| Failure::could_not_run("this build of sandaudit cannot read the request"))?;
    let kind = kind
        .parse()
        .map_err(|_| Failure::could_not_run(format!("this build of sandaudit has no `{kind}`")))?;
    if debug {
        let (run, redactor) = (run.clone(), sandaudit_audit::redactor(&arguments));
        command_log::enable(redactor, move |line| drop(send(&run, &Answer::Debug(line.into()))));
    }
    std::thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        cancel.store(true, Ordering::Relaxed);
    });
    // If nobody hears a notice, the input has ended too.
    let notify = |notice: Notice| drop(send(run, &Answer::Notice(notice)));
    probing::audit(order, own.target(kind, arguments)?, own, notify)?.audit(record)
}
