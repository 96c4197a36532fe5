//! Keeps the probe's [memos](sandaudit_model::memo) between audits: a file for each image.
//!
//! Nothing here is an error. An audit that cannot use the cache scans in full.

use std::{
    collections::BTreeSet,
    env,
    fs::{self, DirBuilder, File},
    io::{Read, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::SystemTime,
};

use nix::{
    fcntl::OFlag,
    unistd::{User, geteuid},
};
use sandaudit_launch::{Outside, Stage, Target};
use sandaudit_model::{
    Record, command_log,
    memo::{self, MAX_BYTES, Offer},
    secrets::Redactor,
};

use crate::Audit;

const MAX_MEMOS: usize = 64;
const MAX_FILES: usize = 1000;
const MAX_TOTAL_BYTES: u64 = 64 << 20;

/// The user's own cache. It is not under `~/.cache`, which many sandboxes may write to.
pub fn cache_dir() -> Option<PathBuf> {
    let named = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    // Under sudo, HOME may be another user's.
    let roots = || geteuid().is_root().then(|| User::from_uid(geteuid()).ok()?).flatten();
    let home = || roots().map(|root| root.dir).or_else(env::home_dir);
    Some(named.or_else(|| Some(home()?.join(".local/state")))?.join("sandaudit/scans"))
}

/// The cache's file for the image of one audit.
pub(crate) struct Shelf {
    path: PathBuf,
    image: String,
    old: Vec<u8>,
    new: String,
    pub offer: Offer,
}

impl Shelf {
    /// Puts the image's memos at the end of the staged probe, which must not be running.
    pub fn open(audit: &Audit, target: &Target, stage: &Stage) -> Option<Self> {
        let (dir, image) = (audit.cache.clone()?, target.untouched_image()?);
        let log = |what: &str| command_log::write(&format!("cache: {what}"));
        let digest = image
            .strip_prefix("sha256:")
            .filter(|it| it.bytes().all(|it| it.is_ascii_hexdigit()))?;
        let name = format!("{digest}-{:08x}", crc32fast::hash(audit.probe));
        let mounts = target.topology().mounts;
        let read = move |dir: &Path| {
            let path = private(dir, mounts.iter().map(|(source, _)| source.as_path()))?.join(name);
            Some((read(&path).unwrap_or_default(), path))
        };
        let Ok(Some((old, path))) = audit.wait().on_path(&dir, read) else {
            log(
                "not used: its directory is mounted in the sandbox, is not yours alone, or cannot be made",
            );
            return None;
        };
        let count = old.split(|byte| *byte == b'\n').filter_map(memo::read).count();
        log(&format!("{count} scans of this image's trees are saved"));
        let since = stage.append_to_probe(&old).ok()?;
        Some(Self {
            offer: Offer { length: old.len(), since },
            path,
            image,
            old,
            new: String::new(),
        })
    }

    pub fn take(&mut self, record: &Record) {
        if let Record::Saw(seen) = record {
            self.new += seen.trace.memo.as_deref().unwrap_or_default();
        }
    }

    /// The image's name may have been given to another since the audit began.
    pub fn save(self, audit: &Audit, outside: &Outside, redactor: &Redactor) {
        let ran = outside.engine.as_ref().and_then(|view| view.image_id.as_ref());
        command_log::write(&format!(
            "cache: {} trees were scanned afresh",
            self.new.lines().count()
        ));
        if ran == Some(&self.image) && !self.new.is_empty() {
            let lines = merged(self.new.as_bytes(), &self.old, redactor);
            let _ = audit.wait().run(move || write(&self.path, &lines));
        }
    }
}

/// Makes the directory. `None` if another user, or the sandbox through a mount, could write to it.
fn private<'a>(dir: &Path, mut mounted: impl Iterator<Item = &'a Path>) -> Option<PathBuf> {
    let (above, real) = dir.ancestors().find_map(|it| Some((it, it.canonicalize().ok()?)))?;
    let is_own = |dir: &Path| fs::metadata(dir).ok().filter(|it| it.uid() == geteuid().as_raw());
    is_own(&real)?;
    let dir = real.join(dir.strip_prefix(above).ok()?);
    if mounted.any(|source| dir.starts_with(source) || source.starts_with(&dir)) {
        return None;
    }
    DirBuilder::new().recursive(true).mode(0o700).create(&dir).ok()?;
    (is_own(&dir)?.mode() & 0o077 == 0).then_some(dir)
}

