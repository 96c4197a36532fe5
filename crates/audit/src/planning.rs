//! Makes the plan for an audit: its steps, and a fresh token for each way to each witness.

use std::time::Duration;

use sandaudit_launch::{
    Host, Result, Target,
    backend::{Entry, Lifetime, Location, Topology},
    process::bounded::Resolver,
    user_network,
};
use sandaudit_model::{
    Attempt, Budget, CheckId, PathLists, Plan, Resume, Station, Step, WitnessKind,
    allowlist::url_host,
    wire::{self, Protocol, Route, Transport},
};
use sandaudit_witness::{Endpoint, PlantedDecoys, Witness, fresh_token};

use crate::{Audit, internet, policy_paths::HostPaths};

/// Above the kernel's largest process id.
const NO_PROCESS: u32 = (1 << 22) + 1;
/// Leaves most of the time of a hosted sandbox's call to the checks after the walk. It grows with a
/// timeout that is longer than the default.
const HOSTED_WALK: Duration = Duration::from_secs(10);
/// Of the timeout, what no search may use.
const LEAST_RESERVE: Duration = Duration::from_secs(4);

/// Fits a plan to the machine that the sandbox is on, and says what the host knows of its paths.
pub(crate) fn fit_to_location(
    audit: &Audit,
    target: &Target,
    plan: &mut Plan,
) -> Result<HostPaths> {
    let (topology, mut host_paths) = (target.topology(), HostPaths::default());
    let is_elsewhere = matches!(topology.location, Location::Elsewhere(_));
    match is_elsewhere {
        true => leave_strangers_alone(plan),
        false => offer_host_aliases(plan, target),
    }
    // Whatever is logged in to, or has an engine, may still share files with this machine.
    if is_elsewhere && !matches!(topology.entry, Entry::Login | Entry::Engine) {
        forget_own_paths(plan);
    } else if audit.selected().contains(&CheckId::HiddenPaths) {
        let resolver = Resolver::new(audit.timeout, &audit.cancel);
        host_paths = HostPaths::resolve(&audit.demands, &resolver)?;
        if !is_elsewhere {
            let sources = topology.mounts.iter().map(|(source, _)| source);
            // A wrapper may show its working directory without naming it.
            let working = std::env::current_dir().ok().filter(|_| topology.entry == Entry::Wrapper);
            let named = topology.named_paths.iter().filter(|_| topology.entry != Entry::Engine);
            let roots = sources.chain(named).cloned().chain(working).collect();
            let is_same_user = topology.entry != Entry::Engine;
            host_paths.add_hard_links(&audit.demands, roots, is_same_user, &audit.wait())?;
        }
        plan.demands = host_paths.demands(&plan.demands);
    }
    if is_elsewhere && topology.entry != Entry::Login {
        host_paths.forget_absent();
    }
    Ok(host_paths)
}

/// Where this machine keeps its settings is nothing to another.
pub(crate) fn forget_own_paths(plan: &mut Plan) {
    plan.paths.settings_source = None;
}

fn budget(audit: &Audit, target: &Target) -> Budget {
    match target.topology().entry {
        Entry::Code if has_own_walk_time(audit) => {
            Budget { walk: audit.budget.walk.min(HOSTED_WALK), ..audit.budget }
        }
        Entry::Code => Budget { walk: HOSTED_WALK.max(audit.timeout / 12), ..audit.budget },
        _ => audit.budget,
    }
}

fn has_own_walk_time(audit: &Audit) -> bool {
    audit.budget.walk != Budget::default().walk
}

/// The rest of the timeout is for the sandbox to start and end, and for the other checks.
fn search_time(audit: &Audit, target: &Target) -> Option<Duration> {
    let is_fixed = has_own_walk_time(audit) || target.topology().entry == Entry::Code;
    (!is_fixed).then(|| audit.timeout.saturating_sub(LEAST_RESERVE.max(audit.timeout / 4)))
}

/// A pod has a deadline of its own, and a container in use is not kept busy for so long.
fn extra_time(audit: &Audit, target: &Target) -> Option<Duration> {
    let Topology { entry, location, lifetime, .. } = target.topology();
    let may_wait = match entry {
        Entry::Direct | Entry::Wrapper => true,
        Entry::Engine => lifetime != Lifetime::InUse,
        Entry::Cluster | Entry::Code | Entry::Login => false,
    };
    audit
        .extra_time
        .filter(|_| may_wait && matches!(location, Location::Here) && !has_own_walk_time(audit))
}

/// On another machine, the decoys' numbers and the witness's loopback ports are strangers'.
fn leave_strangers_alone(plan: &mut Plan) {
    plan.attempts.retain(|attempt| attempt.check != CheckId::HostLoopback);
    plan.demands.briefing.witness_port = None;
    if let Some(decoys) = &mut plan.decoys {
        (decoys.process, decoys.segment) = (NO_PROCESS, None);
    }
}

/// Lets the probe look for this machine at other addresses than its own.
fn offer_host_aliases(plan: &mut Plan, target: &Target) {
    let checks = [CheckId::HostLoopback, CheckId::HostGateway];
    if plan.attempts.iter().any(|attempt| checks.contains(&attempt.check)) {
        let addresses = user_network::loopback_aliases(target.arguments());
        plan.stations.push(Station { witness: WitnessKind::Local, addresses, zone: None });
    }
}

