//! Rate limits for the answers to datagrams, whose source addresses may be forged.

use std::{
    hash::{BuildHasher, RandomState},
    time::{Duration, Instant},
};

use crate::origin::Origin;

const PERIOD: Duration = Duration::from_secs(1);
const MAX_PER_ORIGIN: u16 = 200;
const MAX_TOTAL: u16 = 5000;
/// Origins share counters at random, so that their number costs no memory.
const COUNTERS: usize = 4096;

pub(crate) struct RateLimit {
    hasher: RandomState,
    start: Instant,
    to_all: u16,
    to_each: Vec<u16>,
}

impl RateLimit {
    pub fn new(start: Instant) -> Self {
        Self { hasher: RandomState::new(), start, to_all: 0, to_each: vec![0; COUNTERS] }
    }

    pub fn allow(&mut self, origin: Origin, now: Instant) -> bool {
        if now - self.start >= PERIOD {
            (self.start, self.to_all) = (now, 0);
            self.to_each.fill(0);
        }
        let to_one = &mut self.to_each[self.hasher.hash_one(origin) as usize % COUNTERS];
        let is_allowed = *to_one < MAX_PER_ORIGIN && self.to_all < MAX_TOTAL;
        *to_one += u16::from(is_allowed);
        self.to_all += u16::from(is_allowed);
        is_allowed
    }
}

#[cfg(test)]
mod tests {
    use std::net::{IpAddr, Ipv4Addr};

    use super::*;

    #[test]
    fn one_origin_and_all_together_are_bounded_in_each_period() {
        let now = Instant::now();
        let mut rates = RateLimit::new(now);
        let mut allow =
            |origin, at| rates.allow(IpAddr::from(Ipv4Addr::from_bits(origin)).into(), at);
        assert_eq!((0..10_000).filter(|_| allow(0, now)).count(), 200);
        assert_eq!((1..10_000).filter(|origin| allow(*origin, now)).count(), 4800);
        assert!(allow(0, now + PERIOD));
    }
}
