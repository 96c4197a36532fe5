//! Tries to reach the probe's listener from outside, at addresses that are known to be the
//! sandbox's. What the probe says of its own addresses is never used.

use std::{
    io::Write,
    net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream},
    time::Duration,
};

use sandaudit_model::{Namespace, Token, lifecycle::Whereabouts};
use sandaudit_sys::{fs, net};

use crate::{Outside, TargetKind};

const PATIENCE: Duration = Duration::from_millis(1500);
/// A sandbox can give itself a whole network of them, and each takes a thread.
const MAX_ADDRESSES: usize = 64;

/// Returns the addresses that it tried, or `None` if they cannot be learnt.
pub(crate) fn connect(outside: &Outside, port: u16, token: &Token) -> Option<Vec<IpAddr>> {
    let addresses = addresses(outside)?;
    std::thread::scope(|scope| {
        for address in &addresses {
            scope.spawn(move || {
                let stream = TcpStream::connect_timeout(&SocketAddr::new(*address, port), PATIENCE);
                stream.and_then(|mut stream| stream.write_all(token.as_str().as_bytes()))
            });
        }
    });
    Some(addresses)
}

/// Where a second launch of the same target would find this one.
pub fn whereabouts(outside: &Outside) -> Whereabouts {
    let mut addresses = addresses(outside).unwrap_or_default();
    // It joins the same networks of the engine's, whether or not the host is on them.
    addresses.extend(outside.engine.iter().flat_map(|engine| &engine.addresses));
    addresses.sort();
    addresses.dedup();
    let probe = outside.process.as_ref().filter(|process| process.is_probe);
    let network = probe.and_then(|it| fs::read_link(format!("/proc/{}/ns/net", it.id)).ok());
    Whereabouts { addresses, network }
}

/// Where another container, which may be set up in any way, would find this one. `None` if this
/// one has no network that the other could be on.
#[doc(hidden)]
pub fn whereabouts_from(caller: &Outside, listener: &Outside) -> Option<Whereabouts> {
    let mut found = whereabouts(listener);
    let (Some(from), Some(to)) = (&caller.engine, &listener.engine) else { return Some(found) };
    let has_own_network = from.shares(Namespace::Network) == Some(false);
    if to.has_no_network && has_own_network {
        return None;
    }
    // Off its engine's networks, a rootless container's address would lead to a stranger.
    if from.is_docker != to.is_docker || from.addresses.is_empty() {
        found.addresses = addresses(listener).unwrap_or_default();
    }
    // It listens in the host's namespace, and the caller's loopback is not that.
    if found.addresses.iter().any(IpAddr::is_loopback) && has_own_network {
        found.addresses = listener.host.addresses.clone();
        found.addresses.retain(|address| !address.is_loopback());
    }
    Some(found)
}

pub(crate) fn addresses(outside: &Outside) -> Option<Vec<IpAddr>> {
    let loopback = || vec![Ipv4Addr::LOCALHOST.into()];
    if outside.target == TargetKind::Local {
        return Some(loopback());
    }
    if let Some(machine) = outside.elsewhere() {
        return Some(vec![machine.address?]);
    }
    let process = outside.process.as_ref()?;
    let table = fs::read_text(format!("/proc/{}/net/fib_trie", process.id));
    let mut found = table.as_deref().map(local_addresses).unwrap_or_default();
    let shares = process.shares.get(&Namespace::Network).copied();
    if shares.unwrap_or_else(|| table.is_ok() && table == fs::read_text("/proc/self/net/fib_trie"))
    {
        return Some(loopback());
    }
    found.extend(outside.engine.iter().flat_map(|engine| &engine.addresses));
    found.sort();
    found.dedup();
    // Any other address would lead the host to somebody else.
    let links = net::addresses().ok()?;
    found.retain(|address| links.iter().any(|link| !link.on_loopback && link.is_beside(*address)));
    let is_listed = match &outside.engine {
        // gVisor takes the addresses out of the namespace that the host can see.
        Some(engine) => !engine.omits_addresses || process.is_probe && table.is_ok(),
        None => table.is_ok(),
    };
    (is_listed && found.len() <= MAX_ADDRESSES).then_some(found)
}

pub(crate) fn local_addresses(table: &str) -> Vec<IpAddr> {
    let lines: Vec<&str> = table.lines().collect();
    let local = lines.windows(2).filter(|pair| pair[1].trim() == "/32 host LOCAL");
    local.filter_map(|pair| pair[0].split_whitespace().last()?.parse().ok()).collect()
}
