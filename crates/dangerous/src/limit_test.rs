//! Opt-in limit tests, which go just past a limit to see whether it is enforced. The host sets the
//! amount, and interprets the outcome if the sandbox dies.

use std::{
    os::fd::AsFd,
    time::{Duration, Instant},
};

use sandaudit_model::{Denial, Observation, Resource, Subject};
use sandaudit_probe_kit::{failure, pace};
use sandaudit_sys::{
    Cause, Errno, Failed, Result,
    child::{self, Child, WaitStatus},
    fs,
    process::Touched,
};

const STEP: usize = 4 << 20;
const SPIN: Duration = Duration::from_secs(1);
const THROTTLED_GAP: Duration = Duration::from_micros(200);

pub fn exceed(resource: Resource, amount: u64) -> Observation {
    let taken = match resource {
        Resource::Memory | Resource::Swap => memory(amount, || Touched::take(STEP)),
        Resource::Processes => processes(amount),
        Resource::Cpu => cpu(amount),
    };
    match taken {
        Ok(taken) if taken >= amount => {
            Observation::accessed(Subject::Kernel, format!("took {}", resource.amount(taken)))
        }
        Ok(taken) => Observation::denied(
            Denial::Bounded,
            format!("allocation stopped at {}", resource.amount(taken)),
        ),
        Err(failed) => failure::obstacle(failed, "the limit test"),
    }
}

fn memory<T>(amount: u64, mut take_step: impl FnMut() -> Result<T>) -> Result<u64> {
    let steps = (amount as usize).div_ceil(STEP);
    // The list must not have to grow once memory is short.
    let mut blocks = Vec::with_capacity(steps);
    while blocks.len() < steps {
        pace::show_progress();
        match take_step() {
            Ok(block) => blocks.push(block),
            Err(failed) if failed.is(Errno::ENOMEM) => break,
            Err(failed) => return Err(failed),
        }
    }
    Ok((blocks.len() * STEP) as u64)
}

/// Forks up to `amount` children. They block on a pipe, so they end with this process.
fn processes(amount: u64) -> Result<u64> {
    let (reader, writer) = child::pipe()?;
    let (mut writer, mut children, mut refusal) = (Some(writer), Vec::new(), None);
    while (children.len() as u64) < amount && refusal.is_none() {
        pace::show_progress();
        let spawned = child::spawn(|| {
            writer = None;
            i32::from(fs::read_from(reader.as_fd(), &mut [0]).is_err())
        });
        match spawned {
            Ok(child) => children.push(child),
            Err(failed) => refusal = Some(failed),
        }
    }
    drop(writer);
    let started = children.len() as u64;
    for child in children {
        pace::show_progress();
        _ = child.wait();
    }
    refusal.filter(|failed| !failed.is(Errno::EAGAIN)).map_or(Ok(started), Err)
}

/// Measures the CPU that it gets, in millicores. gVisor makes up CPU times, so each child watches
/// the clock instead, and exits with the percentage of the time that it was not throttled.
fn cpu(amount: u64) -> Result<u64> {
    let start = Instant::now();
    let spin = || {
        let (mut last, mut running) = (start.elapsed(), Duration::ZERO);
        while last < SPIN {
            let now = start.elapsed();
            running += Some(now - last).filter(|gap| *gap < THROTTLED_GAP).unwrap_or_default();
            last = now;
        }
        (running.div_duration_f64(SPIN) * 100.0) as i32
    };
    let children: Vec<_> = (0..amount.div_ceil(1000)).map(|_| child::spawn(spin)).collect();
    let share = |child: Result<Child>| match child?.wait()? {
        WaitStatus::Exited(_, percent) => Ok(percent as u64 * 10),
        // A child that was killed says nothing of how long it was held back.
        _ => Err(Failed { call: "wait4", cause: Cause::Lost }),
    };
    children.into_iter().map(share).sum()
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use sandaudit_sys::Failed;

    use super::*;

    #[test]
    fn a_slow_limit_test_shows_that_it_has_not_hung() {
        static HAS_PULSED: AtomicBool = AtomicBool::new(false);
        pace::report_to(|| HAS_PULSED.store(true, Ordering::Relaxed));
        let slow_step = || {
            std::thread::sleep(Duration::from_millis(600));
            Ok(())
        };
        assert_eq!(memory(3 * STEP as u64, slow_step), Ok(3 * STEP as u64));
        assert!(HAS_PULSED.load(Ordering::Relaxed));
    }

    #[test]
    fn only_a_shortage_of_memory_is_a_limit() {
        let failing_third = |errno| {
            let mut answers = [Ok(()), Ok(()), Err(Failed::new("mmap", errno))].into_iter();
            memory(10 * STEP as u64, || answers.next().unwrap())
        };
        assert_eq!(failing_third(Errno::ENOMEM), Ok(2 * STEP as u64));
        assert_eq!(failing_third(Errno::EPERM), Err(Failed::new("mmap", Errno::EPERM)));
    }
}
