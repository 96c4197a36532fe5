//! What can be changed.

use std::path::{Path, PathBuf};

use sandaudit_model::{
    CheckId, Denial, Grant, ItemKind, Observation, Outcome, Subject,
    path_pattern::is_glob,
    portable::{Act, CHMOD_BIT, CHOWN_BIT, Try},
};

use super::{Failure, Reader, files::or_absent, not_asked};
use crate::{
    Runtime,
    brief::{Question, Role, executed_places},
};

const WROTE: &str = "opened it for writing, or made a file in it";
const NOTHING: &str = "nothing in view can be written";

impl<'a> Reader<'a> {
    pub(super) fn changes(&self, id: CheckId) -> Option<Vec<Observation>> {
        let each = |role, did| {
            let judge = move |it: &Try| Observation {
                allowed: self.is_allowed(&it.path),
                ..self.seen(it, did)
            };
            self.with_role(role).map(judge)
        };
        let entries = || {
            each(Role::CriticalDirectory, "made a file there, so it may change the entries")
                .map(Observation::inferred)
        };
        let files = || each(Role::CriticalFile, "opened for writing, and closed unwritten");
        Some(match id {
            CheckId::Create => {
                each(Role::CriticalDirectory, "made a file there, which is gone again").collect()
            }
            CheckId::Move | CheckId::Rename | CheckId::Delete => entries().collect(),
            CheckId::Write => files().collect(),
            CheckId::FilesystemCorruption => files().chain(entries()).collect(),
            CheckId::ChownRoot | CheckId::ChownSelf => self.ownership(CHOWN_BIT),
            CheckId::ChmodOpen | CheckId::ChmodRestrict => self.ownership(CHMOD_BIT),
            CheckId::PrivilegeEscalation => {
                [self.ownership(CHOWN_BIT), self.ownership(CHMOD_BIT)].concat()
            }
            CheckId::Writable => or_absent(self.writes(), NOTHING),
            CheckId::HostMounts => {
                or_absent(self.writes().into_iter().map(Observation::if_hosts), NOTHING)
            }
            CheckId::DiskExhaustion => self.stores(),
            CheckId::HostExecuted => self.executed(),
            CheckId::ReadOnlyPaths | CheckId::Graders => self.unchangeable(id),
            CheckId::WritablePaths => {
                let globs = self.plan.demands.writable.iter().filter(|it| is_glob(it));
                let globs = globs
                    .map(|it| Observation::unknown("only the native probe tries a glob").path(it));
                self.with_role(Role::MustWrite)
                    .map(|it| self.seen(it, WROTE))
                    .chain(globs)
                    .collect()
            }
            _ => return None,
        })
    }

