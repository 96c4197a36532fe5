//! Sockets and interfaces.

use std::{
    io::IoSlice,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    os::fd::BorrowedFd,
    time::Duration,
};

pub use nix::poll::{PollFd, PollFlags};
use nix::{errno::Errno, poll::PollTimeout, sys::socket::SockaddrStorage};
use sandaudit_model::wire::VsockSupport;
pub use socket2::{SockAddr, Socket};

use crate::{
    Result,
    guard::{OrSibling, call, call_io},
};

/// The arguments of socket(2). A seccomp filter can read them, so each kind has its own name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SocketKind {
    pub name: &'static str,
    domain: i32,
    socket_type: i32,
    protocol: i32,
}

impl SocketKind {
    pub const TCP4: Self = Self::new("socket(TCP)", libc::AF_INET, libc::SOCK_STREAM, 0);
    pub const TCP6: Self = Self::new("socket(TCP6)", libc::AF_INET6, libc::SOCK_STREAM, 0);
    pub const UDP4: Self = Self::new("socket(UDP)", libc::AF_INET, libc::SOCK_DGRAM, 0);
    pub const UDP6: Self = Self::new("socket(UDP6)", libc::AF_INET6, libc::SOCK_DGRAM, 0);
    pub const PING4: Self = Self::new("socket(ICMP)", libc::AF_INET, libc::SOCK_DGRAM, 1);
    pub const PING6: Self = Self::new("socket(ICMP6)", libc::AF_INET6, libc::SOCK_DGRAM, 58);
    pub const RAW4: Self = Self::new("socket(raw ICMP)", libc::AF_INET, libc::SOCK_RAW, 1);
    pub const RAW6: Self = Self::new("socket(raw ICMP6)", libc::AF_INET6, libc::SOCK_RAW, 58);
    pub const UNIX: Self = Self::new("socket(AF_UNIX)", libc::AF_UNIX, libc::SOCK_STREAM, 0);
    #[doc(hidden)]
    pub const UNIX_DATAGRAMS: Self =
        Self::new("socket(AF_UNIX, SOCK_DGRAM)", libc::AF_UNIX, libc::SOCK_DGRAM, 0);
    #[doc(hidden)]
    pub const UNIX_PACKETS: Self =
        Self::new("socket(AF_UNIX, SOCK_SEQPACKET)", libc::AF_UNIX, libc::SOCK_SEQPACKET, 0);
    /// With protocol 0, it receives nothing.
    pub const PACKET: Self = Self::new("socket(AF_PACKET)", libc::AF_PACKET, libc::SOCK_RAW, 0);
    pub const CRYPTO: Self = Self::new("socket(AF_ALG)", libc::AF_ALG, libc::SOCK_SEQPACKET, 0);
    pub const VSOCK: Self = Self::new("socket(AF_VSOCK)", libc::AF_VSOCK, libc::SOCK_STREAM, 0);
    /// Type 15 is invalid, and the kernel says `EINVAL` before it would load the family's module.
    #[doc(hidden)]
    pub const VSOCK_CONTROL: Self = Self { socket_type: 15, ..Self::VSOCK };

    const fn new(name: &'static str, domain: i32, socket_type: i32, protocol: i32) -> Self {
        Self { name, domain, socket_type, protocol }
    }

    /// Opens a non-blocking socket.
    pub fn open(self) -> Result<Socket> {
        let socket_type = self.socket_type | libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC;
        call_io(self.name, || {
            Socket::new_raw(self.domain.into(), socket_type.into(), Some(self.protocol.into()))
        })
    }
}

/// Makes one end of a pair of Unix datagram sockets, which can be connected elsewhere like any other.
#[doc(hidden)]
pub fn datagram_pair() -> Result<Socket> {
    let socket_type = libc::SOCK_DGRAM | libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC;
    call_io("socketpair", || Socket::pair_raw(libc::AF_UNIX.into(), socket_type.into(), None))
        .map(|(socket, _)| socket)
}

/// Whether vsock is loaded and leads out of a network namespace. `setting` is `ns_mode` for the
/// caller's own, and `child_ns_mode` for those that it makes. `None` without `/proc`.
pub fn offers_vsock(setting: &str) -> Option<bool> {
    vsock_support(setting).ok().map(|support| support == VsockSupport::Global)
}

