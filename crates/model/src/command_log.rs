//! The log of the commands that an audit runs. It is off until a program says where it goes.

use std::{
    fmt::Display,
    process::Command,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::Instant,
};

use crate::secrets::{Purpose, Redactor, Syntax};

type Sink = Box<dyn Fn(&str) + Send + Sync>;

static LOG: OnceLock<(Redactor, Sink)> = OnceLock::new();
static COUNT: AtomicUsize = AtomicUsize::new(0);

/// Gives `sink` each line from now on. Only the first call counts.
pub fn enable(redactor: Redactor, sink: impl Fn(&str) + Send + Sync + 'static) {
    LOG.get_or_init(|| (redactor, Box::new(sink)));
}

pub fn is_enabled() -> bool {
    LOG.get().is_some()
}

/// Logs a line that is redacted already.
pub fn write(line: &str) {
    if let Some((_, sink)) = LOG.get() {
        sink(&line.replace(char::is_control, " "));
    }
}

/// One command, which is logged when it starts and when it ends. Several may run at once, so both
/// lines have its number. If it is dropped before it has ended, it is logged as stopped.
#[derive(Default)]
pub struct Entry(Option<(usize, Instant)>);

impl Entry {
    pub fn of(command: &Command) -> Self {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        Self::start(None, &Vec::from_iter(words.map(|word| word.to_string_lossy().into_owned())))
    }

    /// Logs a command's start. `place` says where it runs, if not on this machine.
    pub fn start(place: Option<&str>, words: &[String]) -> Self {
        let Some((redactor, _)) = LOG.get() else { return Self(None) };
        let redactor = Redactor::knowing([], words).and(redactor);
        let shown = redactor.arguments(words, Syntax::Program, Purpose::Log).join(" ");
        let number = COUNT.fetch_add(1, Ordering::Relaxed) + 1;
        let place = place.map(|place| format!(" {place}")).unwrap_or_default();
        write(&format!("[{number}] run{place}: {shown}"));
        Self(Some((number, Instant::now())))
    }

    /// Logs the outcome. Only the first call counts.
    pub fn end(&mut self, outcome: impl Display) {
        if let Some((number, start)) = self.0.take() {
            write(&format!("[{number}] {outcome} after {:.3} s", start.elapsed().as_secs_f64()));
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.end("stopped");
    }
}
