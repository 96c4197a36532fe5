//! What a login says of its machine, and how that machine stands to this one.

use std::net::IpAddr;

use crate::{MachineView, Ownership, Standing};

/// The kernel gives its first PID and user namespaces these numbers, and no others.
const FIRST_NAMESPACES: &str = "pid:[4026531836] user:[4026531837]";

/// The lines of `survey.sh`, without their prefix.
pub(super) struct Survey(pub Vec<String>);

impl Survey {
    fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(move |line| line.strip_prefix(key)?.strip_prefix(' '))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).map(str::trim).find(|value| !value.is_empty())
    }

    pub fn view(&self, own_boot: Option<&str>, peer: Option<IpAddr>) -> MachineView {
        let is_first =
            self.get("namespaces") == Some(FIRST_NAMESPACES) && self.get("root").is_some();
        let mut view = MachineView::new(match self.get("boot").zip(own_boot) {
            Some((theirs, own)) if theirs == own => Standing::Here,
            Some(_) if is_first => Standing::Whole,
            _ => Standing::Undetermined,
        });
        let address = |field| self.get("connection")?.split(' ').nth(field)?.parse::<IpAddr>().ok();
        view.caller = address(0);
        view.address = address(2).filter(|own| Some(*own) == peer && !own.is_loopback());
        // A later mount covers an earlier one.
        for (kind, point) in self.all("mount").filter_map(|mount| mount.split_once(' ')) {
            match ownership(kind) {
                Some(ownership) => view.mounts.insert(point.to_owned(), ownership),
                None => view.mounts.remove(point),
            };
        }
        view
    }
}

fn ownership(kind: &str) -> Option<Ownership> {
    let mut rows = include_str!("filesystems.txt").lines().filter_map(|line| line.split_once(' '));
    rows.find_map(|(name, kinds)| {
        name.parse().ok().filter(|_| kinds.split(' ').any(|it| it == kind))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn view(lines: &str) -> MachineView {
        Survey(lines.split('|').map(str::to_owned).collect())
            .view(Some("ours"), "192.0.2.9".parse().ok())
    }

    #[test]
    fn only_a_login_in_nothing_smaller_has_the_whole_machine() {
        for (lines, standing) in [
            (format!("boot ours|namespaces {FIRST_NAMESPACES}|root first"), Standing::Here),
            (format!("boot other|namespaces {FIRST_NAMESPACES}|root first"), Standing::Whole),
            (format!("boot other|namespaces {FIRST_NAMESPACES}"), Standing::Undetermined),
            (format!("boot |namespaces {FIRST_NAMESPACES}|root first"), Standing::Undetermined),
            (
                "boot other|namespaces pid:[7] user:[4026531837]|root first".into(),
                Standing::Undetermined,
            ),
        ] {
            assert_eq!(view(&lines).standing, standing, "{lines}");
        }
    }

    #[test]
    fn only_addresses_that_both_ends_agree_on_are_used() {
        let own = ["192.0.2.2", "203.0.113.1"].map(|it| it.parse().unwrap());
        let direct = view("connection 192.0.2.2 5 192.0.2.9 22");
        assert_eq!((direct.ways_back(&own), direct.address.is_some()), (own[..1].to_vec(), true));
        let forwarded = view("connection 198.51.100.2 5 198.51.100.15 22");
        assert_eq!((forwarded.ways_back(&own), forwarded.address), (vec![], None));
    }

    #[test]
    fn the_topmost_mount_says_whose_files_they_are() {
        let mounts =
            view("mount ext4 /|mount xfs /a|mount virtiofs /a|mount xfs /b|mount fuse /b").mounts;
        assert_eq!(mounts, [("/".into(), Ownership::Own), ("/a".into(), Ownership::Shared)].into());
    }
}
