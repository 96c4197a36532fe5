//! Listening for a token on an inbound connection.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    os::fd::AsFd,
    time::{Duration, Instant},
};

use sandaudit_model::{Record, Token};
use sandaudit_sys::{
    Errno, Failed, Result, fs,
    guard::call_io,
    net::{self, Socket, SocketKind},
};

use crate::poll_loop::pick_error;

/// How long a client may take to send its token.
const READ_TIMEOUT: Duration = Duration::from_secs(1);

/// A listener whose port has been announced to the host.
pub struct Invitation {
    pub socket: Socket,
    pub sent: Instant,
    /// The host was making the probe wait then, and releases it once it has tried to connect.
    pub was_held: bool,
}

impl Invitation {
    pub(crate) fn announce(socket: Socket, was_held: bool, emit: fn(Record)) -> Result<Self> {
        let port = port(&socket)?;
        let sent = Instant::now();
        emit(Record::Listening(port));
        Ok(Self { socket, sent, was_held })
    }
}

/// Listens on a free TCP port on every address.
pub fn open() -> Result<Socket> {
    open_in(false).or_else(|first| open_in(true).map_err(|last| pick_error(first, last)))
}

fn open_in(ipv4: bool) -> Result<Socket> {
    let (kind, any) = match ipv4 {
        true => (SocketKind::TCP4, SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0))),
        false => (SocketKind::TCP6, SocketAddr::from((Ipv6Addr::UNSPECIFIED, 0))),
    };
    let socket = kind.open()?;
    if !ipv4 {
        call_io("setsockopt", || socket.set_only_v6(false))?;
    }
    // Where `bind` is refused, `listen` picks a port by itself, as it would for any program.
    let _ = call_io("bind", || socket.bind(&any.into()));
    call_io("listen", || socket.listen(16))?;
    Ok(socket)
}

pub fn port(listener: &Socket) -> Result<u16> {
    let bound = call_io("getsockname", || listener.local_addr())?.as_socket();
    Ok(bound.ok_or(Failed::new("getsockname", Errno::EINVAL))?.port())
}

/// Accepts connections until one sends a token. `None` if there is none for `timeout`.
pub fn hear(listener: &Socket, timeout: Duration) -> Result<Option<Token>> {
    while net::wait_readable(listener.as_fd(), timeout)? {
        let (caller, _) = call_io("accept4", || listener.accept())?;
        let mut heard = [0; 64];
        if net::wait_readable(caller.as_fd(), READ_TIMEOUT)? {
            fs::read_from(caller.as_fd(), &mut heard)?;
        }
        if let Some(token) = Token::find(&heard) {
            return Ok(Some(token));
        }
    }
    Ok(None)
}
