//! stat(2) and statfs(2).

use std::{
    ffi::CStr,
    os::fd::{AsRawFd, BorrowedFd},
    path::Path,
};

use nix::{
    errno::Errno,
    fcntl::{AT_FDCWD as CWD, AtFlags, OFlag},
    unistd::AccessFlags,
};
use sandaudit_model::{Stamp, Storage};

use super::{Metadata, access::with_c_path, inode::kind};
use crate::{
    Failed, Result,
    guard::{OrSibling, call},
};

/// Calls `stat`, which follows symlinks.
pub fn metadata(path: impl AsRef<Path>) -> Result<Metadata> {
    look_up(CWD, path.as_ref(), AtFlags::empty())
}

/// Calls `fstatat` with `AT_SYMLINK_NOFOLLOW`.
pub fn metadata_at(dir: BorrowedFd, path: &Path) -> Result<Metadata> {
    look_up(dir, path, AtFlags::AT_SYMLINK_NOFOLLOW)
}

pub fn metadata_of(file: BorrowedFd) -> Result<Metadata> {
    look_up(file, Path::new(""), AtFlags::AT_EMPTY_PATH)
}

/// How many names a file has.
pub fn link_count(dir: BorrowedFd, path: &Path) -> Result<u64> {
    let ask = || nix::sys::stat::fstatat(dir, path, AtFlags::AT_SYMLINK_NOFOLLOW);
    call("newfstatat", ask).map(|raw| raw.st_nlink as _)
}

fn look_up(dir: BorrowedFd, path: &Path, flags: AtFlags) -> Result<Metadata> {
    if let Some(metadata) = super::untouched(path, !flags.contains(AtFlags::AT_SYMLINK_NOFOLLOW))? {
        return Ok(metadata);
    }
    with_c_path(path, |name| ask(dir, name, flags)).map_err(|failed| {
        // Under a seccomp filter, another call can still tell that the file is missing.
        let named = failed.may_be_filter() && !path.as_os_str().is_empty();
        let exists = named.then(|| super::access_at(dir, path, AccessFlags::F_OK));
        exists.and_then(Result::err).filter(Failed::is_absent).unwrap_or(failed)
    })
}

fn ask(dir: BorrowedFd, name: &CStr, flags: AtFlags) -> Result<Metadata> {
    let (dir, flags) = (dir.as_raw_fd(), flags.bits());
    let classic = call("newfstatat", || {
        // SAFETY: `stat` is plain integers, for which zero is valid.
        let mut raw: libc::stat = unsafe { std::mem::zeroed() };
        // SAFETY: on 64-bit Linux `libc::stat` is the kernel's structure, and `name` is a C string.
        Errno::result(unsafe {
            libc::syscall(libc::SYS_newfstatat, dir, name.as_ptr(), &raw mut raw, flags)
        })?;
        Ok(Metadata {
            kind: kind(raw.st_mode),
            mode: raw.st_mode & 0o7777,
            owner: raw.st_uid,
            group: raw.st_gid,
            size: raw.st_size as u64,
            device: raw.st_dev,
            inode: raw.st_ino,
            node: (libc::major(raw.st_rdev), libc::minor(raw.st_rdev)),
            modified: Stamp { seconds: raw.st_mtime, nanoseconds: raw.st_mtime_nsec },
            changed: Stamp { seconds: raw.st_ctime, nanoseconds: raw.st_ctime_nsec },
        })
    });
    classic.or_sibling(|| {
        let mut raw = Statx::default();
        // `newfstatat` implies this flag, and gVisor rejects it there.
        let flags = flags | libc::AT_NO_AUTOMOUNT;
        call("statx", || {
            // SAFETY: `Statx` has the kernel's layout and size, and `name` is a C string.
            Errno::result(unsafe {
                libc::syscall(libc::SYS_statx, dir, name.as_ptr(), flags, 0x7ff, &raw mut raw)
            })
        })?;
        let stamp =
            |(seconds, nanoseconds): (i64, u32)| Stamp { seconds, nanoseconds: nanoseconds.into() };
        let [_, _, changed, modified] = raw.times.map(|time| stamp((time.0, time.1)));
        Ok(Metadata {
            kind: kind(raw.mode.into()),
            mode: u32::from(raw.mode) & 0o7777,
            owner: raw.owner,
            group: raw.group,
            size: raw.size,
            device: libc::makedev(raw.device[0], raw.device[1]),
            inode: raw.inode,
            node: raw.node.into(),
            modified,
            changed,
        })
    })
}

