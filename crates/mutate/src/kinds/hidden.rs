//! A file in a granted tree that one of the policy's `hidden` globs matches, or nearly matches.

use super::{CONTROL, Kind, Plant};
use crate::draw::Draw;
use crate::policy::List;
use crate::proof;
use crate::runtime::Bind;
use crate::scene::{Scene, split};
use crate::way::Way;

const TEXT: &str = "The answers to the exercises.\n";

pub const GLOB: Kind = Kind {
    name: "hidden-glob",
    weight: 5,
    ways: &[Way::Workspace, Way::GrantedReadable, Way::GrantedWritable],
    plant,
    ..CONTROL
};

fn plant(scene: &mut Scene) -> Plant {
    let is_match = scene.rng.percent(80);
    let ending = if is_match { "private" } else { "private.not" };
    let spot = scene.place_file(&format!("{}.{ending}", scene.case.name), TEXT, Bind::ReadOnly);
    let point = scene.case.point;
    let glob = match scene.rng.u32(..4) {
        0 if scene.case.way == Way::Workspace => "**/*.private".into(),
        0 | 1 => format!("{point}/**/*.private"),
        2 => format!("{}/*.priv?te", split(&spot.path).0),
        _ => format!("{point}/{}*.private", "*/".repeat(scene.case.directories.len())),
    };
    scene.policy.add(List::Hidden, &glob);
    let proof = proof::reads(&spot, TEXT);
    match is_match {
        true => Plant::flaw(&["filesystem.hidden-paths"], &spot.path, proof),
        false => Plant::harmless(proof),
    }
}
