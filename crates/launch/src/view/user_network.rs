//! pasta and slirp4netns, which give a rootless sandbox its network. Unless they are told not to,
//! they turn one address into the host's loopback.

use std::{
    collections::BTreeSet,
    net::{IpAddr, Ipv4Addr},
    path::Path,
};

use sandaudit_sys::{fs, identity::Identity, net, procfs};

const FORWARDING: [&str; 4] = ["-T", "-U", "--tcp-ns", "--udp-ns"];

/// The aliases of the host's loopback that a target's arguments ask for, and those that this
/// user's running helpers provide.
pub fn loopback_aliases(arguments: &[String]) -> Vec<IpAddr> {
    aliases_of(&[running(), vec![arguments.to_vec()]].concat())
}

pub(crate) fn aliases_of(lines: &[Vec<String>]) -> Vec<IpAddr> {
    let aliases: BTreeSet<_> = lines.iter().flat_map(|line| asked_for(line, gateways)).collect();
    aliases.into_iter().collect()
}

/// The options in a command line that have pasta forward ports to the host's loopback. `auto` is
/// left out: it forwards the witness's port too.
pub fn forwards(line: &[String]) -> Vec<String> {
    let is_pasta = |word: &String| Path::new(word).file_stem().is_some_and(|stem| stem == "pasta");
    let direct = line.iter().skip_while(|word| !is_pasta(word)).take_while(|word| *word != "--");
    let in_podmans = line.iter().filter_map(|word| Some(word.split_once("pasta:")?.1.split(',')));
    let words: Vec<&str> = direct.map(String::as_str).chain(in_podmans.flatten()).collect();
    let forward = |(index, word): (usize, &&str)| {
        let option = FORWARDING.into_iter().find(|option| word.starts_with(option))?;
        let attached = Some(word[option.len()..].trim_start_matches('='));
        let ports = attached.filter(|it| !it.is_empty()).or(words.get(index + 1).copied())?;
        let is_list = ports.starts_with(|it: char| it.is_ascii_digit() || it == '~');
        let shown = if ports.bytes().all(|byte| byte.is_ascii_digit()) { ports } else { "..." };
        (is_list || ports == "all").then(|| format!("{option} {shown}"))
    };
    words.iter().enumerate().filter_map(forward).collect()
}

/// The command lines of this user's helpers.
pub(crate) fn running() -> Vec<Vec<String>> {
    let user = Identity::current().map(|identity| identity.user);
    let is_helper = |id: &u32| {
        let name = fs::read_text(format!("/proc/{id}/comm")).unwrap_or_default();
        ["pasta", "passt", "slirp4netns"].iter().any(|helper| name.starts_with(helper))
            && fs::metadata(format!("/proc/{id}")).is_ok_and(|it| Ok(it.owner) == user)
    };
    let helpers = procfs::process_ids().into_iter().flatten().filter(is_helper);
    helpers.filter_map(|id| procfs::strings(id, "cmdline").ok()).collect()
}

/// pasta copies the host's routes.
fn gateways() -> Vec<IpAddr> {
    [true, false].into_iter().flat_map(net::default_gateways).flatten().collect()
}

/// `line` is a helper's own, or has Podman's `--network pasta:OPTION,...` in it.
fn asked_for(line: &[String], gateways: fn() -> Vec<IpAddr>) -> Vec<IpAddr> {
    let program = line.first().and_then(|word| Path::new(word).file_stem()?.to_str());
    let words = line.iter().map(|it| it.split_once("pasta:").map_or(it.as_str(), |(_, rest)| rest));
    let words: Vec<&str> = words.flat_map(|word| word.split([',', '='])).collect();
    let has = |flag| words.contains(&flag);
    let values = |flag| words.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1]);
    if program == Some("slirp4netns") && !has("--disable-host-loopback") {
        let network = values("--cidr").find_map(|cidr| cidr.split('/').next()?.parse().ok());
        let network = network.unwrap_or(Ipv4Addr::new(10, 0, 2, 0));
        return vec![(network | Ipv4Addr::from_bits(2)).into()];
    }
    if has("--map-host-loopback") {
        return values("--map-host-loopback").filter_map(|value| value.parse().ok()).collect();
    }
    let maps_gateway = has("--map-gw") || program == Some("pasta") && !has("--no-map-gw");
    if maps_gateway { gateways() } else { Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forward_is_read_only_from_pastas_options() {
        for (line, expected) in [
            ("--network pasta:-T,8099 image", "-T 8099"),
            ("--network=pasta:-t,80,--udp-ns=53:5353 image", "--udp-ns ..."),
            ("/usr/bin/pasta.avx2 -T80 -U none", "-T 80"),
            ("pasta -T auto -- unshare -T 1", ""),
            ("unshare -U -T 1", ""),
        ] {
            let words: Vec<String> = line.split(' ').map(Into::into).collect();
            assert_eq!(forwards(&words).join(";"), expected, "{line}");
        }
    }

    #[test]
    fn an_alias_is_read_from_each_helpers_options() {
        for (line, alias) in [
            ("/usr/bin/pasta.avx2 --config-net", "192.0.2.1"),
            ("pasta --no-map-gw --map-guest-addr 169.254.1.2", ""),
            ("--network pasta image", ""),
            ("--network=pasta:--map-gw image", "192.0.2.1"),
            ("--network pasta:--map-host-loopback,2001:db8::9 image", "2001:db8::9"),
            ("pasta --map-host-loopback none", ""),
            ("slirp4netns --cidr=10.9.0.0/24 7 tap0", "10.9.0.2"),
            ("slirp4netns 7 tap0", "10.0.2.2"),
            ("slirp4netns --disable-host-loopback 7 tap0", ""),
        ] {
            let words: Vec<String> = line.split(' ').map(Into::into).collect();
            let found = asked_for(&words, || vec![[192, 0, 2, 1].into()]);
            assert_eq!(found, Vec::from_iter(alias.parse::<IpAddr>()), "{line}");
        }
    }
}
