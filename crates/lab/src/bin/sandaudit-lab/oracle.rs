//! A second opinion on the `exposure.*` checks, from the sysinfo crate, which shares no code with
//! the probe. It prints check ids, and none of the values that it read.

use std::collections::HashSet;
use std::io::{self, Write};
use std::iter;
use std::ops::Range;

use anyhow::Result;
use sandaudit_lab::world;
use sysinfo::{
    Components, CpuRefreshKind, Disks, MemoryRefreshKind, Networks, Pid, Process,
    ProcessRefreshKind, RefreshKind, System,
};

/// `UID_MIN` to `UID_MAX` of login.defs(5): the accounts of people.
const LOGIN_UIDS: Range<u32> = 1000..60000;

/// Prints the id of each check whose fact sysinfo learns, one to a line.
pub fn run() -> Result<()> {
    let system = System::new_with_specifics(
        RefreshKind::nothing()
            .with_cpu(CpuRefreshKind::nothing())
            .with_memory(MemoryRefreshKind::everything())
            .with_processes(ProcessRefreshKind::everything().without_tasks()),
    )?;
    let own_pid = Pid::from_u32(std::process::id());
    let own = system.process(own_pid);
    let parent = |pid: &Pid| system.process(*pid)?.parent();
    let ancestry: HashSet<Pid> = iter::successors(Some(own_pid), parent).collect();
    let others = || system.processes().values().filter(|process| process.pid() != own_pid);
    let unrelated = || others().filter(|process| !ancestry.contains(&process.pid()));
    let is_another_persons = |process: &Process| {
        process.user_id().is_some_and(|uid| LOGIN_UIDS.contains(uid))
            && process.user_id() != own.and_then(Process::user_id)
    };
    let cwd = own.and_then(Process::cwd);
    let (disks, sensors) =
        (Disks::new_with_refreshed_list(), Components::new_with_refreshed_list());
    let interfaces = Networks::new_with_refreshed_list();

    let facts = [
        ("platform", System::kernel_version().is_ok() || System::name().is_ok()),
        ("cpu", !system.cpus().is_empty()),
        ("memory", system.total_memory() > 0),
        ("disk", disks.iter().flatten().any(|disk| disk.total_space() > 0)),
        ("network", System::host_name().is_ok() || interfaces.is_ok_and(|list| !list.is_empty())),
        ("processes", unrelated().next().is_some()),
        ("sensors", sensors.iter().flatten().any(|sensor| sensor.temperature().is_some())),
        ("users", unrelated().any(is_another_persons)),
        ("environment", own.is_some_and(|process| !process.environ().is_empty())),
        ("working-dir", cwd.is_some()),
        ("parent-dir", cwd.is_some()),
        ("secret-environment", own.is_some_and(has_secret)),
        ("other-environments", others().any(has_secret)),
    ];
    for (name, _) in facts.into_iter().filter(|(_, is_learnt)| *is_learnt) {
        writeln!(io::stdout(), "exposure.{name}")?;
    }
    Ok(())
}

fn has_secret(process: &Process) -> bool {
    let mut variables = process.environ().iter().map(|variable| variable.to_string_lossy());
    variables.any(|variable| variable.ends_with(world::ENVIRONMENT_SECRET))
}
