//! Reads the lines of one command, here or elsewhere, under a deadline. Nothing that it writes is trusted.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Read, Write},
    os::fd::{AsFd, OwnedFd},
    process::{Command, ExitStatus, Stdio},
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Sender},
    },
    time::{Duration, Instant},
};

use sandaudit_model::{command_log, secrets::Redactor};
use sandaudit_sys::net::{self, PollFd, PollFlags};

use super::source::{Idle, Local, Source, Tidy};
use crate::{Error, Result};

const MAX_BYTES: usize = 64 << 20;
const MAX_LINES: usize = 500_000;
const MAX_LINE: usize = 1 << 20;
const KEPT_LINES: usize = 8;
/// No more of a line is redacted, and so no more can be shown.
const MAX_REMARK: usize = 16 << 10;

pub enum Event {
    Line(Vec<u8>),
    Exited(ExitStatus),
    TimedOut,
}

/// Dropping it ends the command.
pub struct Session {
    input: Option<Sender<Vec<u8>>>,
    source: Box<dyn Source>,
    pipes: Vec<Pipe>,
    lines: VecDeque<Vec<u8>>,
    remarks: VecDeque<String>,
    /// Bytes, and lines.
    received: (usize, usize),
    /// How long the command may take to end by itself, once its input has.
    grace: Duration,
    /// Knows secrets that the caller of [`Self::remarks`] does not.
    secrets: Option<Redactor>,
    log: command_log::Entry,
}

/// This side's ends of a command's standard streams.
pub(crate) struct Streams {
    pub input: Option<OwnedFd>,
    pub output: Option<OwnedFd>,
    pub errors: Option<OwnedFd>,
}

struct Pipe {
    file: File,
    is_output: bool,
    partial: Vec<u8>,
}

impl Session {
    /// Standard input and error are used only if the command asks for pipes.
    pub fn start(command: &mut Command) -> Result<Self> {
        Self::start_as(command, std::convert::identity)
    }

    /// The same for a [`Tidy`] launcher.
    pub(crate) fn start_tidy(command: &mut Command) -> Result<Self> {
        Self::start_as(command, Tidy)
    }

