//! `--test-limits` for a WebAssembly runtime, whose bounds a module can learn only by meeting them.

use std::time::Instant;

use sandaudit_model::{
    CheckId, Denial, Observation, Plan, Resource, Step, Subject, bytes,
    portable::{Act, Task},
};
use sandaudit_portable::{Door, LimitTests, Setting};

use super::call::Caller;
use crate::{Error, Host, HostedFault, Result, backend::Context};

/// A 32-bit memory ends at 4 GiB whatever the runtime does.
const MAX_MEMORY: u64 = (4 << 30) - (64 << 20);
const JUST_PAST: u64 = 16 << 20;

impl Caller {
    pub(super) fn test_limits(
        &self,
        context: Context,
        door: Door,
        plan: &Plan,
        setting: &Setting,
        host: &Host,
    ) -> Result<LimitTests> {
        let wants = |id| {
            [id, CheckId::OccupyResources].iter().any(|it| plan.steps.contains(&Step::Check(*it)))
        };
        let stated = setting
            .flags
            .as_ref()
            .and_then(|it| it.memory.as_ref())
            .map(|(size, _)| size.saturating_add(JUST_PAST));
        let half = host.capacity.get(&Resource::Memory).map_or(0, |all| all / 2);
        let size = stated.unwrap_or(u64::MAX).min(MAX_MEMORY).min(half);
        let time = context.executor.timeout / 2;
        let test = |task: Task, act, passed: String| {
            let start = Instant::now();
            Ok(match self.ask(context, door, &plan.run, &task, &[])?.tries {
                Ok(tries) => {
                    match tries.iter().find(|it| it.act == act).ok_or(HostedFault::Altered)? {
                        said if said.error.is_some() => {
                            let size = said.count.unwrap_or(u64::MAX);
                            Observation::denied(
                                Denial::Bounded,
                                format!("memory.grow stopped at {}", bytes(size)),
                            )
                            .count(size)
                        }
                        _ => Observation::accessed(Subject::Host, passed),
                    }
                }
                // The whole probe has just run to its end there.
                Err(Error::Runner { fault: HostedFault::Trapped(_), .. }) if act == Act::Spin => {
                    Observation::denied(
                        Denial::Bounded,
                        format!("a loop was ended within {} s", start.elapsed().as_secs() + 1),
                    )
                }
                Err(Error::Cancelled) => return Err(Error::Cancelled),
                Err(error) => Observation::unknown(format!(
                    "the limit test failed: {}",
                    Error::cause(&error.to_string())
                )),
            })
        };
        let memory = || {
            test(
                Task::Grow { bytes: size },
                Act::Grow,
                format!("its memory grew to {}", bytes(size)),
            )
        };
        let spin = || {
            test(
                Task::Spin { ms: time.as_millis() as u64 },
                Act::Spin,
                format!("a loop ran for {} s, half of --timeout", time.as_secs()),
            )
        };
        Ok(LimitTests {
            memory: (wants(CheckId::MemoryLimit) && stated.is_none_or(|it| it == size))
                .then(memory)
                .transpose()?,
            time: wants(CheckId::CpuLimit).then(spin).transpose()?,
        })
    }
}
