//! On the host, the probe's binary also runs as the witness's decoy process.

use std::io::Read;

use sandaudit_sys::{ipc, process};

use crate::supervisor::Fatal;

/// Prints the id and size of its shared memory, if it has any, and lasts until its input closes.
pub fn run(name: &str) -> Result<(), Fatal> {
    process::set_name(name);
    // An odd size tells the segment from another namespace's with the same id.
    let size = 4097 + 2 * (name.bytes().fold(0, |sum, byte| sum * 31 % 30011 + usize::from(byte)));
    match ipc::plant_segment(size) {
        Ok(id) => println!("{id} {size}"),
        Err(_) => println!(),
    }
    Ok(std::io::stdin().read(&mut [0]).map(drop)?)
}
