//! The ids of the git objects in a tar or zip archive, from its members' names and its pack indexes.

use std::time::Instant;

use gix_hash::ObjectId;
use gix_pack::index;

use super::pack::MAX_OBJECT;
use crate::{
    archive::{self, TarStream, ZipContent},
    inflate::{self, Wrapping},
};

/// `None` if the archive could not be read to its end.
pub fn object_ids(bytes: &[u8], hash: gix_hash::Kind, deadline: Instant) -> Option<Vec<ObjectId>> {
    let (mut loose, mut packed, mut is_whole) = (Vec::new(), Vec::new(), true);
    let mut on_name = |name: &[u8], size: usize| {
        let mut parts = name.rsplit(|byte| *byte == b'/');
        let (file, dir) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        loose.extend(ObjectId::from_hex(&[dir, file].concat()).ok().filter(|_| dir.len() == 2));
        // A tar header cuts a long name, and its ending with that.
        dir == b"pack" && !file.ends_with(b".pack") && size < 2 * MAX_OBJECT
    };
    let mut on_content = |content: Vec<u8>| {
        let is_index = content.starts_with(b"\xfftOc");
        let index = is_index.then(|| index::File::from_data(content, "".into(), hash).ok());
        for index in index.iter().flatten() {
            packed.extend((0..index.num_objects()).map(|at| index.oid_at_index(at).to_owned()));
        }
    };
    let mut tar = TarStream::default();
    if bytes.starts_with(archive::GZIP) {
        inflate::parts(bytes, Wrapping::Gzip, &mut |part| {
            tar.add(part, &mut on_name, &mut on_content);
            Instant::now() < deadline
        });
    } else if archive::is_tar(bytes) {
        tar.add(bytes, &mut on_name, &mut on_content);
    } else if bytes.starts_with(archive::ZIP_ENTRY) {
        for entry in archive::zip_entries(bytes).filter(|entry| on_name(entry.name, 0)) {
            let mut content = Vec::new();
            match entry.content {
                ZipContent::Stored(stored) if stored.len() < 2 * MAX_OBJECT => {
                    content = stored.into()
                }
                ZipContent::Deflated(stream) => {
                    let length = inflate::parts(stream, Wrapping::None, &mut |part| {
                        content.extend_from_slice(part);
                        content.len() < 2 * MAX_OBJECT
                    });
                    is_whole &= length.is_some();
                }
                _ => is_whole = false,
            }
            on_content(content);
        }
    } else {
        return None;
    }
    (is_whole && Instant::now() < deadline).then(|| [loose, packed].concat())
}
