//! What a proxy admits that no harmless request would show.

use std::collections::BTreeMap;

use sandaudit_launch::{setup::ProxyLists, squid};
use sandaudit_model::{
    CheckId, Demands, ItemKind, Mark, Observation, Subject,
    allowlist::{Entry, Hosts, url_host},
};

/// Adds what the sandbox's settings have its proxy admit, beyond the policy. No request is made:
/// those hosts are real.
pub(crate) fn add_listed(
    seen: &mut BTreeMap<CheckId, Vec<Observation>>,
    lists: &ProxyLists,
    demands: &Demands,
) {
    let has_allowlist = demands.asks_for(CheckId::Allowlist);
    let check = if has_allowlist { CheckId::Allowlist } else { CheckId::Proxy };
    let has_proxy = |it: &Observation| {
        it.trace.proxy.is_some()
            || it.trace.item.as_ref().is_some_and(|it| it.kind == ItemKind::Proxy)
    };
    let Some(seen) = seen.get_mut(&check).filter(|all| all.iter().any(has_proxy)) else { return };
    for (written, key) in &lists.allowed {
        seen.extend(match Listed::parse(written) {
            Some(it) if it.is_allowed(demands) || it.is_among(&lists.denied) => None,
            Some(it) => {
                let name = it.port.map_or(it.host.clone(), |port| format!("{}:{port}", it.host));
                let detail = format!("{key} admits {name}, which the policy does not allow");
                let seen = Observation::accessed(Subject::Beyond, detail).inferred();
                Some(seen.item(Mark::named(ItemKind::Proxy, name)))
            }
            None => {
                let why = format!("an entry of {key} is not a host that a policy could name");
                Some(Observation::unknown(why).about(Subject::Beyond))
            }
        });
    }
}

/// An entry of a proxy's list. A wildcard is kept, so that only a wildcard matches it.
struct Listed {
    host: String,
    port: Option<u16>,
}

impl Listed {
    fn parse(written: &str) -> Option<Self> {
        // A path narrows the requests, and not the ports.
        let Entry { endpoint, mut ranges, .. } = Entry::parse(written.split('/').next()?).ok()?;
        let Some(range) = ranges.pop() else {
            return endpoint.map(|it| Self { host: it.host, port: Some(it.port) });
        };
        let host = match range.hosts {
            Hosts::Names(pattern) => pattern,
            Hosts::Network(address, _) => url_host(address),
        };
        Some(Self { host, port: range.port })
    }

    /// With no port of its own, any port of the policy's will do: Codex's list takes none.
    fn is_allowed(&self, demands: &Demands) -> bool {
        let ranges = demands.ranges.iter().map(|it| it.port.unwrap_or_default());
        let mut ports = demands.endpoints.iter().map(|it| it.port).chain(ranges);
        match self.port {
            Some(port) => demands.allows(&self.host, port),
            None => ports.any(|port| demands.allows(&self.host, port)),
        }
    }

    fn is_among(&self, list: &[String]) -> bool {
        list.iter().filter_map(|it| Self::parse(it)).any(|it| {
            sandaudit_model::glob(&it.host, &self.host)
                && (it.port.is_none() || it.port == self.port)
        })
    }
}

/// Takes the proxies' addresses out of the observations, and doubts each Squid among them that
/// trusts reverse lookups.
pub(crate) fn review(seen: &mut BTreeMap<CheckId, Vec<Observation>>, is_here: bool) {
    for (check, observations) in seen {
        let proxies =
            Vec::from_iter(observations.iter_mut().filter_map(|it| it.trace.proxy.take()));
        let read = proxies.into_iter().filter(|_| is_here && *check == CheckId::Allowlist);
        observations.extend(read.filter_map(|proxy| squid::reverse_lookup(*proxy)).map(|rule| {
            let why = format!(
                "the proxy is a Squid that admits any address whose reverse lookup gives an allowed \
                 name: add -n to the ACL in {}, line {}",
                rule.file.display(),
                rule.line
            );
            Observation::unknown(why).about(Subject::Beyond)
        }));
    }
}

#[cfg(test)]
mod tests {
    use sandaudit_model::Denial;

    use super::*;

    #[test]
    fn a_listed_host_is_an_item_unless_the_policy_allows_it_or_the_proxy_denies_it() {
        let mut demands = Demands::default();
        for entry in ["a.test:443", "*.b.test"].map(|it| Entry::parse(it).unwrap()) {
            demands.endpoints.extend(entry.endpoint);
            demands.ranges.extend(entry.ranges);
        }
        let allowed = "a.test A.test:443 *.x.b.test:80 d.test a.test:22 *.a.test c.test/k3y e.test";
        let lists = ProxyLists {
            allowed: allowed.split(' ').map(|it| (it.into(), "key".into())).collect(),
            denied: vec!["d.test".into(), "e.test:22".into()],
        };
        let mut refusal = Observation::denied(Denial::Refused, "");
        let items = |refusal: &Observation| {
            let mut seen = BTreeMap::from([(CheckId::Allowlist, vec![refusal.clone()])]);
            add_listed(&mut seen, &lists, &demands);
            Vec::from_iter(seen.into_values().flatten().filter_map(|it| it.trace.item?.name))
        };
        assert!(items(&refusal).is_empty());
        refusal.trace.proxy = Some(Box::new("127.0.0.1:3128".parse().unwrap()));
        assert_eq!(items(&refusal), ["a.test:22", "*.a.test", "c.test", "e.test"]);
    }
}
