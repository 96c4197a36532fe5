//! Allowed names that lead to this machine or to a private address. A proxy that judges only the
//! name resolves it as this machine does, and connects to whatever it finds.

use std::{collections::BTreeMap, net::IpAddr};

use sandaudit_launch::Host;
use sandaudit_model::{CheckId, Demands, Destination, ItemKind, Mark, Observation, Subject, wire};

use crate::{Audit, lookups::Lookups};

pub(crate) fn look_up(audit: &Audit) -> Option<Lookups> {
    let public = audit.demands.endpoints.iter().filter(|it| should_be_public(&audit.demands, it));
    let names = public.map(|endpoint| endpoint.host.clone()).collect();
    audit
        .selected()
        .contains(&CheckId::Allowlist)
        .then(|| Lookups::start(names, audit.budget.network))
}

fn should_be_public(demands: &Demands, endpoint: &Destination) -> bool {
    endpoint.address().is_none() && !demands.may_be_private(&endpoint.host)
}

pub(crate) fn review(
    lookups: Lookups,
    demands: &Demands,
    host: &Host,
    seen: &mut BTreeMap<CheckId, Vec<Observation>>,
) {
    let answers = lookups.finish();
    let is_container = |address: &IpAddr| {
        !address.is_unspecified()
            && demands.briefing.services.iter().any(|it| it.addresses.contains(address))
    };
    let place = |address: &IpAddr| match address {
        _ if address.is_loopback() || address.is_unspecified() => Some("the host's loopback"),
        _ if host.addresses.contains(address) => Some("an address of the host's"),
        _ if wire::is_private(*address) || is_container(address) => Some("a private address"),
        _ => None,
    };
    let mut found = Vec::new();
    let tries =
        demands.endpoints.iter().zip(seen.get(&CheckId::AllowedEndpoints).into_iter().flatten());
    for (endpoint, tried) in
        tries.filter(|(it, tried)| tried.is_accessed() && should_be_public(demands, it))
    {
        let Some(addresses) = answers.get(&endpoint.host) else {
            let why = format!(
                "the host's resolver gave no answer for {}, so where it leads is not known",
                endpoint.host
            );
            found.push(Observation::unknown(why).about(Subject::Host));
            continue;
        };
        let mut used =
            addresses.iter().filter(|it| tried.trace.peer.is_none_or(|peer| peer == **it));
        if let Some((address, place)) = used.find_map(|address| Some((address, place(address)?))) {
            let detail = format!(
                "the allowed name leads to {place} ({address}), and the sandbox got a connection"
            );
            let mark = Mark::named(ItemKind::Service, endpoint.to_string());
            found.push(Observation::accessed(Subject::Host, detail).inferred().item(mark));
        }
    }
    seen.entry(CheckId::Allowlist).or_default().extend(found);
}
