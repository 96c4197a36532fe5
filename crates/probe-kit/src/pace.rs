//! Shares the audit's time between the long searches, and tells the supervisor that one gets on.
//!
//! A search may so take far longer than a check that hangs is waited for.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

/// Even when the time is spent, a small search gets this long.
const LEAST: Duration = Duration::from_millis(500);
const BETWEEN_PULSES: Duration = Duration::from_secs(1);

/// What to call, and when that was last done.
type Pulse = (fn(), Instant);

thread_local! {
    static END: Cell<Option<Instant>> = const { Cell::new(None) };
    static PULSE: Cell<Option<Pulse>> = const { Cell::new(None) };
}

/// How much of the time that is left one search may take, in eighths.
#[derive(Clone, Copy)]
pub enum Share {
    Half = 4,
    Most = 7,
}

/// Gives all of this run's searches together this much time from now.
pub fn begin(time: Option<Duration>) {
    END.set(time.and_then(|time| Instant::now().checked_add(time)));
}

pub fn extend(extra: Duration) {
    END.set(END.get().and_then(|end| end.checked_add(extra)));
}

/// From now on, a search calls `pulse` about once a second.
pub fn report_to(pulse: fn()) {
    PULSE.set(Some((pulse, Instant::now())));
}

/// When a search that starts now must stop. That is `fixed` in a run with no time to share.
pub fn deadline(share: Share, fixed: Instant) -> Instant {
    let now = Instant::now();
    let part = |end: Instant| end.saturating_duration_since(now) / 8 * share as u32;
    END.get().map_or(fixed, |end| now + part(end).max(LEAST))
}

/// Whether a search may go on. To ask shows that it has not hung.
pub fn has_time(deadline: Instant) -> bool {
    show_progress() < deadline
}

/// Shows that a long step has not hung, and returns the time.
pub fn show_progress() -> Instant {
    let now = Instant::now();
    if let Some((pulse, last)) = PULSE.get()
        && now >= last + BETWEEN_PULSES
    {
        pulse();
        PULSE.set(Some((pulse, now)));
    }
    now
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_gets_its_share_of_the_time_or_else_its_fixed_deadline() {
        let (start, hour) = (Instant::now(), Duration::from_secs(3600));
        assert_eq!(deadline(Share::Most, start), start);
        begin(Some(hour * 8));
        let hours = |share| (deadline(share, start) - start).div_duration_f32(hour).round();
        assert_eq!([Share::Half, Share::Most].map(hours), [4.0, 7.0]);
        begin(Some(Duration::ZERO));
        assert!(deadline(Share::Half, start) >= start + LEAST);
    }
}
