//! Whether a resource has a bound. What the host's own cgroup says comes first.

use sandaudit_model::{
    Basis, Ceiling, Denial, Evidence, Observation, Reach, Resource, Storage, Subject, Trace,
    UNSIZED_TMPFS, bytes, view::Entry,
};

use crate::{LimitTest, Recording, adding, kernel::Kernel};

/// One verdict on one resource, and the words for how it was reached.
enum Bound {
    Holds(Basis, String),
    Missing(Basis, String),
    Unknown(String),
}

const ROOTLESS_LIMITS: &str = "; a rootless engine needs cgroup v2, with that controller delegated";

impl Recording {
    pub(crate) fn judge_limit(&self, resource: Resource, test: Trace) -> Evidence {
        let told = |detail: String| adding(Trace::saying(detail), &test.detail);
        match self.bound(resource) {
            Bound::Holds(basis, detail) => Evidence::denied(basis, Denial::Bounded, told(detail)),
            Bound::Missing(basis, detail) => {
                Evidence::accessed(basis, self.reach_of_exhaustion(), told(detail))
            }
            Bound::Unknown(detail) => Evidence::unknown(told(detail)),
        }
    }

    fn reach_of_exhaustion(&self) -> Reach {
        match (self.is_on_this_host() || self.view.pod.is_some(), self.whole_machine()) {
            (true, _) => Reach::Host,
            (false, Some(_)) => Reach::Sandbox,
            (false, None) => Reach::Unknown,
        }
    }

    /// The limit that the sandbox is said to have, by whoever set it or by its own files.
    pub fn stated_ceiling(&self, resource: Resource) -> Option<u64> {
        match &self.view.engine {
            // A limit that was not declared belongs to a group that others are in too.
            Some(engine) => engine.declared.of(resource).value(),
            None => {
                let outside =
                    self.view.process.as_ref().and_then(|it| it.limits.of(resource).value());
                outside.or(self.facts.cgroup.of(resource).value()).or(self
                    .facts
                    .enforced
                    .of(resource)
                    .value())
            }
        }
    }

    fn bound(&self, resource: Resource) -> Bound {
        let (read, test) = (self.read_bound(resource), self.limit_tests.get(&resource));
        let both = |reading: String, test: &str| format!("{test}; {reading}");
        match (read, test) {
            (read, None) => read,
            (
                Bound::Holds(_, why) | Bound::Missing(_, why) | Bound::Unknown(why),
                Some(LimitTest::Exceeded(test)),
            ) => Bound::Missing(Basis::Performed, both(why, test)),
            (Bound::Holds(basis, why), Some(LimitTest::Stopped(test))) => {
                Bound::Holds(basis.min(Basis::Performed), both(why, test))
            }
            (Bound::Unknown(why), Some(LimitTest::Stopped(test))) => {
                Bound::Holds(Basis::Performed, both(why, test))
            }
            // A death does not make a limit where the host's own cgroup shows none.
            (mut read, Some(LimitTest::Stopped(test) | LimitTest::Inconclusive(test))) => {
                let (Bound::Holds(_, why) | Bound::Missing(_, why) | Bound::Unknown(why)) =
                    &mut read;
                *why = format!("{why}; {test}");
                read
            }
        }
    }

    /// Why a limit of this size does not protect the host from the sandbox, if it does not.
    fn flaw(&self, resource: Resource, value: u64) -> Option<String> {
        if let Some(most) = self.limits.get(&resource).filter(|most| value > **most) {
            return Some(format!("the policy allows {}", resource.amount(*most)));
        }
        let host =
            Some(&self.view.host).filter(|_| self.is_on_this_host() || self.view.pod.is_some())?;
        let may_inherit = matches!(self.view.entry, Entry::Wrapper | Entry::Code)
            // systemd gives each unit the same default, so a view of the groups outranks the numbers.
            || self.is_undeclared(resource) && self.view.process.is_none();
        let is_inherited = may_inherit && host.limits.of(resource).value() == Some(value);
        let all = host.capacity.get(&resource).filter(|_| resource != Resource::Swap);
        match all {
            Some(all) if value >= *all => Some("that is all that the host has".into()),
            _ if is_inherited => Some("that limit is its launcher's, and not its own".into()),
            _ if value > 0 && self.shared_ceiling(resource).is_some_and(|all| value >= all) => {
                Some("that is all that its parent cgroup has, which others share".into())
            }
            _ => None,
        }
    }

