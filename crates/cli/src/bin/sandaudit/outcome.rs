//! How a command ends: its output, its error and its exit status.

use std::{io::Write, process::ExitCode};

use anstyle::{AnsiColor, Style};
use sandaudit::{Conclusion, ErrorKind};
pub use sandaudit::{Error as Failure, Result};

use crate::redaction::REDACTOR;

pub const STATUSES: &str = "\
Exit status:
  0  passed
  1  a violation
  2  bad usage or input
  3  no violation, but a required check is inconclusive
  4  the audit could not run";

#[derive(Clone, Copy)]
pub enum Exit {
    Passed = 0,
    Violation = 1,
    Usage = 2,
    Inconclusive = 3,
    CouldNotRun = 4,
}

impl From<Conclusion> for Exit {
    fn from(conclusion: Conclusion) -> Self {
        match conclusion {
            Conclusion::Pass => Self::Passed,
            Conclusion::Fail => Self::Violation,
            Conclusion::Inconclusive => Self::Inconclusive,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// Prints an error and its hint.
pub fn report(failure: Failure) -> Exit {
    remark(AnsiColor::Red, "error", &failure.to_string());
    failure.hint().inspect(|hint| remark(AnsiColor::Cyan, "hint", hint));
    if failure.kind() == ErrorKind::Usage { Exit::Usage } else { Exit::CouldNotRun }
}

pub fn warn(text: &str) {
    remark(AnsiColor::Yellow, "warning", text);
}

pub fn remark(color: AnsiColor, label: &str, text: &str) {
    let (style, text) = (color.on_default().bold(), REDACTOR.message(text));
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {text}");
}

pub fn style_of(conclusion: Conclusion) -> Style {
    let color = match conclusion {
        Conclusion::Pass => AnsiColor::Green,
        Conclusion::Fail => AnsiColor::Red,
        Conclusion::Inconclusive => AnsiColor::Yellow,
    };
    color.on_default().bold()
}

/// The verdict line, on standard error, for when no report on the screen ends with it.
pub fn announce(conclusion: Conclusion, reason: &str) {
    let (style, reason) = (style_of(conclusion), sandaudit_report::terminal::plain(reason));
    let _ = writeln!(anstream::stderr(), "{style}{conclusion}{style:#}  {reason}");
}

/// Styles are kept only for a terminal that wants them.
pub fn print(text: &str) -> Result<()> {
    let mut output = anstream::stdout().lock();
    let written = output.write_all(text.as_bytes()).and_then(|()| output.flush());
    written.map_err(|error| {
        Failure::could_not_run(format!("could not write to standard output: {error}"))
    })
}

/// Prints the argument parser's help or its complaint, which quotes the arguments.
pub fn usage(error: &clap::Error) -> Exit {
    let text = error.to_string();
    match error.use_stderr().then(|| REDACTOR.message(&text)) {
        Some(shown) if shown != text => anstream::eprint!("{shown}"),
        _ => error.exit(),
    }
    Exit::Usage
}