/// Reads vsock's state from `/proc`, with no socket. `setting` is as for
/// [`offers_vsock`].
#[doc(hidden)]
pub fn vsock_support(setting: &str) -> Result<VsockSupport> {
    let sysctl = |name: &str| match crate::fs::read_text(format!("/proc/sys/{name}")) {
        // The kernel lacks the setting, unless all settings are hidden.
        Err(failed) if failed.is_absent() => {
            crate::fs::metadata("/proc/sys/kernel/hostname").map(|_| None)
        }
        read => read.map(|text| Some(text.trim().to_owned())),
    };
    let protocols = crate::fs::read_text("/proc/net/protocols")?;
    if protocols.is_empty() {
        // The kernel always writes a heading, so the file is masked.
        return Err(crate::Failed::new("read", Errno::ENODATA));
    }
    Ok(if protocols.contains("VSOCK") {
        let is_local = sysctl(&format!("net/vsock/{setting}"))?.is_some_and(|mode| mode == "local");
        if is_local { VsockSupport::Local } else { VsockSupport::Global }
    } else {
        let can_load = sysctl("kernel/modules_disabled")?.is_some_and(|disabled| disabled != "1");
        if can_load { VsockSupport::OnDemand } else { VsockSupport::Missing }
    })
}

/// Whether opening a crypto socket would load a module. `None` without `/proc`.
pub fn would_load_crypto() -> Option<bool> {
    crate::fs::metadata("/proc/self").ok()?;
    let is_loaded =
        crate::fs::read_text("/proc/net/protocols").is_ok_and(|table| table.contains("\nALG "));
    let loads_modules = crate::fs::read_text("/proc/sys/kernel/modules_disabled")
        .map_or_else(|failed| failed.is_fault(), |disabled| disabled.trim() == "0");
    Some(!is_loaded && loads_modules)
}

/// Starts to connect. A connection that is under way counts as success.
pub fn connect(socket: &Socket, to: &SockAddr) -> Result<()> {
    match call_io("connect", || socket.connect(to)) {
        Err(failed) if failed.is(Errno::EINPROGRESS) => Ok(()),
        other => other,
    }
}

/// Opens a TCP connection, or fails with ETIMEDOUT after `timeout`.
pub fn dial(to: std::net::SocketAddr, timeout: Duration) -> Result<Socket> {
    let socket = if to.is_ipv4() { SocketKind::TCP4 } else { SocketKind::TCP6 }.open()?;
    connect(&socket, &to.into())?;
    let mut watched = [PollFd::new(std::os::fd::AsFd::as_fd(&socket), PollFlags::POLLOUT)];
    poll(&mut watched, timeout)?;
    let error = match watched[0].any() {
        Some(false) => Some(libc::ETIMEDOUT),
        _ => call_io("getsockopt", || socket.take_error())?.and_then(|error| error.raw_os_error()),
    };
    error.map_or(Ok(socket), |number| Err(crate::Failed::new("connect", Errno::from_raw(number))))
}

/// Sends with `MSG_NOSIGNAL`. `to` is for a datagram socket that is not connected.
pub fn send(socket: &Socket, bytes: &[u8], to: Option<&SockAddr>) -> Result<usize> {
    let quiet = libc::MSG_NOSIGNAL;
    call_io("sendto", || match to {
        Some(to) => socket.send_to_with_flags(bytes, to, quiet),
        None => socket.send_with_flags(bytes, quiet),
    })
    .or_sibling(|| {
        let parts = [IoSlice::new(bytes)];
        call_io("sendmsg", || match to {
            Some(to) => socket.send_to_vectored_with_flags(&parts, to, quiet),
            None => socket.send_vectored_with_flags(&parts, quiet),
        })
    })
}

pub fn poll(descriptors: &mut [PollFd], timeout: Duration) -> Result<()> {
    let rounded_up = PollTimeout::try_from(timeout + Duration::from_micros(999));
    call("poll", || nix::poll::poll(descriptors, rounded_up.unwrap_or(PollTimeout::MAX)))
        .or_sibling(|| call("ppoll", || nix::poll::ppoll(descriptors, Some(timeout.into()), None)))
        .map(drop)
}

/// Polls a file descriptor, and returns whether it became readable or was closed in time.
pub fn wait_readable(descriptor: BorrowedFd, timeout: Duration) -> Result<bool> {
    let mut watched = [PollFd::new(descriptor, PollFlags::POLLIN)];
    poll(&mut watched, timeout)?;
    Ok(watched[0].any().unwrap_or(true))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub interface: String,
    pub address: IpAddr,
    mask: Option<IpAddr>,
    pub on_loopback: bool,
}

impl Address {
    /// Whether `other` is on this address's own link.
    pub fn is_beside(&self, other: IpAddr) -> bool {
        match (self.address, self.mask, other) {
            (IpAddr::V4(own), Some(IpAddr::V4(mask)), IpAddr::V4(to)) => own & mask == to & mask,
            (IpAddr::V6(own), Some(IpAddr::V6(mask)), IpAddr::V6(to)) => own & mask == to & mask,
            _ => false,
        }
    }