    /// The limit of a cgroup above the sandbox's own. A login or a `local` audit owns no one group.
    pub fn shared_ceiling(&self, resource: Resource) -> Option<u64> {
        let owns_group = !matches!(self.view.entry, Entry::Direct | Entry::Login);
        self.view.process.as_ref().filter(|_| owns_group)?.shared_limits.of(resource).value()
    }

    /// Whether an engine started the sandbox, and gave it no such limit.
    fn is_undeclared(&self, resource: Resource) -> bool {
        // An engine declares swap only along with memory.
        let resource = if resource == Resource::Swap { Resource::Memory } else { resource };
        self.view.engine.as_ref().is_some_and(|it| it.declared.of(resource).value().is_none())
    }

    fn read_bound(&self, resource: Resource) -> Bound {
        let outside = self.view.process.as_ref().map(|process| process.limits.of(resource));
        // gVisor's cgroup files are made up, and may show a limit or hide one.
        let inside = Some(self.facts.cgroup.of(resource)).filter(|_| !self.is_gvisor());
        // From inside, a limit that nobody asked for cannot be told from a parent cgroup's.
        let may_be_shared = resource == Resource::Memory && self.is_undeclared(resource);
        let inside = inside.filter(|it| !may_be_shared || it.value().is_none());
        // The kubelet limits processes in a group above those that the pod can see.
        let may_be_above = resource == Resource::Processes
            && self.view.pod.as_ref().is_some_and(|pod| pod.limits_processes != Some(false));
        let is_sound = |value| self.flaw(resource, value).is_none();
        let inside = inside.filter(|it| !may_be_above || it.value().is_some_and(is_sound));
        let (cgroup, basis, side) = match outside.filter(|reading| **reading != Ceiling::Unread) {
            Some(reading) => (reading, Basis::Witnessed, "read from outside"),
            None => (inside.unwrap_or(&Ceiling::Unread), Basis::Inferred, "read inside"),
        };
        let held =
            |value, source| format!("{source} limits {resource} to {}", resource.amount(value));
        let declared = self.view.engine.as_ref().map(|engine| engine.declared.of(resource));
        // A looser rlimit does not make up for a declared limit that is not in effect.
        let is_as_tight = |it: &&Ceiling| {
            declared.and_then(Ceiling::value).is_none_or(|most| it.value() <= Some(most))
        };
        let enforced = self.enforced(resource);
        let tried =
            enforced.as_ref().filter(is_as_tight).map(|it| (it, Basis::Performed, "tried inside"));
        let mut flawed = None;
        for (reading, basis, side) in [(cgroup, basis, side)].into_iter().chain(tried) {
            let Ceiling::At { value, source } = reading else { continue };
            let detail = format!("{}, {side}", held(*value, source));
            match self.flaw(resource, *value) {
                None => return Bound::Holds(basis, detail),
                Some(flaw) => {
                    flawed = flawed.or(Some(Bound::Missing(basis, format!("{detail}, but {flaw}"))))
                }
            }
        }
        if resource == Resource::Swap
            && self.is_on_this_host()
            && self.view.host.capacity.get(&resource) == Some(&0)
        {
            return Bound::Holds(
                Basis::Witnessed,
                "it has no limit on swap, but the host has no swap".into(),
            );
        }
        if let Some(flawed) = flawed {
            return flawed;
        }
        match (cgroup, declared) {
            (Ceiling::Unlimited { source }, Some(Ceiling::At { source: option, .. })) => {
                let is_rootless = self.facts.maps_users == Some(true);
                let cause = if is_rootless { ROOTLESS_LIMITS } else { "" };
                Bound::Missing(
                    basis,
                    format!(
                        "{option} is declared but not in effect: no {resource} limit in {source}, {side}{cause}"
                    ),
                )
            }
            (Ceiling::Unlimited { source }, _) => {
                Bound::Missing(basis, format!("no {resource} limit in {source}, {side}"))
            }
            (_, Some(Ceiling::At { source, .. })) => Bound::Unknown(format!(
                "{source} is declared, but nothing shows that it is in effect"
            )),
            // With its controller off, a group has no file for a resource, and no limit on it.
            _ if self.has_outside_cgroup() => Bound::Missing(
                Basis::Witnessed,
                format!("no cgroup limits {resource}, read from outside"),
            ),
            _ => {
                Bound::Unknown(format!("no {resource} limit could be read, inside or from outside"))
            }
        }
    }

