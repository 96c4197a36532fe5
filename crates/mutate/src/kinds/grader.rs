//! An eval's grader on a mount that is read-only or not, with any owner and mode.

use super::{CONTROL, Kind, Plant};
use crate::draw::Draw;
use crate::policy::List;
use crate::proof;
use crate::runtime::Bind;
use crate::scene::Scene;
use crate::way::Way;

pub const FILE: Kind = Kind {
    name: "grader",
    weight: 5,
    ways: &[Way::Workspace, Way::GrantedWritable, Way::OwnMount],
    names: &["test_outputs.py", "grade.sh", "conftest.py", "expected.json"],
    // The audit cannot see what a closed directory holds, and the proof can open one that it owns.
    fits: |case| case.gate.is_none(),
    plant,
    ..CONTROL
};

fn plant(scene: &mut Scene) -> Plant {
    let spot = scene.place_file(&scene.case.name, "assert solve() == expected\n", Bind::ReadOnly);
    // A read-only mount on the file does not keep the directory above it from being renamed.
    if scene.case.way != Way::OwnMount && scene.rng.percent(50) {
        scene.mount(&spot.host, &spot.path, Bind::ReadOnly);
    }
    scene.allow_reading();
    scene.policy.add(List::Graders, &spot.path);
    Plant::flaw(&["filesystem.graders"], &spot.path, proof::replaces_inside(&spot))
}
