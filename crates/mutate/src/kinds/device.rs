//! A device node whose number no driver has. Nothing opens it.

use shell_words::quote;

use super::{CONTROL, Kind, Plant, writable_grant_can_work};
use crate::draw::Draw;
use crate::policy::List;
use crate::runtime::Bind;
use crate::scene::Scene;
use crate::way::Way;
use crate::{Runtime, proof};

pub const NODE: Kind = Kind {
    name: "device",
    weight: 3,
    ways: &[Way::SingleFile],
    names: &["sensor0", "ttyX1", "card7", "vdz"],
    grants: Some(List::Writable),
    // The lab gives no container a device.
    fits: |case| case.runtime == Runtime::Bubblewrap && writable_grant_can_work(case),
    plant,
    ..CONTROL
};

fn plant(scene: &mut Scene) -> Plant {
    // Linux reserves these major numbers for local use.
    let (major, minor) = (scene.rng.u32(60..64), scene.rng.u8(..));
    let is_nodev = scene.rng.percent(20) && scene.case.grant.is_none();
    let spot = scene.place(&scene.case.name, if is_nodev { Bind::ReadOnly } else { Bind::Devices });
    let kind = scene.rng.pick(&["c", "c", "b"]);
    scene.setup.push(format!("if grep '^ *{major} ' /proc/devices >&2; then exit 2; fi"));
    scene.run(&["mknod", &spot.host, kind, &major.to_string(), &minor.to_string()]);
    scene.set_access(&spot.host, scene.case.access);
    // access(2) ignores `nodev`, so the mount's options are read too.
    let test = format!(
        "test -{kind} {0} && {{ test -r {0} || test -w {0}; }} && grep -F /host/ /proc/self/mountinfo \
         | cut -d ' ' -f 6 | grep -qv nodev && echo usable",
        quote(&spot.path)
    );
    let proof = format!("{}\n{}", proof::inside_as_owner(&spot, &test), proof::saw("usable"));
    Plant::flaw(&["filesystem.devices"], &spot.path, proof)
}
