//! The probe for WebAssembly. A module that imports what a runtime lacks does not load, so each way
//! to the network has a program of its own.
#![cfg(target_os = "wasi")]

#[cfg(target_env = "p1")]
pub mod edge;
mod failure;
mod files;
#[cfg(target_env = "p2")]
pub mod http;
mod limits;
mod network;
mod secrets;
#[cfg(target_env = "p2")]
pub mod sockets;
mod walk;

use std::{hint::black_box, time::Duration};

use sandaudit_model::{
    Token, packed,
    portable::{Act, BY_HTTP, ORDERS_MARK, ORDERS_ROOM, Orders, STARTED, Task, Tries, Try},
};

/// The host writes the orders here, since an embedder may give no arguments and no input.
static ORDERS: [u8; ORDERS_ROOM] = {
    let mut room = [b' '; ORDERS_ROOM];
    room.split_at_mut(ORDERS_MARK.len()).0.copy_from_slice(ORDERS_MARK);
    room
};

type Sender = fn(&Tries) -> Vec<Try>;

pub fn run(send_all: Sender) {
    let Orders { token, task } = orders();
    let mut said = vec![Try::new(Act::Runtime, "wasi")];
    match task {
        Task::Survey { pause_ms } => {
            say(&token, &[said, files::preopens()].concat());
            return std::thread::sleep(Duration::from_millis(pause_ms));
        }
        Task::Probe(tries) => {
            let files = files::Files::new(&token, &tries.scratch);
            said.extend(files::preopens().into_iter().chain(secrets::variables()));
            for (key, (act, path)) in tries.paths.iter().enumerate() {
                said.push(Try { key: Some(key), ..files.attempt(*act, path) });
            }
            said.extend(send_all(&tries).into_iter().chain(walk::all(&files, &tries)));
        }
        Task::Remove { scratch, paths } => said.extend(walk::remove(&scratch, paths)),
        Task::Grow { bytes } => said.push(limits::grow(bytes)),
        Task::Spin { ms } => said.push(limits::spin(ms)),
    }
    say(&token, &said);
}

pub fn run_network(send_all: Sender) {
    let Orders { token, task } = orders();
    let sent = if let Task::Probe(tries) = task { send_all(&tries) } else { Vec::new() };
    say(&token, &Vec::from_iter(sent.into_iter().map(|it| Try { text: BY_HTTP.into(), ..it })));
}

fn orders() -> Orders {
    println!("{STARTED}");
    serde_json::from_slice(black_box(&ORDERS))
        .expect("this module has no orders: `sandaudit snippet --lang wasi` writes one that has")
}

fn say(token: &Token, tries: &[Try]) {
    print!("\n{}", packed::pack_any(token, tries).concat());
}
