//! Whether an AppArmor or SELinux label confines its process.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    /// Its rules are only logged, or it has none to speak of.
    Permissive,
    /// The file that would tell is out of view.
    Undetermined,
    Enforcing,
}

/// Reads a file of the kernel's.
type Reader<'a> = &'a dyn Fn(&str) -> Option<String>;

const UNCONFINED_TYPES: [&str; 5] =
    ["unconfined_t", "unconfined_service_t", "spc_t", "kernel_t", "container_runtime_t"];
/// These allow every file and socket. At most they take away a new user namespace's capabilities.
const OPEN_PROFILES: [&str; 4] = ["unconfined", "unprivileged_userns", "bwrap", "unpriv_bwrap"];
/// AppArmor 4 ships these in unconfined mode, only to give the programs a name.
const RUNTIME_PROFILES: [&str; 5] = ["buildah", "crun", "podman", "rootlesskit", "runc"];
/// How the names begin of the profiles that engines load in enforce mode.
const ENGINE_PROFILES: [&str; 4] =
    ["containers-default", "cri-containerd.apparmor.d", "crio-default", "docker-default"];

pub(super) fn mode(label: &str, read: Reader) -> Mode {
    match label.strip_suffix(')').and_then(|label| label.rsplit_once(" (")) {
        Some((stack, mode)) => of_apparmor(stack, mode, read),
        None => of_selinux(label, read),
    }
}

/// Finds the mode of a stack of profiles. All of them apply, so the strictest decides.
fn of_apparmor(stack: &str, mode: &str, read: Reader) -> Mode {
    let named = |mode: &str| match mode {
        "enforce" | "kill" => Mode::Enforcing,
        "complain" | "unconfined" | "-" => Mode::Permissive,
        _ => Mode::Undetermined,
    };
    let in_mixed_stack = |name: &str| {
        let loaded = read("/sys/kernel/security/apparmor/profiles");
        let mut lines = loaded.iter().flat_map(|list| list.lines());
        match lines.find_map(|it| it.strip_prefix(name)?.strip_prefix(" (")?.strip_suffix(')')) {
            Some(mode) => named(mode),
            None if RUNTIME_PROFILES.contains(&name) => Mode::Permissive,
            None if ENGINE_PROFILES.iter().any(|it| name.starts_with(it)) => Mode::Enforcing,
            None => Mode::Undetermined,
        }
    };
    // A profile in another AppArmor namespace is written `:namespace:name`.
    let names = stack.split("//&").map(|name| match name.strip_prefix(':') {
        Some(rest) => rest.split_once(':').map_or(rest, |(_, name)| name.trim_start_matches("//")),
        None => name,
    });
    let modes = names
        .filter(|name| !OPEN_PROFILES.contains(name))
        .map(|name| if mode == "mixed" { in_mixed_stack(name) } else { named(mode) });
    modes.max().unwrap_or(Mode::Permissive)
}

/// Reads `/sys/fs/selinux/enforce`, since a label is the same on a permissive host.
fn of_selinux(label: &str, read: Reader) -> Mode {
    if label.split(':').nth(2).is_none_or(|kind| UNCONFINED_TYPES.contains(&kind)) {
        return Mode::Permissive;
    }
    match read("/sys/fs/selinux/enforce").as_deref().map(str::trim) {
        Some("1") => Mode::Enforcing,
        Some("0") => Mode::Permissive,
        _ => Mode::Undetermined,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_selinux_label_confines_only_on_a_host_that_is_seen_to_enforce() {
        let with = |enforce: Option<&str>| {
            mode("system_u:system_r:container_t:s0:c1,c2", &|_| enforce.map(str::to_owned))
        };
        assert_eq!((with(Some("1")), with(Some("0"))), (Mode::Enforcing, Mode::Permissive));
        assert_eq!((with(None), with(Some(""))), (Mode::Undetermined, Mode::Undetermined));
        assert_eq!(mode("a:b:spc_t:s0", &|_| Some("1".into())), Mode::Permissive);
    }

    #[test]
    fn the_strictest_profile_of_a_stack_decides() {
        for (label, expected) in [
            ("docker-default (enforce)", Mode::Enforcing),
            ("containers-default-0.62.2//&crun (mixed)", Mode::Enforcing),
            ("own//&unprivileged_userns (enforce)", Mode::Enforcing),
            ("own//&crun (mixed)", Mode::Undetermined),
            ("crun//&unprivileged_userns (mixed)", Mode::Permissive),
            ("unprivileged_userns (enforce)", Mode::Permissive),
            ("bwrap//&unpriv_bwrap (enforce)", Mode::Permissive),
            (":lxd:unconfined (enforce)", Mode::Permissive),
            ("app (complain)", Mode::Permissive),
            ("crun (unconfined)", Mode::Permissive),
            ("unconfined", Mode::Permissive),
            ("kernel", Mode::Permissive),
        ] {
            assert_eq!(mode(label, &|_| None), expected, "{label}");
        }
        for (own, expected) in [("enforce", Mode::Enforcing), ("complain", Mode::Permissive)] {
            let loaded = |_: &str| Some(format!("owner (enforce)\nown ({own})\n"));
            assert_eq!(mode("own//&crun (mixed)", &loaded), expected);
        }
    }
}
