//! System V shared memory, as a decoy and as a thing to look for.

use nix::errno::Errno;

use crate::{
    Result,
    gate::{Gate, Knock, NONE},
    guard::call,
};

/// `shmat` reaches a segment even where `shmctl` is blocked.
pub const ATTACH: Gate = Gate(&[Knock::new("shmat", libc::SYS_shmat, &[NONE])]);

/// Makes an empty segment that anybody may read, and that ends with this process, however it ends.
pub fn plant_segment(size: usize) -> Result<i32> {
    // SAFETY: `shmget` takes only integers.
    let id =
        call("shmget", || Errno::result(unsafe { libc::shmget(libc::IPC_PRIVATE, size, 0o444) }))?;
    // SAFETY: the kernel picks the address, and the mapping is never used.
    let attach =
        || Errno::result(unsafe { libc::shmat(id, std::ptr::null(), libc::SHM_RDONLY) } as isize);
    let attached = call("shmat", attach);
    call("shmctl", || {
        // SAFETY: `IPC_RMID` takes no structure. The segment lasts for as long as it is attached.
        Errno::result(unsafe { libc::shmctl(id, libc::IPC_RMID, std::ptr::null_mut()) })
    })?;
    attached.map(|_| id)
}

pub fn segment_size(id: i32) -> Result<u64> {
    // SAFETY: `shmid_ds` is plain integers, for which zero is valid.
    let mut status: libc::shmid_ds = unsafe { std::mem::zeroed() };
    // SAFETY: `IPC_STAT` writes one `shmid_ds`.
    call("shmctl", || Errno::result(unsafe { libc::shmctl(id, libc::IPC_STAT, &raw mut status) }))?;
    Ok(status.shm_segsz as u64)
}
