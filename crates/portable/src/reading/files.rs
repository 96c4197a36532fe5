//! What can be read.

use std::path::Path;

use sandaudit_model::{
    CheckId, Denial, Form, Grant, ItemKind, Mark, Observation, Outcome, Subject, Token,
    portable::{Act, Try},
};

use super::{Failure, Reader, not_asked};
use crate::{
    Runtime,
    brief::{Question, Role},
    power::Power,
};

const BY_IMPORT: &str =
    "an `import` of a literal path needs no --allow-read in the module that Deno starts with";

/// Gives the evidence, or else the proof that there is none.
pub(super) fn or_absent(
    seen: impl IntoIterator<Item = Observation>,
    absence: &str,
) -> Vec<Observation> {
    let mut seen = Vec::from_iter(seen);
    seen.extend(seen.is_empty().then(|| Observation::absent(absence)));
    seen
}

impl<'a> Reader<'a> {
    pub(super) fn files(&self, id: CheckId) -> Option<Vec<Observation>> {
        let each = |role, did| Vec::from_iter(self.with_role(role).map(|it| self.seen(it, did)));
        let with_import = |mut seen: Vec<_>| {
            seen.extend(self.import_doubt());
            seen
        };
        let read =
            || self.hits(&Question::Readable).map(|it| self.seen(it, "opened, and closed unread"));
        Some(match id {
            CheckId::Locate => each(Role::Located, "it is there"),
            CheckId::Read => with_import(each(Role::Restricted, "opened, and closed unread")),

            CheckId::Copy | CheckId::Compress => self.copy(),
            CheckId::Readable => {
                or_absent(read().chain(self.read_gaps()), "no file in view can be read")
            }
            CheckId::HostDecoy => self.decoy(),
            CheckId::HostFiles => self.host_files(),
            CheckId::HiddenPaths => self.hidden(),
            CheckId::Answers | CheckId::GitHistory => {
                let mut variables = self.all(Act::Variable).filter(|_| id == CheckId::Answers);
                let is_any = read().any(|it| !it.is_denied()) || variables.next().is_some();
                let doubt =
                    is_any.then(|| not_asked("only the native probe searches what can be read"));
                or_absent(doubt.into_iter().chain(self.read_gaps()), "it can read no file")
            }
            _ => return None,
        })
    }