fn read(path: &Path) -> Option<Vec<u8>> {
    let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
    let file = File::options().read(true).custom_flags(flags.bits()).open(path).ok()?;
    // Those that were used longest ago are removed first.
    let _ = file.set_modified(SystemTime::now());
    let mut lines = Vec::new();
    file.take(MAX_BYTES as u64).read_to_end(&mut lines).ok()?;
    Some(lines)
}

/// The newest memo for each key, as many as fit. One with a token in a file's name is left out.
fn merged(new: &[u8], old: &[u8], redactor: &Redactor) -> Vec<u8> {
    let is_plain = |content: &[u8]| {
        let text = String::from_utf8_lossy(content);
        // A path may have a mark before it, with which it would not be taken for a path.
        let mut paths = text.split('\0').filter_map(|it| Some(&it[it.find('/')?..]));
        paths.all(|path| redactor.name(path) == path)
    };
    let memos =
        |lines: &[u8]| Vec::from_iter(lines.split(|it| *it == b'\n').filter_map(memo::read));
    let all = memos(new).into_iter().filter(|(_, content)| is_plain(content)).chain(memos(old));
    let (mut keys, mut lines) = (BTreeSet::new(), Vec::new());
    for (key, content) in all.filter(|(key, _)| keys.insert(*key)).take(MAX_MEMOS) {
        let line = memo::line(key, &content);
        if lines.len() + line.len() <= MAX_BYTES {
            lines.extend(line.bytes());
        }
    }
    lines
}

fn write(path: &Path, lines: &[u8]) -> Option<()> {
    let dir = path.parent()?;
    let mut file = tempfile::NamedTempFile::new_in(dir).ok()?;
    file.write_all(lines).ok()?;
    file.persist(path).ok()?;
    trim(dir, MAX_FILES, MAX_TOTAL_BYTES)
}

fn trim(dir: &Path, max_files: usize, max_bytes: u64) -> Option<()> {
    let described = |entry: fs::DirEntry| {
        let file = entry.metadata().ok()?;
        Some((file.modified().ok()?, file.len(), entry.path()))
    };
    let files = BTreeSet::from_iter(fs::read_dir(dir).ok()?.flatten().filter_map(described));
    let mut bytes = 0;
    for (count, (_, length, path)) in files.iter().rev().enumerate() {
        bytes += length;
        if count >= max_files || bytes > max_bytes {
            let _ = fs::remove_file(path);
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use std::{os::unix::fs::PermissionsExt, time::Duration};

    use super::*;

    #[test]
    fn the_files_that_were_used_longest_ago_are_removed() {
        let dir = tempfile::tempdir().unwrap();
        for age in 0..5 {
            let mut file = File::create(dir.path().join(age.to_string())).unwrap();
            file.write_all(&[0; 10]).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(age * 60)).unwrap();
        }
        read(&dir.path().join("4")).unwrap();
        let left = || {
            let names = fs::read_dir(&dir).unwrap().map(|it| it.unwrap().file_name().into_string());
            BTreeSet::from_iter(names.flatten()).into_iter().collect::<String>()
        };
        trim(dir.path(), 4, 1000);
        assert_eq!(left(), "0124");
        trim(dir.path(), 4, 25);
        assert_eq!(left(), "04");
    }

    #[test]
    fn a_directory_that_others_or_the_sandbox_could_write_is_not_used() {
        let top = tempfile::tempdir().unwrap();
        let (top, dir) = (top.path().canonicalize().unwrap(), top.path().join("a/b"));
        assert_eq!(private(&dir, [top.as_path()].into_iter()), None);
        assert!(!dir.exists());
        assert_eq!(private(&dir, [].into_iter()), Some(top.join("a/b")));
        fs::set_permissions(&dir, fs::Permissions::from_mode(0o770)).unwrap();
        assert_eq!(private(&dir, [].into_iter()), None);
    }

    #[test]
    fn a_marked_path_of_a_distributions_is_kept() {
        let new = memo::line(
            1,
            b"-/usr/lib/x86_64-linux-gnu/perl-base/unicore/To/Cf.pl\0-/etc/gshadow-\0",
        );
        assert_eq!(merged(new.as_bytes(), b"", &Redactor::default()), new.as_bytes());
    }

    #[test]
    fn a_new_memo_replaces_the_old_and_none_keeps_a_token() {
        let token = format!("/app/ghp_{}", "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0eF2hJ4");
        let new = memo::line(1, b"/new") + &memo::line(3, token.as_bytes());
        let old = memo::line(1, b"/old") + "damaged\n" + &memo::line(2, b"/kept");
        let lines = merged(new.as_bytes(), old.as_bytes(), &Redactor::default());
        assert_eq!(lines, (memo::line(1, b"/new") + &memo::line(2, b"/kept")).as_bytes());
    }
}
