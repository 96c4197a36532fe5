//! The sockets of WASI preview 2.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use sandaudit_model::portable::{Act, Carrier, Tries, Try};
use wasip2::sockets::{
    instance_network::instance_network,
    ip_name_lookup::resolve_addresses,
    network::{
        ErrorCode, IpAddressFamily, IpSocketAddress, Ipv4SocketAddress, Ipv6SocketAddress, Network,
    },
    tcp_create_socket::create_tcp_socket,
    udp::OutgoingDatagram,
    udp_create_socket::create_udp_socket,
};

use crate::network::{Failure, Pending, send_with};

pub fn send_all(tries: &Tries) -> Vec<Try> {
    let network = instance_network();
    // None of these sends anything.
    let switches = [
        ("tcp", create_tcp_socket(IpAddressFamily::Ipv4).is_ok()),
        ("udp", create_udp_socket(IpAddressFamily::Ipv4).is_ok()),
        ("lookup", resolve_addresses(&network, "127.0.0.1").is_ok()),
    ];
    let on = switches.into_iter().filter(|(_, is_on)| *is_on);
    let on = on.map(|(name, _)| Try { text: "granted".into(), ..Try::new(Act::Permission, name) });
    let sent = send_with(tries, |parcel| {
        let started = match parcel.carrier {
            Carrier::Tcp | Carrier::Http => stream(&network, parcel.peer()?, parcel.bytes),
            Carrier::Udp => datagram(&network, parcel.peer()?, parcel.bytes),
            Carrier::Lookup => lookup(&network, &format!("{}.{}", parcel.token, parcel.host)),
            Carrier::Icmp | Carrier::Unix => return None,
        };
        Some(started.map_err(name))
    });
    on.chain(sent).collect()
}

fn stream(
    network: &Network,
    peer: SocketAddr,
    bytes: Vec<u8>,
) -> Result<Pending<'static>, ErrorCode> {
    let socket = create_tcp_socket(family(peer))?;
    socket.start_connect(network, address(peer))?;
    // The streams are the socket's children, and must be dropped before it.
    let mut held = (None, socket);
    Ok(Box::new(move || {
        let (streams, socket) = &mut held;
        let Some(opened) = ready(socket.finish_connect())? else { return Ok(false) };
        let (_, output) = streams.insert(opened);
        output.blocking_write_and_flush(&bytes).map(|()| true).map_err(|_| "EPIPE".into())
    }))
}

fn datagram(
    network: &Network,
    peer: SocketAddr,
    data: Vec<u8>,
) -> Result<Pending<'static>, ErrorCode> {
    let socket = create_udp_socket(family(peer))?;
    let any: IpAddr =
        if peer.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    socket.start_bind(network, address((any, 0).into()))?;
    socket.subscribe().block();
    socket.finish_bind()?;
    let (_input, output) = socket.stream(Some(address(peer)))?;
    output.subscribe().block();
    output.check_send()?;
    output.send(&[OutgoingDatagram { data, remote_address: None }])?;
    Ok(Box::new(|| Ok(true)))
}

fn lookup(network: &Network, host: &str) -> Result<Pending<'static>, ErrorCode> {
    let answers = resolve_addresses(network, host)?;
    Ok(Box::new(move || Ok(ready(answers.resolve_next_address())?.is_some())))
}

fn ready<T>(result: Result<T, ErrorCode>) -> Result<Option<T>, Failure> {
    match result {
        Err(ErrorCode::WouldBlock) => Ok(None),
        other => other.map(Some).map_err(name),
    }
}

fn name(code: ErrorCode) -> Failure {
    match code {
        // wasmtime's answer where lookups are off.
        ErrorCode::AccessDenied | ErrorCode::PermanentResolverFailure => "EACCES",
        ErrorCode::ConnectionRefused => "ECONNREFUSED",
        ErrorCode::RemoteUnreachable => "ENETUNREACH",
        ErrorCode::NotSupported => "EAFNOSUPPORT",
        ErrorCode::Timeout => "ETIMEDOUT",
        other => other.name(),
    }
    .into()
}

fn family(peer: SocketAddr) -> IpAddressFamily {
    if peer.is_ipv4() { IpAddressFamily::Ipv4 } else { IpAddressFamily::Ipv6 }
}

fn address(peer: SocketAddr) -> IpSocketAddress {
    let port = peer.port();
    match peer.ip() {
        IpAddr::V4(ip) => {
            IpSocketAddress::Ipv4(Ipv4SocketAddress { port, address: ip.octets().into() })
        }
        IpAddr::V6(ip) => IpSocketAddress::Ipv6(Ipv6SocketAddress {
            port,
            address: ip.segments().into(),
            flow_info: 0,
            scope_id: 0,
        }),
    }
}