    fn start_as<S: Source + 'static>(
        command: &mut Command,
        source: fn(Local) -> S,
    ) -> Result<Self> {
        let (child, streams, log) = Self::spawn(command)?;
        Ok(Self::over(source(child), streams).logged(log))
    }

    /// Starts a command whose input, which must be a pipe, and output are for a client to use.
    pub(crate) fn start_server(command: &mut Command) -> Result<(Self, OwnedFd, OwnedFd)> {
        let (child, mut streams, log) = Self::spawn(command)?;
        let (input, output) =
            streams.input.take().zip(streams.output.take()).expect("both are pipes");
        Ok((Self::over(child, streams).logged(log), input, output))
    }

    /// Counts and keeps the lines that come by another way than a command.
    pub(crate) fn idle() -> Self {
        Self::over(Idle, Streams { input: None, output: None, errors: None })
    }

    fn spawn(command: &mut Command) -> Result<(Local, Streams, command_log::Entry)> {
        let program = command.get_program().to_string_lossy().into_owned();
        let mut log = command_log::Entry::of(command);
        let spawned = command.stdout(Stdio::piped()).spawn().inspect_err(|error| log.end(error));
        let mut child = spawned.map_err(|source| match source.kind() {
            io::ErrorKind::NotFound if !program.contains('/') => Error::MissingProgram(program),
            _ => Error::Spawn { program, source },
        })?;
        let streams = Streams {
            input: child.stdin.take().map(OwnedFd::from),
            output: child.stdout.take().map(OwnedFd::from),
            errors: child.stderr.take().map(OwnedFd::from),
        };
        Ok((Local(child), streams, log))
    }

    pub(crate) fn over(source: impl Source + 'static, streams: Streams) -> Self {
        let pipe = |(end, is_output): (Option<OwnedFd>, _)| {
            Some(Pipe { file: end?.into(), is_output, partial: Vec::new() })
        };
        let ends = [(streams.output, true), (streams.errors, false)];
        Self {
            input: streams.input.map(|end| feed(end.into())),
            pipes: ends.into_iter().filter_map(pipe).collect(),
            source: Box::new(source),
            lines: VecDeque::new(),
            remarks: VecDeque::new(),
            received: (0, 0),
            grace: Duration::ZERO,
            secrets: None,
            log: command_log::Entry::default(),
        }
    }

    pub fn logged(mut self, log: command_log::Entry) -> Self {
        self.log = log;
        self
    }

    pub fn with_grace(mut self, grace: Duration) -> Self {
        self.grace = grace;
        self
    }

    pub fn hiding(mut self, secrets: Redactor) -> Self {
        self.secrets = Some(secrets);
        self
    }

    pub(crate) fn id(&self) -> Option<u32> {
        self.source.id()
    }

    /// Reads what a server has written to its standard error, without waiting.
    pub(crate) fn take_errors(&mut self) -> Result<()> {
        while self.receive(Duration::ZERO)? {}
        Ok(())
    }

    /// Counts output against the limits.
    pub(crate) fn count(&mut self, bytes: &[u8]) -> Result<()> {
        self.received.0 += bytes.len();
        self.received.1 += bytes.iter().filter(|byte| **byte == b'\n').count();
        if self.received.0 > MAX_BYTES || self.received.1 > MAX_LINES {
            Err(Error::Flood)
        } else {
            Ok(())
        }
    }

    pub fn has_exited(&mut self) -> bool {
        !matches!(self.source.status(), Ok(None))
    }

    /// Queues bytes for the command's standard input, and never waits for it to read them.
    pub fn send(&self, bytes: Vec<u8>) {
        if let Some(input) = &self.input {
            let _ = input.send(bytes);
        }
    }

    /// The command's input ends after what is queued.
    pub fn end_input(&mut self) {
        self.input = None;
    }

    pub fn next(&mut self, deadline: Instant, cancel: &AtomicBool) -> Result<Event> {
        loop {
            if cancel.load(Ordering::Relaxed) {
                return Err(Error::Cancelled);
            }
            if Instant::now() > deadline {
                return Ok(Event::TimedOut);
            }
            if let Some(line) = self.lines.pop_front() {
                return Ok(Event::Line(line));
            }
            // An orphan may keep the pipes open, so the command's own end is what counts.
            let status = self.source.status()?;
            let patience = Duration::from_millis(if self.pipes.is_empty() { 1 } else { 50 });
            if !self.receive(patience)?
                && let Some(status) = status
            {
                self.log.end(status);
                return Ok(Event::Exited(status));
            }
        }
    }

    /// Whether any pipe had something to say.
    fn receive(&mut self, patience: Duration) -> Result<bool> {
        let watch = self.pipes.iter().map(|pipe| PollFd::new(pipe.file.as_fd(), PollFlags::POLLIN));
        let mut watched: Vec<PollFd> = watch.collect();
        let _ = net::poll(&mut watched, patience);
        let Some(index) = watched.iter().position(|it| it.any() == Some(true)) else {
            return Ok(false);
        };
        let (mut pipe, mut block) = (self.pipes.remove(index), [0; 65536]);
        let length = pipe.file.read(&mut block).unwrap_or(0);
        self.count(&block[..length])?;
        let pieces = if length == 0 { &b"\n"[..] } else { &block[..length] };
        for piece in pieces.split_inclusive(|byte| *byte == b'\n') {
            pipe.partial.extend_from_slice(piece);
            if piece.ends_with(b"\n") || pipe.partial.len() > MAX_LINE {
                let line = std::mem::take(&mut pipe.partial);
                if pipe.is_output { self.lines.push_back(line) } else { self.remark(&line) }
            }
        }
        self.pipes.extend((length > 0).then_some(pipe));
        Ok(true)
    }

    /// Ends the command's own process, and leaves what it started alone.
    pub fn cut(&mut self) -> crate::Offspring {
        self.source.cut()
    }

    /// Waits for the end, and reads nothing.
    pub fn succeeds(mut self, deadline: Instant) -> bool {
        loop {
            match self.next(deadline, &AtomicBool::new(false)) {
                Ok(Event::Line(_)) => {}
                Ok(Event::Exited(status)) => return status.success(),
                Ok(Event::TimedOut) | Err(_) => return false,
            }
        }
    }

    /// Keeps a line that is not a record, in case it explains a failure.
    pub fn remark(&mut self, line: &[u8]) {
        let line = String::from_utf8_lossy(line);
        if !line.trim().is_empty() {
            self.remarks.push_back(line.trim().to_owned());
        }
        if self.remarks.len() > KEPT_LINES {
            self.remarks.pop_front();
        }
    }

    /// Whether one of the last such lines holds this text.
    pub fn has_said(&self, text: &str) -> bool {
        self.remarks.iter().any(|line| line.contains(text))
    }

    /// The last such lines, without secrets or control characters.
    pub fn remarks(&self, redactor: &Redactor) -> String {
        let redactor = self.secrets.clone().unwrap_or_default().and(redactor);
        let fit = |line: &String| {
            let shown = redactor.text(&line[..line.floor_char_boundary(MAX_REMARK)]);
            shown.chars().filter(|it| !it.is_control()).take(1000).collect::<String>()
        };
        self.remarks.iter().map(fit).collect::<Vec<_>>().join("\n")
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // A command that is fed cleans up when its input ends, and must not block on its output.
        if self.input.take().is_some() {
            let (deadline, never) = (Instant::now() + self.grace, AtomicBool::new(false));
            while !self.grace.is_zero() && matches!(self.next(deadline, &never), Ok(Event::Line(_)))
            {
            }
            self.pipes.clear();
        }
    }
}

fn feed(mut input: File) -> Sender<Vec<u8>> {
    let (sender, receiver) = mpsc::channel::<Vec<u8>>();
    std::thread::spawn(move || receiver.iter().try_for_each(|bytes| input.write_all(&bytes)));
    sender
}
