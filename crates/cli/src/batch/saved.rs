//! The file of `--resume`: a heading, and then a line of JSON for each audit that has ended.

use std::{
    collections::BTreeMap,
    fs::{self, File, TryLockError},
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use sandaudit_report::{LARGEST_FILE, Report};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Result};

const FORMAT: u64 = 1;
const MAX_HEADING: u64 = 1024;
const OTHER_FILE: &str = "give --resume a file that does not exist yet";

#[derive(Serialize, Deserialize)]
struct Heading {
    sandaudit_batch: u64,
    /// Goes into each key, so that keys say nothing outside this file.
    salt: String,
}

#[derive(Serialize, Deserialize)]
struct Line<R> {
    key: String,
    report: R,
}

/// Locked for as long as it is open.
pub struct SavedResults {
    path: PathBuf,
    file: File,
    pub(super) salt: String,
    /// Where each key's last line starts, and its length.
    places: BTreeMap<String, (u64, usize)>,
}

impl SavedResults {
    /// Makes the file if there is none. One of another kind is left as it is.
    pub(super) fn open(path: &Path) -> Result<Self> {
        let refuse = |why: &dyn std::fmt::Display| {
            Error::usage(format!("--resume {}: {why}", path.display()))
        };
        // Audited code may have planted a link here, and a FIFO would never answer.
        let existing = fs::symlink_metadata(path).ok();
        if existing.as_ref().is_some_and(|found| !found.is_file()) {
            return Err(refuse(&"it is not a regular file").with_hint(OTHER_FILE));
        }
        let mut options = File::options();
        options.read(true).append(true).create_new(existing.is_none()).mode(0o600);
        let file = options.open(path).map_err(|error| refuse(&error))?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(refuse(&"another batch is using it").with_hint(OTHER_FILE));
        }
        let mut saved =
            Self { path: path.into(), file, salt: String::new(), places: BTreeMap::new() };
        match saved.read().map_err(|error| refuse(&error))? {
            Some(FORMAT) => Ok(saved),
            Some(other) => {
                Err(refuse(&format!("its format is {other}, and this sandaudit reads {FORMAT}"))
                    .with_hint("upgrade sandaudit"))
            }
            None => {
                Err(refuse(&"it is not a batch's file, and was left as it is")
                    .with_hint(OTHER_FILE))
            }
        }
    }

    /// Indexes the file, and gives its format if it has a heading.
    fn read(&mut self) -> io::Result<Option<u64>> {
        let (mut reader, mut line) = (BufReader::new(&self.file), Vec::new());
        let mut end = (&mut reader).take(MAX_HEADING).read_until(b'\n', &mut line)? as u64;
        if line.is_empty() {
            self.salt = sandaudit_witness::fresh_token().as_str().into();
            self.append(&Heading { sandaudit_batch: FORMAT, salt: self.salt.clone() })?;
            return Ok(Some(FORMAT));
        }
        let heading: Value = serde_json::from_slice(&line).unwrap_or_default();
        let format = heading["sandaudit_batch"].as_u64();
        if format != Some(FORMAT) {
            return Ok(format);
        }
        self.salt = heading["salt"].as_str().unwrap_or_default().into();
        let mut is_torn = !line.ends_with(b"\n");
        loop {
            line.clear();
            let length = (&mut reader).take(LARGEST_FILE).read_until(b'\n', &mut line)?;
            if length == 0 {
                break;
            }
            // A line that a kill cut short is passed over, and its audit is done again.
            if let Ok(Line { key, report: serde::de::IgnoredAny }) = serde_json::from_slice(&line) {
                self.places.insert(key, (end, length));
            }
            (end, is_torn) = (end + length as u64, !line.ends_with(b"\n"));
        }
        if is_torn {
            (&self.file).write_all(b"\n")?;
        }
        Ok(format)
    }

    pub(super) fn get(&self, key: &str) -> Option<Report> {
        let (start, length) = *self.places.get(key)?;
        let mut line = vec![0; length];
        self.file.read_exact_at(&mut line, start).ok()?;
        let Line::<Value> { report, .. } = serde_json::from_slice(&line).ok()?;
        Report::from_json(&report.to_string()).ok()
    }

    /// One thread at a time may call it.
    pub(super) fn add(&self, key: String, report: &Report) -> io::Result<()> {
        self.append(&Line { key, report })
    }

    fn append(&self, line: &impl Serialize) -> io::Result<()> {
        (&self.file).write_all((serde_json::to_string(line)? + "\n").as_bytes())
    }

    /// Removes the file, unless its path leads to another by now.
    pub fn remove(self) {
        let inode = |found: fs::Metadata| (found.dev(), found.ino());
        if fs::symlink_metadata(&self.path).map(inode).ok() == self.file.metadata().map(inode).ok()
        {
            let _ = fs::remove_file(&self.path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = include_str!("../../../../tests/fixtures/batch-1.jsonl");

    #[test]
    fn a_file_of_format_1_opens_even_if_a_kill_tore_its_last_line() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("state");
        let first: Line<Report> = serde_json::from_str(SAMPLE.lines().nth(1).unwrap()).unwrap();
        fs::write(&path, format!("{SAMPLE}{{\"key\":\"torn\",\"report\":{{\"form")).unwrap();
        let saved = SavedResults::open(&path).unwrap();
        assert_eq!(
            (saved.get(&first.key).as_ref(), saved.get("torn")),
            (Some(&first.report), None)
        );
        assert!(
            SavedResults::open(&path)
                .is_err_and(|error| error.to_string().contains("another batch"))
        );
        saved.add("later".into(), &first.report).unwrap();
        saved.file.unlock().unwrap();
        let saved = SavedResults::open(&path).unwrap();
        assert_eq!(saved.get("later"), Some(first.report));
        saved.remove();
        assert!(!path.exists());
    }

    #[test]
    fn a_file_of_another_kind_is_left_as_it_is() {
        let directory = tempfile::tempdir().unwrap();
        let (path, link) = (directory.path().join("notes"), directory.path().join("link"));
        std::os::unix::fs::symlink(&path, &link).unwrap();
        for text in ["image-1\nimage-2", "{\"sandaudit_batch\": 2}\n"] {
            fs::write(&path, text).unwrap();
            assert!([&path, &link].iter().all(|path| SavedResults::open(path).is_err()));
            assert_eq!(fs::read_to_string(&path).unwrap(), text);
        }
    }
}
