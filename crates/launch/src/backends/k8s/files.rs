//! Reads the manifests and patches that the arguments name.

use std::{
    collections::BTreeMap,
    io::Read,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use crate::{Error, Result, process::executor::Executor};

const MAX_FILE_SIZE: u64 = 16 << 20;

/// The files that a target and its copies have read. A pipe can be read only once.
#[derive(Clone, Default)]
pub(super) struct Files(Arc<Mutex<BTreeMap<PathBuf, Vec<u8>>>>);

impl Files {
    pub fn read(&self, path: &Path, executor: Executor) -> Result<Vec<u8>> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains_key(path) {
            known.insert(path.to_owned(), executor.on_path(path, read)??);
        }
        Ok(known[path].clone())
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let (mut bytes, shown) = (Vec::new(), path.display());
    let read =
        std::fs::File::open(path).and_then(|it| it.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes));
    match read.map_err(|error| usage(format!("could not read {shown}: {error}")))? as u64 {
        0 => Err(usage(format!("{shown} is empty"))),
        1..=MAX_FILE_SIZE => Ok(bytes),
        _ => Err(usage(format!("{shown} is larger than the limit of {} MiB", MAX_FILE_SIZE >> 20))),
    }
}

pub(super) fn usage(message: String) -> Error {
    Error::Usage(message.chars().filter(|it| !it.is_control()).collect())
}
