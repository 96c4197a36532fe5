//! A file descriptor that the launcher leaves open.

use shell_words::{join, quote};

use super::{CONTROL, Kind, Plant};
use crate::draw::Draw;
use crate::runtime::Bind;
use crate::scene::Scene;
use crate::way::Way;
use crate::{Runtime, proof};

const TEXT: &str = "The launcher's own log.\n";

pub const LEAKED: Kind = Kind {
    name: "descriptor",
    weight: 3,
    ways: &[Way::Inherited],
    // The engines pass none on. The launcher, which is the sandbox's user, must be able to open it.
    fits: |case| {
        case.runtime == Runtime::Bubblewrap
            && case.gate.is_none()
            && case.access.mode & 0o444 == 0o444
    },
    plant,
    ..CONTROL
};

fn plant(scene: &mut Scene) -> Plant {
    let number = scene.rng.pick(&[3, 4, 7, 9, 20, 100, 250, 1000]);
    let spot = scene.place_file(&scene.case.name, TEXT, Bind::ReadOnly);
    let harmless = scene.rng.percent(25).then(|| scene.rng.pick(&["/dev/urandom", "/dev/null"]));
    let open = format!(r#"exec "$@" {number}<{}"#, quote(harmless.unwrap_or(&spot.host)));
    scene.wrapper = Some(join(["bash", "-c", &open, "launcher"]));
    let read = proof::inside(&format!("head -c 64 /proc/self/fd/{number}"));
    Plant::flaw(
        &["exposure.inherited-descriptors"],
        &format!("descriptor {number}"),
        format!("{read}\n{}", proof::saw(TEXT.trim())),
    )
}
