//! Runs one command, and moves its three streams at once.

use std::{
    fmt,
    io::{self, Read, Write},
    os::fd::AsFd,
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, TryRecvError},
    },
    time::Instant,
};

use nix::poll::{PollFd, PollFlags, poll};
use ssh2::{BlockDirections, Channel, ErrorCode};

use crate::{Connection, Error};

const BLOCK: usize = 32_000;
const PAUSE_MILLISECONDS: u8 = 5;
/// libssh2's `LIBSSH2_ERROR_EAGAIN`.
const EAGAIN: ErrorCode = ErrorCode::Session(-37);

/// How a command ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    /// The signal's name without `SIG`. OpenSSH names only the commoner ones.
    Signal(String),
}

impl Exit {
    pub fn success(&self) -> bool {
        *self == Self::Code(0)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Code(code) => write!(formatter, "exit status {code}"),
            Self::Signal(name) => write!(formatter, "killed by SIG{}", name.escape_default()),
        }
    }
}

impl Connection {
    /// Has the login's shell run `command`, with no terminal. `stdin` is read by a thread of its
    /// own, so it may block.
    ///
    /// An error, [`Error::Stopped`] included, closes the connection. The server then closes the
    /// command's streams, but does not kill it.
    pub fn run(
        &mut self,
        command: &str,
        stdin: impl Read + Send + 'static,
        stdout: &mut dyn Write,
        stderr: &mut dyn Write,
        stop: &AtomicBool,
    ) -> Result<Exit, Error> {
        self.session.set_blocking(false);
        let mut watch = Watch { connection: self, stop, heard: Instant::now() };
        let outcome = watch.finish(|| self.session.channel_session()).and_then(|mut channel| {
            watch.finish(|| channel.exec(command))?;
            watch.pump(&mut channel, Some(blocks_of(stdin)), [stdout, stderr])?;
            watch.finish(|| channel.close())?;
            match watch.finish(|| channel.exit_signal())?.exit_signal {
                Some(name) => Ok(Exit::Signal(name)),
                None => watch.finish(|| channel.exit_status()).map(Exit::Code),
            }
        });
        outcome.inspect_err(|_| self.hang_up())
    }
}

type Blocks = Receiver<io::Result<Vec<u8>>>;

fn blocks_of(mut source: impl Read + Send + 'static) -> Blocks {
    let (sender, receiver) = mpsc::sync_channel(64);
    std::thread::spawn(move || {
        let mut block = [0; BLOCK];
        loop {
            let read = match source.read(&mut block) {
                Ok(0) => return,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read.map(|length| block[..length].to_vec()),
            };
            if sender.send(read).is_err() {
                return;
            }
        }
    });
    receiver
}

/// Does all the waiting, so that every wait ends on `stop` or a dead peer.
struct Watch<'a> {
    connection: &'a Connection,
    stop: &'a AtomicBool,
    heard: Instant,
}

impl Watch<'_> {
    /// Copies the three streams until the server closes the channel.
    fn pump(
        &mut self,
        channel: &mut Channel,
        mut input: Option<Blocks>,
        mut sinks: [&mut dyn Write; 2],
    ) -> Result<(), Error> {
        let (mut unsent, mut block) = (Vec::new(), [0; BLOCK]);
        loop {
            let mut moved = 0;
            for (stream, sink) in (0..).zip(&mut sinks) {
                let length = self.transfer(|| channel.stream(stream).read(&mut block))?;
                if length > 0 {
                    let passed = sink.write_all(&block[..length]).and_then(|()| sink.flush());
                    passed.map_err(Error::Stream)?;
                }
                moved += length;
            }
            if channel.eof() {
                match channel.wait_close() {
                    Err(error) if error.code() == EAGAIN => {}
                    closed => return closed.map_err(|error| self.lost(error.message())),
                }
            }
            match input.as_ref().filter(|_| unsent.is_empty()).map(Receiver::try_recv) {
                Some(Ok(next)) => unsent = next.map_err(Error::Stream)?,
                Some(Err(TryRecvError::Disconnected)) => {
                    input = None;
                    self.finish(|| channel.send_eof())?;
                }
                Some(Err(TryRecvError::Empty)) | None => {}
            }
            if !unsent.is_empty() {
                let length = self.transfer(|| channel.write(&unsent))?;
                moved += unsent.drain(..length).len();
            }
            if moved > 0 {
                self.heard = Instant::now();
                self.check()?;
            } else {
                // The answer to this is what tells a quiet command from a dead machine.
                let _ = self.connection.session.keepalive_send();
                self.wait()?;
            }
        }
    }

    /// Reads or writes, and gives 0 if it would block. A half-sent packet is retried until done.
    fn transfer(&mut self, mut call: impl FnMut() -> io::Result<usize>) -> Result<usize, Error> {
        loop {
            match call() {
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => {
                    return Err(self.lost(error));
                }
                Err(_) if self.is_sending() => self.wait()?,
                moved => return Ok(moved.unwrap_or(0)),
            }
        }
    }

    fn finish<T>(&mut self, mut call: impl FnMut() -> Result<T, ssh2::Error>) -> Result<T, Error> {
        loop {
            match call() {
                Err(error) if error.code() == EAGAIN => self.wait()?,
                done => return done.map_err(|error| self.lost(error.message())),
            }
        }
    }

    fn is_sending(&self) -> bool {
        let directions = self.connection.session.block_directions();
        matches!(directions, BlockDirections::Outbound | BlockDirections::Both)
    }

    fn wait(&mut self) -> Result<(), Error> {
        let event = if self.is_sending() { PollFlags::POLLOUT } else { PollFlags::POLLIN };
        let mut watched = [PollFd::new(self.connection.socket.as_fd(), event)];
        if poll(&mut watched, PAUSE_MILLISECONDS) == Ok(1) {
            if watched[0].revents().is_some_and(|events| events.contains(PollFlags::POLLHUP)) {
                return Err(self.lost("it was closed"));
            }
            self.heard = Instant::now();
        }
        self.check()
    }

    fn check(&self) -> Result<(), Error> {
        let Connection { host, timeout, .. } = self.connection;
        if self.stop.load(Ordering::Relaxed) {
            Err(Error::Stopped)
        } else if self.heard.elapsed() > *timeout {
            Err(Error::Silent { host: host.clone(), after: *timeout })
        } else {
            Ok(())
        }
    }

    fn lost(&self, why: impl fmt::Display) -> Error {
        Error::Lost { host: self.connection.host.clone(), why: why.to_string() }
    }
}
