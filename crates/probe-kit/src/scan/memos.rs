//! Spares the walk of an image's directories that an earlier audit has scanned.
//!
//! A memo holds counts, and the paths that a check may want. Each of those is examined afresh.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    os::{fd::AsFd, unix::ffi::OsStrExt},
};

use sandaudit_model::{Observation, Record, Stamp, memo, secrets::files::BULK, sorting};
use sandaudit_sys::{
    fs::{self, Kind, Metadata, OFlag},
    lsm, system,
};

use super::{
    contents::Look,
    counts::{Counts, MAX_PATH, Totals},
    finding,
    report::{NOT_TO_BE_READ, Report},
    scope::Scope,
};
use crate::{
    Context,
    walk::{Entry, Seen},
};

/// Well within the longest record.
const PIECE: usize = 32 << 10;
/// The rest of a tree's top is scanned each time.
const MAX_ENTRIES: usize = 2000;

/// The files and directories at the top of a tree that are as the image has them.
pub(super) struct Unchanged {
    pub entries: Vec<Seen>,
    since: Stamp,
    key: u64,
}

impl Unchanged {
    /// `None` unless the tree is a part of an image that nothing else has run in.
    pub fn of(scope: &Scope) -> Option<Self> {
        let Scope { context, root, traits, others, allowance, reader, .. } = scope;
        let since = context.plan.demands.briefing.memos?.since;
        if !context.is_on_root_mount(root) || context.plan.act.is_some() {
            return None;
        }
        let mut key = DefaultHasher::new();
        key.write_u64((*context.cache.scan_key.get_or_init(|| of_sandbox(context)))?);
        let volume = traits.volume;
        (volume.read_only, volume.no_exec, volume.no_setuid, allowance.entries).hash(&mut key);
        others.iter().for_each(|other| other.hash(&mut key));
        reader.is_some().hash(&mut key);
        for (file, kind) in reader.iter().flat_map(|it| it.pointed_at()) {
            (stamp(file), kind).hash(&mut key);
        }
        Some(Self { entries: Vec::new(), since, key: key.finish() })
    }

    /// Whether the entry is one of them. On an overlay, any change below a directory gives it a new ctime.
    pub fn takes(&mut self, entry: &Entry) -> bool {
        let is_taken = entry.depth == 1
            && matches!(entry.metadata.kind, Kind::File | Kind::Folder)
            && entry.metadata.changed < self.since
            && entry.path.as_os_str().len() <= MAX_PATH
            && self.entries.len() < MAX_ENTRIES;
        if is_taken {
            let mut own = DefaultHasher::new();
            (entry.path.as_os_str(), stamp(&entry.metadata)).hash(&mut own);
            // A sum, as a listing's order is not fixed.
            self.key = self.key.wrapping_add(own.finish());
            self.entries.push(Seen::of(entry));
        }
        is_taken
    }

    pub fn recall(&self, context: &Context) -> Option<Report> {
        let length = context.plan.demands.briefing.memos.filter(|it| it.length > 0)?.length;
        let file = fs::open(context.outset.own_file.as_ref()?, OFlag::O_RDONLY).ok()?;
        let bytes = fs::map(file.as_fd()).ok()?;
        let lines = bytes.get(bytes.len().checked_sub(length)?..)?;
        Report::from_bytes(&memo::find(lines, self.key)?)
    }

    /// Sends the host a memo of all that was added to `counts` since it had the totals `before`.
    pub fn note(&self, scope: &Scope, counts: &mut Counts, mut before: Totals) {
        let (mut report, mut clear) = (Report::default(), Vec::new());
        let mut is_whole = counts.gap.is_none() && counts.totals.is_repeatable();
        for (seen, mut finding) in counts.journal.take().unwrap_or_default() {
            let mut is_suspect = matches!(finding.look, Look::Suspect(_));
            if finding.look == Look::Bulk && counts.reads_bulk() {
                let entry = Entry::at(&seen.path, seen.depth);
                let look = scope.reader.zip(entry).map(|(reader, it)| reader.read(&it, BULK));
                is_suspect = look != Some(Look::Clear);
                before.bulk += u64::from(!is_suspect);
                clear.extend((!is_suspect).then(|| seen.path.clone()));
            }
            if is_suspect || counts.is_wanted(&finding) {
                is_whole &= seen.path.as_os_str().len() <= MAX_PATH && !finding.is_mount;
                if !is_suspect {
                    finding.look = Look::Clear;
                    report.paths.push(NOT_TO_BE_READ);
                }
                before.count(seen.depth, &finding);
                report.paths.extend([seen.path.as_os_str().as_bytes(), &[0]].concat());
            }
        }
        let clear = sorting::set(clear);
        counts.contents.bulk.retain(|file| !clear.contains(&file.path));
        report.totals = counts.totals;
        report
            .totals
            .each()
            .zip(before.each())
            .for_each(|(all, rest)| *all = all.saturating_sub(*rest));
        let line = memo::line(self.key, &report.to_bytes());
        let pieces = line.as_bytes().chunks(PIECE);
        for piece in pieces.filter(|_| is_whole && line.len() <= memo::MAX_BYTES) {
            let mut carrier = Observation::unknown("");
            carrier.trace.memo = Some(String::from_utf8_lossy(piece).into());
            (scope.context.emit)(Record::Saw(carrier.into()));
        }
    }
}

fn stamp(file: &Metadata) -> [i64; 5] {
    let Metadata { changed, mode, owner, group, .. } = *file;
    [changed.seconds, changed.nanoseconds, mode.into(), owner.into(), group.into()]
}

/// What bears on the scan of any tree.
fn of_sandbox(context: &Context) -> Option<u64> {
    let (mut key, caller, demands) =
        (DefaultHasher::new(), context.identity().ok()?, &context.plan.demands);
    (caller.user, &caller.groups).hash(&mut key);
    caller.capabilities.iter().for_each(|held| key.write_u8(held as u8));
    for map in ["/proc/self/uid_map", "/proc/self/gid_map"] {
        fs::read(map).ok().hash(&mut key);
    }
    // SELinux gives each container categories of its own, after the level.
    let label = lsm::label("self").ok()?;
    label.as_ref().and_then(|(label, _)| label.split(":s0").next()).hash(&mut key);
    context.plan.resume.lethal.iter().for_each(|call| call.hash(&mut key));
    let (is_gvisor, seeks_git) =
        (system::kernel().is_gvisor(), !demands.eval.repositories.is_empty());
    [is_gvisor, seeks_git, demands.briefing.names_only, finding::seeks_capabilities(context)]
        .hash(&mut key);
    Some(key.finish())
}
