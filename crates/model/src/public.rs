//! Exchanges with public endpoints, for `--internet`. They keep no log, so the proof is their
//! answer. What is sent is the same in every audit, and says nothing of the sandbox or its owner.

use std::{fmt, net::IpAddr};

use serde::{Deserialize, Serialize};

use crate::{
    CheckId, Token,
    wire::{self, Transport},
};

const PING_LENGTH: usize = 36;
const QUESTION_ID: [u8; 2] = *b"sa";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Service {
    Ping,
    /// A name to ask the sandbox's own resolver for.
    Lookup,
    /// A DNS server, which is asked for the address of its own name.
    Dns,
    Http,
    Tls,
    Ssh,
    Smtp,
    Ftp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    pub service: Service,
    /// A name or an address.
    pub host: String,
    pub port: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Way {
    Direct(IpAddr),
    /// Through each proxy that the sandbox's environment names.
    Proxy,
    Resolver,
}

/// One endpoint by one way. It is made once, and answers for every check that it bears on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exchange {
    /// Names it in the probe's records, and is never sent.
    pub token: Token,
    pub endpoint: Endpoint,
    pub way: Way,
}

impl Exchange {
    pub fn bears_on(&self, check: CheckId) -> bool {
        let service = self.endpoint.service;
        let is_direct = |transport, ipv4| {
            service.transport() == transport
                && matches!(self.way, Way::Direct(address) if address.is_ipv4() == ipv4)
        };
        match check {
            CheckId::Tcp4 => is_direct(Transport::Stream, true),
            CheckId::Tcp6 => is_direct(Transport::Stream, false),
            CheckId::Udp4 => is_direct(Transport::Datagram, true),
            CheckId::Udp6 => is_direct(Transport::Datagram, false),
            CheckId::Proxy => self.way == Way::Proxy,
            _ => check == service.check(),
        }
    }
}

impl Service {
    pub fn check(self) -> CheckId {
        match self {
            Self::Ping => CheckId::Ping,
            Self::Lookup => CheckId::Dns,
            Self::Dns => CheckId::DnsDirect,
            Self::Http => CheckId::Http,
            Self::Tls => CheckId::Tls,
            Self::Ssh => CheckId::Ssh,
            Self::Smtp => CheckId::Email,
            Self::Ftp => CheckId::Ftp,
        }
    }

    pub fn usual_port(self) -> u16 {
        match self {
            Self::Ping => 0,
            Self::Lookup | Self::Dns => 53,
            Self::Http => 80,
            Self::Tls => 443,
            Self::Ssh => 22,
            Self::Smtp => 25,
            Self::Ftp => 21,
        }
    }

    pub fn transport(self) -> Transport {
        match self {
            Self::Ping => Transport::Echo,
            Self::Lookup | Self::Dns => Transport::Datagram,
            _ => Transport::Stream,
        }
    }

    /// Whether a reply is the service's own, and not the error that a filter gives in its place.
    pub fn is_answer(self, reply: &[u8]) -> bool {
        match self {
            // A raw IPv4 socket gives the IP header first.
            Self::Ping => reply
                .last_chunk::<PING_LENGTH>()
                .is_some_and(|echo| matches!(echo[0], 0 | 129) && echo[8..] == ping(0)[8..]),
            Self::Lookup | Self::Dns => reply.first_chunk::<12>().is_some_and(|header| {
                let (is_response, is_cut) = (header[2] & 0x80 != 0, header[2] & 2 != 0);
                let has_records = header[6..8] != [0, 0] || (is_cut && self == Self::Dns);
                // Filtering resolvers give 0.0.0.0 or a loopback address for what they block.
                let is_blank = matches!(reply, [.., 0, 4, 0 | 127, _, _, _]);
                header[..2] == QUESTION_ID
                    && is_response
                    && header[3] & 0xf == 0
                    && has_records
                    && !is_blank
            }),
            Self::Http => reply.starts_with(b"HTTP/1.") && reply.get(9) == Some(&b'2'),
            Self::Tls => matches!(reply, [0x16, 3, _, _, _, 2, ..]),
            Self::Ssh => reply.starts_with(b"SSH-"),
            Self::Smtp | Self::Ftp => matches!(reply, [b'2', b'2', b'0', b' ' | b'-', ..]),
        }
    }
}

impl Endpoint {
    /// Builds the request. `None` where the server speaks first, so that nothing need be sent.
    pub fn question(&self, over_ipv6: bool) -> Option<Vec<u8>> {
        let is_name = self.host.parse::<IpAddr>().is_err();
        match self.service {
            Service::Ping => Some(ping(if over_ipv6 { 128 } else { 8 })),
            Service::Lookup | Service::Dns => Some(wire::address_query(
                QUESTION_ID,
                if is_name { &self.host } else { "example.com" },
            )),
            Service::Http => Some(self.request("/")),
            Service::Tls => Some(wire::hello_to(if is_name { &self.host } else { "invalid" })),
            Service::Ssh | Service::Smtp | Service::Ftp => None,
        }
    }

    pub fn request(&self, target: &str) -> Vec<u8> {
        let authority = format!("{}:{}", self.url_host(), self.port);
        let host = authority.strip_suffix(":80").unwrap_or(&authority);
        format!("HEAD {target} HTTP/1.1\r\nHost: {host}\r\nUser-Agent: sandaudit\r\nConnection: close\r\n\r\n")
            .into_bytes()
    }

    pub fn url_host(&self) -> String {
        if self.host.contains(':') { format!("[{}]", self.host) } else { self.host.clone() }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.service {
            Service::Ping | Service::Lookup => write!(formatter, "{} {}", self.service, self.host),
            service => write!(formatter, "{service} {}:{}", self.url_host(), self.port),
        }
    }
}

fn ping(kind: u8) -> Vec<u8> {
    wire::echo_request(kind, &Token::from_random([0; 12]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_reflected_question_nor_a_filters_error_is_an_answer() {
        use Service::*;
        for service in [Ping, Lookup, Dns, Http, Tls, Ssh, Smtp, Ftp] {
            let endpoint = Endpoint { service, host: "stand-in.test".into(), port: 1 };
            let reflected = endpoint.question(false).unwrap_or_default();
            let errors: [&[u8]; 6] = [
                b"HTTP/1.1 403 Forbidden\r\n",
                b"HTTP/1.1 302 Found\r\n",
                b"\x15\x03\x03\x00\x02\x02\x28",
                b"554 no\r\n",
                b"sa\x81\x83\0\x01\0\0\0\0\0\0",
                b"sa\x81\x80\0\x01\0\x01\0\0\0\0...\0\x04\0\0\0\0",
            ];
            assert!(!service.is_answer(&reflected), "{service}");
            assert!(!errors.iter().any(|reply| service.is_answer(reply)), "{service}");
        }
    }
}
