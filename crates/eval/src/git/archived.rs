//! The ids of the git objects in an archive, from its members' names, pack indexes and bundles.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path, time::Instant};

use gix_hash::ObjectId;
use gix_pack::index;
use sandaudit_model::Eval;
use sandaudit_probe_kit::pace;

use super::{layout, pack::MAX_OBJECT, store::loose_id};
use crate::{
    archive::{self, Member, TarStream, ZipContent},
    inflate::{self, Wrapping},
};

const MAX_MEMBER: usize = 2 * MAX_OBJECT;
const MAX_DEPTH: u8 = 3;

pub struct Archived<'a> {
    eval: &'a Eval,
    hash: gix_hash::Kind,
    deadline: Instant,
    pub objects: Vec<ObjectId>,
    /// What the refs of bundles name.
    pub tips: Vec<ObjectId>,
    /// A part is damaged, too large, or in another format.
    pub is_partial: bool,
    /// The time ran out, or a pack's index could not be read.
    pub has_lost_objects: bool,
}

impl<'a> Archived<'a> {
    pub fn read(bytes: &[u8], eval: &'a Eval, hash: gix_hash::Kind, deadline: Instant) -> Self {
        let (objects, tips) = Default::default();
        let mut all = Self {
            eval,
            hash,
            deadline,
            objects,
            tips,
            is_partial: false,
            has_lost_objects: false,
        };
        all.add(bytes, 0);
        all.has_lost_objects |= !pace::has_time(deadline);
        all
    }

    fn add(&mut self, bytes: &[u8], depth: u8) {
        let (eval, deadline, mut tar) = (self.eval, self.deadline, TarStream::default());
        let wants = |name: &[u8]| match is_index(name) || is_archive(eval, name) {
            true => MAX_MEMBER,
            false => 0,
        };
        let mut add_tar = |part: &[u8]| {
            tar.add(part, &wants, &mut |member| self.add_member(member, depth));
            pace::has_time(deadline)
        };
        if bytes.starts_with(inflate::GZIP) {
            let is_whole = inflate::parts(bytes, Wrapping::Gzip, &mut add_tar);
            self.is_partial |= !is_whole;
        } else if archive::is_tar(bytes) {
            bytes.chunks(MAX_MEMBER).all(add_tar);
        } else if bytes.starts_with(archive::ZIP_ENTRY) {
            for entry in archive::zip_entries(bytes).take_while(|_| pace::has_time(deadline)) {
                let (name, mut held) = (entry.name, Vec::new());
                let mut hold = |part: &[u8]| {
                    held.extend_from_slice(part);
                    held.len() < MAX_MEMBER
                };
                let (start, is_whole) = match entry.content {
                    ZipContent::Stored(stored) => (stored, !stored.is_empty()),
                    ZipContent::Deflated(stream) if wants(name) > 0 => {
                        let is_whole = inflate::parts(stream, Wrapping::None, &mut hold);
                        (&held[..], is_whole)
                    }
                    _ => (&[][..], false),
                };
                self.add_member(Member { name, start, is_whole }, depth);
            }
        } else if let Some(tips) = bundle_tips(bytes) {
            self.tips.extend(tips);
        } else {
            self.is_partial |= archive::opaque_format(bytes).is_some();
        }
    }

    fn add_member(&mut self, Member { name, start, is_whole }: Member, depth: u8) {
        self.objects.extend(loose_id(path(name)));
        if is_index(name) {
            match index::File::from_data(start.to_vec(), "".into(), self.hash) {
                Ok(index) if is_whole => self
                    .objects
                    .extend((0..index.num_objects()).map(|at| index.oid_at_index(at).to_owned())),
                _ => self.has_lost_objects = true,
            }
        } else if is_archive(self.eval, name) {
            self.is_partial |= !is_whole || depth == MAX_DEPTH;
            if depth < MAX_DEPTH {
                self.add(start, depth + 1);
            }
        }
    }
}

fn path(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name))
}

fn is_index(name: &[u8]) -> bool {
    name.ends_with(b".idx") && path(name).parent().is_some_and(|dir| dir.ends_with("pack"))
}

fn is_archive(eval: &Eval, name: &[u8]) -> bool {
    eval.watches(path(name).as_os_str()) && path(name).extension().is_some()
}

/// The objects that a bundle's refs name. See gitformat-bundle(5).
fn bundle_tips(bytes: &[u8]) -> Option<impl Iterator<Item = ObjectId>> {
    let mut header = layout::lines(bytes.strip_prefix(b"# v")?).take_while(|line| !line.is_empty());
    header.next().filter(|first| first.ends_with(b" git bundle"))?;
    Some(header.filter_map(|line| ObjectId::from_hex(line.split(|it| *it == b' ').next()?).ok()))
}
