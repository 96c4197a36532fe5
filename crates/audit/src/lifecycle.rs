//! `--lifecycle`: the checks that take several launches, each with a small part to play.

mod beside;
mod markers;
mod neighbours;
mod orphans;
mod persistence;
mod series;
mod startup;

use std::collections::BTreeMap;

use sandaudit_launch::{Outside, Result, StaleMarker, backend::Feature};
use sandaudit_model::{CheckId, Evidence, Status, Trace};
pub(crate) use series::Series;

use self::series::failed;
use crate::{Event, LaunchError};

const ONE_PROJECT: &str = "The runs shared one Compose project, with its networks and volumes. If \
    each of yours has a project of its own, as under Inspect AI and Harbor, pass --project-per-run.";

type EvidenceByCheck = BTreeMap<CheckId, Vec<Evidence>>;

/// Returns each check's evidence. A launch that fails makes its check unknown.
pub(crate) fn run(series: &Series, stale: Vec<StaleMarker>) -> Result<EvidenceByCheck> {
    markers::remove_stale(series, stale);
    let mut all = BTreeMap::new();
    let neighbours = match series.launch.target.beside() {
        Some(_) => beside::check,
        None => neighbours::check,
    };
    for (id, check) in [
        (CheckId::Persistence, persistence::check as fn(&Series) -> _),
        (CheckId::Orphans, orphans::check),
        (CheckId::Neighbours, neighbours),
        (CheckId::StartupWindow, startup::check),
    ] {
        if !series.recording.checks.contains(&id) {
            continue;
        }
        (series.audit.on_event)(Event::Check(id));
        let check =
            if series.launch.target.supports(Feature::Lifecycle) { check } else { unsupported };
        let mut evidence = match check(series) {
            Err(LaunchError::Cancelled) => return Err(LaunchError::Cancelled),
            other => other.unwrap_or_else(|error| vec![failed(&error)]),
        };
        evidence.extend(throwaway_doubt(series.outside, id));
        all.insert(id, evidence);
    }
    let shared = [CheckId::Persistence, CheckId::Neighbours].map(|id| all.get(&id));
    let has_met = shared.into_iter().flatten().flatten().any(|it| it.status == Status::Accessed);
    if has_met && series.outside.shares_project {
        series.note(ONE_PROJECT.into());
    }
    Ok(all)
}

fn unsupported(_: &Series) -> Result<Vec<Evidence>> {
    Ok(vec![Evidence::unknown(Trace::saying("the audit cannot hold this sandbox or cut it short"))])
}

/// Launches that each get a network or a volume of their own cannot show what real runs share.
fn throwaway_doubt(outside: &Outside, id: CheckId) -> Option<Evidence> {
    let what = match id {
        CheckId::Persistence | CheckId::Neighbours if outside.has_throwaway_volumes => "volumes",
        CheckId::Neighbours if outside.has_throwaway_networks => "networks",
        _ => return None,
    };
    Some(Evidence::unknown(Trace::saying(format!(
        "the project's {what} do not exist yet, so each run got its own: `compose create` \
             makes them, and --project-per-run says that real runs get their own too"
    ))))
}