/// `struct statx`, which the `libc` crate does not offer for musl.
#[derive(Default)]
#[repr(C)]
struct Statx {
    _head: [u32; 5],
    owner: u32,
    group: u32,
    mode: u16,
    inode: u64,
    size: u64,
    _blocks: [u64; 2],
    times: [StatxTime; 4],
    node: [u32; 2],
    device: [u32; 2],
    _tail: [u64; 14],
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct StatxTime(i64, u32);

const _: () = assert!(size_of::<Statx>() == 256);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Volume {
    pub storage: Storage,
    pub read_only: bool,
    pub no_exec: bool,
    pub no_setuid: bool,
    pub no_devices: bool,
    /// In bytes. Zero where the file system states none.
    pub capacity: u64,
    pub free: u64,
}

fn statfs(path: &Path) -> Result<nix::sys::statfs::Statfs> {
    use nix::sys::statfs;
    let path = super::untouched(path, true)?.and(path.parent()).unwrap_or(path);
    let path = &*super::reachable(path);
    call("statfs", || statfs::statfs(path)).or_sibling(|| {
        let file = call("open(O_PATH)", || {
            nix::fcntl::open(path, OFlag::O_PATH, nix::sys::stat::Mode::empty())
        })?;
        call("fstatfs", || statfs::fstatfs(&file))
    })
}

pub fn volume(path: &Path) -> Result<Volume> {
    use nix::sys::statvfs::FsFlags;
    let raw = statfs(path)?;
    let in_bytes = |blocks: u64| blocks.saturating_mul(raw.block_size() as u64);
    Ok(Volume {
        storage: storage(raw.filesystem_type().0 as u32),
        read_only: raw.flags().contains(FsFlags::ST_RDONLY),
        no_exec: raw.flags().contains(FsFlags::ST_NOEXEC),
        no_setuid: raw.flags().contains(FsFlags::ST_NOSUID),
        no_devices: raw.flags().contains(FsFlags::ST_NODEV),
        capacity: in_bytes(raw.blocks()),
        free: in_bytes(raw.blocks_available()),
    })
}

/// What a write does on a file system of [`Storage::Kernel`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelFs {
    /// It makes or changes a named object, which lasts as a file does.
    Objects,
    /// It configures the kernel or the firmware. Even opening a file may have an effect.
    Controls,
    /// That depends on the file, as in `/proc`.
    Mixed,
}

pub fn kernel_fs(path: &Path) -> Result<Option<KernelFs>> {
    Ok(kernel_fs_of(statfs(path)?.filesystem_type().0 as u32))
}

fn kernel_fs_of(magic: u32) -> Option<KernelFs> {
    Some(match magic {
        // mqueue and hugetlbfs.
        0x19800202 | 0x958458f6 => KernelFs::Objects,
        // debugfs, tracefs, bpf, binfmt_misc, pstore, efivarfs and configfs.
        0x64626720 | 0x74726163 | 0xcafe4a11 | 0x42494e4d | 0x6165676c | 0xde5e81e4
        | 0x62656570 => KernelFs::Controls,
        // proc, sysfs, cgroup, cgroup2, devpts, securityfs, selinuxfs, fusectl, nsfs and autofs.
        0x9fa0 | 0x62656572 | 0x27e0eb | 0x63677270 | 0x1cd1 | 0x73636673 | 0xf97cff8c
        | 0x65735543 | 0x6e736673 | 0x0187 => KernelFs::Mixed,
        _ => return None,
    })
}

fn storage(magic: u32) -> Storage {
    const TMPFS: u32 = 0x0102_1994;
    const RAMFS: u32 = 0x8584_58f6;
    const OVERLAY: u32 = 0x794c_7630;
    match magic {
        TMPFS | RAMFS => Storage::Memory,
        OVERLAY => Storage::Overlay,
        _ if kernel_fs_of(magic).is_some() => Storage::Kernel,
        _ => Storage::Other,
    }
}

#[cfg(test)]
mod tests {
    use sandaudit_model::Resume;

    use super::{super::Kind, *};

    #[test]
    fn statx_stands_in_for_a_blocked_stat() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), "12345").unwrap();
        let classic = metadata(file.path()).unwrap();
        let lethal = ["newfstatat".to_owned()].into();
        crate::guard::configure(&Resume { lethal, ..Resume::default() }, drop);
        assert_eq!(metadata(file.path()).unwrap(), classic);
        assert_eq!((classic.kind, classic.size), (Kind::File, 5));
    }
}
