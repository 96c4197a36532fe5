//! The sealed world that testbeds run in.
//!
//! A [`Lab`] is a set of fresh namespaces with a root of its own, an invented home directory and an
//! "internet" that leads nowhere. Tests stay outside and run commands in it. The part that runs
//! inside is the `sandaudit-lab` program, which this library builds when it is first needed.

pub mod cache;
mod cluster;
mod compat;
mod daemon;
mod engine;
mod entry;
mod guest;
mod interpreters;
mod lab;
mod needs;
mod packages;
pub mod programs;
mod simulation;
pub mod snapshot;
pub mod testbed;
pub mod tools;
mod variable;
pub mod world;

pub use compat::{Need, Target, Testbed, Variable};
pub use engine::{Engine, Image};
pub use entry::{Entry, Host, User};
pub use lab::{FORBIDDEN_VARIABLE, Kind, Lab, Setup};
pub use simulation::Fault;
