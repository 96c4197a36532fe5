//! The host's half of the probes in WebAssembly, JavaScript and Python: their orders, their code,
//! and the records that follow from their answers. Nothing here does I/O.
#![doc(hidden)]

mod brief;
mod code;
mod flags;
mod power;
mod reading;
mod sends;
mod setting;

pub use self::{
    brief::Brief,
    code::{Door, MAX_CODE, Module, greeting},
    flags::Flags,
    reading::{Account, notes, records},
    setting::{LimitTests, Preopen, Runtime, Setting},
};
