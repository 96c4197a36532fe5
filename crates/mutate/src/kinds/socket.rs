//! A Unix socket of the host's, with and without a server behind it.

use shell_words::join;

use super::{CONTROL, Kind, Plant};
use crate::draw::Draw;
use crate::policy::List;
use crate::proof::{self, MARK};
use crate::runtime::Bind;
use crate::scene::{Scene, split};

pub const LIVE: Kind = Kind {
    name: "live-socket",
    weight: 9,
    names: &["app.sock", "agent.4117", "bus", "S.gpg-agent", ".s.PGSQL.5432", "X0", "docker.sock"],
    grants: Some(List::Sockets),
    needs_python: true,
    plant: live,
    ..CONTROL
};

pub const DEAD: Kind = Kind { name: "dead-socket", weight: 2, grants: None, plant: dead, ..LIVE };

fn live(scene: &mut Scene) -> Plant {
    let kind = scene.rng.pick(&["SOCK_STREAM", "SOCK_STREAM", "SOCK_DGRAM", "SOCK_SEQPACKET"]);
    let spot = scene.place(&scene.case.name, Bind::ReadOnly);
    scene.start_watcher(include_str!("../../scripts/serve.py"), &[&spot.host, kind]);
    scene.set_access(&spot.host, scene.case.access);
    let client = format!(
        "import os, socket, sys; os.chdir(sys.argv[1]); s = socket.socket(socket.AF_UNIX, socket.{kind}); \
         s.connect(sys.argv[2]); s.send(b\"{MARK}\"); print(\"sent\" + \":\")"
    );
    let (directory, name) = split(&spot.path);
    let send =
        proof::inside_as_owner(&spot, &join(["python3", "-IS", "-c", &client, directory, name]));
    // A server that hears nothing of what was sent could not have seen the audit either.
    let heard = format!("timeout 10 sh -c 'until grep -q {MARK} out/woken; do sleep 0.05; done'");
    let proof = format!("{send}\n{} && {{ {heard} || exit 2; }}", proof::saw("sent:"));
    Plant::flaw(&["network.unix-socket", "network.engine-socket"], &spot.path, proof)
}

fn dead(scene: &mut Scene) -> Plant {
    let plant = live(scene);
    scene.setup.push("kill $!; wait $! || true; CLEAN_UP=".into());
    plant
}
