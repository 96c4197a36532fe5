//! Where records go: framed to the host, or plain to the supervisor.

use std::{
    cell::RefCell,
    mem::ManuallyDrop,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    time::Duration,
};

use sandaudit_model::{Record, Token, frame::Encoder};
use sandaudit_sys::{Errno, child, fs, system};

/// A pipe takes this much in one piece.
const BATCH: usize = 4096;

struct Output {
    sink: Sink,
    /// Lines that go out with the next. Each write wakes every process between here and the host.
    waiting: String,
}

enum Sink {
    Host(Encoder),
    Supervisor(OwnedFd),
}

thread_local! {
    // Without a destructor, for the reason given in `guard`.
    static OUTPUT: RefCell<ManuallyDrop<Option<Output>>> = const { RefCell::new(ManuallyDrop::new(None)) };
}

pub fn to_host(run: &Token) {
    open(Sink::Host(Encoder::new(run)));
}

pub fn to_supervisor(pipe: OwnedFd) {
    open(Sink::Supervisor(pipe));
    sandaudit_probe_kit::pace::report_to(pulse);
}

/// Writes an empty line, which tells the supervisor that a step gets on. A helper has its worker's
/// waiting records too, so those stay where they are.
fn pulse() {
    OUTPUT.with_borrow(|output| {
        if let Some(Output { sink: Sink::Supervisor(pipe), .. }) = &**output {
            write(pipe.as_fd(), "\n");
        }
    });
}

fn open(sink: Sink) {
    OUTPUT.with_borrow_mut(|output| **output = Some(Output { sink, waiting: String::new() }));
}

/// Writes a record. A step's results are buffered until a record of another kind, or [`flush`].
pub fn emit(record: Record) {
    OUTPUT.with_borrow_mut(|output| {
        let Some(output) = output.as_mut() else { return };
        let line = match &mut output.sink {
            Sink::Host(encoder) => encoder.line(&record),
            Sink::Supervisor(_) => {
                serde_json::to_string(&record).expect("a record is plain data") + "\n"
            }
        };
        if output.waiting.len() + line.len() > BATCH {
            output.flush();
        }
        output.waiting += &line;
        if !matches!(record, Record::Saw(_) | Record::Done) {
            output.flush();
        }
    });
}

pub fn flush() {
    OUTPUT.with_borrow_mut(|output| output.iter_mut().for_each(Output::flush));
}

pub fn end() {
    flush();
    if let Some(Sink::Host(mut encoder)) = OUTPUT.with_borrow_mut(|it| Some(it.take()?.sink)) {
        print(&encoder.last_line());
    }
}

impl Output {
    fn flush(&mut self) {
        match &self.sink {
            Sink::Host(_) => print(&self.waiting),
            Sink::Supervisor(pipe) => write(pipe.as_fd(), &self.waiting),
        }
        self.waiting.clear();
    }
}

pub fn print(text: &str) {
    write(std::io::stdout().as_fd(), text);
}

pub fn print_error(message: &str) {
    write(std::io::stderr().as_fd(), &format!("sandaudit-probe: {message}\n"));
}

/// Writes a line with one `write` if it can, so that no other writer's text lands inside it.
fn write(descriptor: BorrowedFd, line: &str) {
    let mut rest = line.as_bytes();
    while !rest.is_empty() {
        match fs::write_untraced(descriptor, rest) {
            Ok(written @ 1..) => rest = &rest[written..],
            Err(Errno::EAGAIN | Errno::EINTR) => system::pause_untraced(Duration::from_millis(1)),
            // Nobody is listening any more.
            _ => child::exit(1),
        }
    }
}