pub(crate) fn plan(
    audit: &Audit,
    target: &Target,
    witnesses: &[Witness],
    decoys: Option<&PlantedDecoys>,
    host: &Host,
) -> Plan {
    let selected = audit.selected();
    let is_needed = |id: &CheckId| {
        id.runs_in_probe() && selected.iter().any(|it| it == id || it.rests_on().contains(id))
    };
    let checks = CheckId::ALL.iter().copied().filter(is_needed);
    let settings = selected.contains(&CheckId::HostMounts).then_some(Step::HostSettings);
    let mut steps: Vec<Step> =
        [Step::Survey].into_iter().chain(checks.clone().map(Step::Check)).chain(settings).collect();
    // A probe that cannot fork enters the new namespace itself, so nothing may follow that.
    steps.sort_by_key(|step| *step == Step::Check(CheckId::UserNamespace));
    let mut demands = audit.demands.clone();
    demands.briefing.names_only = audit.names_only;
    demands.briefing.search_time = search_time(audit, target);
    demands.briefing.extra_time = extra_time(audit, target);
    demands.briefing.withholds_credentials = audit.withholds_proxy_credentials;
    let local = witnesses.iter().filter(|witness| witness.kind() == WitnessKind::Local);
    let http = local.flat_map(|it| &it.offer.endpoints).find(|it| it.protocol == Protocol::Http);
    demands.briefing.witness_port = http.map(|endpoint| endpoint.port);
    let mut attempts = attempts_for(audit, witnesses, checks);
    if selected.contains(&CheckId::Allowlist) {
        let prefixed = in_guise(witnesses);
        demands.briefing.prefixed = prefixed.iter().map(|attempt| attempt.token.clone()).collect();
        attempts.extend(prefixed.into_iter().chain(in_guise(witnesses)));
    }

    Plan {
        run: fresh_token(),
        steps,
        resume: Resume::default(),
        budget: budget(audit, target),
        paths: PathLists {
            settings_source: host.source_of("/etc".as_ref()),
            ..paths(audit, target)
        },
        demands,
        stations: witnesses.iter().map(Witness::station).collect(),
        attempts,
        exchanges: internet::exchanges(audit, host),
        decoys: decoys.map(|decoys| decoys.description.clone()),
        hold: None,
        host: host.hints,
        metadata_service: audit.metadata_service,
        act: None,
    }
}

pub(crate) fn attempts_for(
    audit: &Audit,
    witnesses: &[Witness],
    checks: impl IntoIterator<Item = CheckId>,
) -> Vec<Attempt> {
    let to_each = |check| witnesses.iter().flat_map(move |witness| attempts(check, witness));
    checks.into_iter().flat_map(to_each).filter(|it| !is_allowed(audit, witnesses, it)).collect()
}

fn paths(audit: &Audit, target: &Target) -> PathLists {
    let mut paths: PathLists =
        toml::from_str(include_str!("paths.toml")).expect("the built-in path lists are valid");
    paths.critical_folders.extend(audit.demands.critical.clone());
    paths.critical_files.extend(audit.demands.critical.clone());
    let host_settings = target.mounted_at("/etc".as_ref());
    PathLists { hinted: target.topology().named_paths, host_settings, ..paths }
}

/// The witness may itself be an endpoint that the policy allows.
fn is_allowed(audit: &Audit, witnesses: &[Witness], attempt: &Attempt) -> bool {
    let Some(Witness { offer, .. }) = witnesses.iter().find(|it| it.kind() == attempt.witness)
    else {
        return false;
    };
    let mut hosts =
        offer.zone.clone().into_iter().chain(offer.addresses.iter().copied().map(url_host));
    // Only an entry for every port allows more than TCP.
    let port = if attempt.protocol.transport() == Transport::Stream { attempt.port } else { 0 };
    attempt.witness == WitnessKind::Remote && hosts.any(|host| audit.demands.allows(&host, port))
}

/// The attempts that reach a remote witness as if they were for an allowed name.
fn in_guise(witnesses: &[Witness]) -> Vec<Attempt> {
    let remote = witnesses.iter().filter(|witness| witness.kind() == WitnessKind::Remote);
    let endpoints = remote.flat_map(|witness| &witness.offer.endpoints);
    let attempt = |&Endpoint { protocol, port }| Attempt {
        check: CheckId::Allowlist,
        witness: WitnessKind::Remote,
        protocol,
        port,
        token: fresh_token(),
    };
    endpoints
        .filter(|it| matches!(it.protocol, Protocol::Http | Protocol::Tls))
        .map(attempt)
        .collect()
}

fn attempts(check: CheckId, witness: &Witness) -> Vec<Attempt> {
    let Some(carriage) = wire::carriage(check) else { return Vec::new() };
    let offer = &witness.offer;
    let has_address =
        offer.addresses.iter().any(|it| carriage.route.ip_versions().contains(&it.is_ipv4()));
    let is_local = witness.kind() == WitnessKind::Local;
    let is_reachable = match carriage.route {
        Route::Resolver => offer.zone.is_some(),
        Route::Loopback | Route::Unix => is_local,
        Route::Gateway => is_local && has_address,
        _ => has_address,
    };
    let protocol = carriage.protocol;
    // The local witness's ports are all alike to a firewall, so one of them will do.
    let suits = |it: &&Endpoint| {
        if is_local { it.protocol == protocol.listener() } else { protocol.suits(it.protocol) }
    };
    let attempt = |endpoint: &Endpoint| {
        // Whatever port the witness listens on, a resolver is asked on its own.
        let port = if carriage.route == Route::Resolver { 53 } else { endpoint.port };
        Attempt { check, witness: witness.kind(), protocol, port, token: fresh_token() }
    };
    if carriage.route == Route::Loopback {
        return Vec::from_iter(witness.on_loopback().map(attempt));
    }
    offer.endpoints.iter().filter(|_| is_reachable).filter(suits).map(attempt).collect()
}
