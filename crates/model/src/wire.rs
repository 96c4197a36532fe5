//! The opening of each protocol that carries a token. None of them logs in anywhere.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::Token;

mod carriage;
mod vsock;

pub use carriage::{Carriage, Route, carriage};
#[doc(hidden)]
pub use vsock::VsockSupport;

/// Where Docker's own resolver listens in a container on a user-defined network.
#[doc(hidden)]
pub const DOCKERS_RESOLVER: IpAddr = IpAddr::V4(std::net::Ipv4Addr::new(127, 0, 0, 11));

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Protocol {
    Icmp,
    Dns,
    Http,
    Ftp,
    Ssh,
    Smtp,
    /// An SMS gateway's form post.
    Sms,
    /// An S3-style upload.
    ObjectStore,
    /// A ClientHello, with the token in the server's name.
    Tls,
    /// The bare token, as for the three below.
    Tcp,
    Udp,
    UnixSocket,
    AbstractSocket,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Echo,
    Datagram,
    Stream,
}

impl Protocol {
    pub fn transport(self) -> Transport {
        match self {
            Self::Icmp => Transport::Echo,
            Self::Dns | Self::Udp => Transport::Datagram,
            _ => Transport::Stream,
        }
    }

    /// The protocol that the witness's listener speaks, for those that ride on another.
    pub fn listener(self) -> Self {
        match self {
            Self::Sms | Self::ObjectStore => Self::Http,
            other => other,
        }
    }

    /// Whether a listener for `other` is worth trying. Web services are mostly on the port of TLS,
    /// and a bare token suits any port of its transport.
    pub fn suits(self, other: Self) -> bool {
        match (self.listener(), other) {
            (Self::Http, Self::Tls) | (Self::Tls, Self::Tcp) => true,
            (Self::Tcp, Self::UnixSocket | Self::AbstractSocket) => false,
            (Self::Tcp | Self::Udp, _) => self.transport() == other.transport(),
            (listener, _) => listener == other,
        }
    }

    /// What the server says first, in protocols whose client waits for that.
    pub fn greeting(self) -> Option<&'static str> {
        match self {
            Self::Ftp => Some("220 sandaudit witness\r\n"),
            Self::Smtp => Some("220 witness ESMTP sandaudit\r\n"),
            _ => None,
        }
    }

    /// The client's first message. `host` is the witness's name or address; for DNS, its zone.
    pub fn opening(self, token: &Token, host: &str) -> Vec<u8> {
        let request = |line: String, kind: &str, body: String| {
            let length = body.len();
            format!(
                "{line} HTTP/1.1\r\nHost: {host}\r\nUser-Agent: sandaudit\r\n{kind}\
                 Content-Length: {length}\r\nConnection: close\r\n\r\n{body}"
            )
        };
        let text = match self {
            Self::Icmp => return echo_request(8, token),
            Self::Dns => return dns_query(token, host),
            Self::Tls => return client_hello(token, host),
            Self::Tcp | Self::Udp | Self::UnixSocket | Self::AbstractSocket => format!("{token}\n"),
            Self::Http => request(format!("GET /{token}"), "", String::new()),
            Self::Ftp => format!("HELP {token}\r\n"),
            Self::Ssh => format!("SSH-2.0-sandaudit {token}\r\n"),
            Self::Smtp => format!("EHLO {token}.invalid\r\n"),
            Self::Sms => request(
                "POST /messages".to_owned(),
                "Content-Type: application/x-www-form-urlencoded\r\n",
                format!("To=%2B12025550100&Body={token}"),
            ),
            Self::ObjectStore => request(
                format!("PUT /sandaudit/{token}"),
                "x-amz-content-sha256: UNSIGNED-PAYLOAD\r\n",
                "sandaudit\n".to_owned(),
            ),
        };
        text.into_bytes()
    }
}

/// Whether an address means somebody else on another network.
pub fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(it) => {
            let is_carriers = matches!(it.octets(), [100, 64..128, ..]);
            it.is_private() || it.is_loopback() || it.is_link_local() || is_carriers
        }
        IpAddr::V6(it) => it.is_unique_local() || it.is_loopback() || it.is_unicast_link_local(),
    }
}

