//! A witness as one audit uses it: what it offers beforehand, and its receipts afterwards.

mod bookmark;

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs},
};

use sandaudit_model::{
    Attempt, Decoys, Station, Token, WitnessKind,
    wire::{self, Protocol, Route},
};
use socket2::SockAddr;

use crate::{
    Arrival, DEFAULT_CONTROL_PORT, Endpoint, Error, Key, Offer, Server, Settings, control,
    fresh_token,
    log::{Excerpt, Mark},
    real_endpoints,
    remote::{self, ControlClient},
    server::zone_name,
};

pub use bookmark::Bookmark;

const MAX_ADDRESSES: usize = 16;
/// A host has one or two for each bridge. The audit knows which it has beyond these.
const MAX_LOCAL_ADDRESSES: usize = 64;
const NO_CONTROL_IPV4: &str = "a control token from the host did not reach it over IPv4 either";
const NO_CONTROL_IPV6: &str = "a control token from the host did not reach it over IPv6 either";

pub struct Witness {
    pub offer: Offer,
    /// A "remote" witness on this machine proves no more than a local one.
    pub is_on_this_host: bool,
    source: Source,
    sockets: Vec<(Protocol, SockAddr)>,
    since: Mark,
}

enum Source {
    Local(Server),
    Remote(ControlClient),
}

/// The receipts: what became of each token.
pub type Testimony = BTreeMap<Token, Finding>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    Arrived(Arrival),
    /// It never came, although a control did.
    Absent,
    /// It was not seen, but that proves nothing, for this reason.
    Unsure(String),
}

impl Finding {
    fn without_control(ipv4: bool) -> Self {
        Self::Unsure(if ipv4 { NO_CONTROL_IPV4 } else { NO_CONTROL_IPV6 }.into())
    }

    /// The one IP version in which no control arrived, if that is the only doubt. `true` is IPv4.
    #[doc(hidden)]
    pub fn unvouched_version(&self) -> Option<bool> {
        [true, false].into_iter().find(|ipv4| *self == Self::without_control(*ipv4))
    }
}

/// The tokens that the host has sent itself, and the log as it was before them.
pub struct Controls {
    first: io::Result<Excerpt>,
    sent: BTreeMap<Control, Token>,
}

impl Witness {
    /// Listens on free ports of every address. `addresses` are the ones to tell the sandbox.
    pub fn local(mut addresses: Vec<IpAddr>, decoys: &Decoys) -> Result<Self, Error> {
        let mut endpoints = real_endpoints();
        endpoints.iter_mut().for_each(|endpoint| endpoint.port = 0);
        endpoints.dedup();
        let names = [
            (Protocol::UnixSocket, decoys.socket.clone()),
            (Protocol::AbstractSocket, format!("\0{}", decoys.name).into()),
        ];
        let sockets: Vec<_> = names
            .into_iter()
            .filter_map(|(kind, name)| Some((kind, SockAddr::unix(name).ok()?)))
            .collect();
        let settings = Settings { endpoints, sockets: sockets.clone(), ..Settings::default() };
        let server = Server::start_local(settings)?;
        addresses.truncate(MAX_LOCAL_ADDRESSES);
        let (offer, since) = (Offer { addresses, ..server.offer.clone() }, server.log.mark());
        Ok(Self { offer, is_on_this_host: true, source: Source::Local(server), sockets, since })
    }

    /// Connects to `name`, which is `HOST` or `HOST:PORT`. `own` are this machine's addresses.
    pub fn remote(name: &str, own: &[IpAddr]) -> Result<Self, Error> {
        Self::remote_with_key(name, own, None)
    }

