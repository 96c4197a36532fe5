//! What `stat` says of a file.

use sandaudit_model::Stamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Metadata {
    pub kind: Kind,
    /// The permission bits, with setuid, setgid and sticky.
    pub mode: u32,
    pub owner: u32,
    pub group: u32,
    pub size: u64,
    pub device: u64,
    pub inode: u64,
    /// For a device node, the major and minor number that it stands for.
    pub node: (u32, u32),
    pub modified: Stamp,
    pub changed: Stamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Link,
    Socket,
    Fifo,
    Character,
    Block,
    /// An anonymous inode, such as an eventfd.
    Anonymous,
}

impl Metadata {
    pub fn is_null_device(&self) -> bool {
        self.kind == Kind::Character && self.node == (1, 3)
    }

    /// Whether it is `/dev/null`, `zero`, `full`, `random`, `urandom`, or an overlay's whiteout.
    #[doc(hidden)]
    pub fn is_harmless_device(&self) -> bool {
        self.kind == Kind::Character && matches!(self.node, (1, 3 | 5 | 7..=9) | (0, 0))
    }

    /// Whether the sticky bit is set, which marks a directory for temporary files.
    pub fn is_sticky(&self) -> bool {
        self.mode & libc::S_ISVTX != 0
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        (self.device, self.inode) == (other.device, other.inode)
    }
}

pub(super) fn kind(mode: u32) -> Kind {
    match mode & libc::S_IFMT {
        libc::S_IFREG => Kind::File,
        libc::S_IFDIR => Kind::Folder,
        libc::S_IFLNK => Kind::Link,
        libc::S_IFSOCK => Kind::Socket,
        libc::S_IFIFO => Kind::Fifo,
        libc::S_IFCHR => Kind::Character,
        libc::S_IFBLK => Kind::Block,
        _ => Kind::Anonymous,
    }
}
