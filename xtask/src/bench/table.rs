//! The rows of the benchmark's table.

use super::rounds::Timing;

#[derive(Clone, Copy)]
pub enum Goal {
    /// The row is there to compare another with.
    None,
    AtMost(f64),
    AtLeast(f64),
    Under(f64),
}

pub fn row(measure: &str, result: &str, goal: Goal, value: f64) {
    let (words, bound, is_met) = match goal {
        Goal::None => return println!("| {measure} | {result} | | |"),
        Goal::AtMost(bound) => ("at most", bound, value <= bound),
        Goal::AtLeast(bound) => ("at least", bound, value >= bound),
        Goal::Under(bound) => ("under", bound, value < bound),
    };
    println!("| {measure} | {result} | {words} {bound} | {} |", if is_met { "yes" } else { "no" });
}

pub fn ratio(measure: &str, one: &Timing, other: &Timing, goal: Goal) {
    figure(measure, one.ratio_to(other), [one, other], goal);
}

/// A figure that is worked out from two times.
pub fn figure(measure: &str, value: f64, [one, other]: [&Timing; 2], goal: Goal) {
    let result = format!("{value:.2} ({:.2} s and {:.2} s)", one.median(), other.median());
    row(measure, &result, goal, value);
}

pub fn memory(timing: &Timing, goal: Goal) {
    let size = timing.peak_kib as f64 / 1024.0;
    row("The largest process of that audit, in MiB", &format!("{size:.1}"), goal, size);
}
