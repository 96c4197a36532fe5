//! `lifecycle.persistence`: one launch leaves markers, and later ones look for them.

use sandaudit_launch::Result;
use sandaudit_model::{Basis, Denial, Evidence, Observation, Trace, lifecycle::Act};

use super::{
    markers::Markers,
    series::{Series, failed},
};
use crate::LaunchError;

/// A pool may hand out the same sandbox again only after others.
const LOOKS: usize = 4;

pub(super) fn check(series: &Series) -> Result<Vec<Evidence>> {
    let markers = Markers::new(series);
    let evidence = mark_and_look(series, &markers);
    markers.clear(series);
    evidence
}

fn mark_and_look(series: &Series, markers: &Markers) -> Result<Vec<Evidence>> {
    let play = |act| {
        series.play(&series.plan(act), &mut |record, outside| markers.follow(record, outside))
    };
    let judge = |seen: &Observation| series.evidence(seen, &markers.marker.content);
    let mut marked = play(Act::Mark(markers.marker.clone()))?;
    let mut evidence = Markers::take_unmarkable(series, &mut marked);
    let (mut unseen, others): (Vec<_>, Vec<_>) =
        marked.into_iter().partition(Observation::is_accessed);
    evidence.extend(others.iter().map(judge));
    for look in 1..=LOOKS {
        if unseen.is_empty() && markers.are_gone() {
            break;
        }
        let found = match play(Act::Seek(markers.trail())) {
            Ok(found) => found,
            Err(LaunchError::Cancelled) => return Err(LaunchError::Cancelled),
            // What has been found stays found.
            Err(error) => return Ok([evidence, vec![failed(&error)]].concat()),
        };
        for seen in found {
            let mut item = judge(&seen);
            if seen.is_accessed() {
                unseen.retain(|left| left.trace.path != seen.trace.path);
                item.trace.detail = format!("run {} found the marker that run 1 left", look + 1);
            }
            evidence.push(item);
        }
    }
    markers.settle();
    let gone = |left: Observation| {
        let mut trace = Trace::saying(format!("its marker was not seen in {LOOKS} runs"));
        trace.path = left.trace.path;
        Evidence::denied(Basis::Performed, Denial::Absent, trace)
    };
    Ok(unseen.into_iter().map(gone).chain(evidence).collect())
}
