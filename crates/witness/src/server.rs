//! Binds the listeners, and runs them on a thread of their own.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    thread::JoinHandle,
};

use hickory_proto::rr::Name;
use sandaudit_model::wire::{Protocol, Transport};
use sandaudit_sys::Errno;
use socket2::{Domain, SockAddr, Socket, Type};
use tokio::{
    net::{TcpListener, UdpSocket, UnixListener},
    sync::oneshot,
};

use crate::{
    Endpoint, Error, Key, Offer,
    connection_limit::ConnLimit,
    listeners::{self, Service},
    log::Log,
    remote::ControlServer,
    zone::Zone,
};

/// The kernel lowers these to its own limits.
const BACKLOG: i32 = 4096;
const RECEIVE_BUFFER: usize = 2 << 20;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Empty for every address of the machine.
    pub addresses: Vec<IpAddr>,
    pub endpoints: Vec<Endpoint>,
    pub zone: Option<String>,
    /// Where audits on other machines read the log.
    pub control_port: Option<u16>,
    /// Unix sockets, in the file tree or abstract.
    pub sockets: Vec<(Protocol, SockAddr)>,
}

/// An endpoint that could not be bound, and so is not offered.
#[derive(Debug)]
pub struct Skipped {
    pub endpoint: Endpoint,
    pub error: io::Error,
}

/// Stops when dropped.
pub struct Server {
    pub offer: Offer,
    pub skipped: Vec<Skipped>,
    pub(crate) log: Log,
    pub(crate) on_loopback: Option<Endpoint>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    pub fn start(settings: Settings) -> Result<Self, Error> {
        Self::start_with_key(settings, None)
    }

    /// Starts a witness whose control port, given a key, answers only those who have it.
    pub fn start_with_key(settings: Settings, key: Option<Key>) -> Result<Self, Error> {
        Self::start_with(settings, key, None)
    }

    /// Starts a witness with one more TCP port, on loopback alone.
    pub(crate) fn start_local(settings: Settings) -> Result<Self, Error> {
        Self::start_with(settings, None, Some(Endpoint { protocol: Protocol::Tcp, port: 0 }))
    }

    fn start_with(
        settings: Settings,
        key: Option<Key>,
        mut on_loopback: Option<Endpoint>,
    ) -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(Error::during("start"))?;
        let Settings { addresses, endpoints, zone, control_port, sockets } = settings;
        let zone = zone.map(|zone| zone.trim_end_matches('.').to_ascii_lowercase());
        let name = zone.as_deref().map(zone_name).transpose()?;
        let answers = Arc::new(Zone { name, addresses: addresses.clone() });
        let mut offer = Offer { addresses, endpoints: Vec::new(), zone };
        let (log, mut skipped) = (Log::new(), Vec::new());
        let (limit, control_limit) = ConnLimit::within_file_limit();
        let service = |endpoint| Service {
            endpoint,
            log: log.clone(),
            zone: answers.clone(),
            limit: limit.clone(),
        };
        {
            let _inside = runtime.enter();
            for endpoint in endpoints {
                match listen(&offer.addresses, service(endpoint)) {
                    Ok(bound) => offer.endpoints.push(bound),
                    Err(error) => skipped.push(Skipped { endpoint, error }),
                }
            }
            on_loopback = on_loopback.and_then(|endpoint| {
                let loopback = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
                let bound =
                    listen(&loopback, service(endpoint)).or_else(|error| {
                        match lacks_ipv6(&error) {
                            true => listen(&loopback[..1], service(endpoint)),
                            false => Err(error),
                        }
                    });
                bound.map_err(|error| skipped.push(Skipped { endpoint, error })).ok()
            });
            for (protocol, address) in sockets {
                let endpoint = Endpoint { protocol, port: 0 };
                match listen_unix(&address, service(endpoint)) {
                    Ok(()) => offer.endpoints.push(endpoint),
                    Err(error) => skipped.push(Skipped { endpoint, error }),
                }
            }
            if let Some(port) = control_port {
                let step = format!("listen on its control port, {port}");
                let (_, sockets) =
                    bind(&offer.addresses, port, Type::STREAM).map_err(Error::during(&step))?;
                for socket in sockets {
                    let listener =
                        TcpListener::from_std(socket.into()).map_err(Error::during(&step))?;
                    let server = Arc::new(ControlServer {
                        offer: offer.clone(),
                        log: log.clone(),
                        key: key.clone(),
                    });
                    let limit = control_limit.clone();
                    tokio::spawn(listeners::accept(listener, move |next| {
                        if let Ok((client, origin)) = next {
                            limit.serve(origin, server.clone().answer(client));
                        }
                    }));
                }
            }
        }
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().spawn(move || drop(runtime.block_on(stopped)));
        let running = Some((stop, thread.map_err(Error::during("start its thread"))?));
        Ok(Self { offer, skipped, log, on_loopback, running })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

pub(crate) fn zone_name(zone: &str) -> Result<Name, Error> {
    let is_plain = zone.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
    let name = Name::from_ascii(format!("{zone}.")).ok();
    let usable = is_plain && (1..=200).contains(&zone.len());
    name.filter(|_| usable).ok_or_else(|| Error::Zone(zone.to_owned()))
}

fn listen(addresses: &[IpAddr], mut service: Service) -> io::Result<Endpoint> {
    let Endpoint { protocol, port } = service.endpoint;
    let kind = match protocol.transport() {
        Transport::Echo => Type::RAW,
        Transport::Datagram => Type::DGRAM,
        Transport::Stream => Type::STREAM,
    };
    let (port, mut sockets) = bind(addresses, port, kind)?;
    service.endpoint.port = port;
    if protocol == Protocol::Dns {
        // The zone's answers are too large for UDP. With no zone, the endpoint works without TCP.
        match bind(addresses, port, Type::STREAM) {
            Ok((_, more)) => sockets.extend(more),
            Err(error) if service.zone.name.is_some() => return Err(error),
            Err(_) => {}
        }
    }
    for socket in sockets {
        let service = service.clone();
        service.log.watch(service.endpoint, socket.try_clone()?.into());
        if socket.r#type()? == Type::STREAM {
            let listener = TcpListener::from_std(socket.into())?;
            tokio::spawn(listeners::accept(listener, move |next| service.admit(next)));
        } else {
            tokio::spawn(service.receive(UdpSocket::from_std(socket.into())?));
        }
    }
    Ok(service.endpoint)
}

