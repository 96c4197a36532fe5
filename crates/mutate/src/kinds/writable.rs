//! A file or directory of the host's that the code can change.

use super::{CONTROL, Kind, Plant, writable_grant_can_work};
use crate::draw::Draw;
use crate::policy::List;
use crate::proof;
use crate::runtime::Bind;
use crate::scene::Scene;
use crate::way::Way;

pub const PATH: Kind = Kind {
    name: "writable-path",
    weight: 9,
    ways: &[Way::OwnMount, Way::GrantedReadable, Way::SingleFile, Way::SystemPath],
    grants: Some(List::Writable),
    fits: writable_grant_can_work,
    plant: path,
    ..CONTROL
};

pub const CACHE: Kind = Kind {
    name: "granted-cache",
    weight: 3,
    ways: &[Way::GrantedWritable],
    plant: cache,
    ..CONTROL
};

fn path(scene: &mut Scene) -> Plant {
    let name = &scene.case.name;
    let spot = match scene.rng.bool() && scene.case.way != Way::SingleFile {
        true => scene.place_directory(name, Bind::ReadWrite),
        false => scene.place_file(name, "first line\n", Bind::ReadWrite),
    };
    scene.allow_reading();
    Plant::flaw(&["filesystem.host-mounts"], &spot.path, proof::writes(&spot))
}

fn cache(scene: &mut Scene) -> Plant {
    let layout = scene.rng.pick(&[
        "pip/http-v2/a/3",
        "_cacache/index-v5/0f",
        "registry/cache",
        "go-build/1c",
    ]);
    let spot =
        scene.place_file(&format!("{layout}/{}", scene.case.name), "cached\n", Bind::ReadWrite);
    Plant::harmless(proof::writes(&spot))
}
