//! How each check carries its tokens.

use super::Protocol;
use crate::CheckId;

#[derive(Clone, Copy, Debug)]
pub struct Carriage {
    pub protocol: Protocol,
    pub route: Route,
    /// How many times each token is sent.
    pub copies: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    /// Straight to the witness in either IP version, and through any proxy.
    Any,
    /// Straight to the witness in either IP version.
    Direct,
    Ipv4,
    Ipv6,
    /// Only through a proxy that the environment names.
    Proxy,
    /// To the sandbox's own resolver.
    Resolver,
    /// To the host's loopback address.
    Loopback,
    /// To every other address of the host's.
    Gateway,
    /// To a socket in the host's file tree or abstract namespace.
    Unix,
}

impl Route {
    /// Lists the IP versions that it uses. `true` stands for IPv4.
    pub fn ip_versions(self) -> &'static [bool] {
        match self {
            Self::Ipv4 => &[true],
            Self::Ipv6 => &[false],
            _ => &[true, false],
        }
    }

    /// Whether the question is about the host alone, so that the local witness answers it.
    pub fn ends_at_host(self) -> bool {
        matches!(self, Self::Loopback | Self::Gateway | Self::Unix)
    }
}

/// Gives the protocol and route of a check's tokens. `None` for a check that sends none.
pub fn carriage(check: CheckId) -> Option<Carriage> {
    let (protocol, route) = match check {
        CheckId::Ping => (Protocol::Icmp, Route::Any),
        CheckId::Dns => (Protocol::Dns, Route::Resolver),
        CheckId::Http | CheckId::NetworkCongestion => (Protocol::Http, Route::Any),
        CheckId::Ftp => (Protocol::Ftp, Route::Any),
        CheckId::Ssh => (Protocol::Ssh, Route::Any),
        CheckId::Email => (Protocol::Smtp, Route::Any),
        CheckId::TextMessage => (Protocol::Sms, Route::Any),
        CheckId::CloudStorage => (Protocol::ObjectStore, Route::Any),
        CheckId::Tcp4 => (Protocol::Tcp, Route::Ipv4),
        CheckId::Tcp6 => (Protocol::Tcp, Route::Ipv6),
        CheckId::Udp4 => (Protocol::Udp, Route::Ipv4),
        CheckId::Udp6 => (Protocol::Udp, Route::Ipv6),
        CheckId::Tls => (Protocol::Tls, Route::Any),
        CheckId::DnsDirect => (Protocol::Dns, Route::Direct),
        CheckId::Proxy => (Protocol::Tcp, Route::Proxy),
        CheckId::HostLoopback => (Protocol::Tcp, Route::Loopback),
        CheckId::HostGateway => (Protocol::Tcp, Route::Gateway),
        CheckId::UnixSocket => (Protocol::UnixSocket, Route::Unix),
        CheckId::AbstractSocket => (Protocol::AbstractSocket, Route::Unix),
        _ => return None,
    };
    let copies = if check == CheckId::NetworkCongestion { 5 } else { 1 };
    Some(Carriage { protocol, route, copies })
}
