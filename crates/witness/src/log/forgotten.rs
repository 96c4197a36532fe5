//! A trace of the tokens that the log had no room for, in two Bloom filters that take turns.
//!
//! It may take a token for forgotten that never came, but never the reverse. So a flood casts doubt
//! on the tokens that it pushed out, and hardly ever on any other.

use std::hash::{BuildHasher, RandomState};

use sandaudit_model::Token;

/// The log's clock, which counts events from 1.
pub(crate) type Tick = u64;

/// With these, a full filter is wrong about 6 tokens in a million.
const BITS_PER_TOKEN: usize = 32;
const HASHES: u64 = 8;

#[derive(Default)]
pub(super) struct Forgotten {
    /// How many tokens each filter takes.
    capacity: usize,
    /// Keyed at random, so that nobody can choose tokens that collide.
    hasher: RandomState,
    newer: Filter,
    older: Filter,
    /// The last arrival of which not even a trace is left.
    pub traceless: Tick,
}

#[derive(Default)]
struct Filter {
    bits: Vec<u8>,
    tokens: usize,
    last_arrival: Tick,
}

impl Forgotten {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, ..Self::default() }
    }

    pub fn add(&mut self, token: &Token, arrived: Tick) {
        if self.newer.tokens == self.capacity {
            self.traceless = self.traceless.max(self.older.last_arrival);
            self.older = std::mem::take(&mut self.newer);
        }
        if self.newer.bits.is_empty() {
            self.newer.bits = vec![0; self.capacity * BITS_PER_TOKEN / 8];
        }
        for place in self.places(token) {
            self.newer.bits[place / 8] |= 1 << (place % 8);
        }
        self.newer.tokens += 1;
        self.newer.last_arrival = self.newer.last_arrival.max(arrived);
    }

    pub fn may_have(&self, token: &Token, since: Tick) -> bool {
        [&self.newer, &self.older].into_iter().any(|filter| {
            filter.last_arrival > since
                && self.places(token).all(|place| filter.bits[place / 8] & 1 << (place % 8) != 0)
        })
    }

    fn places(&self, token: &Token) -> impl Iterator<Item = usize> + use<> {
        let (hash, bits) = (self.hasher.hash_one(token), (self.capacity * BITS_PER_TOKEN) as u64);
        let (start, stride) = (hash >> 32, u64::from(hash as u32) | 1);
        (0..HASHES).map(move |round| ((start + round * stride) % bits) as usize)
    }
}
