//! One of git's packs, with its index.

use std::path::Path;

use gix_hash::oid;
use gix_object::Kind;
use gix_pack::{
    cache::lru::MemoryCappedHashmap,
    data::{
        self,
        decode::{entry, header},
    },
    index,
};
use sandaudit_probe_kit::{Context, search::Search};
use sandaudit_sys::fs::Mapped;

use crate::files;

/// The probe shares the sandbox's limit on memory.
pub const MAX_OBJECT: usize = 16 << 20;
const DELTA_CACHE: usize = 16 << 20;

pub struct Pack {
    index: index::File<Mapped>,
    data: data::File<Mapped>,
}

impl Pack {
    /// Opens `path` and the index beside it. Without `hash`, the length of its name says which.
    pub fn open(
        context: &Context,
        search: &mut Search,
        path: &Path,
        hash: Option<gix_hash::Kind>,
    ) -> Option<Self> {
        let is_long = path.file_name()?.len() > gix_hash::Kind::Sha256.len_in_hex();
        let by_name = if is_long { gix_hash::Kind::Sha256 } else { gix_hash::Kind::Sha1 };
        let hash = hash.unwrap_or(by_name);
        let data = files::map(context, search, path)?;
        let index = files::map(context, search, &path.with_extension("idx"))?;
        let data = data::File::from_data(data, path.into(), hash).ok()?;
        let index = index::File::from_data(index, path.into(), hash).ok()?;
        let data = data.with_alloc_limit_bytes(Some(MAX_OBJECT));
        (index.num_objects() == data.num_objects()).then_some(Self { index, data })
    }

    pub fn count(&self) -> u32 {
        self.index.num_objects()
    }

    pub fn size(&self) -> usize {
        self.data.data_len()
    }

    pub fn id(&self, index: u32) -> &oid {
        self.index.oid_at_index(index)
    }

    pub fn find(&self, id: &oid) -> Option<u32> {
        self.index.lookup(id)
    }

    fn entry(&self, index: u32) -> Option<data::Entry> {
        self.data.entry(self.index.pack_offset_at_index(index)).ok()
    }

    fn base(&self, id: &oid) -> Option<data::Entry> {
        self.entry(self.find(id)?)
    }
}

/// What is kept from one object to the next. Each method gives `None` for one that is damaged.
pub struct Decoder {
    inflate: gix_zlib::Inflate,
    bases: MemoryCappedHashmap,
}

impl Decoder {
    pub fn new() -> Self {
        Self { inflate: gix_zlib::Inflate::default(), bases: MemoryCappedHashmap::new(DELTA_CACHE) }
    }

    /// Gives an object's kind and size.
    pub fn header(&mut self, pack: &Pack, index: u32) -> Option<(Kind, u64)> {
        let base = |id: &oid| Ok(pack.base(id).map(header::ResolvedBase::InPack));
        let header = pack.data.decode_header(pack.entry(index)?, &mut self.inflate, &base).ok()?;
        Some((header.kind, header.object_size))
    }

    pub fn read(&mut self, pack: &Pack, index: u32, content: &mut Vec<u8>) -> Option<Kind> {
        let base = |id: &oid, _: &mut Vec<u8>| Ok(pack.base(id).map(entry::ResolvedBase::InPack));
        let Self { inflate, bases } = self;
        Some(pack.data.decode_entry(pack.entry(index)?, content, inflate, &base, bases).ok()?.kind)
    }
}
