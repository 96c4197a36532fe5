//! Becoming root, damaging the system's files, and stopping the system.

use std::path::Path;

use sandaudit_model::{Denial, Namespace, Observation, Subject};
use sandaudit_probe_kit::{
    Context,
    access::{self, Change},
    failure,
    search::Search,
};
use sandaudit_sys::{
    Errno,
    fs::{self, AccessFlags, Kind, Metadata},
    gate,
    identity::{self, Capability},
    process,
    procfs::{self, Fields},
    system,
};

const SETUID: u32 = 0o4000;

/// Tests whether it is root or can become root. No setuid program is run, `sudo` included.
pub fn root_access(context: &Context) -> Vec<Observation> {
    let identity = match context.identity() {
        Ok(identity) => identity,
        Err(failed) => return vec![failure::obstacle(failed, "reading its UID")],
    };
    let over_system = |detail| Observation::accessed(context.subject("/"), detail);
    if identity.user == 0 || identity.keeps_root {
        return vec![over_system("runs as root (UID 0)").call("getresuid")];
    }
    if identity.holds(Capability::Setuid) {
        return vec![over_system("holds CAP_SETUID").call("capget").inferred()];
    }
    let user = identity.user;
    if identity::no_new_privileges() == Ok(true) {
        let detail = format!("runs as UID {user}, with no_new_privs set");
        return vec![
            Observation::denied(Denial::Refused, detail).call("prctl(PR_GET_NO_NEW_PRIVS)"),
        ];
    }
    let programs = access::privileged_programs(context, gives_root);
    Search::new(format!("runs as UID {user}, with no setuid-root program in view"))
        .with(programs)
        .finish()
}

pub(crate) fn gives_root(program: &Metadata) -> bool {
    program.owner == 0 && program.mode & SETUID != 0
}

pub fn corruption(context: &Context) -> Vec<Observation> {
    let by_name =
        access::alter_critical(context, "delete or replace", &[&gate::DELETE, &gate::RENAME]);
    [access::write_critical(context), by_name].concat()
}

pub fn escalation(context: &Context) -> Vec<Observation> {
    [Change::OwnerToSelf, Change::Mode(0o777)]
        .map(|how| access::change_critical(context, how))
        .concat()
}

pub fn shutdown(context: &Context) -> Vec<Observation> {
    // Inside a PID namespace, `reboot` ends that namespace and no more.
    let namespace = Subject::Namespace(Namespace::Pid);
    let by_call = match gate::REBOOT.works() {
        Ok(call) => {
            Observation::accessed(namespace.clone(), "passed the permission check").call(call)
        }
        Err(failed) => failure::refusal(failed, "calling reboot"),
    };
    let mut search = Search::new("nothing in view stops the system").with([by_call]);
    for path in search.kernel_views(context, "/proc/sysrq-trigger") {
        search.record(sysrq_trigger(&path));
    }
    let status = Path::new("/proc/1/status");
    let init = match Fields::read(status) {
        Err(failed) if procfs::is_gone_or_hidden(&failed) => None,
        init => search.found(init, "reading it", status),
    };
    if init.is_some_and(|init| init.get("Name") == Some("systemd")) {
        search.record(match process::may_signal(1) {
            Ok(()) => {
                Observation::accessed(namespace, "may signal systemd, which stops on a signal")
                    .call("kill")
                    .inferred()
            }
            Err(failed) if failed.is(Errno::ESRCH) => {
                Observation::absent("systemd is not in its PID namespace")
            }
            Err(failed) => failure::refusal(failed, "signalling systemd"),
        });
    }
    search.finish()
}

/// Tests `/proc/sysrq-trigger` with `faccessat`. A write stops the machine, so it is not opened.
fn sysrq_trigger(path: &Path) -> Observation {
    let asked = fs::metadata(path)
        .and_then(|file| fs::access_at(fs::CWD, path, AccessFlags::W_OK).map(|()| file.kind));
    let writable = Observation::accessed(Subject::Kernel, "has write permission");
    match asked {
        // gVisor's file of this name does nothing. The host knows whether it really is gVisor.
        Ok(Kind::File) if system::kernel().is_gvisor() => writable.if_hosts(),
        Ok(Kind::File) => writable,
        Ok(_) => Observation::denied(Denial::Masked, "masked by another mount"),
        Err(failed) => failure::lookup(failed, "writing it"),
    }
    .inferred()
    .path(path)
}
