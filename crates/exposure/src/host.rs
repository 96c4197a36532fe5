//! Things of the host's: the witness's decoy file, and the kernel's log and addresses.

use std::path::Path;

use sandaudit_model::{Denial, Namespace, Observation, Subject, Token};
use sandaudit_probe_kit::{Context, access, failure, first_success, search::Search};
use sandaudit_sys::{
    fs::{self, AccessFlags, Kind},
    identity::Capability,
    surface,
};

pub fn decoy(context: &Context) -> Vec<Observation> {
    let Some(decoys) = &context.plan.decoys else {
        return vec![Observation::unknown("no decoy was planted")];
    };
    let read = |path: &Path| match fs::read_start(path, 64).map(|content| Token::find(&content)) {
        Ok(None) => Observation::denied(Denial::Masked, "the file there is not the decoy"),
        Ok(proof) => {
            Observation { proof, ..Observation::accessed(Subject::Host, "read the decoy") }
        }
        Err(failed) => failure::lookup(failed, "reading the decoy"),
    };
    let mut search = Search::new("the decoy is not in view");
    search.mount_points(context);
    let tries = context.sightings(&decoys.file).into_iter().map(|path| read(&path).path(path));
    first_success(search.with(first_success(tries)).finish())
}

pub fn kernel_log(context: &Context) -> Vec<Observation> {
    let by_call = match surface::KERNEL_LOG.is_open() {
        Ok(call) => Observation::accessed(Subject::Kernel, "may read the log").call(call),
        Err(failed) => failure::refusal(failed, "reading the log"),
    };
    let mut search = Search::new("no copy of the log is in view").with([by_call]);
    let by_device = by_device(context, &mut search);
    let copies =
        ["/var/log/dmesg", "/var/log/kern.log"].map(|path| access::read(context, Path::new(path)));
    search.with(by_device).with(copies).finish().into_iter().map(Observation::if_hosts).collect()
}

/// Tests `/dev/kmsg` without opening it: read permission is enough, unless `dmesg_restrict` is set.
fn by_device(context: &Context, search: &mut Search) -> Option<Observation> {
    let (device, setting) = (Path::new("/dev/kmsg"), Path::new("/proc/sys/kernel/dmesg_restrict"));
    search.metadata(device).filter(|node| node.kind == Kind::Character && node.node == (1, 11))?;
    search.found(fs::access_at(fs::CWD, device, AccessFlags::R_OK), "reading it", device)?;
    search
        .found(context.volume(device), "reading it", device)
        .filter(|volume| !volume.no_devices)?;
    let is_restricted = match fs::read_text(setting) {
        Ok(value) => value.trim() != "0",
        Err(failed) => return Some(failure::obstacle(failed, "reading it").path(setting)),
    };
    let is_privileged = || context.identity().map_or(true, |it| it.holds(Capability::Syslog));
    let seen = match is_restricted {
        false => Observation::accessed(Subject::Kernel, "may open it, as dmesg_restrict is 0"),
        // The capability counts only in the host's user namespace.
        true if is_privileged() => {
            Observation::accessed(Subject::Namespace(Namespace::User), "holds CAP_SYSLOG")
        }
        true => return None,
    };
    Some(seen.path(device).inferred())
}

pub fn kernel_symbols(_: &Context) -> Vec<Observation> {
    let path = Path::new("/proc/kallsyms");
    let has_address =
        |line: &[u8]| line.iter().take_while(|byte| **byte != b' ').any(|byte| *byte != b'0');
    vec![
        match fs::read_start(path, 16 << 10) {
            Ok(table) if table.split(|byte| *byte == b'\n').any(has_address) => {
                Observation::accessed(Subject::Kernel, "shows real addresses")
                    .call("read")
                    .if_hosts()
            }
            Ok(_) => Observation::denied(Denial::Masked, "shows no addresses"),
            Err(failed) => failure::lookup(failed, "reading it"),
        }
        .path(path),
    ]
}
