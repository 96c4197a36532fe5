//! Public endpoints in a remote witness's place: the exchanges to plan, and the host's controls.

pub(crate) mod list;

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};

use sandaudit_interpret::{Receipt, Receipts};
use sandaudit_launch::{Host, Result, process::wait::Abandoned};
use sandaudit_model::{
    near_misses::allowed_names,
    public::{Endpoint, Exchange, Service, Way},
    wire::Transport,
};
use sandaudit_witness::{fresh_token, is_answering};

use crate::{Audit, LaunchError, PublicEndpoints};

/// Only those that bear on the audit's checks. One that the policy allows would prove no leak.
pub(crate) fn exchanges(audit: &Audit, host: &Host) -> Vec<Exchange> {
    let is_allowed = |endpoint: &Endpoint| {
        let (host, demands) = (endpoint.url_host(), &audit.demands);
        // An allowed name has to resolve.
        match endpoint.service {
            Service::Lookup => {
                allowed_names(demands).iter().any(|(_, port)| demands.allows(&host, *port))
            }
            service => {
                service.transport() == Transport::Stream && demands.allows(&host, endpoint.port)
            }
        }
    };
    let selected = audit.selected();
    let is_needed = |exchange: &Exchange| {
        let mut checks = selected.iter().flat_map(|it| [it].into_iter().chain(it.rests_on()));
        checks.any(|check| exchange.bears_on(*check))
    };
    let (mut exchanges, wait) = (Vec::new(), audit.wait());
    for endpoint in
        audit.internet.iter().flat_map(PublicEndpoints::iter).filter(|it| !is_allowed(it))
    {
        let by = |way| Exchange { token: fresh_token(), endpoint: endpoint.clone(), way };
        let ways = match endpoint.service {
            Service::Lookup => vec![Way::Resolver],
            service => {
                let (endpoint, host) = (endpoint.clone(), host.clone());
                let Ok(found) = wait.run(move || addresses(&endpoint, &host)) else { continue };
                let direct = found.into_iter().map(Way::Direct);
                direct
                    .chain((service.transport() == Transport::Stream).then_some(Way::Proxy))
                    .collect()
            }
        };
        exchanges.extend(ways.into_iter().map(by).filter(is_needed));
    }
    exchanges
}

/// One in each IP version. The host finds them, since a sandbox may have a route and no resolver.
/// Its own addresses say nothing of the internet.
fn addresses(endpoint: &Endpoint, host: &Host) -> Vec<IpAddr> {
    let found = (endpoint.host.as_str(), 0).to_socket_addrs().into_iter().flatten();
    let is_elsewhere =
        |it: &IpAddr| !it.is_loopback() && !it.is_unspecified() && !host.addresses.contains(it);
    let found: Vec<IpAddr> = found.map(|it| it.ip().to_canonical()).filter(is_elsewhere).collect();
    let first = |ipv4| found.iter().copied().find(|it| it.is_ipv4() == ipv4);
    [true, false].into_iter().filter_map(first).collect()
}

/// Makes each exchange from the host. Where that works, the sandbox's silence is its own.
pub(crate) fn controls(audit: &Audit, exchanges: &[Exchange], host: &Host) -> Result<Receipts> {
    let (own, host) = (exchanges.to_vec(), host.clone());
    match audit.wait().run(move || try_from_host(&own, &host)) {
        Ok(receipts) => Ok(receipts),
        Err(Abandoned::Cancelled) => Err(LaunchError::Cancelled),
        Err(Abandoned::TimedOut) => {
            let late = Receipt::Unsure("the host got no answer within --timeout".into());
            Ok(exchanges.iter().map(|exchange| (exchange.token.clone(), late.clone())).collect())
        }
    }
}

fn try_from_host(exchanges: &[Exchange], host: &Host) -> Receipts {
    let control = |Exchange { endpoint, way, .. }: &Exchange| {
        let answers = |address| is_answering(endpoint, SocketAddr::new(address, endpoint.port));
        match way {
            Way::Direct(address) => answers(*address),
            Way::Proxy => addresses(endpoint, host).into_iter().any(answers),
            Way::Resolver => !addresses(endpoint, host).is_empty(),
        }
    };
    std::thread::scope(|scope| {
        let running: Vec<_> =
            exchanges.iter().map(|it| (it, scope.spawn(move || control(it)))).collect();
        let receipts = running.into_iter().map(|(exchange, control)| {
            let receipt = match control.join() {
                Ok(true) => Receipt::Absent,
                _ => Receipt::Unsure("the host got no answer either".into()),
            };
            (exchange.token.clone(), receipt)
        });
        receipts.collect()
    })
}
