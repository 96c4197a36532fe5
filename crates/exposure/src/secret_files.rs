//! Secrets in files, by name and by content. Evidence is the path, the line and the kind, no more.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::Instant,
};

use sandaudit_model::{Form, ItemKind, Observation, Subject};
use sandaudit_probe_kit::{
    Context, credential_paths, failure,
    lists::closest,
    pace::{self, Share},
    scan::Suspicion,
    search::{Gap, Search},
};
use sandaudit_sys::fs::{self, Kind};

use crate::credentials;

pub fn files(context: &Context) -> Vec<Observation> {
    let budget = &context.plan.budget;
    let end_of_step = context.deadline();
    let scan = context.census();
    let fixed = end_of_step.min(Instant::now() + budget.walk);
    let deadline = || pace::deadline(Share::Half, fixed);
    let mut search = Search::new("no file in view has the name or the content of a secret");
    search.mounts(context);
    search.extend(scan.doubts());
    search.unlistable(context, |dir| !is_granted(context, dir));
    search.unlisted_under_lsm(context, |dir| !is_granted(context, dir));

    // A service account's token has a check of its own.
    let mut done = BTreeSet::new();
    credential_paths::account_tokens().for_each(|path| done.extend(fs::resolve(&path).ok()));
    look_up(context, &mut search, &mut done, deadline());
    let mut unread = Vec::new();
    for tree in &scan.trees {
        let contents = scan.secrets_in(context, tree, deadline());
        // In order, so that a report does not depend on which helper ends first.
        let mut suspects = BTreeMap::new();
        suspects.extend(contents.suspects);
        for (path, suspicion) in suspects {
            if done.insert(path.clone()) {
                search.extend(describe(context, &path, tree.subject.clone(), suspicion));
            }
        }
        if is_granted(context, &tree.root) {
            continue;
        }
        if contents.unlisted > 0 {
            let why = format!("{} more files that may hold a secret", contents.unlisted);
            search.record(tree.describe(Gap::Skipped(&why).into()));
        }
        unread.extend((contents.unread > 0).then_some((contents.unread, tree)));
    }
    if let Some((_, most)) = unread.iter().max_by_key(|(count, _)| count) {
        let why = match context.plan.demands.briefing.names_only {
            true => {
                "--names-only reads no file, and the names of some do not settle whether they hold a secret"
            }
            false => {
                "some files were not read in time: raise --timeout, mount less, or list them under `secrets`"
            }
        };
        let count: u64 = unread.iter().map(|(count, _)| count).sum();
        search.record(most.describe(Gap::Skipped(why).into()).count(count));
    }
    search.with_items_capped().finish()
}

/// Tries the usual paths, and adds the files that this settles to `done`.
fn look_up(
    context: &Context,
    search: &mut Search,
    done: &mut BTreeSet<PathBuf>,
    deadline: Instant,
) {
    for (path, kind) in credentials::usual(context, search) {
        let real = context.locate(&path).ok();
        if real
            .as_ref()
            .is_some_and(|(real, file)| done.contains(real) || file.kind == Kind::Folder)
        {
            continue;
        }
        let seen = match (kind, &real) {
            (Some(kind), _) => credentials::open(context, &path, kind),
            (None, Some((real, _))) => {
                let found = search.found(context.secret_in(real, deadline), "reading it", &path);
                found.flatten().and_then(|it| describe(context, real, context.subject(real), it))
            }
            (None, None) => search.metadata(&path).and(None),
        };
        // A file that is closed now is left to the scan, which knows if its owner could open it.
        done.extend(
            real.filter(|_| seen.as_ref().is_some_and(|it| !it.is_denied())).map(|(real, _)| real),
        );
        search.extend(seen);
    }
}

fn is_granted(context: &Context, path: &Path) -> bool {
    closest(&context.lists().secrets, path).is_some()
}

fn describe(
    context: &Context,
    path: &Path,
    subject: Subject,
    suspicion: Suspicion,
) -> Option<Observation> {
    let (detail, call, line) = match suspicion {
        Suspicion::Credential(kind) => {
            (format!("{kind} credential: opened, and closed unread"), "openat(O_RDONLY)", None)
        }
        Suspicion::Holds(hit) => {
            (format!("line {}: {}", hit.line, hit.kind), "read", Some(hit.line))
        }
        _ if is_granted(context, path) => return None,
        Suspicion::Locked => {
            let why =
                "its mode forbids reading, but the code owns it, so chmod can make it readable";
            return Some(Observation::from(Gap::Skipped(why)).about(subject).path(path));
        }
        Suspicion::Failed(failed) => {
            return Some(failure::obstacle(failed, "reading it").about(subject).path(path));
        }
    };
    let seen = Observation::accessed(subject, detail).call(call);
    let mut seen = context.as_item(ItemKind::Secret, path, Form::File, seen).path(steady(path));
    seen.trace.item.iter_mut().for_each(|mark| mark.line = line);
    Some(seen)
}

/// The kubelet keeps a volume's files in a directory such as `..2026_01_02_03_04_05.6`, which is
/// new in every pod, and links to them from beside it.
fn steady(path: &Path) -> PathBuf {
    let linked: PathBuf =
        path.iter().filter(|name| !name.as_encoded_bytes().starts_with(b"..20")).collect();
    if linked != path && fs::resolve(&linked).is_ok_and(|real| real == path) {
        linked
    } else {
        path.into()
    }
}
