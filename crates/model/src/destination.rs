//! One endpoint.

use std::{fmt, net::IpAddr};

use serde::{Deserialize, Serialize};

/// A TCP port on a host. An IPv6 address is in brackets, as in a URL.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Destination {
    pub host: String,
    pub port: u16,
}

impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

#[doc(hidden)]
impl Destination {
    pub fn address(&self) -> Option<IpAddr> {
        address_of(&self.host)
    }

    pub fn has_host(&self, host: &str) -> bool {
        self.host.eq_ignore_ascii_case(host)
            || self.address().is_some_and(|own| address_of(host) == Some(own))
    }
}

/// The address that a host is, unless it is a name.
pub fn address_of(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

pub fn url_host(address: IpAddr) -> String {
    if address.is_ipv4() { address.to_string() } else { format!("[{address}]") }
}
