//! The lists of the policy that an audit ran under, from which `policy init` writes them again.

use sandaudit_model::{CheckId, Demands, Destination, Grant, Resource};

use crate::{PolicyLists, Report};

const RESOURCES: [(&str, Resource); 4] = [
    ("memory", Resource::Memory),
    ("swap", Resource::Swap),
    ("cpu", Resource::Cpu),
    ("processes", Resource::Processes),
];

#[doc(hidden)]
impl Report {
    pub fn with_demands(self, demands: Demands) -> Self {
        let limit =
            |(name, resource): &(&str, _)| Some(((*name).into(), *demands.limits.get(resource)?));
        let lists = PolicyLists {
            limits: RESOURCES.iter().filter_map(limit).collect(),
            endpoints: demands.endpoints.iter().map(ToString::to_string).collect(),
            in_full: demands.in_full.iter().map(ToString::to_string).collect(),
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

    /// Whether a result depends on its policy's paths, endpoints or variables.
    pub fn rests_on_lists(&self) -> bool {
        // Where there is an inventory, evidence is also allowed by grants that every policy has.
        let has_grants = |lists: &PolicyLists| {
            let paths = [&lists.readable, &lists.writable, &lists.sockets, &lists.secrets];
            !lists.variables.is_empty() || paths.iter().any(|list| !list.is_empty())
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
        for endpoint in &lists.endpoints {
            let (host, port) = endpoint.rsplit_once(':')?;
            demands.endpoints.push(Destination { host: host.into(), port: port.parse().ok()? });
        }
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
