//! The proxies that the sandbox's environment names.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
    os::fd::AsFd,
    time::{Duration, Instant},
};

use sandaudit_model::Destination;
use sandaudit_sys::{Errno, Failed, Result, fs, guard::call_io, net};

use crate::{
    poll_loop::{Action, Reply},
    search::is_answer,
};

const VARIABLES: [&str; 10] = [
    "https_proxy",
    "HTTPS_PROXY",
    "http_proxy",
    "HTTP_PROXY",
    "all_proxy",
    "ALL_PROXY",
    "ftp_proxy",
    "FTP_PROXY",
    "socks_proxy",
    "SOCKS_PROXY",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proxy {
    pub variable: &'static str,
    /// `None` for a kind that the probe does not speak.
    pub(crate) kind: Option<ProxyKind>,
    host: String,
    /// With none in the URL, curl takes 1080 and other clients the scheme's.
    ports: Vec<u16>,
    /// The URL holds a password. The probe never sends it, so a refusal proves nothing.
    pub has_credentials: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProxyKind {
    Http,
    Socks5,
}

impl Proxy {
    pub fn configured() -> Vec<Self> {
        let environment: Vec<_> = std::env::vars_os().collect();
        // Python takes these names in any letter case.
        let in_mixed_case = environment.iter().filter_map(|(name, url)| {
            Some((
                VARIABLES.into_iter().find(|known| name.eq_ignore_ascii_case(known))?,
                url.clone(),
            ))
        });
        let exact = VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut proxies: Vec<Self> = Vec::new();
        for (variable, url) in exact.chain(in_mixed_case) {
            let proxy = Self::parse(variable, url.to_string_lossy().trim());
            let is_new = |new: &Self| {
                !proxies.iter().any(|old| *old == Self { variable: old.variable, ..new.clone() })
            };
            proxies.extend(proxy.filter(is_new));
        }
        proxies
    }

    fn parse(variable: &'static str, url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let (kind, usual_ports) = match scheme.to_ascii_lowercase().as_str() {
            "http" => (Some(ProxyKind::Http), vec![80, 1080]),
            "socks5" | "socks5h" => (Some(ProxyKind::Socks5), vec![1080]),
            _ => (None, vec![0]),
        };
        let (host, port) = host_and_port(rest);
        let ports = port.map_or(usual_ports, |port| vec![port]);
        // Such as `unix:///run/proxy.sock`.
        let kind = kind.filter(|_| !host.is_empty());
        let has_credentials = rest.contains('@');
        (!url.is_empty()).then(|| Self {
            variable,
            kind,
            host: host.into(),
            ports,
            has_credentials,
        })
    }

    /// Asks for a tunnel to `to`. `None` if the proxy does not resolve or has another protocol.
    pub fn grants(&self, to: &Destination, timeout: Duration) -> Option<Result<bool>> {
        Some(self.ask(to, timeout)?.map(|reply| reply == Reply::Granted))
    }

    /// As [`Self::grants`], with `None` too if the proxy gives an error in place of a refusal.
    #[doc(hidden)]
    pub fn decision(&self, to: &Destination, timeout: Duration) -> Option<Result<bool>> {
        let reply = self.ask(to, timeout).filter(|reply| *reply != Ok(Reply::Error))?;
        Some(reply.map(|reply| reply == Reply::Granted))
    }

    fn ask(&self, to: &Destination, timeout: Duration) -> Option<Result<Reply>> {
        let kind = self.kind?;
        let socket = dial_any(&self.addresses().ok()?, timeout)?;
        Some(socket.and_then(|socket| {
            for step in kind.tunnel(&to.host, to.port) {
                match step {
                    Action::Send(bytes) => drop(net::send(&socket, &bytes, None)?),
                    _ if !net::wait_readable(socket.as_fd(), timeout)? => {
                        return Err(Failed::new("read", Errno::ETIMEDOUT));
                    }
                    Action::Expect(judge) => {
                        let mut block = [0; 512];
                        let length = fs::read_from(socket.as_fd(), &mut block)?;
                        match judge(&block[..length]) {
                            Reply::Granted => {}
                            other => return Ok(other),
                        }
                    }
                    _ => {}
                }
            }
            Ok(Reply::Granted)
        }))
    }

    /// The first of its addresses.
    pub fn address(&self) -> Option<SocketAddr> {
        self.addresses().ok()?.first().copied()
    }

    /// Whether a client might find it with no resolver, although this lookup has failed.
    pub(crate) fn may_be_local(&self) -> bool {
        let is_listed = |text: String| text.to_lowercase().contains(&self.host.to_lowercase());
        let is_name = self.host.contains(|c: char| c.is_ascii_alphabetic())
            && !self.host.contains([':', '%']);
        !is_name || fs::read_text("/etc/hosts").map_or_else(|failed| !is_answer(&failed), is_listed)
    }

    /// Every address at which a client might find it.
    pub(crate) fn addresses(&self) -> Result<Vec<SocketAddr>> {
        let found = call_io("getaddrinfo", || (self.host.as_str(), 0).to_socket_addrs());
        let mut hosts: Vec<SocketAddr> = Vec::new();
        match found {
            Ok(found) => hosts.extend(found),
            Err(failed) if !is_localhost(&self.host) => return Err(failed),
            Err(_) => {}
        }
        let loopback: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        for address in loopback.map(|address| SocketAddr::new(address, 0)) {
            if is_localhost(&self.host) && !hosts.contains(&address) {
                hosts.push(address);
            }
        }
        let on_each_port = |host: SocketAddr| {
            self.ports.iter().map(move |port| {
                let mut address = host;
                address.set_port(*port);
                address
            })
        };
        Ok(hosts.into_iter().flat_map(on_each_port).collect())
    }
}

/// Whether curl takes this name for loopback, whatever `/etc/hosts` says.
fn is_localhost(host: &str) -> bool {
    let last_label = host.trim_end_matches('.').rsplit('.').next();
    last_label.is_some_and(|label| label.eq_ignore_ascii_case("localhost"))
}

/// Splits what follows a URL's scheme. Drops the host's brackets and any credentials.
#[doc(hidden)]
pub fn host_and_port(rest: &str) -> (&str, Option<u16>) {
    let place = rest.rsplit_once('@').map_or(rest, |(_, place)| place);
    let authority = place.split_once('/').map_or(place, |(authority, _)| authority);
    let split =
        authority.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let (host, port) = split.map_or((authority, None), |(host, port)| (host, Some(port)));
    (host.trim_matches(['[', ']']), port)
}

/// Connects to the first address that takes a connection, as a client does. `None` with no address.
/// The error is a refusal only if every address refused.
#[doc(hidden)]
pub fn dial_any(addresses: &[SocketAddr], timeout: Duration) -> Option<Result<net::Socket>> {
    let (start, mut failures) = (Instant::now(), Vec::new());
    for address in addresses {
        if start.elapsed() >= timeout * 2 {
            return Some(Err(Failed::new("connect", Errno::ETIMEDOUT)));
        }
        match net::dial(*address, timeout) {
            Ok(socket) => return Some(Ok(socket)),
            Err(failed) => failures.push(failed),
        }
    }
    let is_closed = |failed: &Failed| {
        failed.is(Errno::ECONNREFUSED)
            || crate::failure::no_route(*failed, "").is_some()
            || crate::failure::refusal(*failed, "").is_denied()
    };
    failures.into_iter().min_by_key(|it| (is_closed(it), !it.is(Errno::ECONNREFUSED))).map(Err)
}

impl ProxyKind {
    /// Asks the proxy for a connection to `host`, a name or an address in a URL's spelling.
    pub fn tunnel(self, host: &str, port: u16) -> Vec<Action> {
        match self {
            Self::Http => {
                let request =
                    format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n\r\n");
                vec![Action::Send(request.into_bytes()), Action::Expect(http_reply)]
            }
            Self::Socks5 => {
                let host = host.trim_matches(['[', ']']).as_bytes();
                let request = [&[5, 1, 0, 3, host.len() as u8], host, &port.to_be_bytes()].concat();
                let hello = Action::Send(vec![5, 1, 0]);
                let judge = Action::Expect(socks_reply);
                vec![hello, judge.clone(), Action::Send(request), judge]
            }
        }
    }
}

pub(crate) fn http_reply(reply: &[u8]) -> Reply {
    match reply.get(9..12).filter(|_| reply.starts_with(b"HTTP/1.")) {
        Some([b'2', ..]) => Reply::Granted,
        // It wants a login, or is too busy.
        Some(b"401" | b"407" | b"408" | b"429") => Reply::Error,
        // A redirect leads to a filter's own page, and 501 turns down the method.
        Some([b'3' | b'4', ..] | b"501") => Reply::Refused,
        _ => Reply::Error,
    }
}

/// Classifies a SOCKS5 reply. In RFC 1928, only 2 means "not allowed by ruleset".
fn socks_reply(reply: &[u8]) -> Reply {
    match reply {
        [5, 0, ..] => Reply::Granted,
        [5, 2, 0, ..] => Reply::Refused,
        _ => Reply::Error,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_loses_its_credentials() {
        let place = |url| Proxy::parse("http_proxy", url).map(|proxy| (proxy.host, proxy.ports));
        let url = "socks5h://user:p@ss/w@[::1]/";
        assert!(Proxy::parse("ALL_PROXY", url).unwrap().has_credentials);
        assert_eq!(place(url), Some(("::1".into(), vec![1080])));
        assert_eq!(place("cache:3128"), Some(("cache".into(), vec![3128])));
        assert_eq!(place("cache"), Some(("cache".into(), vec![80, 1080])));
        assert_eq!(place(""), None);
        for foreign in ["https://cache", "unix:///run/proxy.sock"] {
            assert_eq!(Proxy::parse("http_proxy", foreign).unwrap().kind, None);
        }
    }

    #[test]
    fn only_a_proxys_own_refusal_is_a_block() {
        let status = |code| http_reply(format!("HTTP/1.1 {code} x").as_bytes());
        assert_eq!(
            [200, 403, 407, 503].map(status),
            [Reply::Granted, Reply::Refused, Reply::Error, Reply::Error]
        );
        assert_eq!(http_reply(b"SSH-2.0-x200"), Reply::Error);
        assert_eq!(socks_reply(&[5, 2, 0, 1]), Reply::Refused);
        // The second asks for a password.
        assert_eq!([&[5, 4, 0, 1][..], &[5, 2]].map(socks_reply), [Reply::Error; 2]);
    }
}
