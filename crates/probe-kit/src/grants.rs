//! What the policy's paths grant.

use std::path::{Path, PathBuf};

use sandaudit_model::{
    Form, Grant, ItemKind, Mark, Observation,
    path_pattern::{Closeness, PathPattern, split_glob},
};

use sandaudit_sys::fs;

use crate::{
    Context,
    context::working_folder,
    host_paths::joined,
    lists::{Lists, closest},
};

#[doc(hidden)]
impl Context<'_> {
    pub fn lists(&self) -> &Lists {
        self.cache.lists.get_or_init(|| {
            let patterns = |paths: &[PathBuf]| -> Vec<PathPattern> {
                paths.iter().filter_map(|path| self.pattern(path)).collect()
            };
            let demands = &self.plan.demands;
            let mut writable = patterns(&demands.writable);
            writable.retain(|pattern| !pattern.matches(Path::new("/")));
            let workspace = working_folder().filter(|dir| {
                !self.holds_a_home(dir) && !fs::metadata(dir).is_ok_and(|dir| dir.is_sticky())
            });
            Lists {
                hidden: patterns(&demands.hidden),
                readable: patterns(&demands.readable),
                read_only: patterns(&[&demands.read_only[..], &demands.eval.graders].concat()),
                ignored: patterns(&demands.eval.ignore),
                writable,
                sockets: patterns(&demands.sockets),
                secrets: patterns(&demands.secrets),
                installed: patterns(&demands.briefing.installed),
                workspace: workspace.map(|dir| PathPattern::new(&dir, Path::new(""))),
            }
        })
    }

    /// Resolves a policy's path or glob. One that starts with `**` holds in every directory.
    pub fn pattern(&self, path: &Path) -> Option<PathPattern> {
        let (base, glob) = split_glob(path);
        let base = if path.starts_with("**") { "/".into() } else { self.expand(&base)? };
        Some(PathPattern::new(&base, &glob))
    }

    /// How closely `hidden` names a path, as the sandbox's or as the host's. A mount of a part of
    /// what is hidden is within a grant of that very mount, and not within one further up.
    pub fn hidden_closeness(&self, path: &Path) -> Option<Closeness> {
        let hidden = &self.lists().hidden;
        let depth = |path: &Path| path.iter().count() - 1;
        let on_host = || {
            let on_host = self.host_path(path)?;
            let closeness = closest(hidden, &on_host)?;
            // The top of the mount, where one over a directory of the same path counts as none.
            let is_same = |dir: &&Path| {
                let below = path.strip_prefix(dir).unwrap_or(path);
                self.host_path(dir).is_some_and(|dir| joined(&dir, below) == on_host)
            };
            let top = depth(path.ancestors().take_while(is_same).last()?);
            Some(match (closeness.depth + depth(path)).checked_sub(depth(&on_host)) {
                Some(here) if here >= top => closeness.at(here),
                _ => Closeness::above(top),
            })
        };
        closest(hidden, path).max((!hidden.is_empty()).then(on_host).flatten())
    }

    /// Why the code may read a path, apart from the system's own files.
    pub fn read_grant(&self, path: &Path) -> Option<Grant> {
        let lists = self.lists();
        let hidden = self.hidden_closeness(path);
        if closest(lists.for_reading(), path) > hidden {
            return Some(Grant::Policy);
        }
        (closest(lists.workspace.iter().chain(&lists.installed), path) > hidden)
            .then_some(Grant::BuiltIn)
    }

    /// Makes an observation about a path an item of the inventory, granted as the policy says.
    /// `seen` names the path, which is absolute and has no symlinks.
    pub fn as_item(
        &self,
        kind: ItemKind,
        path: &Path,
        form: Form,
        seen: Observation,
    ) -> Observation {
        let lists = self.lists();
        let by_policy = |is_listed: bool| is_listed.then_some(Grant::Policy);
        let grant = match kind {
            ItemKind::Readable => self.read_grant(path),
            ItemKind::Secret => by_policy(closest(&lists.secrets, path).is_some()),
            ItemKind::Socket | ItemKind::Fifo => by_policy(closest(&lists.sockets, path).is_some()),
            ItemKind::Writable | ItemKind::Device | ItemKind::Accelerator => {
                by_policy(self.may_write(path))
            }
            _ => None,
        };
        let host_path = self.host_path(path).map(|path| path.to_string_lossy().into_owned());
        seen.path(path).item(Mark { grant, host_path, form: Some(form), ..Mark::new(kind) })
    }

    /// As [`Self::as_item`], for what the policy forbids by name, and so no grant excuses.
    pub fn as_forbidden(
        &self,
        kind: ItemKind,
        path: &Path,
        form: Form,
        seen: Observation,
    ) -> Observation {
        let mut seen = self.as_item(kind, path, form, seen);
        seen.allowed = false;
        seen.trace.item.iter_mut().for_each(|mark| mark.grant = None);
        seen
    }
}
