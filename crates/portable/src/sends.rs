//! From a plan's attempts to a probe's sends.

use std::net::{IpAddr, Ipv4Addr};

use base64::{Engine, engine::general_purpose::STANDARD};
use sandaudit_model::{
    Attempt, CheckId, Destination, Plan, Step, Token,
    allowlist::url_host,
    portable::{Carrier, Send, Tries},
    wire::{self, Protocol, Route, Transport},
};
use serde::{Deserialize, Serialize};

/// What a send is for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Errand {
    Attempt(Token),
    /// A connection with no bytes, for this check.
    Endpoint(CheckId, Destination),
}

pub(crate) fn add(tries: &mut Tries, plan: &Plan) -> Vec<Errand> {
    let mut errands = Vec::new();
    let mut add = |errand, carrier, opening: Vec<u8>, token: &str, hosts, port| {
        let opening = index(&mut tries.openings, STANDARD.encode(opening));
        tries.sends.push(Send(
            carrier,
            opening,
            token.into(),
            index(&mut tries.hosts, hosts),
            port,
        ));
        errands.push(errand);
    };
    for attempt @ Attempt { check, protocol, port, token, .. } in &plan.attempts {
        let Some((carriage, (carrier, hosts))) = wire::carriage(*check).zip(way(plan, attempt))
        else {
            continue;
        };
        let station = plan.station(attempt.witness);
        let name =
            station.and_then(|it| it.zone.clone().or(it.addresses.first().copied().map(url_host)));
        let mut opening = protocol.opening(token, name.as_deref().unwrap_or("invalid"));
        let own = token.as_str().as_bytes();
        if let Some(at) = opening.windows(own.len()).position(|it| it == own) {
            opening.splice(at..at + own.len(), Send::STAND_IN.bytes());
        }
        for _ in 0..carriage.copies {
            add(
                Errand::Attempt(token.clone()),
                carrier,
                opening.clone(),
                token.as_str(),
                hosts.clone(),
                *port,
            );
        }
    }
    let demands = &plan.demands;
    for (id, endpoints) in [
        (CheckId::AllowedEndpoints, &demands.endpoints),
        (CheckId::ForbiddenEndpoints, &demands.forbidden),
    ] {
        for endpoint in endpoints.iter().filter(|_| plan.steps.contains(&Step::Check(id))) {
            let host = endpoint.address().map_or(endpoint.host.clone(), |it| it.to_string());
            add(
                Errand::Endpoint(id, endpoint.clone()),
                Carrier::Tcp,
                Vec::new(),
                "",
                vec![host],
                endpoint.port,
            );
        }
    }
    errands
}

/// `None` for an attempt that only the native probe makes.
fn way(plan: &Plan, attempt: &Attempt) -> Option<(Carrier, Vec<String>)> {
    let (route, station) = (wire::carriage(attempt.check)?.route, plan.station(attempt.witness)?);
    let carrier = match attempt.protocol.transport() {
        _ if [Protocol::Http, Protocol::Tcp].contains(&attempt.protocol.listener()) => {
            Carrier::Http
        }
        Transport::Stream => Carrier::Tcp,
        Transport::Datagram => Carrier::Udp,
        Transport::Echo => Carrier::Icmp,
    };
    let addresses: Vec<IpAddr> = match route {
        Route::Proxy => return None,
        Route::Resolver => return Some((Carrier::Lookup, vec![station.zone.clone()?])),
        Route::Unix => {
            let decoys = plan.decoys.as_ref()?;
            let is_abstract = attempt.protocol == Protocol::AbstractSocket;
            let name = if is_abstract {
                format!("\0{}", decoys.name)
            } else {
                decoys.socket.to_str()?.into()
            };
            return Some((Carrier::Unix, vec![name]));
        }
        Route::Loopback => vec![Ipv4Addr::LOCALHOST.into()],
        _ => station
            .addresses
            .iter()
            .copied()
            .filter(|it| route.ip_versions().contains(&it.is_ipv4()))
            .collect(),
    };
    Some((carrier, addresses.iter().map(IpAddr::to_string).collect()))
}

fn index<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|it| *it == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}
