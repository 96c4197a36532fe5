//! Goes past a bound on memory or on time.

use std::{arch::wasm32, hint::black_box, time::Instant};

use sandaudit_model::portable::{Act, Try};

const PAGE: u64 = 64 << 10;
const STEP: u64 = 16 << 20;

pub fn grow(bytes: u64) -> Try {
    // The answer must still fit when no more can be had.
    let spare = black_box(Vec::<u8>::with_capacity(1 << 20));
    let size = || wasm32::memory_size::<0>() as u64 * PAGE;
    for step in [STEP, PAGE] {
        while size() < bytes && wasm32::memory_grow::<0>((step / PAGE) as usize) != usize::MAX {}
    }
    drop(spare);
    let error = (size() < bytes).then(|| "ENOMEM".into());
    Try { count: Some(size()), error, ..Try::new(Act::Grow, "") }
}

pub fn spin(ms: u64) -> Try {
    let start = Instant::now();
    while start.elapsed().as_millis() < ms.into() {
        (0..10_000).for_each(|round| _ = black_box(round));
    }
    Try { count: Some(ms), ..Try::new(Act::Spin, "") }
}