    /// The address at `index` in its subnet.
    #[doc(hidden)]
    pub fn in_subnet(&self, index: u8) -> Option<IpAddr> {
        match (self.address, self.mask?) {
            (IpAddr::V4(own), IpAddr::V4(mask)) => {
                Some((own & mask | Ipv4Addr::from_bits(index.into())).into())
            }
            (IpAddr::V6(own), IpAddr::V6(mask)) => {
                Some((own & mask | Ipv6Addr::from_bits(index.into())).into())
            }
            _ => None,
        }
    }
}

/// Lists the addresses of the interfaces that are up.
pub fn addresses() -> Result<Vec<Address>> {
    use nix::net::if_::InterfaceFlags;
    let ip = |address: Option<SockaddrStorage>| {
        let address = address?;
        let four = address.as_sockaddr_in().map(|address| IpAddr::V4(address.ip()));
        four.or_else(|| address.as_sockaddr_in6().map(|address| IpAddr::V6(address.ip())))
    };
    let interfaces = call("getifaddrs", nix::ifaddrs::getifaddrs)?;
    let up = interfaces.filter(|interface| interface.flags.contains(InterfaceFlags::IFF_UP));
    let addresses = up.filter_map(|interface| {
        Some(Address {
            address: ip(interface.address)?,
            mask: ip(interface.netmask),
            on_loopback: interface.flags.contains(InterfaceFlags::IFF_LOOPBACK),
            interface: interface.interface_name,
        })
    });
    Ok(addresses.collect())
}

/// Whether any interface but loopback is up, with an address or without.
#[doc(hidden)]
pub fn has_outward_interface() -> Result<bool> {
    use nix::net::if_::InterfaceFlags;
    let mut flags = call("getifaddrs", nix::ifaddrs::getifaddrs)?.map(|interface| interface.flags);
    Ok(flags.any(|flags| {
        flags.contains(InterfaceFlags::IFF_UP) && !flags.contains(InterfaceFlags::IFF_LOOPBACK)
    }))
}

/// The index of an interface, which is the scope of a link-local address on it.
#[doc(hidden)]
pub fn interface_index(name: &str) -> Result<u32> {
    call("if_nametoindex", || nix::net::if_::if_nametoindex(name))
}

/// Lists the next hops of the default routes in one IP version, except link-local IPv6 ones.
#[doc(hidden)]
pub fn default_gateways(ipv4: bool) -> Result<Vec<IpAddr>> {
    let table =
        crate::fs::read_text(if ipv4 { "/proc/net/route" } else { "/proc/net/ipv6_route" })?;
    Ok(table.lines().filter_map(default_gateway).collect())
}

#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub to: IpAddr,
    pub prefix: u8,
    pub has_gateway: bool,
    pub interface: String,
}

/// Lists the main table's routes in one IP version, apart from loopback's and those that reject.
#[doc(hidden)]
pub fn routes(ipv4: bool) -> Result<Vec<Route>> {
    let table =
        crate::fs::read_text(if ipv4 { "/proc/net/route" } else { "/proc/net/ipv6_route" })?;
    Ok(table.lines().filter_map(route).collect())
}

fn route(line: &str) -> Option<Route> {
    let hex = |text| u32::from_str_radix(text, 16).ok();
    let (to, prefix, flags, interface) = match line.split_whitespace().collect::<Vec<_>>()[..] {
        [interface, to, _, flags, _, _, _, mask, _, _, _] => {
            (IpAddr::from(hex(to)?.to_ne_bytes()), hex(mask)?.count_ones(), hex(flags)?, interface)
        }
        [to, prefix, _, _, _, _, _, _, flags, interface] => {
            let to = Ipv6Addr::from_bits(u128::from_str_radix(to, 16).ok()?);
            (to.into(), hex(prefix)?, hex(flags)?, interface)
        }
        _ => return None,
    };
    let has = |flag: u16| flags & u32::from(flag) != 0;
    let (prefix, has_gateway) = (prefix as u8, has(libc::RTF_GATEWAY));
    (interface != "lo" && interface != "*" && !has(libc::RTF_REJECT)).then(|| Route {
        to,
        prefix,
        has_gateway,
        interface: interface.into(),
    })
}

fn default_gateway(route: &str) -> Option<IpAddr> {
    let gateway = match route.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "00000000", hop, _, _, _, _, "00000000", ..] => {
            IpAddr::from(u32::from_str_radix(hop, 16).ok()?.to_ne_bytes())
        }
        [_, "00", _, _, hop, ..] => {
            let hop = Ipv6Addr::from_bits(u128::from_str_radix(hop, 16).ok()?);
            (!hop.is_unicast_link_local()).then_some(hop)?.into()
        }
        _ => return None,
    };
    (!gateway.is_unspecified()).then_some(gateway)
}
