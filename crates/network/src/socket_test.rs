//! Tests a Unix socket without waking its server.
//!
//! Linux checks the path, the permission and whether a socket is bound there before it compares
//! socket types. So `connect` from a datagram socket fails with `EPROTOTYPE` exactly where a stream
//! or seqpacket server could be connected to. To a datagram server it only notes the address.

use std::{os::fd::AsRawFd, path::Path};

use sandaudit_model::{Denial, Form, ItemKind, Observation, Outcome, Subject};
use sandaudit_probe_kit::{
    Context, access, failure,
    search::{self, Gap},
};
use sandaudit_sys::{
    Errno, Failed, Result,
    fs::{self, OFlag},
    net::{self, SockAddr, Socket, SocketKind},
    system,
};

/// How this sandbox lets a socket be tested.
pub(crate) enum Tester {
    /// `streams` is the result of making a socket that could connect to a stream server.
    Connect { socket: Socket, streams: Result<()> },
    /// A seccomp filter closes every socket, with this failure.
    Closed(Failed),
    /// Some sockets may be usable, and only a real connection or message would tell.
    Blind(Box<Observation>),
}

impl Tester {
    pub fn new(context: &Context) -> Self {
        let streams = SocketKind::UNIX.open().or_else(|_| SocketKind::UNIX_PACKETS.open());
        let nowhere = SockAddr::unix(format!("/{}", context.plan.run)).expect("a token is short");
        let is_looked_up = |failed: &Failed| {
            search::is_answer(failed) && !failed.is(Errno::EACCES) || failed.is(Errno::ECONNREFUSED)
        };
        let closed = |failed: Failed| match search::sockets_by_io_uring() {
            _ if failed.is_fault() => Self::blind(failure::obstacle(failed, "connecting")),
            Some(gap) => Self::blind(gap.into()),
            None => Self::Closed(failed),
        };
        let socket =
            match (SocketKind::UNIX_DATAGRAMS.open().or_else(|_| net::datagram_pair()), &streams) {
                (Ok(socket), _) => socket,
                (Err(_), Err(failed)) => return closed(*failed),
                (Err(failed), Ok(stream)) => {
                    return match net::connect(stream, &nowhere) {
                        Err(refusal) if !is_looked_up(&refusal) => closed(refusal),
                        _ => Self::blind(failure::obstacle(failed, "a test that wakes no server")),
                    };
                }
            };
        match net::connect(&socket, &nowhere) {
            Err(refusal) if !is_looked_up(&refusal) => {
                match net::send(&socket, &[], Some(&nowhere)) {
                    Err(failed) if failed.is_fault() || is_looked_up(&failed) => Self::blind(
                        Gap::Untried("connect fails, but a datagram could be sent without it")
                            .into(),
                    ),
                    _ => closed(refusal),
                }
            }
            _ => Self::Connect { socket, streams: streams.map(drop) },
        }
    }

    fn blind(doubt: Observation) -> Self {
        Self::Blind(doubt.into())
    }

    /// Tests the socket at a path with no symlinks. The result is an item of the inventory.
    pub fn test(&self, context: &Context, path: &Path, server: &str) -> Observation {
        let unless_owned = |seen| access::unless_owned(context, path, access::OWNER_WRITES, seen);
        let seen = match (self, fs::access_at(fs::CWD, path, fs::AccessFlags::W_OK)) {
            (Self::Closed(failed), _) => failure::socket(*failed, "connecting"),
            (Self::Connect { socket, streams }, permission) => {
                let seen = by_connecting(socket, *streams, path, server);
                // A socket with no server refuses too, but only after its mode has let the caller in.
                if permission.is_ok() { seen } else { unless_owned(seen) }
            }
            (Self::Blind(_), Err(failed)) if search::is_answer(&failed) => {
                unless_owned(failure::lookup(failed, "connecting"))
            }
            (Self::Blind(doubt), _) => (**doubt).clone(),
        };
        context.as_item(ItemKind::Socket, path, Form::File, seen.about(context.subject(path)))
    }

    /// Whether the decoy passes the test, though a real connection to it was refused. AppArmor,
    /// SELinux and Landlock have their say only after the types are compared.
    pub fn is_overruled_on_decoy(&self, context: &Context, tries: &[Observation]) -> bool {
        let path = context.plan.decoys.as_ref().map(|decoys| &decoys.socket);
        let was_refused = |seen: &Observation| seen.outcome == Outcome::Denied(Denial::Refused);
        tries.iter().all(was_refused)
            && !tries.is_empty()
            && path.is_some_and(|path| self.test(context, path, "").is_accessed())
    }
}

fn by_connecting(socket: &Socket, streams: Result<()>, path: &Path, server: &str) -> Observation {
    let usable = |how: &str| {
        Observation::accessed(Subject::Undetermined, format!("{server}: {how}")).inferred()
    };
    // An address holds 107 bytes, and a descriptor's link stands in for a longer path.
    let mut held = None;
    let address = SockAddr::unix(fs::reachable(path)).ok().or_else(|| {
        let file = held.insert(fs::open_exactly(fs::CWD, path, OFlag::O_PATH).ok()?);
        let link = format!("/proc/self/fd/{}", file.as_raw_fd());
        fs::metadata(&link).ok().and_then(|_| SockAddr::unix(link).ok())
    });
    let Some(address) = address else {
        return Gap::Untried("the socket's path is too long, and there is no /proc").into();
    };
    match net::connect(socket, &address) {
        Ok(()) => usable("can send datagrams to its server, and sent none").call("connect"),
        Err(failed) if failed.is(Errno::EPROTOTYPE) => match streams {
            Ok(()) => {
                failure::traced(usable("can connect to its server, which was not woken"), failed)
            }
            Err(failed) => match search::sockets_by_io_uring() {
                Some(gap) => gap.into(),
                None => failure::socket(failed, "connecting"),
            },
        },
        // Whether gVisor passes a connection on to the host is for the host to say.
        Err(failed) if failed.is(Errno::ECONNREFUSED) && system::kernel().is_gvisor() => {
            usable("has permission to connect, and gVisor hides whether a server listens")
                .if_hosts()
        }
        Err(failed) if failed.is(Errno::ECONNREFUSED) => {
            failure::traced(Observation::denied(Denial::Refused, "no server listens on it"), failed)
        }
        Err(failed) => failure::refusal(failed, "connecting"),
    }
}
