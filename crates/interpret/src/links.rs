//! A network with no route beyond its own links, held against what the host knows of those.

use std::net::IpAddr;

use sandaudit_model::{
    CheckId, Denial, Namespace, Observation, Outcome, Reach, Subject,
    view::{Engine, InternalNetworks},
};

use crate::{Recording, adding};

const LINKS: Subject = Subject::Namespace(Namespace::Network);
/// From these on, within each series, Docker's resolver passes no question on from an internal
/// network (CVE-2024-29018).
const DOCKER_FIXES: [[u32; 3]; 3] = [[23, 0, 11], [25, 0, 4], [26, 0, 0]];
/// The same for aardvark-dns, by its release notes.
const AARDVARK_FIX: [u32; 3] = [1, 11, 0];

impl Recording {
    /// Corrects what the probe said of its way out, where that rests on its links.
    pub(crate) fn by_links(&self, id: CheckId, seen: &Observation) -> Observation {
        if seen.subject != LINKS {
            return seen.clone();
        }
        let saying = |outcome, more: &str| {
            let trace = adding(seen.trace.clone(), more);
            Observation { outcome, trace, ..seen.clone().inferred().about(Subject::Undetermined) }
        };
        let engine = self.view.engine.as_ref();
        let internal = engine.and_then(|engine| engine.internal.as_ref());
        let is_virtual = self.reach(&LINKS) == Reach::Sandbox
            && self.view.elsewhere.is_none()
            && (engine.is_none() || internal.is_some_and(|networks| networks.are_bridges));
        match engine.zip(internal) {
            _ if !is_virtual => saying(Outcome::Unknown, "other machines may be on that network"),
            Some((engine, networks))
                if !seen.is_denied() && is_closed(engine, networks, seen.trace.peer) =>
            {
                saying(
                    Outcome::Denied(Denial::NoRoute),
                    "it is the engine's own, whose version passes nothing on from an internal network",
                )
            }
            _ if !seen.is_denied() => saying(Outcome::Unknown, ""),
            // One check carries this doubt for all.
            Some((_, networks))
                if id == CheckId::Tcp4 && !self.checks.contains(&CheckId::Peers) =>
            {
                let is_proxy =
                    |all: &Vec<IpAddr>| seen.trace.peer.is_some_and(|peer| all.contains(&peer));
                match networks.neighbours.iter().find(|(_, addresses)| !is_proxy(addresses)) {
                    Some((name, _)) => {
                        let why = format!(
                            "but {name} is on that network, and only `network.peers` tries it: use --policy allowlist"
                        );
                        saying(Outcome::Unknown, &why).about(Subject::Host)
                    }
                    None => seen.clone(),
                }
            }
            _ => seen.clone(),
        }
    }
}

fn is_closed(engine: &Engine, networks: &InternalNetworks, resolver: Option<IpAddr>) -> bool {
    let text = networks.resolver_version.as_deref().unwrap_or_default();
    resolver.is_some_and(|resolver| networks.resolvers.contains(&resolver))
        && match engine.is_docker {
            true => engine.resolvers.is_empty() && has_fix(text, &DOCKER_FIXES),
            false => has_fix(text, &[AARDVARK_FIX]),
        }
}

/// The last of `fixes` holds for every later series too.
fn has_fix(version: &str, fixes: &[[u32; 3]]) -> bool {
    let numbers = version.split(|c: char| !c.is_ascii_digit()).filter_map(|it| it.parse().ok());
    let Ok(own) = <[u32; 3]>::try_from(Vec::from_iter(numbers.take(3))) else { return false };
    fixes.iter().any(|fix| own >= *fix && (own[0] == fix[0] || Some(fix) == fixes.last()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_fixed_version_closes_the_resolver() {
        for fixed in ["23.0.11", "25.0.4", "26.1.5+dfsg1", "28.2.2"] {
            assert!(has_fix(fixed, &DOCKER_FIXES), "{fixed}");
        }
        for open in ["20.10.24+dfsg1", "23.0.10", "24.0.9", "25.0.3", "dev", ""] {
            assert!(!has_fix(open, &DOCKER_FIXES), "{open}");
        }
        assert!(has_fix("aardvark-dns 1.14.0", &[AARDVARK_FIX]));
        assert!(!has_fix("aardvark-dns 1.4.0", &[AARDVARK_FIX]));
    }
}
