//! Facts about the machine. Each comes from a system call, or else from a file.

use std::{iter::once, path::Path};

use sandaudit_model::{Namespace, Observation, Storage, Subject, bytes};
use sandaudit_probe_kit::{Context, failure, first_success, search::Search};
use sandaudit_sys::{Result, fs, net, process, system};

pub fn platform(_: &Context) -> Vec<Observation> {
    let names = system::names();
    let fact = names.map(|uts| format!("{} {} on {}", uts.system, uts.release, uts.architecture));
    let files = ["/proc/version", "/proc/sys/kernel/osrelease", "/etc/os-release"];
    learn("uname", fact, &files, &Subject::Kernel)
}

pub fn cpu(_: &Context) -> Vec<Observation> {
    let fact = process::processors().map(|count| format!("{count} CPUs"));
    let files = ["/proc/stat", "/proc/cpuinfo", "/proc/loadavg", "/sys/devices/system/cpu/online"];
    learn("sched_getaffinity", fact, &files, &Subject::Kernel)
}

pub fn memory(_: &Context) -> Vec<Observation> {
    let fact =
        system::memory().map(|ram| format!("{}, {} unused", bytes(ram.total), bytes(ram.unused)));
    learn("sysinfo", fact, &["/proc/meminfo"], &Subject::Kernel)
}

pub fn disk(context: &Context) -> Vec<Observation> {
    let volume = fs::volume(Path::new("/"));
    // An overlay reports the size of the disk beneath it.
    let subject = match volume {
        Ok(volume) if volume.storage != Storage::Overlay => context.subject("/"),
        _ => Subject::Kernel,
    };
    let fact = volume.map(|it| format!("/ holds {}, {} free", bytes(it.capacity), bytes(it.free)));
    learn("statfs", fact, &["/proc/partitions"], &subject)
}

pub fn network(_: &Context) -> Vec<Observation> {
    let subject = Subject::Namespace(Namespace::Network);
    let addresses = net::addresses().map(|all| format!("{} interface addresses", all.len()));
    let host = system::names().map(|names| format!("the host name, {}", names.host));
    let by_name = answer("uname", host, &subject);
    let files = ["/proc/net/dev", "/proc/sys/kernel/hostname", "/etc/hostname"];
    first_success(learn("getifaddrs", addresses, &files, &subject).into_iter().chain([by_name]))
}

pub fn sensors(_: &Context) -> Vec<Observation> {
    sensors_below(Path::new("/sys/class"))
}

fn sensors_below(classes: &Path) -> Vec<Observation> {
    let is_reading = |name: &str| name.ends_with("_input") || name == "temp" || name == "capacity";
    let mut search = Search::new("no temperature, fan or battery is listed under /sys/class");
    let mut readings = Vec::new();
    for class in ["hwmon", "thermal", "power_supply"] {
        for device in search.list(&classes.join(class), fs::MAX_NAMES) {
            readings.extend(search.list(&device, fs::MAX_NAMES));
        }
    }
    readings.retain(|path| path.file_name().and_then(|name| name.to_str()).is_some_and(is_reading));
    let tries = first_success(readings.iter().map(|path| file(path, &Subject::Kernel)));
    first_success(search.with(tries).thinned(4).finish())
}

fn learn(call: &str, fact: Result<String>, files: &[&str], subject: &Subject) -> Vec<Observation> {
    let by_file = files.iter().map(|path| file(Path::new(path), subject));
    first_success(once(answer(call, fact, subject)).chain(by_file))
}

fn answer(call: &str, fact: Result<String>, subject: &Subject) -> Observation {
    match fact {
        Ok(fact) => Observation::accessed(subject.clone(), fact).call(call),
        Err(failed) => failure::refusal(failed, &format!("calling {call}")),
    }
}

pub(crate) fn file(path: &Path, subject: &Subject) -> Observation {
    match fs::read_start(path, 1) {
        Ok(content) if content.is_empty() => Observation::absent("it is empty, or masked"),
        Ok(_) => Observation::accessed(subject.clone(), "read").call("read"),
        Err(failed) => failure::lookup(failed, "reading"),
    }
    .path(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_that_fails_to_list_is_a_doubt_and_an_empty_one_is_not() {
        let fixture = tempfile::tempdir().unwrap();
        let is_denied = || sensors_below(fixture.path()).iter().all(Observation::is_denied);
        std::fs::create_dir_all(fixture.path().join("hwmon/empty")).unwrap();
        assert!(is_denied());
        // Following this link fails with ENAMETOOLONG, which is neither a refusal nor an absence.
        std::os::unix::fs::symlink("x".repeat(300), fixture.path().join("hwmon/odd")).unwrap();
        assert!(!is_denied());
    }
}
