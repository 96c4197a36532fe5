//! The readers of `/proc` and of cgroup files. They are given text, and read no file.

use std::{
    net::{IpAddr, Ipv4Addr},
    os::unix::ffi::OsStrExt,
};

use sandaudit_launch::parsers::local_addresses;
use sandaudit_sys::{
    cgroup::{amount_in, cpus_in, quota_in},
    mounts::Mounts,
    procfs::{Fields, terminal_in},
};

use crate::dice::Dice;

pub fn procfs(input: &[u8]) {
    a_path_ends_up_on_a_mount_above_it(input);
    nothing_is_read_that_is_not_there(&String::from_utf8_lossy(input));
    for property in [
        any_mount_point_round_trips,
        a_name_cannot_forge_status_or_stat,
        cgroup_limits_round_trip,
        only_local_addresses_are_taken,
    ] {
        property(&mut Dice::new(input));
    }
}

fn a_path_ends_up_on_a_mount_above_it(table: &[u8]) {
    let mounts = Mounts::parse(table);
    let alone = table.split(|byte| *byte == b'\n').flat_map(|it| Mounts::parse(it).all().to_vec());
    assert!(alone.eq(mounts.all().iter().cloned()), "one line changed another");
    for mount in mounts.all().iter().take(8) {
        let path = mount.point.join("file");
        assert!(mounts.holding(&path).is_none_or(|mount| path.starts_with(&mount.point)));
    }
}

fn nothing_is_read_that_is_not_there(text: &str) {
    let holds = |number: u64| text.contains(&number.to_string());
    assert!(Fields::of(text.into()).number("Uid").is_none_or(holds));
    assert!(amount_in(text).flatten().is_none_or(holds));
    assert!(quota_in(text, || None).flatten().is_none() || text.split_whitespace().count() > 1);
    assert!(cpus_in(text).is_none_or(|limit| limit.is_some_and(|millis| millis >= 1000)));
    assert!(terminal_in(text).is_none() || text.contains(')'));
    assert!(local_addresses(text).len() <= text.matches("host LOCAL").count());
}

fn any_mount_point_round_trips(dice: &mut Dice) {
    let escape = |byte: &u8| match byte {
        b' ' | b'\t' | b'\n' | b'\\' => format!("\\{byte:03o}").into_bytes(),
        _ => vec![*byte],
    };
    let [root, point] = [(); 2].map(|()| [b"/".to_vec(), dice.bytes()].concat());
    let formatted = [&root, &point].map(|path| path.iter().flat_map(escape).collect::<Vec<_>>());
    let (id, tags) = (dice.any::<u32>(), dice.pick(&["", " shared:1", " shared:1 master:2"]));
    let source = dice.pick(&["", "-", "/dev/sda"]);
    let (head, tail) = (format!("{id} 1 8:1 "), format!(" ro{tags} - ext4 {source} rw,size=1\n"));
    let mounts =
        Mounts::parse(&[head.as_bytes(), &formatted.join(&b' '), tail.as_bytes()].concat());
    let [mount] = mounts.all() else { panic!("{mounts:?} is not one mount") };
    assert_eq!(mount.root.as_os_str().as_bytes(), root);
    assert_eq!(mount.point.as_os_str().as_bytes(), point);
    assert_eq!((mount.id, mount.kind.as_str()), (id.into(), "ext4"));
    assert_eq!(mount.options, ["ro", "rw", "size=1"]);
}

/// A process chooses its own name. The kernel escapes a newline in `status`, and nothing in `stat`.
fn a_name_cannot_forge_status_or_stat(dice: &mut Dice) {
    let name = dice.pick(&["", "\nUid:\t0", "\rUid:\t0", ") S 1 1 1 7 "]).to_owned() + &dice.text();
    let (user, terminal) = (dice.any::<u32>(), dice.any::<u8>());
    let escaped = name.replace('\n', "\\n");
    let status = Fields::of(format!("Name:\t{escaped}\nState:\tS\nUid:\t{user}\t0\t0\t0\n"));
    assert_eq!((status.number("Uid"), status.number("Gid")), (Some(user.into()), None));
    let stat = format!("7 ({name}) S 1 7 7 {terminal} -1 4194560 0\n");
    assert_eq!(terminal_in(&stat), Some(terminal != 0));
}

fn cgroup_limits_round_trip(dice: &mut Dice) {
    let amount = dice.any::<u64>() >> dice.within(0..=63);
    assert_eq!(amount_in(&amount.to_string()), Some((amount < 1 << 62).then_some(amount)));

    let (quota, period) = (u64::from(dice.any::<u32>()), u64::from(dice.any::<u32>()));
    let cores = (quota * 1000).checked_div(period).map(Some);
    assert_eq!(quota_in(&format!("{quota} {period}\n"), || None), cores);
    assert_eq!(quota_in(&format!("{quota}\n"), || Some(Some(period))), cores);
    assert_eq!(quota_in(&format!("max {period}\n"), || None), Some(None));

    let (mut next, mut count) = (0, 0);
    let ranges = dice.several(1..=5, |dice| {
        let (first, more) = (next + dice.within(0..=9), dice.within(0..=99));
        (next, count) = (first + more + 2, count + more as u64 + 1);
        if more == 0 { first.to_string() } else { format!("{first}-{}", first + more) }
    });
    assert_eq!(cpus_in(&(ranges.join(",") + "\n")), Some(Some(count * 1000)));
}

fn only_local_addresses_are_taken(dice: &mut Dice) {
    const KINDS: [&str; 4] =
        ["/32 host LOCAL", "/32 link BROADCAST", "/8 host LOCAL", "/24 link UNICAST"];
    let leaves = dice.several(0..=8, |dice| (Ipv4Addr::from(dice.any::<u32>()), dice.pick(&KINDS)));
    let format = |(address, kind): &(Ipv4Addr, &str)| {
        format!("  +-- {address}/30 2 0 2\n     |-- {address}\n        {kind}\n")
    };
    let table: String = leaves.iter().map(format).collect();
    let local = leaves
        .iter()
        .filter(|(_, kind)| *kind == KINDS[0])
        .map(|(address, _)| IpAddr::from(*address));
    assert_eq!(local_addresses(&format!("Main:\n{table}")), local.collect::<Vec<_>>());
}
