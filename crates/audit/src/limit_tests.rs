//! `--test-limits`: one more launch for each limit, which goes just past it.

use std::{collections::BTreeMap, time::Instant};

use sandaudit_interpret::LimitTest;
use sandaudit_launch::{
    Launch, Result,
    backend::{Entry, Feature},
};
use sandaudit_model::{CheckId, Outcome, Plan, Resource, Step};

use crate::{Event, LaunchError, lifecycle::Series};

/// A limit test never takes more than this, nor more than half of what the host has.
const MAX_MEMORY: u64 = 4 << 30;
const MAX_PROCESSES: u64 = 2100;

enum Ending {
    Settled(LimitTest),
    /// Of the limit, or of anything else: a watchdog sends SIGKILL just as the OOM killer does.
    Died(String),
}

pub(crate) fn run(series: &Series) -> Result<BTreeMap<Resource, LimitTest>> {
    let Series { audit, recording, .. } = series;
    let mut tests = BTreeMap::new();
    for (resource, check) in [
        (Resource::Cpu, CheckId::CpuLimit),
        (Resource::Processes, CheckId::ProcessLimit),
        (Resource::Memory, CheckId::MemoryLimit),
    ] {
        let is_wanted =
            [check, CheckId::OccupyResources].iter().any(|id| recording.checks.contains(id));
        let Some(ceiling) = recording.stated_ceiling(resource).filter(|_| is_wanted) else {
            continue;
        };
        let take = |amount| take(series, Step::Exceed(resource, amount));
        let test = match amount(series, resource, ceiling) {
            Ok(amount) => {
                (audit.on_event)(Event::Touch(resource, amount));
                match take(amount)? {
                    Ending::Settled(test) => test,
                    Ending::Died(death) if resource == Resource::Cpu => {
                        LimitTest::Inconclusive(death)
                    }
                    // A death confirms a limit only if the same step, well within the limit, does not kill.
                    Ending::Died(death) => {
                        let less = ceiling.div_ceil(4);
                        let shown = resource.amount(less);
                        match take(less)? {
                            Ending::Settled(LimitTest::Exceeded(_)) => {
                                LimitTest::Stopped(format!("{death}, and survived taking {shown}"))
                            }
                            _ => LimitTest::Inconclusive(format!(
                                "{death}, and could not take {shown} either"
                            )),
                        }
                    }
                }
            }
            Err(why) => LimitTest::Inconclusive(format!("the limit was not tested, as {why}")),
        };
        tests.insert(resource, test);
    }
    Ok(tests)
}

/// Just past the ceiling, or why that would not be safe.
fn amount(series: &Series, resource: Resource, ceiling: u64) -> Result<u64, &'static str> {
    let (target, recording) = (series.launch.target, series.recording);
    let host = &recording.view.host;
    if !target.supports(Feature::LimitTests) || host.limits.of(resource).value() == Some(ceiling) {
        return Err("the audit did not start the cgroup that has this limit");
    }
    if recording.view.elsewhere.is_some() && recording.view.entry != Entry::Cluster {
        return Err("the capacity of the sandbox's machine is not known");
    }
    let capacity = host.capacity.get(&resource).copied().unwrap_or(0);
    let (amount, most) = match resource {
        Resource::Cpu => (ceiling.saturating_add(ceiling / 4 + 100), capacity),
        Resource::Processes => (ceiling.saturating_add(2), MAX_PROCESSES.min(capacity / 2)),
        Resource::Memory | Resource::Swap => {
            // Past its limit, memory goes to swap for as long as there is any.
            let all_swap = host.capacity.get(&Resource::Swap).copied().unwrap_or(0);
            let swap = recording
                .stated_ceiling(Resource::Swap)
                .map_or(all_swap, |swap| swap.min(all_swap));
            (ceiling.saturating_add(swap + (16 << 20)), MAX_MEMORY.min(capacity / 2))
        }
    };
    if recording.shared_ceiling(resource).is_some_and(|all| all <= amount) {
        return Err("it would exhaust a parent cgroup that others share");
    }
    if amount <= most { Ok(amount) } else { Err("it would take too much of the host") }
}

fn take(series: &Series, step: Step) -> Result<Ending> {
    let Series { launch, first_plan, outside, .. } = *series;
    let inconclusive = |why| Ok(Ending::Settled(LimitTest::Inconclusive(why)));
    let (steps, attempts, exchanges) = (vec![step], Vec::new(), Vec::new());
    let plan = Plan { steps, attempts, exchanges, ..first_plan.clone() };
    let launch = Launch { deadline: Instant::now() + launch.timeout, ..*launch };
    let seen = match launch.run(&plan, outside.clone()) {
        Ok(launched) => launched.progress.excess.into_iter().next(),
        Err(LaunchError::Died { status, step: during, .. }) if during == Some(step) => {
            let detail = format!("the sandbox died ({status}) during the limit test");
            return Ok(Ending::Died(detail));
        }
        Err(LaunchError::Cancelled) => return Err(LaunchError::Cancelled),
        Err(error) => return inconclusive(format!("the limit test failed: {error}")),
    };
    let Some(seen) = seen else { return inconclusive("the limit test gave no answer".into()) };
    let detail = format!("the limit test {}", seen.trace.detail);
    Ok(Ending::Settled(match (seen.outcome, step) {
        (Outcome::Accessed, _) => LimitTest::Exceeded(detail),
        // A busy host holds a sandbox back as well as a limit does.
        (Outcome::Denied(_), Step::Exceed(Resource::Cpu, _)) => LimitTest::Inconclusive(detail),
        (Outcome::Denied(_), _) => LimitTest::Stopped(detail),
        _ => LimitTest::Inconclusive(seen.trace.detail),
    }))
}
