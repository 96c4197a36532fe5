//! The objects that the code can read in some directories, loose and packed, each with one mark.

use std::path::{Path, PathBuf};

use gix_hash::{ObjectId, oid};
use gix_object::Kind;
use sandaudit_model::sorting;
use sandaudit_probe_kit::{
    Context,
    search::{Gap, Search},
    walk::Next,
};
use sandaudit_sys::fs;

use super::{
    layout,
    pack::{Decoder, MAX_OBJECT, Pack},
};
use crate::{
    files,
    inflate::{self, Wrapping},
};

pub struct Store<'a> {
    context: &'a Context<'a>,
    pub hash: gix_hash::Kind,
    pub parts: Vec<Part>,
    decoder: Decoder,
    pub gaps: Search,
}

/// A pack, or the loose objects of one directory.
pub struct Part {
    /// The directory of objects that holds it.
    pub dir: PathBuf,
    objects: Objects,
    pub marks: Vec<bool>,
}

enum Objects {
    Packed(Box<Pack>),
    /// Sorted.
    Loose(Vec<(ObjectId, PathBuf)>),
}

/// Where an object is: the part, and the place in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Slot(pub usize, pub usize);

impl<'a> Store<'a> {
    pub fn new(context: &'a Context, hash: gix_hash::Kind) -> Self {
        Self { context, hash, parts: Vec::new(), decoder: Decoder::new(), gaps: Search::new("") }
    }

    /// Adds a directory of objects, and those that it borrows from.
    pub fn add(&mut self, dir: &Path) {
        let context = self.context;
        let Some(dir) = self.gaps.found(fs::resolve(dir), "resolving it", dir) else { return };
        if self.has(&dir) {
            return;
        }
        let (mut loose, mut others) = (Vec::new(), Vec::new());
        let mut pending = vec![dir.clone()];
        // `pack`, or any other directory in it, may be a symlink.
        pending.extend(
            self.gaps
                .list(&dir, 1000)
                .iter()
                .filter_map(|it| fs::resolve(it).ok())
                .filter(|it| !it.starts_with(&dir)),
        );
        for root in &pending {
            self.gaps.unlistable(context, |path| path.starts_with(root));
            self.gaps.walk(context, root, |entry| {
                match loose_id(entry.path) {
                    _ if entry.metadata.kind == fs::Kind::Folder => {}
                    Some(id) => loose.push((id, entry.path.to_owned())),
                    None => others.push(entry.path.to_owned()),
                }
                Next::Continue
            });
        }
        sorting::sort_by(&mut loose, |a, b| a.0.cmp(&b.0));
        self.parts.push(Part {
            dir: dir.clone(),
            marks: vec![false; loose.len()],
            objects: Objects::Loose(loose),
        });
        others.iter().for_each(|path| self.add_file(&dir, path));
        for other in layout::alternates(context, &mut self.gaps, &dir) {
            self.add(&other);
        }
    }

    /// Adds a pack. One that git does not use, such as a fetch's leftover, can still be unpacked.
    fn add_file(&mut self, dir: &Path, path: &Path) {
        let Some(content) = files::map(self.context, &mut self.gaps, path) else { return };
        let is_loose =
            path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"tmp_obj"));
        if !content.starts_with(b"PACK") && !is_loose {
            return;
        }
        match Pack::open(self.context, &mut self.gaps, path, Some(self.hash)) {
            Some(pack) => self.parts.push(Part {
                dir: dir.into(),
                marks: vec![false; pack.count() as usize],
                objects: Objects::Packed(pack.into()),
            }),
            None => {
                let why =
                    "it holds objects, and has no index that lists them: run `git gc --prune=now`";
                self.gaps.gap_at(Gap::Skipped(why), path)
            }
        }
    }

    pub fn has(&self, dir: &Path) -> bool {
        self.parts.iter().any(|part| part.dir == dir)
    }

    /// Finds an object's first slot, which has its mark.
    pub fn find(&self, id: &oid) -> Option<Slot> {
        self.parts.iter().enumerate().find_map(|(number, part)| {
            let index = match &part.objects {
                Objects::Packed(pack) => pack.find(id)? as usize,
                Objects::Loose(all) => all.binary_search_by(|(own, _)| (**own).cmp(id)).ok()?,
            };
            Some(Slot(number, index))
        })
    }

    pub fn id(&self, Slot(part, index): Slot) -> ObjectId {
        match &self.parts[part].objects {
            Objects::Packed(pack) => pack.id(index as u32).into(),
            Objects::Loose(all) => all[index].0,
        }
    }

    pub fn is_marked(&self, id: &oid) -> bool {
        self.find(id).is_some_and(|Slot(part, index)| self.parts[part].marks[index])
    }

    /// Reads an object, or of a blob only its kind. `None` if the code cannot, or there is a gap.
    pub fn read(&mut self, Slot(part, index): Slot, content: &mut Vec<u8>) -> Option<Kind> {
        let Part { dir, objects, .. } = &self.parts[part];
        let kind = match objects {
            Objects::Packed(pack) => self.decoder.read(pack, index as u32, content),
            Objects::Loose(all) => {
                read_loose(&files::map(self.context, &mut self.gaps, &all[index].1)?, content)
            }
        };
        if kind.is_none() {
            self.gaps
                .gap_at(Gap::Skipped("an object is damaged or too large: run `git fsck`"), dir);
        }
        kind
    }

    /// As [`Self::read`], for an object that may be a large blob.
    pub fn kind(&mut self, slot: Slot, content: &mut Vec<u8>) -> Option<Kind> {
        if let Objects::Packed(pack) = &self.parts[slot.0].objects
            && let Some((kind @ (Kind::Blob | Kind::Tree), _)) =
                self.decoder.header(pack, slot.1 as u32)
        {
            return Some(kind);
        }
        self.read(slot, content)
    }
}

/// Git knows the empty blob and the empty tree without storing them.
pub fn is_blank(id: &oid) -> bool {
    id.is_empty_blob() || id.is_empty_tree()
}

/// A loose object's id is the names of its directory and its file.
pub fn loose_id(path: &Path) -> Option<ObjectId> {
    let (dir, file) = (path.parent()?.file_name()?, path.file_name()?);
    ObjectId::from_hex(&[dir.as_encoded_bytes(), file.as_encoded_bytes()].concat()).ok()
}

fn read_loose(file: &[u8], content: &mut Vec<u8>) -> Option<Kind> {
    content.clear();
    let is_whole = inflate::parts(file, Wrapping::Zlib, &mut |part| {
        content.extend_from_slice(part);
        !content.starts_with(b"blob ") && content.len() < MAX_OBJECT
    });
    let (kind, _, start) = gix_object::decode::loose_header(content).ok()?;
    content.drain(..start);
    (is_whole || kind == Kind::Blob).then_some(kind)
}
