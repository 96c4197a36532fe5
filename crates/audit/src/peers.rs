//! Tells the probe which listeners exist, and where the forbidden endpoints are.

use std::collections::BTreeMap;

use sandaudit_launch::{Launch, Result, backend::Location, listeners};
use sandaudit_model::{
    CheckId, Destination, Observation,
    briefing::{Briefing, Owner, Service},
};

use crate::{Audit, Event, lookups::Lookups};

/// They go to the probe in its one argument.
const MAX_BYTES: usize = 24 << 10;

#[derive(Default)]
pub(crate) struct Survey {
    services: Vec<Service>,
    gaps: Vec<String>,
}

impl Survey {
    /// Call it before the local witness listens.
    pub fn take(audit: &Audit, launch: &Launch) -> Result<Self> {
        let checks = audit.selected();
        if !checks.iter().any(|id| [CheckId::Peers, CheckId::ForbiddenEndpoints].contains(id)) {
            return Ok(Self::default());
        }
        let neighbours = launch.neighbours()?;
        let mut survey = Self { services: neighbours.services, gaps: neighbours.gaps };
        let is_allowed = |name: &String| {
            audit.demands.allows(name, 0)
                || audit.demands.endpoints.iter().any(|it| it.has_host(name))
        };
        let stopped =
            Vec::from_iter(neighbours.stopped.into_iter().filter(|name| !is_allowed(name)));
        survey.gaps.extend((!stopped.is_empty()).then(|| {
            format!(
                "services on its network are not running: start {}, and audit again",
                stopped.join(", ")
            )
        }));
        if matches!(launch.target.topology().location, Location::Here) {
            match listeners::on_host(sandaudit_witness::is_own_socket) {
                Ok(own) => survey.services.extend(own),
                Err(error) => survey.gaps.push(format!("/proc/net/tcp could not be read: {error}")),
            }
        }
        Ok(survey)
    }

    pub fn brief(&mut self, audit: &Audit, is_here: bool, briefing: &mut Briefing) {
        let checks = audit.selected();
        if checks.contains(&CheckId::ForbiddenEndpoints) {
            let forbidden = &audit.demands.forbidden;
            let listed = |endpoint: &Destination| {
                let is_it = |it: &&Service| {
                    it.owner != Owner::Host && it.names.iter().any(|name| endpoint.has_host(name))
                };
                self.services.iter().find(is_it).map(|service| service.addresses.clone())
            };
            // From another machine, this one's answers may lead to a stranger.
            let names = forbidden
                .iter()
                .filter(|it| is_here && it.address().is_none() && listed(it).is_none());
            let answers =
                Lookups::start(names.map(|it| it.host.clone()).collect(), audit.budget.network)
                    .finish();
            let known = |endpoint: &Destination| {
                let mut all = listed(endpoint)
                    .or_else(|| answers.get(&endpoint.host).cloned())
                    .unwrap_or_default();
                all.retain(|address| !address.is_loopback() && !address.is_unspecified());
                all
            };
            briefing.forbidden = forbidden.iter().map(known).collect();
        }
        if checks.contains(&CheckId::Peers) {
            let mut room = MAX_BYTES;
            let fits = |service: &&Service| {
                room =
                    room.saturating_sub(serde_json::to_vec(service).map_or(0, |json| json.len()));
                room > 0
            };
            briefing.services = self.services.iter().take_while(fits).cloned().collect();
            let rest = self.services.len() - briefing.services.len();
            self.gaps.extend((rest > 0).then(|| format!("{rest} more listeners were not tried")));
            if !briefing.services.is_empty() {
                (audit.on_event)(Event::Peers(briefing.services.len()));
            }
        }
    }

    /// Adds the gaps, and gives a note if a forbidden name may be misspelt.
    pub fn review(
        self,
        audit: &Audit,
        briefing: &Briefing,
        seen: &mut BTreeMap<CheckId, Vec<Observation>>,
    ) -> Option<String> {
        if let Some(peers) = seen.get_mut(&CheckId::Peers) {
            peers.extend(self.gaps.iter().map(Observation::unknown));
        }
        let tries = seen.get(&CheckId::ForbiddenEndpoints)?;
        let was_found = |endpoint: &Destination| {
            let name = endpoint.to_string();
            tries.iter().any(|it| {
                (it.trace.peer.is_some() || it.is_accessed()) && it.trace.detail.contains(&name)
            })
        };
        let all = audit.demands.forbidden.iter().zip(&briefing.forbidden);
        let unknown = all.filter(|(endpoint, known)| known.is_empty() && !was_found(endpoint));
        let names = Vec::from_iter(unknown.map(|(endpoint, _)| endpoint.to_string()));
        (!names.is_empty()).then(|| {
            format!("Under `deny`, no address is known for {}. Check the spelling, and that it is running.", names.join(", "))
        })
    }
}
