//! One SSH connection, on which each command becomes a session.

use std::{
    fmt,
    io::{self, PipeWriter, Write},
    net::IpAddr,
    num::NonZeroU16,
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process::ExitStatus,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver},
    },
    time::Duration,
};

use nix::sys::signal::Signal;
use sandaudit_model::command_log::Entry;
use sandaudit_ssh::{Connection, Destination, Exit};

use super::options::{Options, usage};
use crate::{
    Error, Result, SshFault,
    process::{
        session::{Session, Streams},
        source::Source,
        wait::{Abandoned, Wait},
    },
};

#[derive(Clone, Debug)]
pub(crate) struct Login {
    login: sandaudit_ssh::Login,
    /// As given to `-F`.
    config: Option<String>,
}

impl Login {
    pub(super) fn new(destination: &str, options: &Options) -> Result<Self> {
        let Destination { user, host, port } =
            destination.parse().map_err(|error| Error::Usage(format!("{error}")))?;
        let given = options.port.as_deref().map(str::parse::<NonZeroU16>).transpose();
        let given = given.map_err(|_| usage("needs a port from 1 to 65535 after -p"))?;
        let port = agreed(port, given.map(u16::from), "ports")?;
        let user = agreed(user, options.user.clone(), "users")?;
        let mut login = sandaudit_ssh::Login::new(Destination { user, host, port });
        login.identity = options.identity.clone().map(Into::into);
        login.known_hosts = options.known_hosts.clone().map(Into::into);
        Ok(Self { login, config: options.config.clone() })
    }

    fn config_file(&self) -> Option<PathBuf> {
        match self.config.as_deref() {
            Some("none") => None,
            Some(path) => Some(path.into()),
            None => Some(std::env::home_dir()?.join(".ssh/config")).filter(|path| path.exists()),
        }
    }
}

fn agreed<T: PartialEq>(one: Option<T>, other: Option<T>, what: &str) -> Result<Option<T>> {
    match (one, other) {
        (Some(one), Some(other)) if one != other => {
            Err(usage(&format!("was given two different {what}")))
        }
        (one, other) => Ok(one.or(other)),
    }
}

impl fmt::Display for Login {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.login.destination.fmt(formatter)
    }
}

#[derive(Clone)]
pub(super) struct Link {
    connection: Arc<Mutex<Connection>>,
    peer: Option<IpAddr>,
}

impl Link {
    pub fn open(given: &Login, timeout: Duration, cancel: &AtomicBool) -> Result<Self> {
        let login = &given.login;
        let login = sandaudit_ssh::Login { timeout: timeout.min(login.timeout), ..login.clone() };
        // The thread that logs in can be abandoned, but not while it waits for a FUSE server.
        let (wait, own) = (Wait::new(login.timeout, cancel), std::env::home_dir());
        let own = own.map(|home| home.join(".ssh"));
        let named = given.config.as_ref().map(PathBuf::from);
        for path in
            [&login.identity, &login.known_hosts, &named].map(|it| it.as_ref().or(own.as_ref()))
        {
            let Some(path) = path else { continue };
            wait.canonicalize(path).map_err(|why| match why {
                Abandoned::TimedOut => Error::HungPath(path.display().to_string()),
                Abandoned::Cancelled => Error::Cancelled,
            })?;
        }
        let open = |config| Connection::open_configured(&login, config, cancel);
        let config = given.config_file();
        let connection = match open(config.as_deref()) {
            // The destination may work as it was typed. Its host key shows that it is the machine.
            Err(unusable @ sandaudit_ssh::Error::Config { .. }) if given.config.is_none() => {
                open(None).map_err(|error| match failure(error) {
                    Error::Ssh { fault, message } => {
                        Error::Ssh { fault, message: format!("{unusable}; without it, {message}") }
                    }
                    other => other,
                })?
            }
            outcome => outcome.map_err(failure)?,
        };
        Ok(Self { peer: connection.peer(), connection: Arc::new(connection.into()) })
    }

    pub fn peer(&self) -> Option<IpAddr> {
        self.peer
    }

    /// When the session is dropped, the command's input ends, and it has `grace` to clean up.
    pub fn start(&self, words: &[String], grace: Duration) -> Result<Session> {
        let pipe = || io::pipe().map_err(|error| failure(sandaudit_ssh::Error::Stream(error)));
        let ((stdin, input), (output, stdout), (errors, stderr)) = (pipe()?, pipe()?, pipe()?);
        let (connection, command) = (self.connection.clone(), shell_words::join(words));
        let (stop, (sender, outcome)) = (Arc::new(AtomicBool::new(false)), mpsc::channel());
        let running = Running { outcome, status: None, stop: stop.clone(), grace };
        std::thread::spawn(move || {
            let mut connection = connection.lock().unwrap_or_else(PoisonError::into_inner);
            let exit =
                connection.run(&command, stdin, &mut Lossy(stdout), &mut Lossy(stderr), &stop);
            let _ = sender.send(exit);
        });
        let streams = Streams {
            input: Some(input.into()),
            output: Some(output.into()),
            errors: Some(errors.into()),
        };
        Ok(Session::over(running, streams).logged(Entry::start(Some("over SSH"), words)))
    }
}

struct Running {
    outcome: Receiver<Result<Exit, sandaudit_ssh::Error>>,
    status: Option<ExitStatus>,
    stop: Arc<AtomicBool>,
    grace: Duration,
}

impl Source for Running {
    fn status(&mut self) -> Result<Option<ExitStatus>> {
        if let Ok(outcome) = self.outcome.try_recv() {
            self.status = Some(ExitStatus::from_raw(match outcome.map_err(failure)? {
                Exit::Code(code) => i32::from(u8::try_from(code).unwrap_or(u8::MAX)) << 8,
                // For a signal that it has no name for, OpenSSH's own client exits with 255.
                Exit::Signal(name) => {
                    format!("SIG{name}").parse::<Signal>().map_or(255 << 8, |it| it as i32)
                }
            }));
        }
        Ok(self.status)
    }

    /// Drops the connection, as the death of a client would.
    fn cut(&mut self) -> crate::Offspring {
        self.stop.store(true, Ordering::Relaxed);
        crate::Offspring::default()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.outcome.recv_timeout(self.grace);
        self.stop.store(true, Ordering::Relaxed);
    }
}

/// Output that nobody reads any more must not break the connection while the command cleans up.
struct Lossy(PipeWriter);

impl Write for Lossy {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.write(bytes) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(bytes.len()),
            written => written,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn failure(error: sandaudit_ssh::Error) -> Error {
    use sandaudit_ssh::Error as Ssh;
    let fault = match error {
        Ssh::Stopped => return Error::Cancelled,
        Ssh::UnknownKey { .. } => SshFault::UnknownHostKey,
        Ssh::ChangedKey { .. } => SshFault::ChangedHostKey,
        Ssh::Refused { .. } => SshFault::Authentication,
        _ => SshFault::Other,
    };
    Error::Ssh { fault, message: error.to_string() }
}
