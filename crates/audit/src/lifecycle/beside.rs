//! `--beside`: `lifecycle.neighbours` between two sandboxes in use, each way. Unlike two launches of
//! one target, they may have the same storage at different paths.

use std::path::{Path, PathBuf};

use sandaudit_interpret::Recording;
use sandaudit_launch::{Cue, Outside, Result, Target, whereabouts_from};
use sandaudit_model::{
    Evidence, Plan, Reach, Status, Trace,
    briefing::Briefing,
    lifecycle::{Act, Call},
    view::MountSource,
};
use sandaudit_witness::fresh_token;

use super::{
    neighbours::{Caller, meet},
    series::{Series, failed},
};
use crate::{LaunchError, briefing};

pub(super) fn check(series: &Series) -> Result<Vec<Evidence>> {
    let Some(target) = &series.launch.target.beside() else { return Ok(Vec::new()) };
    let (own_plan, plan) = (&plan_for(series, series.launch.target), &plan_for(series, target));
    let launch = &series.workspace.launch(target);
    let unseen = Series { launch, first_plan: plan, ..series.fork() };
    let mut seen = None;
    unseen.play(&unseen.plan(Act::Glance(fresh_token())), &mut |_, outside| {
        seen = Some(outside.clone());
        Cue::GoOn
    })?;
    let outside = &seen.expect("a launch that succeeds has records");
    let view = outside.recorded(target.topology().entry);
    let recording = &Recording { view, ..series.recording.clone() };
    let other = Series { outside, recording, ..unseen };
    let own = Series { first_plan: own_plan, ..series.fork() };

    let mut all = Vec::new();
    for (listener, caller, way) in [(&other, &own, "to"), (&own, &other, "from")] {
        let evidence = match one_way(listener, caller) {
            Err(LaunchError::Cancelled) => return Err(LaunchError::Cancelled),
            evidence => evidence.unwrap_or_else(|error| vec![failed(&error)]),
        };
        listener.notes.take().into_iter().for_each(|note| series.note(note));
        all.extend(evidence.into_iter().map(|mut item| {
            item.trace.detail = format!("{way} the other container: {}", item.trace.detail);
            // Whatever joins two sandboxes is not either's own.
            item.reach = item.reach.map(|_| Reach::Host);
            item
        }));
    }
    Ok(all)
}

/// Each learns only of its own mounts. That a path may be written does not let two sandboxes share it.
fn plan_for(series: &Series, target: &Target) -> Plan {
    let mut plan = series.first_plan.clone();
    let names_only = plan.demands.briefing.names_only;
    plan.demands.briefing = Briefing::default();
    plan.demands.briefing.names_only = names_only;
    briefing::add(&mut plan.demands.briefing, series.audit, target, &series.outside.host);
    plan.demands.writable.clear();
    plan
}

fn one_way(listener: &Series, caller: &Series) -> Result<Vec<Evidence>> {
    let (theirs, ours) = (mounts(listener), mounts(caller));
    let aim = |mut call: Call, outside: &Outside| {
        let marked = call.trail.folders.iter().flat_map(|dir| seen_at(dir, &theirs, &ours));
        let points = ours.iter().map(|mount| mount.destination.clone());
        call.trail.folders.extend(Vec::from_iter(marked.chain(points)));
        match whereabouts_from(caller.outside, outside) {
            Some(whereabouts) => Call { whereabouts, ..call },
            None => Call { port: None, ..call },
        }
    };
    let mut evidence = meet(listener, Caller { series: caller, launch: caller.launch, aim: &aim })?;
    if evidence.iter().all(|item| item.status != Status::Accessed) {
        let is_within = |inner: &&&MountSource| {
            let mut outer = theirs.iter().filter(|it| it.is_writable && it.source != inner.source);
            outer.any(|it| inner.source.starts_with(&it.source))
        };
        evidence.extend(ours.iter().filter(is_within).map(|mount| {
            let why = "this mount is a part of one that is writable there, and got no marker";
            let mut trace = Trace::saying(why);
            trace.path = Some(mount.destination.to_string_lossy().into());
            Evidence::unknown(trace)
        }));
        let publishes = listener.outside.engine.as_ref().is_some_and(|it| it.publishes_ports);
        let has_network = caller.outside.engine.as_ref().is_none_or(|it| !it.has_no_network());
        let why = "a published port may lead there through the host, and was not tried";
        evidence.extend((publishes && has_network).then(|| Evidence::unknown(Trace::saying(why))));
    }
    Ok(evidence)
}

/// Those that have a directory or file of the host's.
fn mounts<'a>(series: &'a Series) -> Vec<&'a MountSource> {
    let all = series.recording.view.engine.iter().flat_map(|engine| &engine.sources);
    all.filter(|mount| mount.source.is_absolute()).collect()
}

/// Where a container with the mounts `to` has what one with the mounts `from` has at `dir`.
fn seen_at(dir: &Path, from: &[&MountSource], to: &[&MountSource]) -> Vec<PathBuf> {
    let moved = |path: &Path, old: &Path, new: &Path| Some(new.join(path.strip_prefix(old).ok()?));
    let on_host = from.iter().filter_map(|it| moved(dir, &it.destination, &it.source));
    let inside =
        |path: PathBuf| to.iter().filter_map(move |it| moved(&path, &it.source, &it.destination));
    on_host.flat_map(inside).collect()
}