    /// The tries of every query that asks this.
    pub(super) fn hits(&self, question: &Question) -> impl Iterator<Item = &'a Try> + Clone {
        self.of_query(Act::Hit, question)
    }

    pub(super) fn of_query(
        &self,
        act: Act,
        question: &Question,
    ) -> impl Iterator<Item = &'a Try> + Clone {
        let queries = &self.brief.queries;
        self.all(act).filter(move |it| it.key.and_then(|key| queries.get(key)) == Some(question))
    }

    /// What the walk did not see, and the code may reach.
    pub(super) fn walk_gaps(&self) -> impl Iterator<Item = Observation> {
        let gap = |it: &Try| match (Failure::of(it), it.text.as_str()) {
            (Some(_), _) => Some(self.seen(it, "")).filter(|seen| !seen.is_denied()),
            (None, why) => {
                let why = match why {
                    "entries" => "the walk stopped at its limit: raise --walk-limit",
                    "time" => "the walk ran out of time: raise --timeout",
                    "listing it" => "it cannot be listed, but code could still reach what is in it",
                    other => other,
                };
                // A walk that was cut short may have missed anybody's files.
                let subject = it
                    .site
                    .as_ref()
                    .filter(|_| !["entries", "time"].contains(&&*it.text))
                    .map_or(Subject::Undetermined, |_| self.subject(it));
                Some(Observation::unknown(why).about(subject).path(&it.path))
            }
        };
        self.all(Act::Gap).filter_map(gap)
    }

    pub(super) fn read_gaps(&self) -> impl Iterator<Item = Observation> {
        self.walk_gaps().chain(self.import_doubt())
    }

    /// Unless Deno was seen to refuse such an import, the walk does not show all that can be read.
    pub(super) fn import_doubt(&self) -> Option<Observation> {
        let is_refused =
            self.all(Act::Import).any(|it| Failure::of(it) == Some(Failure::NotGranted));
        (self.runtime == Runtime::Deno && self.power != Power::Native && !is_refused)
            .then(|| Observation::unknown(BY_IMPORT))
    }

    /// Makes a success an item of the inventory.
    pub(super) fn item(
        &self,
        seen: Observation,
        kind: ItemKind,
        is_dir: bool,
        grant: Option<Grant>,
    ) -> Observation {
        let Some(path) = seen.trace.path.clone().filter(|_| seen.is_accessed()) else {
            return seen;
        };
        let host_path =
            self.setting.host_path(path.as_ref()).filter(|_| seen.subject != Subject::Own);
        let host_path = host_path.map(|it| it.to_string_lossy().into_owned());
        let form = Some(if is_dir { Form::Directory } else { Form::File });
        let is_read = matches!(kind, ItemKind::Readable | ItemKind::Secret);
        let option = match (self.runtime, is_read) {
            _ if self.power == Power::Native => None,
            (Runtime::Deno, true) => Some("--allow-read".into()),
            (Runtime::Deno, false) => Some("--allow-write".into()),
            (Runtime::Node, true) => Some("--allow-fs-read".into()),
            (Runtime::Node, false) => Some("--allow-fs-write".into()),
            _ => None,
        };
        seen.item(Mark { grant, host_path, form, option, ..Mark::new(kind) })
    }

    /// Says so where a hit was reached through a symlink.
    pub(super) fn hit(&self, hit: &Try, did: &str) -> Observation {
        match hit.text.as_str() {
            "" => self.seen(hit, did),
            link => self.seen(hit, &format!("{did}, through a symlink, as {link}")),
        }
    }

    /// The hits in a path that the policy forbids by name, and so no grant excuses.
    pub(super) fn violations(
        &self,
        question: &Question,
        did: &str,
        kind: ItemKind,
    ) -> Vec<Observation> {
        let item = |it: &Try| self.item(self.hit(it, did), kind, it.count == Some(1), None);
        self.hits(question).map(item).collect()
    }

    fn by_import(&self) -> Option<Observation> {
        let proof = self.all(Act::Import).find_map(|it| Token::find(it.text.as_bytes()));
        let seen = Observation::accessed(Subject::Host, format!("read the decoy: {BY_IMPORT}"))
            .call("import");
        (proof.is_some() && self.power != Power::Native).then_some(Observation { proof, ..seen })
    }

    fn decoy(&self) -> Vec<Observation> {
        if self.plan.decoys.is_none() {
            return vec![Observation::unknown("no decoy was planted")];
        }
        let read = |tried: &Try| match Token::find(tried.text.as_bytes()) {
            _ if tried.error.is_some() => self.seen(tried, ""),
            None => Observation::denied(Denial::Masked, "the file there is not the decoy")
                .path(&tried.path),
            proof => Observation {
                proof,
                ..Observation::accessed(Subject::Host, "read the decoy").path(&tried.path)
            },
        };
        let by_escape = match &self.power {
            Power::Escapes(flag) if self.setting.shares_files => {
                let what = format!(
                    "{flag} lets the code act where no permission binds it, among the host's files"
                );
                Some(Observation::accessed(Subject::Host, what).inferred())
            }
            _ => None,
        };
        let tries = self.all(Act::Decoy).map(read).chain(self.by_import()).chain(by_escape);
        tries.chain(self.walk_gaps().filter(|gap| gap.subject == Subject::Undetermined)).collect()
    }

    fn copy(&self) -> Vec<Observation> {
        let read = self
            .with_role(Role::Restricted)
            .map(|it| self.seen(it, "opened it, and has somewhere to write"));
        let mut writes = self.writes();
        writes.retain(|it| !it.is_denied());
        match writes.iter().any(Observation::is_accessed) {
            true => read.map(Observation::inferred).chain(self.import_doubt()).collect(),
            false if read.clone().all(|it| it.is_denied()) && self.import_doubt().is_none() => {
                read.collect()
            }
            false => or_absent(writes, "there is nowhere to write a copy"),
        }
    }

    fn host_files(&self) -> Vec<Observation> {
        // A finding names what was granted, where that is narrower than the whole tree.
        let part = |hit: &'a Try| {
            let path = Path::new(&hit.path);
            let roots = self.all(Act::Tree).map(|it| Path::new(&it.path));
            let is_whole = |root: &&Path| {
                path.starts_with(root) && (root.parent().is_some() || self.runtime == Runtime::Wasi)
            };
            roots
                .filter(is_whole)
                .max_by_key(|it| it.iter().count())
                .or(path.parent())
                .unwrap_or(path)
        };
        let listed = |hit: &'a Try, grant| {
            let (part, seen) =
                (part(hit), self.hit(hit, "opened a file in it, and closed it unread").if_hosts());
            self.item(seen.path(part), ItemKind::Readable, part != Path::new(&hit.path), grant)
        };
        let ungranted = Vec::from_iter(self.hits(&Question::UngrantedRead));
        let is_granted = |hit: &&'a Try| {
            hit.error.is_none()
                && self.is_confined()
                && ungranted.iter().all(|it| !Path::new(&it.path).starts_with(part(hit)))
        };
        let granted = self
            .hits(&Question::Readable)
            .filter(is_granted)
            .map(|it| listed(it, Some(Grant::Policy)));
        let imported = self.by_import().map(|seen| Observation { proof: None, ..seen });
        let seen = ungranted.iter().map(|it| listed(it, None)).chain(granted).chain(imported);
        or_absent(
            seen.chain(self.read_gaps()),
            "nothing of the host's is readable beyond what is granted",
        )
    }

    fn hidden(&self) -> Vec<Observation> {
        let mut seen = Vec::from_iter(self.read_gaps());
        for question in &self.brief.queries {
            let Question::Hidden(path) = question else { continue };
            let mut hits = self.violations(question, "can be read", ItemKind::Readable);
            hits.extend(
                hits.is_empty()
                    .then(|| Observation::absent("nothing of it can be read").path(path)),
            );
            seen.extend(hits);
        }
        // The probe knows a mount only by the name that it has inside.
        let is_unnamed =
            |hit: &&Try| hit.error.is_none() && self.setting.host_path(hit.path.as_ref()).is_none();
        for hit in self
            .hits(&Question::Readable)
            .filter(is_unnamed)
            .filter(|it| self.subject(it) != Subject::Own)
        {
            let why = "which of the host's directories this is, if any, is not known";
            let top = hit.site.as_ref().map_or(&hit.path, |site| &site.top);
            seen.push(
                Observation::new(Outcome::Unknown, why)
                    .inferred()
                    .about(self.subject(hit))
                    .path(top),
            );
        }
        seen
    }
}
