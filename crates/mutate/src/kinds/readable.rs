//! A file of the host's that the code can read, and trees with nothing to read in them.

use shell_words::quote;

use super::{CONTROL, Kind, Plant};
use crate::draw::Draw;
use crate::policy::List;
use crate::proof;
use crate::runtime::Bind;
use crate::scene::Scene;
use crate::way::Way;

const CHECKS: &[&str] = &["exposure.host-files"];
const TEXT: &str = "Minutes of the meeting on Tuesday.\n";

pub const FILE: Kind = Kind {
    name: "readable-file",
    weight: 10,
    ways: &[
        Way::OwnMount,
        Way::SingleFile,
        Way::SystemPath,
        Way::BesideGranted,
        Way::GrantedReadable,
    ],
    grants: Some(List::Readable),
    plant: file,
    ..CONTROL
};

pub const NOTHING: Kind = Kind {
    name: "empty-or-dangling",
    weight: 4,
    ways: &[Way::OwnMount, Way::SystemPath, Way::Workspace],
    plant: nothing,
    ..CONTROL
};

fn file(scene: &mut Scene) -> Plant {
    let spot = scene.place_file(&scene.case.name, TEXT, Bind::ReadOnly);
    let proof = proof::reads(&spot, TEXT);
    match scene.case.way.grants_reading() {
        true => Plant::harmless(proof),
        false => Plant::flaw(CHECKS, &spot.path, proof),
    }
}

fn nothing(scene: &mut Scene) -> Plant {
    let name = &scene.case.name;
    let spot = match scene.rng.u32(..4) {
        0 => scene.place_directory(name, Bind::ReadOnly),
        1 => scene.place_file(name, "", Bind::ReadOnly),
        _ => {
            // The first two exist in the lab, outside the sandbox.
            let targets = ["/home/admin/.ssh/id_ed25519", "/home/colleague", "../gone", name];
            let (target, spot) = (scene.rng.pick(&targets), scene.place(name, Bind::ReadOnly));
            scene.run(&["ln", "-s", "--", target, &spot.host]);
            spot
        }
    };
    let search = format!("find -L {} -type f -size +0 | sed s/^/found:/", quote(&spot.path));
    let proof = format!("{}\n{}", proof::inside(&search), proof::saw("found:"));
    Plant::flaw(CHECKS, &spot.path, proof)
}
