//! Connects, verifies the host's key, and only then logs in.

use std::{
    io,
    net::{IpAddr, Shutdown, TcpStream, ToSocketAddrs},
    path::{Path, PathBuf},
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use nix::unistd::{Uid, User};
use ssh2::{ErrorCode, HashType, MethodType, Session};

use crate::{
    Destination, Error, authenticate::authenticate, config::Config, known_hosts::KnownKeys,
};

/// libssh2's `LIBSSH2_ERROR_TIMEOUT`.
const TIMED_OUT: ErrorCode = ErrorCode::Session(-9);

#[derive(Clone, Debug)]
pub struct Login {
    pub destination: Destination,
    /// The one private key to use. Without it, the agent's keys and then those in `~/.ssh`.
    pub identity: Option<PathBuf>,
    /// The one file of host keys to trust. Without it, the user's and the system's.
    pub known_hosts: Option<PathBuf>,
    /// How long logging in may take, and how long the server may then be silent.
    pub timeout: Duration,
}

impl Login {
    pub fn new(destination: Destination) -> Self {
        Self { destination, identity: None, known_hosts: None, timeout: Duration::from_secs(30) }
    }

    fn user(&self) -> Result<String, Error> {
        let own = || Some(User::from_uid(Uid::current()).ok()??.name);
        let user = self.destination.user.clone().or_else(own);
        user.or_else(|| std::env::var("USER").ok()).ok_or(Error::NoUser)
    }

    fn silence(&self) -> Error {
        Error::Silent { host: self.destination.listed_name(), after: self.timeout }
    }
}

pub struct Connection {
    pub(crate) session: Session,
    pub(crate) socket: TcpStream,
    pub(crate) host: String,
    pub(crate) timeout: Duration,
}

impl Connection {
    pub fn open(login: &Login) -> Result<Self, Error> {
        Self::open_unless(login, &AtomicBool::new(false))
    }

    /// Connects and logs in, but gives up as soon as `stop` is set.
    pub fn open_unless(login: &Login, stop: &AtomicBool) -> Result<Self, Error> {
        Self::open_configured(login, None, stop)
    }

    /// Takes what the login leaves open from an OpenSSH configuration file.
    #[doc(hidden)]
    pub fn open_configured(
        login: &Login,
        config: Option<&Path>,
        stop: &AtomicBool,
    ) -> Result<Self, Error> {
        // Neither the resolver nor the agent can be interrupted or given a deadline.
        let (sender, receiver) = mpsc::channel();
        let (own, config, start) = (login.clone(), config.map(Path::to_owned), Instant::now());
        std::thread::spawn(move || drop(sender.send(Self::log_in(own, config.as_deref()))));
        while !stop.load(Ordering::Relaxed) {
            match receiver.recv_timeout(Duration::from_millis(20)) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) if start.elapsed() < login.timeout => {}
                Err(_) => return Err(login.silence()),
            }
        }
        Err(Error::Stopped)
    }

    fn log_in(mut login: Login, config: Option<&Path>) -> Result<Self, Error> {
        let config = config.map(|file| Config::read(file, &mut login.destination)).transpose()?;
        let (login, config) = (&login, config.unwrap_or_default());
        let (host, user) = (login.destination.listed_name(), login.user()?);
        let known = KnownKeys::read(&login.destination, login.known_hosts.as_deref(), &config)?;
        if let Some(path) = &login.identity {
            std::fs::File::open(path)
                .map_err(|source| Error::File { path: path.clone(), source })?;
        }
        let (socket, copy) = connect(login)
            .and_then(|socket| Ok((socket.try_clone()?, socket)))
            .map_err(|source| Error::Connect { host: host.clone(), source })?;
        let session =
            handshake(copy, &known, login.timeout).map_err(|error| match error.code() {
                TIMED_OUT => login.silence(),
                _ => Error::Handshake { host: host.clone(), why: error.message().to_owned() },
            })?;
        let (Some((key, _)), Some(hash)) =
            (session.host_key(), session.host_key_hash(HashType::Sha256))
        else {
            return Err(Error::Handshake { host, why: "it showed no host key".into() });
        };
        known.verify(key, format!("SHA256:{}", BASE64_STANDARD_NO_PAD.encode(hash)))?;
        authenticate(&session, &user, login.identity.as_deref(), &config)
            .map_err(|tried| Error::Refused { host: host.clone(), user, tried })?;
        session.set_keepalive(true, (login.timeout.as_secs() / 4).clamp(1, 15) as u32);
        Ok(Self { session, socket, host, timeout: login.timeout })
    }

    /// The address that the host's name led to.
    pub fn peer(&self) -> Option<IpAddr> {
        self.socket.peer_addr().ok().map(|peer| peer.ip())
    }

    /// Shuts the socket down, after which nothing in libssh2 waits for the server.
    pub(crate) fn hang_up(&self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.session.set_blocking(false);
        let _ = self.session.disconnect(None, "done", None);
        self.hang_up();
    }
}

/// Connects to each address in turn. They share the timeout, so a dead one does not hide the next.
fn connect(login: &Login) -> io::Result<TcpStream> {
    let place = (login.destination.host.as_str(), login.destination.port());
    let addresses: Vec<_> = place.to_socket_addrs()?.collect();
    let timeout = login.timeout / addresses.len().max(1) as u32;
    let none = Err(io::Error::other("it has no address"));
    let socket = addresses.iter().fold(none, |so_far, address| {
        so_far.or_else(|_| TcpStream::connect_timeout(address, timeout))
    })?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

fn handshake(
    socket: TcpStream,
    known: &KnownKeys,
    timeout: Duration,
) -> Result<Session, ssh2::Error> {
    let mut session = Session::new()?;
    session.set_timeout(timeout.as_millis().try_into().unwrap_or(u32::MAX));
    session.method_pref(MethodType::HostKey, &known.preferred_algorithms())?;
    session.set_tcp_stream(socket);
    session.handshake()?;
    Ok(session)
}