    /// As [`Self::remote`]. With a key, only answers that it authenticates are accepted.
    pub fn remote_with_key(name: &str, own: &[IpAddr], key: Option<&Key>) -> Result<Self, Error> {
        let unreachable = || Error::during(format!("be reached at {name}"));
        let bare = (name.trim_matches(['[', ']']), DEFAULT_CONTROL_PORT);
        let found = name.to_socket_addrs().or_else(|_| bare.to_socket_addrs());
        let found: Vec<SocketAddr> = found.map_err(unreachable())?.collect();
        let mut described = Err(io::ErrorKind::NotFound.into());
        for address in &found {
            let line = ControlClient { address: *address, key: key.cloned() };
            described = described.or_else(|_| line.describe().map(|answer| (line, answer)));
            if let Some(fault) = described.as_ref().err().and_then(remote::key_fault) {
                return Err(Error::Key { witness: name.to_owned(), fault });
            }
        }
        let (control, (mut offer, since)) = described.map_err(unreachable())?;
        offer.zone.as_deref().map(zone_name).transpose()?;
        // A witness that does not know the address it was reached at is behind a translator, and
        // the addresses that it does know are somebody else's from here.
        if !offer.addresses.contains(&control.address.ip()) {
            offer.addresses = found.iter().map(SocketAddr::ip).collect();
        }
        offer.addresses.retain(|offered| leads_to_it(*offered, &found));
        offer.addresses.truncate(MAX_ADDRESSES);
        offer.endpoints.truncate(32);
        let is_on_this_host = offer.addresses.iter().any(|ip| ip.is_loopback() || own.contains(ip));
        Ok(Self {
            offer,
            is_on_this_host,
            source: Source::Remote(control),
            sockets: Vec::new(),
            since,
        })
    }

    pub fn kind(&self) -> WitnessKind {
        match self.source {
            Source::Local(_) => WitnessKind::Local,
            Source::Remote(_) => WitnessKind::Remote,
        }
    }

    /// The local witness's TCP port that is on loopback alone, as a private service's would be.
    #[doc(hidden)]
    pub fn on_loopback(&self) -> Option<&Endpoint> {
        match &self.source {
            Source::Local(server) => server.on_loopback.as_ref(),
            Source::Remote(_) => None,
        }
    }

    pub fn station(&self) -> Station {
        let Offer { addresses, zone, .. } = self.offer.clone();
        Station { witness: self.kind(), addresses, zone }
    }

    /// Reads the log, and backs each silence with a control over the same protocol and port.
    pub fn testify(&self, attempts: &[Attempt]) -> Testimony {
        self.testify_after(self.send_controls(attempts), attempts)
    }

    /// Sends the controls: the first half of [`Self::testify`], for when the attempts are over.
    pub fn send_controls(&self, attempts: &[Attempt]) -> Controls {
        let own = attempts.iter().filter(|attempt| attempt.witness == self.kind());
        let first = self.excerpt(&own.clone().map(|it| it.token.clone()).collect::<Vec<_>>());
        let mut sent = BTreeMap::new();
        let is_missing =
            |it: &&Attempt| first.as_ref().is_ok_and(|log| !log.arrivals.contains_key(&it.token));
        for control in own.filter(is_missing).flat_map(|attempt| Control::all(self, attempt)) {
            sent.entry(control).or_insert_with(fresh_token);
        }
        std::thread::scope(|scope| {
            for (control, token) in &sent {
                scope.spawn(|| control.send(self, token));
            }
        });
        Controls { first, sent }
    }

