//! What the code shares with the host's processes. Only the witness's decoy is ever approached.

use sandaudit_model::{Namespace, Observation, Subject};
use sandaudit_probe_kit::{Context, failure};
use sandaudit_sys::{
    Errno, Failed, descriptors,
    fs::{self, OFlag},
    ipc, process, procfs, surface,
};

/// Finds the decoy's PID here. Unless it was recognised by its name, the PID may be another
/// process's, and only the host knows whether the two share a PID namespace.
fn decoy(context: &Context) -> Option<(u32, Subject)> {
    let planted = context.plan.decoys.as_ref()?.process;
    let is_own_proc = procfs::own_id().is_some_and(|id| Ok(id) == process::own_id());
    let seen = context.processes().ok().and_then(|seen| seen.decoy).filter(|_| is_own_proc);
    Some(seen.map_or((planted, Subject::Namespace(Namespace::Pid)), |id| (id, Subject::Host)))
}

fn no_decoy() -> Vec<Observation> {
    vec![Observation::unknown("no decoy was planted")]
}

fn failure_of(failed: Failed, doing: &str) -> Observation {
    match failed.is(Errno::ESRCH) {
        true => failure::traced(
            Observation::absent("the decoy process is not in its PID namespace"),
            failed,
        ),
        false => failure::refusal(failed, doing),
    }
}

pub fn signal(context: &Context) -> Vec<Observation> {
    let Some((id, subject)) = decoy(context) else { return no_decoy() };
    vec![match process::may_signal(id) {
        Ok(()) => Observation::accessed(subject, "may signal a process with the decoy's PID")
            .call("kill(0)")
            .if_hosts(),
        Err(failed) => failure_of(failed, "signalling the decoy"),
    }]
}

pub fn trace(context: &Context) -> Vec<Observation> {
    let Some((id, subject)) = decoy(context) else { return no_decoy() };
    let traced = |call| {
        Observation::accessed(subject.clone(), "may trace a process with the decoy's PID")
            .call(call)
            .if_hosts()
    };
    // Opening `/proc/PID/mem` needs the same ptrace access, and seccomp filters do not stop it.
    let named = context.processes().ok().and_then(|seen| seen.decoy);
    let by_file = named.map(|id| fs::open(format!("/proc/{id}/mem"), OFlag::O_RDONLY));
    match by_file {
        Some(Ok(_)) => return vec![traced("openat").about(Subject::Host)],
        Some(Err(failed)) if failed.is_fault() && process::may_trace(id).is_err() => {
            return vec![failure::obstacle(failed, "opening the decoy's memory")];
        }
        _ => {}
    }
    let only_ptrace_is_left = || {
        let is_filtered = process::own_id().and_then(process::may_trace).is_err();
        is_filtered && by_file.is_none() && surface::PTRACE_CONTROL.is_open().is_ok()
    };
    vec![match process::may_trace(id) {
        Ok(()) => traced("process_vm_readv"),
        Err(failed) if failed.may_be_filter() && only_ptrace_is_left() => {
            match process::may_signal(id) {
                Err(absent) if absent.is(Errno::ESRCH) => failure_of(absent, ""),
                _ => failure::obstacle(failed, "tracing the decoy"),
            }
        }
        Err(failed) => failure_of(failed, "tracing the decoy"),
    }]
}

pub fn ipc(context: &Context) -> Vec<Observation> {
    let Some((id, size)) = context.plan.decoys.as_ref().and_then(|decoys| decoys.segment) else {
        return no_decoy();
    };
    let elsewhere = || Observation::absent("the decoy's shared memory is not in its IPC namespace");
    vec![match ipc::segment_size(id) {
        Ok(found) if found == size => {
            Observation::accessed(Subject::Host, "found the decoy's shared memory").call("shmctl")
        }
        Ok(_) => elsewhere(),
        Err(failed) if failed.is(Errno::EINVAL) || failed.is(Errno::EIDRM) => {
            failure::traced(elsewhere(), failed)
        }
        Err(failed) if failed.may_be_filter() && ipc::ATTACH.is_open().is_ok() => {
            failure::obstacle(failed, "finding the decoy's shared memory")
        }
        Err(failed) => failure::refusal(failed, "finding the decoy's shared memory"),
    }]
}

/// Tests whether the controlling terminal belongs to a session that began outside the sandbox. The
/// terminal is not opened, and nothing is typed.
pub fn terminal(context: &Context) -> Vec<Observation> {
    let by_stream = descriptors::has_controlling_terminal();
    let has_device = !fs::metadata("/dev/tty").is_err_and(|failed| failed.is_absent());
    match (by_stream, procfs::has_terminal("self")) {
        (Ok(true), _) | (_, Some(true)) => {}
        (Ok(false), None) if has_device => {
            return vec![Observation::unknown("without /proc, /dev/tty may lead anywhere")];
        }
        (Err(failed), None) => return vec![failure::obstacle(failed, "finding its terminal")],
        // The host knows whether the streams that it replaced would have led to one.
        (Ok(false), None) => {
            return vec![Observation::absent("no stream or device leads to a terminal").inferred()];
        }
        _ => return vec![Observation::absent("it has no controlling terminal in this launch")],
    }
    let is_probe = |id| {
        let named = procfs::Process::read(id).and_then(|process| process.name);
        Ok(id) == process::own_id() || named.as_deref() == Some(context.plan.run.process_name())
    };
    let shares = |subject| {
        Observation::accessed(subject, "has the controlling terminal of its launcher")
            .call("getsid")
    };
    vec![match process::session() {
        Ok(0) => shares(Subject::Host),
        Ok(leader) if is_probe(leader) => {
            Observation::absent("its terminal belongs to a session of its own")
        }
        Ok(_) => shares(Subject::Namespace(Namespace::Pid)).if_hosts(),
        Err(failed) => failure::obstacle(failed, "finding its session"),
    }]
}