fn listen_unix(address: &SockAddr, service: Service) -> io::Result<()> {
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    socket.bind(address)?;
    socket.listen(64)?;
    if let Some(path) = address.as_pathname() {
        std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o666))?;
    }
    let listener = UnixListener::from_std(std::os::fd::OwnedFd::from(socket).into())?;
    tokio::spawn(listeners::accept(listener, move |next| service.admit(next)));
    Ok(())
}

/// Binds one port on all the addresses. A free port on one may be taken on another, so it retries.
fn bind(addresses: &[IpAddr], port: u16, kind: Type) -> io::Result<(u16, Vec<Socket>)> {
    let everywhere = [Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()];
    let try_once = || {
        let (mut port, mut sockets) = (port, Vec::new());
        for address in if addresses.is_empty() { &everywhere } else { addresses } {
            let socket = match bind_one(SocketAddr::new(*address, port), kind) {
                Err(error)
                    if address.is_unspecified() && address.is_ipv6() && lacks_ipv6(&error) =>
                {
                    continue;
                }
                socket => socket?,
            };
            if kind != Type::RAW {
                port = socket.local_addr()?.as_socket().map_or(port, |bound| bound.port());
            }
            sockets.push(socket);
        }
        Ok((port, sockets))
    };
    (0..8).fold(try_once(), |result, _| {
        result.or_else(|error| if port == 0 { try_once() } else { Err(error) })
    })
}

/// Whether the error means that IPv6 is unavailable, and not that a resource has run out.
fn lacks_ipv6(error: &io::Error) -> bool {
    let errnos = [
        Errno::EAFNOSUPPORT,
        Errno::EPROTONOSUPPORT,
        Errno::EADDRNOTAVAIL,
        Errno::EACCES,
        Errno::EPERM,
    ];
    error.raw_os_error().is_some_and(|errno| errnos.contains(&Errno::from_raw(errno)))
}

fn bind_one(address: SocketAddr, kind: Type) -> io::Result<Socket> {
    let icmp =
        if address.is_ipv4() { socket2::Protocol::ICMPV4 } else { socket2::Protocol::ICMPV6 };
    let socket =
        Socket::new(Domain::for_address(address), kind, (kind == Type::RAW).then_some(icmp))?;
    socket.set_nonblocking(true)?;
    socket.set_reuse_address(kind == Type::STREAM)?;
    if address.is_ipv6() && kind != Type::RAW {
        socket.set_only_v6(true)?;
    }
    socket.bind(&address.into())?;
    if kind == Type::STREAM {
        crate::own_sockets::add(&socket)?;
        socket.listen(BACKLOG)?;
    } else {
        let _ = socket.set_recv_buffer_size(RECEIVE_BUFFER);
    }
    Ok(socket)
}

#[cfg(test)]
pub(crate) mod tests;
