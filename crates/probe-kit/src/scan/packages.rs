//! Which files the distribution installed, by the database of dpkg or of apk.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hasher},
    os::unix::ffi::OsStrExt,
    path::Path,
};

use sandaudit_sys::fs;

const DPKG: &str = "/var/lib/dpkg/info";
const APK: &str = "/lib/apk/db/installed";
const MAX_LIST_BYTES: usize = 32 << 20;

/// For a hash of each path, the second at which it was installed. A list that cannot be read only
/// leaves more files to be searched.
#[derive(Default)]
pub(crate) struct Packages(BTreeMap<u64, i64>);

impl Packages {
    pub fn load() -> Self {
        let mut packages = Self::default();
        let names = fs::list(DPKG).unwrap_or_default();
        for name in names.iter().filter(|name| name.as_bytes().ends_with(b".list")) {
            let Some((list, time)) = read(&Path::new(DPKG).join(name)) else { continue };
            list.split(|byte| *byte == b'\n').for_each(|path| packages.add(path, time));
        }
        if let Some((list, time)) = read(APK.as_ref()) {
            packages.add_from_apk(&list, time);
        }
        packages
    }

    fn add_from_apk(&mut self, list: &[u8], time: i64) {
        let mut dir = &[][..];
        for line in list.split(|byte| *byte == b'\n') {
            match line {
                [b'F', b':', path @ ..] => dir = path,
                [b'R', b':', name @ ..] => self.add(&[b"/", dir, b"/", name].concat(), time),
                _ => {}
            }
        }
    }

    fn add(&mut self, path: &[u8], time: i64) {
        self.0.insert(key(path), time);
    }

    pub fn is_in_view(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn installed_at(&self, path: &[u8]) -> Option<i64> {
        self.0.get(&key(path)).copied()
    }
}

fn read(list: &Path) -> Option<(Vec<u8>, i64)> {
    let time = fs::metadata(list).ok()?.modified.seconds;
    Some((fs::read_start(list, MAX_LIST_BYTES).ok()?, time))
}

/// A package may list `/lib/x`, which is `/usr/lib/x` where `/usr` is merged.
fn key(path: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(path.strip_prefix(b"/usr").unwrap_or(path));
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn apk_lists_files_under_their_directories() {
        let mut packages = Packages::default();
        packages.add_from_apk(b"P:a\nF:lib\nR:one\nZ:Q1\nF:etc/a\nR:two\n", 7);
        let found = ["/usr/lib/one", "/etc/a/two", "/lib/two"]
            .map(|it| packages.installed_at(it.as_bytes()));
        assert_eq!(found, [Some(7), Some(7), None]);
    }
}
