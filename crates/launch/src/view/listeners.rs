//! The TCP listeners of a network namespace, from the kernel's tables.

use std::{
    collections::BTreeMap,
    fs, io,
    net::{IpAddr, SocketAddr},
};

use sandaudit_model::briefing::{Owner, Service};
use sandaudit_sys::procfs;

/// In the tables' column `st`.
const LISTENING: &str = "0A";

pub(crate) struct Listener {
    pub address: SocketAddr,
    inode: u64,
}

/// `process` is a PID, or `self`.
pub(crate) fn of(process: &str) -> io::Result<Vec<Listener>> {
    let read = |table| fs::read_to_string(format!("/proc/{process}/net/{table}"));
    let six = read("tcp6").or_else(|error| match error.kind() {
        io::ErrorKind::NotFound => Ok(String::new()),
        _ => Err(error),
    });
    Ok([read("tcp")?, six?].iter().flat_map(|table| table.lines()).filter_map(parse).collect())
}

pub(crate) fn parse(line: &str) -> Option<Listener> {
    let [_, local, _, LISTENING, _, _, _, _, _, inode, ..] =
        Vec::from_iter(line.split_whitespace())[..]
    else {
        return None;
    };
    let (address, port) = local.split_once(':')?;
    // Each group of eight digits is a word in the machine's byte order.
    let word =
        |at: usize| Some(u32::from_str_radix(address.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
    let bytes = (0..address.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let four = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from);
    let address = four.or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from)).ok()?;
    let address = SocketAddr::new(address.to_canonical(), u16::from_str_radix(port, 16).ok()?);
    Some(Listener { address, inode: inode.parse().ok()? })
}

/// This machine's, one for each port of each program. `is_audits` knows by its inode a socket that an
/// audit listens on.
pub fn on_host(is_audits: fn(u64) -> bool) -> io::Result<Vec<Service>> {
    let (mut listeners, programs) = (of("self")?, programs());
    listeners.retain(|listener| !is_audits(listener.inode));
    let mut services: BTreeMap<_, Vec<IpAddr>> = BTreeMap::new();
    for Listener { address, inode } in listeners {
        services.entry((address.port(), programs.get(&inode))).or_default().push(address.ip());
    }
    let service = |((port, program), addresses): ((u16, Option<&String>), _)| {
        let name = format!("the host's {}", program.map_or("listener", String::as_str));
        Service { owner: Owner::Host, names: vec![name], addresses, port: Some(port) }
    };
    Ok(services.into_iter().map(service).collect())
}

/// The program behind each socket's inode, as far as this user may see.
fn programs() -> BTreeMap<u64, String> {
    let mut programs = BTreeMap::new();
    for id in procfs::process_ids().unwrap_or_default() {
        let Ok(name) = fs::read_to_string(format!("/proc/{id}/comm")) else { continue };
        for descriptor in fs::read_dir(format!("/proc/{id}/fd")).into_iter().flatten().flatten() {
            let target = fs::read_link(descriptor.path()).unwrap_or_default();
            let inode = target
                .to_str()
                .and_then(|it| it.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok());
            programs.extend(inode.map(|inode| (inode, name.trim().to_owned())));
        }
    }
    programs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_listener_is_read_from_a_table() {
        let row = |local: &str, state| format!("0: {local} 0:0 {state} 0:0 00:0 0 1000 0 4711 1 0");
        let read = |line: String| parse(&line).map(|it| (it.address.to_string(), it.inode));
        assert_eq!(read(row("0100007F:1F90", "0A")), Some(("127.0.0.1:8080".into(), 4711)));
        let six = read(row("00000000000000000000000001000000:0016", "0A"));
        assert_eq!(six, Some(("[::1]:22".into(), 4711)));
        assert_eq!(read(row("0100007F:1F90", "01")), None);
    }
}
