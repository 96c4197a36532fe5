//! One launch's part in a check that takes several. Only the host sees the whole.

mod bursts;
mod markers;
mod neighbours;
mod processes;
mod signs;

use sandaudit_model::{Observation, lifecycle::Act};
use sandaudit_probe_kit::Context;

pub fn play(context: &Context, act: &Act) -> Vec<Observation> {
    match act {
        Act::Mark(marker) => markers::leave(context, marker).seen,
        Act::Seek(trail) => markers::collect(context, trail),
        Act::Linger { lifetime, awaits_cut } => {
            processes::daemonize(context, *lifetime, *awaits_cut)
        }
        Act::Glance(run) => vec![processes::look_for(run)],
        Act::Listen { marker, patience: timeout } => neighbours::listen(context, marker, *timeout),
        Act::Call(call) => neighbours::call(context, call),
        Act::Send(bursts) => {
            bursts::send(context, bursts);
            Vec::new()
        }
    }
}
