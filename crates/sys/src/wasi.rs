//! The calls of WASI preview 1 that std leaves out, and the sockets that WasmEdge adds to it.

use std::{io, net::SocketAddr};

#[repr(C)]
struct Buffer {
    start: *const u8,
    length: usize,
}

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    fn fd_prestat_get(fd: u32, kind_and_length: *mut [usize; 2]) -> i32;
    fn fd_prestat_dir_name(fd: u32, name: *mut u8, length: usize) -> i32;
    safe fn fd_fdstat_set_flags(fd: u32, flags: u32) -> i32;
    fn fd_write(fd: u32, buffers: *const Buffer, count: usize, written: *mut usize) -> i32;
    fn sock_open(family: u32, kind: u32, fd: *mut u32) -> i32;
    fn sock_connect(fd: u32, address: *const Buffer, port: u32) -> i32;
}

const FIRST_PREOPEN: u32 = 3;
const NONBLOCK: u32 = 4;

fn checked(errno: i32) -> io::Result<()> {
    if errno == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(errno)) }
}

/// The names of the preopened directories.
pub fn preopens() -> Vec<String> {
    let name = |fd| {
        let mut prestat = [0; 2];
        // SAFETY: a prestat is a tag and a length, which is what the array has room for.
        checked(unsafe { fd_prestat_get(fd, &mut prestat) }).ok()?;
        let mut name = vec![0; prestat[1]];
        // SAFETY: the pointer and the length are the vector's.
        checked(unsafe { fd_prestat_dir_name(fd, name.as_mut_ptr(), name.len()) }).ok()?;
        Some(String::from_utf8_lossy(&name).trim_end_matches('\0').to_owned())
    };
    (FIRST_PREOPEN..).map_while(name).collect()
}

/// A socket that does not block. A module that uses one loads only in WasmEdge.
pub struct EdgeSocket(u32);

impl EdgeSocket {
    pub fn open(peer: SocketAddr, is_stream: bool) -> io::Result<Self> {
        let (family, mut fd) = (if peer.is_ipv4() { 1 } else { 2 }, 0);
        // SAFETY: the call writes one descriptor.
        checked(unsafe { sock_open(family, 1 + u32::from(is_stream), &mut fd) })?;
        checked(fd_fdstat_set_flags(fd, NONBLOCK)).map(|()| Self(fd))
    }

    pub fn connect(&self, peer: SocketAddr) -> io::Result<()> {
        let octets = match peer {
            SocketAddr::V4(peer) => peer.ip().octets().to_vec(),
            SocketAddr::V6(peer) => peer.ip().octets().to_vec(),
        };
        let address = Buffer { start: octets.as_ptr(), length: octets.len() };
        // SAFETY: the buffer describes the vector, which outlives the call.
        checked(unsafe { sock_connect(self.0, &address, peer.port().into()) })
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let buffer = Buffer { start: bytes.as_ptr(), length: bytes.len() };
        // SAFETY: the one buffer describes the slice, and the call writes one length.
        checked(unsafe { fd_write(self.0, &buffer, 1, &mut 0) })
    }
}
