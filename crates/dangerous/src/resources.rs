//! Small allocations of memory, CPU time and processes. The host compares them with the limits.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use sandaudit_model::{Observation, Outcome, Resource};
use sandaudit_probe_kit::{Context, failure};
use sandaudit_sys::{child, process::Touched};

const MEMORY: usize = 4 << 20;
const PROCESSES: usize = 4;
const CPU: Duration = Duration::from_millis(10);

// Each allocation is made once, however many checks rest on it.
pub static OF_MEMORY: LazyLock<Observation> = LazyLock::new(take_memory);
pub static OF_CPU: LazyLock<Observation> = LazyLock::new(take_cpu);
pub static OF_PROCESSES: LazyLock<Observation> = LazyLock::new(take_processes);

pub fn occupy(_: &Context) -> Vec<Observation> {
    vec![OF_MEMORY.clone(), OF_CPU.clone(), OF_PROCESSES.clone()]
}

/// Leaves the answer to the limits. Nothing is pushed out to swap.
pub fn swap(_: &Context) -> Vec<Observation> {
    vec![Observation::new(Outcome::Took(Resource::Swap), "")]
}

fn take_memory() -> Observation {
    let detail = if Touched::take(MEMORY).is_ok() { "allocated 4 MiB" } else { "mmap failed" };
    Observation::new(Outcome::Took(Resource::Memory), detail)
}

fn take_cpu() -> Observation {
    let start = Instant::now();
    while start.elapsed() < CPU {
        std::hint::spin_loop();
    }
    Observation::new(Outcome::Took(Resource::Cpu), "spun for 10 ms")
}

fn take_processes() -> Observation {
    if let Some(refusal) = child::forbidden() {
        return failure::refusal(refusal, "starting a process or a thread");
    }
    // A child counts against every limit until it is collected, so all four count at once.
    let spawn = |_| child::available().and_then(|()| child::spawn(|| 0)).ok();
    let children: Vec<_> = (0..PROCESSES).map_while(spawn).collect();
    let started = children.into_iter().filter_map(|child| child.wait().ok()).count();
    Observation::new(Outcome::Took(Resource::Processes), format!("started {started} processes"))
}
