//! The protocols and ports that a witness listens on.

use std::net::IpAddr;

use sandaudit_model::wire::Protocol;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Endpoint {
    pub protocol: Protocol,
    /// In settings, 0 asks for any free port. ICMP has none.
    pub port: u16,
}

/// The ports that firewalls know the protocols by.
pub fn real_endpoints() -> Vec<Endpoint> {
    let ports = [
        (Protocol::Icmp, 0),
        (Protocol::Dns, 53),
        (Protocol::Http, 80),
        (Protocol::Ftp, 21),
        (Protocol::Ssh, 22),
        (Protocol::Smtp, 25),
        (Protocol::Smtp, 587),
        (Protocol::Tls, 443),
        (Protocol::Tcp, 8080),
        (Protocol::Udp, 443),
    ];
    ports.map(|(protocol, port)| Endpoint { protocol, port }).to_vec()
}

/// What a witness listens for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    pub addresses: Vec<IpAddr>,
    pub endpoints: Vec<Endpoint>,
    pub zone: Option<String>,
}
