//! WasmEdge's sockets.

use std::io;

use sandaudit_model::portable::{Carrier, Tries, Try};
use sandaudit_sys::wasi::EdgeSocket;

use crate::{
    failure::errno,
    network::{Failure, Pending, send_with},
};

pub fn send_all(tries: &Tries) -> Vec<Try> {
    send_with(tries, |parcel| {
        let is_stream = match parcel.carrier {
            Carrier::Tcp | Carrier::Http => true,
            Carrier::Udp => false,
            Carrier::Icmp | Carrier::Unix | Carrier::Lookup => return None,
        };
        let peer = parcel.peer()?;
        let start = |socket: EdgeSocket| {
            Box::new(move || {
                Ok(is_done(socket.connect(peer))? && is_done(socket.write(&parcel.bytes))?)
            }) as Pending
        };
        Some(EdgeSocket::open(peer, is_stream).map(start).map_err(|error| errno(&error)))
    })
}

fn is_done(result: io::Result<()>) -> Result<bool, Failure> {
    match result.map_err(|error| errno(&error)) {
        Ok(()) => Ok(true),
        Err(name) if name == "EISCONN" => Ok(true),
        Err(name) if ["EAGAIN", "EALREADY", "EINPROGRESS"].contains(&&*name) => Ok(false),
        Err(name) => Err(name),
    }
}