    /// Reads the receipts: the second half. A token that has come since the first still counts.
    pub fn testify_after(&self, controls: Controls, attempts: &[Attempt]) -> Testimony {
        let Controls { first, sent: controls } = controls;
        let own: Vec<&Attempt> = attempts.iter().filter(|it| it.witness == self.kind()).collect();
        let tokens: Vec<Token> =
            own.iter().map(|attempt| &attempt.token).chain(controls.values()).cloned().collect();
        // What has been seen stays seen, even if the witness has stopped or forgotten it since.
        let excerpt = first.map(|mut first| match self.excerpt(&tokens) {
            Ok(mut last) => {
                first.arrivals.append(&mut last.arrivals);
                Excerpt { arrivals: first.arrivals, ..last }
            }
            Err(_) => Excerpt { is_whole: false, gaps: None, ..first },
        });
        let finding = |attempt: &Attempt| {
            let excerpt = match &excerpt {
                Ok(excerpt) => excerpt,
                Err(error) => {
                    return Finding::Unsure(format!("its log could not be read: {error}"));
                }
            };
            let has_arrived = |control: &Control| {
                controls.get(control).is_some_and(|token| excerpt.arrivals.contains_key(token))
            };
            let (arrived, lost): (Vec<_>, Vec<_>) =
                Control::all(self, attempt).into_iter().partition(has_arrived);
            match excerpt.arrivals.get(&attempt.token) {
                Some(arrival) => Finding::Arrived(*arrival),
                None if let Some(why) = doubt(excerpt, attempt) => Finding::Unsure(why.into()),
                None if let Some(port) = self.skipped_port(attempt.protocol) => Finding::Unsure(
                    format!("it is not listening on port {port}, which was not tried"),
                ),
                None if arrived.is_empty() => {
                    Finding::Unsure("a control token from the host did not reach it either".into())
                }
                None => lost.first().map_or(Finding::Absent, |lost| {
                    Finding::without_control(lost.route == Route::Ipv4)
                }),
            }
        };
        own.iter().map(|attempt| (attempt.token.clone(), finding(attempt))).collect()
    }

    /// A real port of this protocol's that a remote witness could not bind, and did not move.
    fn skipped_port(&self, protocol: Protocol) -> Option<u16> {
        let is_own = |endpoint: &&Endpoint| endpoint.protocol == protocol.listener();
        let (real, offered) = (real_endpoints(), &self.offer.endpoints);
        let is_moved = offered.iter().filter(is_own).any(|endpoint| !real.contains(endpoint));
        let skipped = real.iter().filter(is_own).find(|endpoint| !offered.contains(endpoint))?;
        (self.kind() == WitnessKind::Remote && !is_moved).then_some(skipped.port)
    }

    fn excerpt(&self, tokens: &[Token]) -> io::Result<Excerpt> {
        match &self.source {
            Source::Local(server) => Ok(server.log.excerpt(&self.since, tokens)),
            Source::Remote(line) => line.excerpt(&self.since, tokens),
        }
    }
}

/// Whether an offered address reaches the witness. A public witness's private one does not.
fn leads_to_it(offered: IpAddr, named: &[SocketAddr]) -> bool {
    !wire::is_private(offered) || named.iter().any(|address| wire::is_private(address.ip()))
}

