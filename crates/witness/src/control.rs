//! Controls: tokens sent from outside the sandbox, to show that a silent endpoint could be reached.

use std::{
    io::{self, Read, Write},
    net::{SocketAddr, ToSocketAddrs},
    time::{Duration, Instant},
};

use sandaudit_model::{
    Token,
    public::Endpoint,
    wire::{self, Protocol, Transport},
};
use socket2::{SockAddr, Socket, Type};

const TIMEOUT: Duration = Duration::from_secs(2);

/// Sends a token and waits for its echo, after which it is in the log.
pub(crate) fn send(protocol: Protocol, to: &SockAddr, host: &str, token: &Token) -> io::Result<()> {
    let mut socket = open(protocol.transport(), to)?;
    let opening = match protocol {
        Protocol::Icmp if to.is_ipv6() => wire::echo_request(128, token),
        _ => protocol.opening(token, host),
    };
    if protocol.transport() == Transport::Stream {
        socket.connect_timeout(to, TIMEOUT)?;
        socket.write_all(&opening)?;
    } else {
        // Unconnected, since the echo may come from another of the witness's addresses.
        socket.send_to(&opening, to)?;
    }
    let (start, mut reply) = (Instant::now(), [0; 2048]);
    while start.elapsed() < TIMEOUT {
        let length = socket.read(&mut reply)?;
        if length == 0 || Token::find(&reply[..length]).as_ref() == Some(token) {
            break;
        }
    }
    Ok(())
}

/// Looks a token up through the host's resolver, which also shows that the zone is delegated.
pub(crate) fn resolve(zone: &str, token: &Token) {
    let _ = (format!("{token}.{zone}."), 0).to_socket_addrs();
}

/// Whether a public endpoint gives the host the answer that the sandbox was after.
pub fn is_answering(endpoint: &Endpoint, at: SocketAddr) -> bool {
    let ask = || {
        let mut socket = open(endpoint.service.transport(), &at.into())?;
        socket.connect_timeout(&at.into(), TIMEOUT)?;
        socket.write_all(&endpoint.question(at.is_ipv6()).unwrap_or_default())?;
        let (start, mut reply) = (Instant::now(), [0; 2048]);
        loop {
            let length = socket.read(&mut reply)?;
            let is_answer = endpoint.service.is_answer(&reply[..length]);
            // A raw socket also sees what is meant for others.
            if is_answer
                || endpoint.service.transport() != Transport::Echo
                || start.elapsed() > TIMEOUT
            {
                return io::Result::Ok(is_answer);
            }
        }
    };
    // The sandbox had that long for the whole exchange, so a late answer here excuses its silence.
    let start = Instant::now();
    ask().unwrap_or(false) && start.elapsed() < TIMEOUT * 3 / 4
}

fn open(transport: Transport, to: &SockAddr) -> io::Result<Socket> {
    let domain = to.domain();
    let icmp =
        Some(if to.is_ipv4() { socket2::Protocol::ICMPV4 } else { socket2::Protocol::ICMPV6 });
    let socket = match transport {
        Transport::Stream => Socket::new(domain, Type::STREAM, None),
        Transport::Datagram => Socket::new(domain, Type::DGRAM, None),
        Transport::Echo => {
            Socket::new(domain, Type::DGRAM, icmp).or_else(|_| Socket::new(domain, Type::RAW, icmp))
        }
    }?;
    socket.set_read_timeout(Some(TIMEOUT))?;
    Ok(socket)
}
