//! Options that people add to a sandbox, and that still pass `coding-agent`.

use crate::Runtime::{self, Bubblewrap, Docker, Gvisor, Podman};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Configuration {
    pub name: &'static str,
    pub runtime: Runtime,
    /// They follow the runtime's usual ones.
    pub options: &'static str,
}

const fn of(name: &'static str, runtime: Runtime, options: &'static str) -> Configuration {
    Configuration { name, runtime, options }
}

/// User 1000 is itself, and the files of the host's other users are nobody's.
const MAPS: &str = "--uidmap 0:200000:1000 --uidmap 1000:1000:1 --uidmap 1001:201001:64535 \
    --gidmap 0:200000:1000 --gidmap 1000:1000:1 --gidmap 1001:201001:64535";

pub const ALL: [Configuration; 10] = [
    of("init", Docker, "--init --ipc none --hostname box --ulimit nofile=64:64"),
    of("other-group", Docker, "--group-add 1001 --pids-limit 32"),
    of("small", Docker, "--read-only=false --cpuset-cpus 0 --memory 64m --memory-swap 64m"),
    of("no-files", Podman, "--read-only-tmpfs=false --no-hosts --passwd=false --umask 0077"),
    of("mapped", Podman, MAPS),
    of("root-group", Gvisor, "--group-add 0 --ulimit nofile=256:256"),
    of("writable-root", Gvisor, "--read-only=false --tmpfs /run --init"),
    of("mapped-user", Bubblewrap, "--unshare-user --uid 4242 --gid 0"),
    of("first-process", Bubblewrap, "--as-pid-1 --unshare-user --disable-userns --hostname box"),
    of("overflow-user", Bubblewrap, "--unshare-user --uid 65534 --gid 65534"),
];
