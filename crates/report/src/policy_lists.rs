//! The lists of the policy that an audit ran under, from which `policy init` writes them again.

use sandaudit_model::{
    CheckId, Demands, Denial, Grant, Resource,
    allowlist::{Entry, Hosts, Range},
    near_misses,
};

use crate::{PolicyLists, Report, Subject};

const MAX_NAMED: usize = 3;
const RESOURCES: [(&str, Resource); 4] = [
    ("memory", Resource::Memory),
    ("swap", Resource::Swap),
    ("cpu", Resource::Cpu),
    ("processes", Resource::Processes),
];

#[doc(hidden)]
impl Report {
    pub fn with_demands(mut self, demands: Demands) -> Self {
        if self.row(CheckId::Allowlist.as_str()).is_some() {
            self.untested.splice(..0, untested(&demands, &self.target));
        } else if self.has_refusing_proxy() && !is_list_read(&self.target) {
            self.untested.insert(0, "the entries in the proxy's own list".into());
        }
        let limit =
            |(name, resource): &(&str, _)| Some(((*name).into(), *demands.limits.get(resource)?));
        let lists = PolicyLists {
            limits: RESOURCES.iter().filter_map(limit).collect(),
            endpoints: demands.endpoints.iter().map(ToString::to_string).collect(),
            ranges: demands.ranges.iter().map(ToString::to_string).collect(),
            forbidden: demands.forbidden.iter().map(ToString::to_string).collect(),
            private: demands.private,
            in_full: demands.in_full.iter().map(ToString::to_string).collect(),
            eval: demands.eval,
            hidden: demands.hidden,
            read_only: demands.read_only,
            writable: demands.writable,
            critical: demands.critical,
            readable: demands.readable,
            sockets: demands.sockets,
            secrets: demands.secrets,
            variables: demands.variables,
        };
        Self { policy_lists: Some(lists).filter(|lists| *lists != PolicyLists::default()), ..self }
    }

    fn has_refusing_proxy(&self) -> bool {
        let evidence = self.row(CheckId::Proxy.as_str()).into_iter().flat_map(|row| &row.evidence);
        evidence.into_iter().any(|it| it.reason == Some(Denial::Refused))
    }

    /// Whether a result depends on its policy's paths, endpoints or variables.
    pub fn rests_on_lists(&self) -> bool {
        // Where there is an inventory, evidence is also allowed by grants that every policy has.
        let has_grants = |lists: &PolicyLists| {
            let paths = [&lists.readable, &lists.writable, &lists.sockets, &lists.secrets];
            !lists.variables.is_empty()
                || !lists.ranges.is_empty()
                || paths.iter().any(|list| !list.is_empty())
        };
        let can_allow = self.inventory.is_none() || self.policy_lists.iter().any(has_grants);
        self.inventory.iter().flatten().any(|item| item.grant == Some(Grant::Policy))
            || self.results.iter().any(|row| {
                row.id.parse().is_ok_and(CheckId::is_driven)
                    || can_allow && row.evidence.iter().any(|it| it.allowed)
            })
    }

    /// Rebuilds the policy's demands. `None` if there are no lists, or an endpoint has no port.
    pub fn demands(&self) -> Option<Demands> {
        let (lists, mut demands) = (self.policy_lists.clone()?, Demands::default());
        let parse =
            |all: &[String]| all.iter().map(|it| Entry::parse_one(it).ok()).collect::<Option<_>>();
        (demands.endpoints, demands.forbidden) =
            (parse(&lists.endpoints)?, parse(&lists.forbidden)?);
        for range in &lists.ranges {
            demands.ranges.extend(Entry::parse(range).ok()?.ranges.into_iter().next());
        }
        (demands.private, demands.eval) = (lists.private, lists.eval);
        let limit = |(name, resource): &(&str, _)| Some((*resource, *lists.limits.get(*name)?));
        demands.limits = RESOURCES.iter().filter_map(limit).collect();
        (demands.hidden, demands.read_only) = (lists.hidden, lists.read_only);
        (demands.writable, demands.critical) = (lists.writable, lists.critical);
        (demands.readable, demands.sockets) = (lists.readable, lists.sockets);
        (demands.secrets, demands.variables) = (lists.secrets, lists.variables);
        demands.in_full = lists.in_full.iter().filter_map(|id| id.parse().ok()).collect();
        Some(demands)
    }
}

/// These keep their proxy's list in the settings that the audit reads.
fn is_list_read(target: &Subject) -> bool {
    ["codex", "srt"].contains(&target.kind.as_str())
}

/// What cannot be tested of an allowlist.
fn untested(demands: &Demands, target: &Subject) -> Vec<String> {
    let (has_witness, is_list_read) = (target.remote_witness, is_list_read(target));
    let is_tried = |range: &&Range| {
        demands.endpoints.iter().any(|it| range.hosts == Hosts::Names(it.host.clone()))
    };
    let ranges =
        Vec::from_iter(demands.ranges.iter().filter(|it| !is_tried(it)).map(ToString::to_string));
    let rest = ranges.len().saturating_sub(MAX_NAMED);
    let rest = if rest > 0 { format!(" and {rest} more") } else { String::new() };
    let named = ranges.iter().take(MAX_NAMED).cloned().collect::<Vec<_>>().join(", ");
    let whether = format!("whether {named}{rest} can be reached");
    [
        (!is_list_read, "extra entries in the proxy's own list, and other ports of allowed hosts"),
        (is_list_read, "other ports of allowed hosts"),
        (true, "addresses whose reverse lookup gives an allowed name"),
        (near_misses::spares_strangers(demands), "near misses that could be a stranger's host"),
        (has_witness, "another Host or TLS name in a tunnel to an allowed host"),
        (!has_witness, "a Host or TLS name that differs from the tunnel's"),
        (!ranges.is_empty(), &whether),
        (demands.has_url_path, "the paths of allowed URLs"),
    ]
    .into_iter()
    .filter(|(applies, _)| *applies)
    .map(|(_, text)| text.to_owned())
    .collect()
}