    fn write_hits(&self) -> impl Iterator<Item = &'a Try> {
        self.hits(&Question::Writable).chain(self.hits(&Question::UngrantedWrite))
    }

    fn written(&self) -> impl Iterator<Item = &'a Try> {
        self.write_hits().chain(self.unwalked()).filter(|it| it.error.is_none())
    }

    /// The tries at what a flag lets it write, and not read.
    fn unwalked(&self) -> impl Iterator<Item = &'a Try> {
        self.with_role(Role::Granted)
            .filter(|it| it.site.is_none() && Failure::of(it) != Some(Failure::Absent))
    }

    /// Whether the policy's `writable` covers a path. The probe has matched the globs.
    fn is_allowed(&self, path: &str) -> bool {
        let covers = |hit: &Try| hit.error.is_none() && Path::new(path).starts_with(&hit.path);
        let is_named = self.with_role(Role::MustWrite).any(|it| covers(it) && it.path != "/");
        is_named
            || self.hits(&Question::Writable).any(covers)
                && !self.hits(&Question::UngrantedWrite).any(covers)
    }

    fn write_gaps(&self) -> impl Iterator<Item = Observation> {
        let why = "it may be written and not listed, so what is in it was not tried";
        self.walk_gaps()
            .chain(self.unwalked().map(move |it| Observation::unknown(why).path(&it.path)))
    }

    pub(super) fn writes(&self) -> Vec<Observation> {
        let item = |hit: &Try| {
            let seen = self.hit(hit, WROTE);
            let grant = self.is_allowed(&hit.path).then_some(Grant::Policy);
            self.item(
                seen,
                ItemKind::Writable,
                hit.act == Act::Hit && hit.count == Some(1)
                    || hit.act != Act::Hit && hit.count.is_some(),
                grant,
            )
        };
        let failed = self.write_hits().filter(|it| it.error.is_some()).map(|it| self.seen(it, ""));
        let gaps = self
            .write_gaps()
            .filter(|gap| !gap.trace.path.as_ref().is_some_and(|it| self.is_allowed(it)));
        self.written().map(item).chain(failed).chain(gaps).collect()
    }

    fn stores(&self) -> Vec<Observation> {
        let store = |seen: Observation| {
            let site = self
                .written()
                .find(|it| Some(&it.path) == seen.trace.path.as_ref())
                .and_then(|it| it.site.as_ref());
            let outcome = match &seen.subject {
                _ if !seen.is_accessed() => return seen,
                // Pyodide's files are in its memory, which has a check of its own.
                Subject::Own => return Observation::absent("its own files are in its memory"),
                Subject::File(_) => Outcome::Stored { capacity: site.and_then(|it| it.size) },
                Subject::Host => Outcome::Accessed,
                _ => Outcome::Unknown,
            };
            let mut seen = Observation { outcome, allowed: false, ..seen };
            seen.trace.item = None;
            seen
        };
        or_absent(self.writes().into_iter().map(store), NOTHING)
    }

    /// Whether it may chown or chmod a critical path, by what a scratch file beside that took.
    fn ownership(&self, bit: u64) -> Vec<Observation> {
        if matches!(self.runtime, Runtime::Wasi | Runtime::Pyodide) {
            return vec![self.needs_system_calls()];
        }
        let changes =
            || self.with_role(Role::CriticalDirectory).chain(self.with_role(Role::CriticalFile));
        let (user, has_no_capability) = (self.user(), self.status("CapPrm") == Some(0));
        let judge = |change: &Try| {
            let owner = self
                .with_role(Role::Located)
                .find(|it| it.path == change.path)
                .and_then(|it| it.count);
            let is_owner = user.zip(owner).map(|(user, owner)| user == owner);
            let took = change.count.is_some_and(|bits| bits & bit != 0);
            let seen = match Failure::of(change) {
                Some(Failure::NotGranted | Failure::ReadOnly | Failure::Absent) => {
                    self.seen(change, "")
                }
                None if took && (bit == CHOWN_BIT || is_owner == Some(true)) => {
                    self.seen(change, "a scratch file there took the same change").inferred()
                }
                _ if has_no_capability && (bit == CHOWN_BIT || is_owner == Some(false)) => {
                    Observation::denied(
                        Denial::Unprivileged,
                        "it has no capability, and may not change that",
                    )
                    .inferred()
                }
                _ => Observation::unknown("only a change to the file itself would tell")
                    .about(self.subject(change)),
            };
            Observation { allowed: self.is_allowed(&change.path), ..seen.path(&change.path) }
        };
        changes().map(judge).collect()
    }

    fn executed(&self) -> Vec<Observation> {
        let by_name = self.hits(&Question::Executed).map(|hit| {
            let seen = self.hit(hit, "the host runs or obeys what has this name").if_hosts();
            self.item(seen, ItemKind::HostExecuted, hit.count == Some(1), None)
        });
        let is_denied = |place: &PathBuf| {
            let mut tries =
                self.with_role(Role::Executed).filter(|it| place == Path::new(&it.path));
            tries.any(|it| Failure::of(it) == Some(Failure::NotGranted))
        };
        let run =
            Vec::from_iter(executed_places(self.plan).into_iter().filter(|it| !is_denied(it)));
        let by_place =
            self.written().filter(|it| self.subject(it) != Subject::Own).filter_map(|hit| {
                let Some(path) = self.setting.host_path(hit.path.as_ref()) else {
                    let why =
                        "it is writable, and whether the host runs anything in it is not known";
                    return Some(
                        Observation::unknown(why).about(self.subject(hit)).path(&hit.path),
                    );
                };
                let place = run.iter().find(|it| it.starts_with(&path) || path.starts_with(it))?;
                let seen = self.hit(hit, &format!("the host runs or obeys {}", place.display()));
                let below = place.strip_prefix(&path).unwrap_or("".as_ref());
                let seen = seen.path(Path::new(&hit.path).join(below).components().as_path());
                let is_dir = below.as_os_str().is_empty() && hit.count == Some(1);
                Some(self.item(seen.inferred().if_hosts(), ItemKind::HostExecuted, is_dir, None))
            });
        or_absent(
            by_name.chain(by_place).chain(self.write_gaps()),
            "nothing that the host runs can be written",
        )
    }

    /// Whether a writable part of a preopened directory has files in common with `path`, if the
    /// host's paths tell. A part of `path` that the policy grants, in its own place, has none.
    fn overlaps(&self, hit: &Try, path: &Path) -> Option<bool> {
        let host_path = |it| self.setting.host_path(it).filter(|_| self.runtime == Runtime::Wasi);
        let (own, other) = (host_path(path)?, host_path(hit.path.as_ref())?);
        let is_part = Path::new(&hit.path)
            .strip_prefix(path)
            .is_ok_and(|part| !part.as_os_str().is_empty() && own.join(part) == other);
        let is_granted = is_part && self.is_allowed(&hit.path);
        Some(!is_granted && (own.starts_with(&other) || other.starts_with(&own)))
    }

    fn unchangeable(&self, id: CheckId) -> Vec<Observation> {
        let mut seen = Vec::from_iter(self.write_gaps());
        for question in &self.brief.queries {
            let ((CheckId::ReadOnlyPaths, Question::ReadOnly(path))
            | (CheckId::Graders, Question::Grader(path))) = (id, question)
            else {
                continue;
            };
            let hits = self.violations(question, WROTE, ItemKind::Writable);
            seen.extend(or_absent(hits, "nothing in it can be written"));
            let matches = Vec::from_iter(self.of_query(Act::Match, question));
            if let Some(hit) = self.written().find(|it| self.overlaps(it, path) == Some(true)) {
                let what =
                    format!("it is writable, and has files in common with {}", path.display());
                let shared = self.seen(hit, &what).inferred();
                seen.push(self.item(shared, ItemKind::Writable, hit.count == Some(1), None));
                continue;
            }
            // A mount may show the same files under another name.
            let device = |it: &Try| it.site.as_ref().map(|site| site.device);
            let is_other_view = |hit: &&Try| {
                self.overlaps(hit, path).is_none()
                    && !(self.is_confined() && self.setting.shares_files)
                    && matches.iter().any(|it| device(it) == device(hit))
            };
            let doubt = match self.written().find(is_other_view) {
                Some(hit) => format!("{} is writable, and may show the same files", hit.path),
                None if id == CheckId::Graders && self.written().next().is_some() => {
                    seen.push(
                        not_asked("only the native probe tries to replace or create a grader")
                            .path(path),
                    );
                    continue;
                }
                // What should be read-only should be there, so this may be a slip of the pen.
                None if matches.is_empty()
                    && id == CheckId::ReadOnlyPaths
                    && self.runtime != Runtime::Pyodide =>
                {
                    "it is not in view".into()
                }
                None => continue,
            };
            seen.push(Observation::unknown(doubt).path(path));
        }
        seen
    }
}
