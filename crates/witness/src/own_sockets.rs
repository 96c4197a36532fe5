//! The sockets on which this process's witnesses listen, so that audits which run side by side do
//! not take them for the host's.

use std::{
    collections::BTreeSet,
    fs::File,
    io,
    os::{fd::OwnedFd, unix::fs::MetadataExt},
    sync::{Mutex, PoisonError},
};

use socket2::Socket;

/// By inode, which unlike a port is not given to the next socket.
static INODES: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

/// Call it before the socket listens.
pub(crate) fn add(socket: &Socket) -> io::Result<()> {
    let inode = File::from(OwnedFd::from(socket.try_clone()?)).metadata()?.ino();
    INODES.lock().unwrap_or_else(PoisonError::into_inner).insert(inode);
    Ok(())
}

/// Whether the socket with this inode is, or was, a witness's of this process.
pub fn is_own_socket(inode: u64) -> bool {
    INODES.lock().unwrap_or_else(PoisonError::into_inner).contains(&inode)
}