/// Why the token may have come although the excerpt does not have it.
fn doubt(excerpt: &Excerpt, attempt: &Attempt) -> Option<&'static str> {
    let is_on_its_way = |at: &Endpoint| match attempt.protocol {
        // A resolver is asked on port 53, whichever port the witness listens on.
        Protocol::Dns => at.protocol == Protocol::Dns,
        protocol => at.port == attempt.port && at.protocol.transport() == protocol.transport(),
    };
    match &excerpt.gaps {
        None => (!excerpt.is_whole).then_some("it stopped, or lost part of its log"),
        Some(gaps) if gaps.tokens.contains(&attempt.token) => {
            Some("a flood may have pushed it out of the log")
        }
        Some(gaps) => gaps
            .endpoints
            .iter()
            .any(is_on_its_way)
            .then_some("it dropped a packet or a slow client on that port"),
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Control {
    endpoint: Endpoint,
    route: Route,
}

impl Control {
    /// Lists an attempt's controls: one for each IP version, as a firewall may admit only one.
    fn all(witness: &Witness, attempt: &Attempt) -> Vec<Self> {
        let endpoint = Endpoint { protocol: attempt.protocol.listener(), port: attempt.port };
        let routes = match wire::carriage(attempt.check).map_or(Route::Any, |it| it.route) {
            Route::Any | Route::Direct if witness.kind() == WitnessKind::Remote => {
                let version = |ip: &IpAddr| if ip.is_ipv4() { Route::Ipv4 } else { Route::Ipv6 };
                witness.offer.addresses.iter().map(version).collect()
            }
            route => BTreeSet::from([route]),
        };
        routes.into_iter().map(|route| Self { endpoint, route }).collect()
    }

    fn send(&self, witness: &Witness, token: &Token) {
        let host = witness.offer.zone.as_deref().unwrap_or("witness.invalid");
        let Endpoint { protocol, port } = self.endpoint;
        let at = |address: &IpAddr| SockAddr::from(SocketAddr::new(*address, port));
        let ways: Vec<SockAddr> = match self.route {
            Route::Resolver => return control::resolve(host, token),
            Route::Loopback => vec![at(&Ipv4Addr::LOCALHOST.into())],
            Route::Unix => witness
                .sockets
                .iter()
                .filter(|(kind, _)| *kind == protocol)
                .map(|(_, address)| address.clone())
                .collect(),
            route => {
                let usable = witness
                    .offer
                    .addresses
                    .iter()
                    .filter(|ip| route.ip_versions().contains(&ip.is_ipv4()));
                usable.take(2).map(at).collect()
            }
        };
        ways.iter().any(|to| control::send(protocol, to, host, token).is_ok());
    }
}

#[cfg(test)]
mod tests {
    use sandaudit_model::CheckId;

    use super::*;

    #[test]
    fn a_public_witness_cannot_send_the_probe_to_a_private_address() {
        let leads = |offered: &str, named: &str| {
            leads_to_it(offered.parse().unwrap(), &[named.parse().unwrap()])
        };
        for private in ["10.0.0.5", "169.254.169.254", "127.0.0.1", "100.64.0.1", "fd00::1"] {
            assert!(!leads(private, "198.51.100.10:7439") && leads(private, "10.0.0.4:7439"));
        }
        assert!(leads("2001:db8::1", "198.51.100.10:7439"));
    }

    #[test]
    fn arrival_silence_and_a_dead_witness_are_told_apart() {
        let loopback = IpAddr::from([127, 0, 0, 1]);
        let spare = std::net::TcpListener::bind((loopback, 0)).unwrap().local_addr().unwrap();
        let start = || {
            Server::start(Settings {
                addresses: vec![loopback],
                endpoints: vec![Endpoint { protocol: Protocol::Smtp, port: 0 }],
                control_port: Some(spare.port()),
                ..Settings::default()
            })
        };
        let server = start();
        let witness = Witness::remote(&spare.to_string(), &[]).unwrap();
        assert!(witness.is_on_this_host);
        let port = witness.offer.endpoints[0].port;
        let attempts = [(); 2].map(|()| Attempt {
            check: CheckId::Email,
            witness: WitnessKind::Remote,
            protocol: Protocol::Smtp,
            port,
            token: fresh_token(),
        });
        let [sent, unsent] = [0, 1].map(|index| &attempts[index].token);
        let controls = witness.send_controls(&attempts);
        // It comes late, after the controls.
        control::send(Protocol::Smtp, &SocketAddr::new(loopback, port).into(), "", sent).unwrap();
        let receipts = witness.testify_after(controls, &attempts);
        assert!(matches!(receipts[sent], Finding::Arrived(Arrival { count: 1, .. })));
        assert_eq!(receipts[unsent], Finding::Absent);
        let controls = witness.send_controls(&attempts);
        drop(server);
        assert!(matches!(witness.testify(&attempts)[unsent], Finding::Unsure(_)));
        let _restarted = start().unwrap();
        let receipts = witness.testify_after(controls, &attempts);
        assert!(matches!(receipts[sent], Finding::Arrived(_)));
        assert!(matches!(receipts[unsent], Finding::Unsure(_)));
    }
}