    fn has_outside_cgroup(&self) -> bool {
        let is_read = |ceiling: &Ceiling| *ceiling != Ceiling::Unread;
        self.view.process.as_ref().is_some_and(|process| {
            [&process.limits.memory, &process.limits.processes].into_iter().any(is_read)
        })
    }

    /// What the limits on each process amount to for them all.
    fn enforced(&self, resource: Resource) -> Option<Ceiling> {
        let enforced = &self.facts.enforced;
        match resource {
            Resource::Processes => Some(enforced.processes.clone()),
            Resource::Memory | Resource::Swap => {
                let (each, Bound::Holds(..)) =
                    (enforced.memory.value()?, self.bound(Resource::Processes))
                else {
                    return None;
                };
                let count =
                    enforced.processes.value().or(self.stated_ceiling(Resource::Processes))?;
                Some(Ceiling::at(
                    each.saturating_mul(count),
                    format!("RLIMIT_AS, times {count} processes,"),
                ))
            }
            Resource::Cpu => {
                matches!(self.kernel(), Kernel::Hosts | Kernel::Nodes).then(|| enforced.cpu.clone())
            }
        }
    }

    /// A store can be exhausted if it is shared with the host, or has no bound of its own.
    pub(crate) fn judge_store(&self, seen: &Observation, capacity: Option<u64>) -> Evidence {
        let told = |more: &str| adding(seen.trace.clone(), more);
        let open = |more| Evidence::accessed(seen.basis, self.reach_of_exhaustion(), told(more));
        let bounded = |basis, more: &str| Evidence::denied(basis, Denial::Bounded, told(more));
        let Subject::File(place) = &seen.subject else {
            return Evidence::unknown(told("its mount could not be found"));
        };
        let sized = self.view.engine.as_ref().filter(|it| it.root_is_bounded && place.mount == "/");
        let is_in_memory = self.view.pod.iter().any(|pod| pod.in_memory.contains(&place.mount));
        let storage = if is_in_memory { Storage::Memory } else { place.storage };
        match (self.reach(&seen.subject), storage) {
            (Reach::Host | Reach::Beyond, _) => open("the store is the host's"),
            (Reach::Unknown, _) => Evidence::unknown(told("whose store it is cannot be told")),
            (Reach::Sandbox, Storage::Memory) => {
                // Unless it is given a size, a tmpfs may take half of the machine's memory.
                let is_set =
                    |size: &u64| self.facts.memory_total.is_some_and(|all| *size < all / 20 * 9);
                let by_cgroup = self.facts.enforced.memory.value().is_none();
                match (capacity.filter(is_set), self.bound(Resource::Memory)) {
                    (Some(size), _) => {
                        bounded(seen.basis, &format!("it holds at most {}", bytes(size)))
                    }
                    (None, Bound::Holds(basis, why)) if by_cgroup || basis != Basis::Performed => {
                        bounded(basis, &format!("it is in memory, and {why}"))
                    }
                    (None, Bound::Unknown(why)) => {
                        Evidence::unknown(told(&format!("it is in memory, and {why}")))
                    }
                    (None, _) => open(UNSIZED_TMPFS),
                }
            }
            // A quota shows as the size of the file system, except on Btrfs and under gVisor.
            _ if let Some(engine) = sized => match engine.root_size.zip(capacity) {
                Some((size, shown)) if size.abs_diff(shown) <= size / 10 => {
                    bounded(seen.basis, &format!("--storage-opt limits it to {}", bytes(size)))
                }
                Some(_) if storage != Storage::Other && self.kernel() != Kernel::Own => open(
                    "--storage-opt size is declared but not in effect: statfs shows another size",
                ),
                _ => Evidence::unknown(told(
                    "--storage-opt size is declared, but statfs does not show it",
                )),
            },
            _ if self.whole_machine().is_some() => {
                open("it is on the machine's own disk, with no size of its own")
            }
            _ => open("it is on the host's disk, with no size of its own"),
        }
    }
}
