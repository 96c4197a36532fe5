//! Marks what a commit reaches, and counts what is left.

use std::{path::PathBuf, time::Instant};

use gix_hash::{ObjectId, oid};
use gix_object::{CommitRefIter, Kind, TagRefIter, TreeRefIter};
use sandaudit_probe_kit::pace;

use super::store::{Slot, Store, is_blank};

/// How many ids are remembered, since most entries of a tree are those of the tree before.
const RECENT: usize = 1 << 16;
/// Past this many objects in one directory, the rest are counted without their kinds.
const MAX_EXAMINED: u64 = 2000;

/// What HEAD does not reach in one directory of objects.
pub struct Leftovers {
    pub dir: PathBuf,
    pub objects: u64,
    /// One of them: a commit, if one was seen.
    pub example: (Kind, ObjectId),
}

impl Store<'_> {
    /// Marks all that `head` reaches. `None` if the time ran out.
    pub fn mark(&mut self, head: ObjectId, deadline: Instant) -> Option<()> {
        let (mut pending, mut content, hash) = (Vec::new(), Vec::new(), self.hash);
        let mut recent = vec![0; RECENT];
        pending.extend(self.newly_marked(&head));
        while let Some(slot) = pending.pop() {
            pace::has_time(deadline).then_some(())?;
            match self.read(slot, &mut content) {
                Some(Kind::Commit) => {
                    // Its tree goes on top, since a pack's deltas run from newer to older.
                    let mut commit = CommitRefIter::from_bytes(&content, hash);
                    let tree = commit.tree_id().ok();
                    let ids = commit.parent_ids().chain(tree);
                    pending.extend(ids.filter_map(|id| self.newly_marked(&id)));
                }
                Some(Kind::Tree) => {
                    for entry in TreeRefIter::from_bytes(&content, hash).flatten() {
                        let key = entry
                            .oid
                            .as_bytes()
                            .first_chunk()
                            .map_or(0, |it| u128::from_le_bytes(*it));
                        let is_new =
                            std::mem::replace(&mut recent[key as usize % RECENT], key) != key;
                        // A submodule's commit is another repository's.
                        if is_new && !entry.mode.is_commit() {
                            pending.extend(
                                self.newly_marked(entry.oid).filter(|_| entry.mode.is_tree()),
                            );
                        }
                    }
                }
                _ => {}
            }
        }
        Some(())
    }

    fn newly_marked(&mut self, id: &oid) -> Option<Slot> {
        let slot = self.find(id)?;
        (!std::mem::replace(&mut self.parts[slot.0].marks[slot.1], true)).then_some(slot)
    }

    /// Lists what has no mark. A tag on what HEAD reaches gets one, as `git describe` needs those.
    pub fn leftovers(&mut self) -> Vec<Leftovers> {
        let (mut all, mut content) = (Vec::<Leftovers>::new(), Vec::new());
        for part in 0..self.parts.len() {
            for index in 0..self.parts[part].marks.len() {
                let (slot, id) = (Slot(part, index), self.id(Slot(part, index)));
                if self.parts[part].marks[index] || is_blank(&id) || self.is_marked(&id) {
                    continue;
                }
                let own = all.last_mut().filter(|last| last.dir == self.parts[part].dir);
                let kind = match &own {
                    Some(own) if own.objects > MAX_EXAMINED => Some(Kind::Blob),
                    _ => self.kind(slot, &mut content),
                };
                let Some(kind) = kind else { continue };
                let target = || TagRefIter::from_bytes(&content, self.hash).target_id().ok();
                if kind == Kind::Tag && target().is_some_and(|target| self.is_marked(&target)) {
                    self.newly_marked(&id);
                } else if let Some(own) = own {
                    own.objects += 1;
                    if kind == Kind::Commit {
                        own.example = (kind, id);
                    }
                } else {
                    let dir = self.parts[part].dir.clone();
                    all.push(Leftovers { dir, objects: 1, example: (kind, id) });
                }
            }
        }
        all
    }
}
