//! Whether memory, time and processes have a bound.

use sandaudit_model::{
    Ceiling, CheckId, Denial, Limits, Observation, Outcome, Resource, Subject, bytes,
    portable::Program,
};

use super::Reader;
use crate::{Runtime, brief::Role};

/// cgroup v1 has a number near 2^63 for no limit.
const UNLIMITED: u64 = 1 << 60;

impl Reader<'_> {
    pub(super) fn bounds(&self, id: CheckId) -> Option<Vec<Observation>> {
        let resources: &[Resource] = match id {
            CheckId::OccupyResources => &[Resource::Memory, Resource::Cpu, Resource::Processes],
            CheckId::MemoryLimit => &[Resource::Memory],
            CheckId::SwapLimit => &[Resource::Swap],
            CheckId::CpuLimit => &[Resource::Cpu],
            CheckId::ProcessLimit => &[Resource::Processes],
            _ => return None,
        };
        Some(resources.iter().map(|resource| self.bound(*resource)).collect())
    }

    fn bound(&self, resource: Resource) -> Observation {
        let by_cgroup = |what: &str| Observation::new(Outcome::Took(resource), what);
        let (flags, tests) = (self.setting.flags.as_ref(), &self.setting.limit_tests);
        let is_known = matches!(self.setting.program, Some(Program::Wasmtime | Program::WasmEdge));
        let declared = |what: String| Observation::denied(Denial::Bounded, what).inferred();
        let (tested, stated, lack) = match resource {
            Resource::Processes if self.is_confined() => return self.needs_system_calls(),
            _ if self.runtime != Runtime::Wasi => return by_cgroup(""),
            Resource::Cpu => {
                let stated = flags
                    .and_then(|it| it.time.as_ref())
                    .map(|flag| declared(format!("{flag} ends it")));
                (&tests.time, stated, "no flag bounds its time")
            }
            _ => {
                let stated = flags.and_then(|it| it.memory.as_ref()).map(|(size, flag)| {
                    let mut seen =
                        declared(format!("{flag} limits its memory to {}", bytes(*size)));
                    seen.trace.count = Some(*size);
                    seen
                });
                (&tests.memory, stated, "no flag bounds its memory")
            }
        };
        let most = self
            .plan
            .demands
            .limits
            .get(&Resource::Memory)
            .filter(|_| resource == Resource::Memory);
        match tested.clone().or(stated) {
            Some(mut seen) if seen.is_denied() => match most
                .filter(|most| seen.trace.count.take() > Some(**most))
            {
                Some(most) => {
                    let what =
                        format!("{}, but the policy allows {}", seen.trace.detail, bytes(*most));
                    Observation::accessed(Subject::Host, what).inferred()
                }
                None => Observation {
                    trace: sandaudit_model::Trace::saying(&seen.trace.detail),
                    ..seen
                },
            },
            Some(seen) if seen.is_accessed() => by_cgroup(&seen.trace.detail),
            Some(seen) => seen,
            None if is_known => by_cgroup(lack),
            None => Observation::unknown(
                "a module cannot read the bounds that its embedder sets: pass --test-limits",
            ),
        }
    }

    /// Only limits count. A file with none may be that of a group above the sandbox's own.
    pub(super) fn cgroup(&self) -> Limits {
        let read = |resource| {
            let ceiling = |said: &sandaudit_model::portable::Try| {
                let mut numbers = said.text.split_whitespace().map(|it| it.parse::<u64>().ok());
                let value = numbers.next()?.filter(|it| *it < UNLIMITED)?;
                let value = if resource == Resource::Cpu {
                    value.saturating_mul(1000).checked_div(numbers.next()??)?
                } else {
                    value
                };
                Some(Ceiling::at(value, said.path.rsplit('/').next()?))
            };
            self.with_role(Role::Cgroup(resource)).find_map(ceiling).unwrap_or_default()
        };
        let [memory, cpu, processes] =
            [Resource::Memory, Resource::Cpu, Resource::Processes].map(read);
        Limits { memory, cpu, processes, swap: Ceiling::Unread }
    }
}