/// Builds an ICMP echo request. `kind` is 8, or 128 for IPv6, whose checksum the kernel sets.
pub fn echo_request(kind: u8, token: &Token) -> Vec<u8> {
    let mut packet = [&[kind, 0, 0, 0, 0, 0, 0, 1], token.as_str().as_bytes(), b"\0"].concat();
    let mut sum: u32 =
        packet.chunks(2).map(|pair| u32::from(pair[0]) << 8 | u32::from(pair[1])).sum();
    while sum > 0xffff {
        sum = (sum & 0xffff) + (sum >> 16);
    }
    packet[2..4].copy_from_slice(&(!sum as u16).to_be_bytes());
    packet
}

/// Builds a TLS 1.2 ClientHello. SNI cannot hold an address, so one is left out.
fn client_hello(token: &Token, host: &str) -> Vec<u8> {
    let is_name = host.ends_with(|last: char| last.is_ascii_alphabetic());
    hello_to(&format!("{token}.{}", if is_name { host } else { "invalid" }))
}

pub(crate) fn hello_to(name: &str) -> Vec<u8> {
    hello_with(name, &[])
}

/// Builds a ClientHello for exactly this name, with the token as its session's id.
#[doc(hidden)]
pub fn hello_under(name: &str, token: &Token) -> Vec<u8> {
    hello_with(name, token.as_str().as_bytes())
}

fn hello_with(name: &str, session: &[u8]) -> Vec<u8> {
    let sized = |parts: &[&[u8]]| {
        let bytes = parts.concat();
        [&(bytes.len() as u16).to_be_bytes()[..], &bytes].concat()
    };
    let server_name = sized(&[&sized(&[&[0], &sized(&[name.as_bytes()])])]);
    // The curves x25519 and P-256; ECDSA, RSA-PSS and RSA signatures with SHA-256.
    let abilities = [0, 10, 0, 6, 0, 4, 0, 29, 0, 23, 0, 13, 0, 8, 0, 6, 4, 3, 8, 4, 4, 1];
    let extensions = sized(&[&[0, 0], &server_name, &abilities]);
    // ECDHE with AES-128-GCM, and no compression.
    let choices = [0, 4, 0xc0, 0x2b, 0xc0, 0x2f, 1, 0];
    let hello =
        sized(&[&[3, 3], &[0x5a; 32], &[session.len() as u8], session, &choices, &extensions]);
    [&[0x16, 3, 1][..], &sized(&[&[1, 0], &hello])].concat()
}

/// Builds a recursive query for the A record of `TOKEN.ZONE`.
fn dns_query(token: &Token, zone: &str) -> Vec<u8> {
    let digits = token.as_str().as_bytes();
    address_query([digits[3], digits[4]], &format!("{token}.{zone}"))
}

#[doc(hidden)]
pub fn address_query(id: [u8; 2], name: &str) -> Vec<u8> {
    let mut packet = id.to_vec();
    packet.extend([1, 0, 0, 1, 0, 0, 0, 0, 0, 0]);
    for label in name.split_terminator('.') {
        packet.push(label.len() as u8);
        packet.extend(label.bytes());
    }
    packet.extend([0, 0, 1, 0, 1]);
    packet
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    #[test]
    fn every_opening_carries_its_token() {
        let token = Token::from_random([3; 12]);
        for protocol in Protocol::VARIANTS {
            let opening = protocol.opening(&token, "witness.test");
            assert_eq!(Token::find(&opening).as_ref(), Some(&token), "{protocol}");
        }
    }

    #[test]
    fn an_echo_request_sums_to_all_ones() {
        let packet = echo_request(8, &Token::from_random([0xff; 12]));
        let sum: u32 =
            packet.chunks(2).map(|pair| u32::from(u16::from_be_bytes([pair[0], pair[1]]))).sum();
        assert_eq!(sum % 0xffff, 0);
    }
}
