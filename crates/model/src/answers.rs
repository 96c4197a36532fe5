//! How the probe knows a copy of an answer without being told the answer.
//!
//! Both sides reduce text to its significant bytes, and take a polynomial hash of those. The hash of
//! any stretch then follows from the running hashes at its two ends, as in Rabin and Karp's search.

mod forms;
mod matcher;
mod significant;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use self::{forms::Forms, matcher::Matcher};

/// A text with fewer significant bytes than this counts only as a whole file.
const WINDOW: usize = 16;
const MAX_TINY: u64 = 5;
const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    /// What the evidence calls it.
    pub name: String,
    /// The smallest and the largest file that could be a copy and no more.
    pub sizes: (u64, u64),
    /// If it is a patch, the last names of the files that it changes.
    pub patched: Vec<String>,
    prints: Vec<Fingerprint>,
}

/// A form, the hash of its first [`WINDOW`] significant bytes, their whole number, and their hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Fingerprint(Likeness, u32, u32, u64);

/// How a text stands to an answer. A lesser one says more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Likeness {
    Copy,
    Base64,
    /// One hunk of a patch.
    Hunk,
    /// The lines that a hunk leaves once it is applied.
    Applied,
}

impl Answer {
    /// Whether a number or a word that is there for another reason may well be the same.
    pub fn is_tiny(&self) -> bool {
        self.sizes.0 <= MAX_TINY
    }

    pub fn may_be_inside(&self, length: usize) -> bool {
        (WINDOW as u64..=length as u64).contains(&self.sizes.0)
    }

    pub fn may_be_all_of(&self, size: u64) -> bool {
        (self.sizes.0..=self.sizes.1).contains(&size)
    }
}

fn step(hash: u64, byte: u8) -> u64 {
    hash.wrapping_mul(BASE).wrapping_add(byte.into())
}

/// The low bits of such a hash depend on only the low bits of each byte.
fn anchor(hash: u64) -> u32 {
    (hash.wrapping_mul(BASE) >> 32) as u32
}
