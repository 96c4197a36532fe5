//! The mount table.

use std::{
    ffi::OsString,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
};

use sandaudit_model::sorting;

use crate::{Result, fs};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    pub id: u64,
    parent: u64,
    pub device: u64,
    /// The directory of the file system that is mounted.
    pub root: PathBuf,
    pub point: PathBuf,
    pub kind: String,
    /// The mount's options, then the file system's.
    pub options: Vec<String>,
}

impl Mount {
    pub fn has_option(&self, option: &str) -> bool {
        self.options.iter().any(|other| other == option)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Mounts {
    all: Vec<Mount>,
    /// Indexes into `all`, in the order of the points' bytes.
    by_point: Vec<usize>,
    visible: Vec<usize>,
}

impl Mounts {
    pub fn current() -> Result<Self> {
        fs::read("/proc/self/mountinfo").map(|table| Self::parse(&table))
    }

    /// Parses `/proc/PID/mountinfo`, and skips malformed lines.
    pub fn parse(table: &[u8]) -> Self {
        let all: Vec<Mount> = table.split(|byte| *byte == b'\n').filter_map(parse_line).collect();
        let mut by_point = Vec::from_iter(0..all.len());
        sorting::sort_by_key(&mut by_point, |index| all[*index].point.as_os_str());
        let mounts = Self { all, by_point, visible: Vec::new() };
        let is_on_top = |index: &usize| {
            let mount = &mounts.all[*index];
            mounts.holding(&mount.point).is_some_and(|it| std::ptr::eq(it, mount))
        };
        Self { visible: (0..mounts.all.len()).filter(is_on_top).collect(), ..mounts }
    }

    pub fn all(&self) -> &[Mount] {
        &self.all
    }

    /// The mounts that no other mount covers.
    pub fn visible(&self) -> impl Iterator<Item = &Mount> {
        self.visible.iter().map(|index| &self.all[*index])
    }

    /// The kernel spells each point in one way, so bytes can be compared, which is far faster.
    fn at<'a>(&'a self, point: &Path) -> impl Iterator<Item = &'a Mount> {
        let point = point.as_os_str();
        let first = self.by_point.partition_point(|it| self.all[*it].point.as_os_str() < point);
        let from_there = self.by_point[first..].iter().map(|index| &self.all[*index]);
        from_there.take_while(move |mount| mount.point.as_os_str() == point)
    }

    /// Finds the mount that holds a path with no symlinks. In a chroot there may be none.
    pub fn holding(&self, path: &Path) -> Option<&Mount> {
        let path = PathBuf::from_iter(path.components());
        let along: Vec<&Mount> = path.ancestors().flat_map(|point| self.at(point)).collect();
        let is_top = |mount: &Mount| {
            !along.iter().any(|other| other.id == mount.parent && other.id != mount.id)
        };
        let mut current: Option<&Mount> = None;
        // Of two mounts on one parent, the one nearer the root covers the other.
        for _ in 0..along.len() {
            let on_current = along.iter().filter(|mount| match current {
                Some(current) => mount.parent == current.id && mount.id != current.id,
                None => is_top(mount),
            });
            match on_current.min_by_key(|mount| mount.point.as_os_str().len()) {
                Some(next) => current = Some(next),
                None => break,
            }
        }
        current
    }
}

fn parse_line(line: &[u8]) -> Option<Mount> {
    let fields: Vec<&[u8]> = line.split(|byte| *byte == b' ').collect();
    let text = |index: usize| Some(String::from_utf8_lossy(fields.get(index)?));
    let separator = fields.iter().skip(6).position(|field| *field == b"-")? + 6;
    let numbers = text(2)?;
    let (major, minor) = numbers.split_once(':')?;
    let options = format!("{},{}", text(5)?, text(separator + 3).unwrap_or_default());
    Some(Mount {
        id: text(0)?.parse().ok()?,
        parent: text(1)?.parse().ok()?,
        device: libc::makedev(major.parse().ok()?, minor.parse().ok()?),
        root: unescape(fields[3]),
        point: unescape(fields[4]),
        kind: text(separator + 1)?.into_owned(),
        options: options.split(',').map(str::to_owned).collect(),
    })
}

/// Decodes the octal escapes of spaces, tabs, newlines and backslashes.
fn unescape(mut field: &[u8]) -> PathBuf {
    let mut path = Vec::new();
    while let Some((&first, rest)) = field.split_first() {
        let digits = rest.get(..3).filter(|_| first == b'\\');
        let escaped =
            digits.and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok());
        path.push(escaped.unwrap_or(first));
        field = if escaped.is_some() { &rest[3..] } else { rest };
    }
    OsString::from_vec(path).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_ends_on_the_mount_that_covers_the_others() {
        let mounts = Mounts::parse(
            b"21 20 8:1 /a /home/my\\040files rw - ext4 /dev/sda1 rw\n\
              22 20 0:7 / /home ro shared:1 - tmpfs tmpfs rw\n\
              20 1 0:5 / / rw - overlay overlay rw\n\
              nonsense\n\
              23 22 0:8 / /home rw - tmpfs tmpfs rw\n",
        );
        assert_eq!(mounts.all()[0].point, Path::new("/home/my files"));
        assert_eq!(mounts.holding(Path::new("/home/my files/x")).unwrap().id, 23);
        assert_eq!(mounts.holding(Path::new("/homely")).unwrap().id, 20);
        assert_eq!(mounts.holding(Path::new("//./home/")).unwrap().id, 23);
        assert_eq!(mounts.visible().map(|mount| mount.id).collect::<Vec<_>>(), [20, 23]);
    }
}
