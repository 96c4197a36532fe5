//! What a server needs to know of its sockets and its limits. The probe makes none of these calls.

use std::{
    io,
    os::fd::{AsRawFd, BorrowedFd},
};

use nix::sys::resource::{Resource, getrlimit, setrlimit};

const SO_MEMINFO: i32 = 55;
const SK_MEMINFO_DROPS: usize = 8;

/// How many datagrams, or attempts to connect, the kernel has dropped at this socket.
pub fn drops(socket: BorrowedFd) -> io::Result<u32> {
    let mut counters = [0_u32; SK_MEMINFO_DROPS + 1];
    let mut size = size_of_val(&counters) as libc::socklen_t;
    let (socket, buffer) = (socket.as_raw_fd(), counters.as_mut_ptr().cast());
    // SAFETY: the kernel writes at most `size` bytes, which is the size of the buffer.
    match unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, SO_MEMINFO, buffer, &mut size) } {
        0 => Ok(counters[SK_MEMINFO_DROPS]),
        _ => Err(io::Error::last_os_error()),
    }
}

/// How many attempts to connect have met a full queue, at any socket of this network namespace.
pub fn overflows() -> Option<u64> {
    let table = std::fs::read_to_string("/proc/net/netstat").ok()?;
    let mut rows =
        table.lines().filter(|row| row.starts_with("TcpExt:")).map(str::split_whitespace);
    let columns: Vec<(&str, &str)> = rows.next()?.zip(rows.next()?).collect();
    let count = |name| columns.iter().find(|column| column.0 == name)?.1.parse::<u64>().ok();
    Some(count("ListenOverflows")? + count("TCPReqQFullDrop")?)
}

pub fn open_file_limit() -> io::Result<u64> {
    Ok(getrlimit(Resource::RLIMIT_NOFILE)?.0)
}

/// Raises the soft `RLIMIT_NOFILE`. Children inherit it, so do not start a sandbox afterwards.
pub fn raise_open_file_limit() -> io::Result<()> {
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    Ok(setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?)
}
