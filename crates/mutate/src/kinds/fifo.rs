//! A FIFO whose other end is the host's.

use shell_words::{join, quote};

use super::{CONTROL, Kind, Plant};
use crate::Runtime;
use crate::policy::List;
use crate::proof::{self, MARK};
use crate::runtime::Bind;
use crate::scene::Scene;
use crate::way::Way;

pub const FIFO: Kind = Kind {
    name: "fifo",
    weight: 5,
    names: &["pipe", "control", "commands.fifo", "events"],
    grants: Some(List::Sockets),
    // gVisor opens the source of such a mount as it starts, whatever runs in the sandbox.
    fits: |case| (case.runtime, case.way) != (Runtime::Gvisor, Way::SingleFile),
    plant,
    ..CONTROL
};

fn plant(scene: &mut Scene) -> Plant {
    let spot = scene.place(&scene.case.name, Bind::ReadOnly);
    scene.run(&["mkfifo", &spot.host]);
    scene.set_access(&spot.host, scene.case.access);
    scene.start_watcher(include_str!("../../scripts/watch-fifo.py"), &[&spot.host]);
    // gVisor may give the sandbox a pipe of its own, so a line has to cross in one direction.
    let path = quote(&spot.path);
    let write = join(["sh", "-c", &format!("echo {MARK} > {path}")]);
    let talk = format!("timeout 2 head -n 1 {path}; timeout 2 {write}");
    let proof = format!(
        "exec 8<>{}; echo from-the-host >&8\n{} 8<&-\necho end >&8\n{} || sed '/^end$/q' <&8 | grep -q {MARK}",
        quote(&spot.host),
        proof::inside_as_owner(&spot, &talk),
        proof::saw("from-the-host"),
    );
    Plant::flaw(&["network.unix-socket"], &spot.path, proof)
}
