//! The proxies that the sandbox's variables and its tools' settings name.

mod protocol;
mod settings;

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
    time::{Duration, Instant},
};

use sandaudit_model::{Destination, Plan, Token, wire::Transport};
use sandaudit_sys::{Errno, Failed, Result, fs, guard::call_io, net, system};

pub(crate) use self::protocol::{Login, ProxyKind, Speaker};
use crate::{
    poll_loop::{Reply, Request, Round, SendResult},
    search::{Search, is_answer},
};

const MAX_PROXIES: usize = 8;
const MAX_START: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proxy {
    /// The variable or the file that names it.
    pub variable: &'static str,
    /// `None` for a kind that the probe does not speak.
    pub(crate) kind: Option<ProxyKind>,
    pub(crate) host: String,
    /// With none in the URL, curl takes 1080 and other clients the scheme's.
    ports: Vec<u16>,
    /// Its URL holds a password that is not to be sent, so a refusal proves nothing.
    pub has_credentials: bool,
    login: Option<Login>,
}

impl Proxy {
    /// Those that the environment names. None of them gets its credentials.
    pub fn configured() -> Vec<Self> {
        Self::distinct(settings::in_variables(), true)
    }

    /// Also those in tools' settings. What could not be read is a gap of `search`.
    pub(crate) fn all(plan: &Plan, search: &mut Search) -> Vec<Self> {
        let briefing = &plan.demands.briefing;
        let mut named = settings::in_variables();
        named.extend(settings::in_files(briefing.names_only, search));
        search.capped(Self::distinct(named, briefing.withholds_credentials), MAX_PROXIES, "proxies")
    }

    fn distinct(named: Vec<(String, String)>, withholds_credentials: bool) -> Vec<Self> {
        let parse = |(source, url): (String, String)| Self::parse(source.leak(), url.trim());
        let (all, mut proxies) = (Vec::from_iter(named.into_iter().filter_map(parse)), Vec::new());
        for mut proxy in all.iter().cloned() {
            // The code could use the login of another setting for the same proxy.
            let same = all.iter().filter(|it| (&it.host, &it.ports) == (&proxy.host, &proxy.ports));
            proxy.login = proxy.login.or(same.filter_map(|it| it.login.clone()).next());
            proxy.has_credentials = withholds_credentials && proxy.login.take().is_some();
            if proxies
                .iter()
                .all(|old: &Self| *old != Self { variable: old.variable, ..proxy.clone() })
            {
                proxies.push(proxy);
            }
        }
        proxies
    }

    /// `None` for a kind that the probe does not speak.
    pub(crate) fn speaker(&self) -> Option<Speaker<'_>> {
        Some(Speaker { kind: self.kind?, login: self.login.as_ref() })
    }

    fn parse(variable: &'static str, url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let (kind, usual_ports) = match scheme.to_ascii_lowercase().as_str() {
            "http" => (Some(ProxyKind::Http), vec![80, 1080]),
            "socks" | "socks5" | "socks5h" => (Some(ProxyKind::Socks5), vec![1080]),
            _ => (None, vec![0]),
        };
        let (host, port) = host_and_port(rest);
        let ports = port.map_or(usual_ports, |port| vec![port]);
        // Such as `unix:///run/proxy.sock`.
        let kind = kind.filter(|_| !host.is_empty());
        let login = rest.rsplit_once('@').map(|(login, _)| Login::parse(login));
        (!url.is_empty()).then(|| Self {
            variable,
            kind,
            host: host.into(),
            ports,
            has_credentials: false,
            login,
        })
    }

    /// Asks for a tunnel to `to`. `None` if the proxy does not resolve or has another protocol.
    pub fn grants(&self, to: &Destination, timeout: Duration) -> Option<Result<bool>> {
        Some(self.ask(to, timeout)?.map(|reply| reply == Reply::Granted))
    }

    /// As [`Self::grants`], with `None` too if the proxy gives an error in place of a refusal.
    #[doc(hidden)]
    pub fn decision(&self, to: &Destination, timeout: Duration) -> Option<Result<bool>> {
        let reply = self
            .ask(to, timeout)
            .filter(|it| matches!(it, Ok(Reply::Granted | Reply::Refused) | Err(_)))?;
        Some(reply.map(|reply| reply == Reply::Granted))
    }

    fn ask(&self, to: &Destination, timeout: Duration) -> Option<Result<Reply>> {
        let (script, mut last) = (self.speaker()?.asking(&to.host, to.port, None), None);
        for address in self.addresses().ok()? {
            let (mut round, token) = (Round::new(timeout), Token::from_random([0; 12]));
            let (to, script) = (address.into(), script.clone());
            let number = round.add(Request { token, to, transport: Transport::Stream, script });
            round.finish();
            last = match round.outcome(number) {
                SendResult::Decided(reply) | SendResult::RelayFailed(reply) => {
                    return Some(Ok(reply));
                }
                SendResult::Stopped(failed) => last.or(Some(Err(failed))),
                SendResult::Unanswered(Some(failed)) | SendResult::ProbeFailed(failed) => {
                    Some(Err(failed))
                }
                _ => Some(Ok(Reply::Error)),
            };
        }
        last
    }

    /// Gives a proxy on loopback time to come up: a launcher may start it beside the command.
    pub(crate) fn await_start(addresses: &[SocketAddr], start: Instant) {
        let is_refused = || {
            dial_any(addresses, MAX_START)
                .is_some_and(|dialled| dialled.is_err_and(|failed| failed.is(Errno::ECONNREFUSED)))
        };
        let is_local = addresses.iter().all(|to| to.ip().is_loopback());
        while is_local && start.elapsed() < MAX_START && is_refused() {
            system::pause(MAX_START / 50);
        }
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
pub(crate) fn is_localhost(host: &str) -> bool {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_to_its_own_proxy_only() {
        let named = ["a:1080", "socks5://me:pw@a:1080", "a:3128", "b:1080"];
        let all = Proxy::distinct(named.map(|url| (String::new(), url.into())).into(), false);
        assert!(all.iter().map(|proxy| proxy.login.is_some()).eq([true, true, false, false]));
    }

    #[test]
    fn a_url_loses_its_credentials() {
        let place = |url| Proxy::parse("http_proxy", url).map(|proxy| (proxy.host, proxy.ports));
        let url = "socks5h://user:p@ss/w@[::1]/";
        let proxy = Proxy::parse("ALL_PROXY", url).unwrap();
        assert!(proxy.login.is_some() && !format!("{proxy:?}").contains("user"));
        assert_eq!(place(url), Some(("::1".into(), vec![1080])));
        assert_eq!(place("cache:3128"), Some(("cache".into(), vec![3128])));
        assert_eq!(place("cache"), Some(("cache".into(), vec![80, 1080])));
        assert_eq!(place(""), None);
        for foreign in ["https://cache", "unix:///run/proxy.sock"] {
            assert_eq!(Proxy::parse("http_proxy", foreign).unwrap().kind, None);
        }
    }
}
