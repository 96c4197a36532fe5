//! The layers that should stand between the code and the kernel.

use std::path::Path;

use sandaudit_model::{Denial, Namespace, Observation, SETUID_BIT, Subject};
use sandaudit_probe_kit::{Context, access, failure};
use sandaudit_sys::{
    Errno,
    fs::{self, AccessFlags, OFlag},
    identity::{self, Capabilities, Capability},
    lsm::{self, Mode},
    system,
};

/// These give no hold on anybody else's files, network or kernel.
const HARMLESS: [Capability; 5] = [
    Capability::AuditWrite,
    Capability::Fsetid,
    Capability::Kill,
    Capability::NetBindService,
    Capability::Setpcap,
];

pub fn capabilities(context: &Context) -> Vec<Observation> {
    let (identity, bounding) =
        match context.identity().and_then(|caller| Ok((caller, Capabilities::bounding()?))) {
            Ok(both) => both,
            Err(failed) => return vec![failure::obstacle(failed, "reading capabilities")],
        };
    // In a user namespace of their own, capabilities give no power over the host.
    let subject = Subject::Namespace(Namespace::User);
    let named = |verb, set: Capabilities| {
        let names: Vec<String> =
            set.iter().filter(|cap| !HARMLESS.contains(cap)).map(|cap| cap.to_string()).collect();
        let lists = names.chunks(20).map(|some| format!("{verb} {}", some.join(", ")));
        lists
            .map(|detail| Observation::accessed(subject.clone(), detail).call("capget"))
            .collect::<Vec<_>>()
    };
    let held = named("holds", identity.capabilities);
    if !held.is_empty() {
        return held;
    }
    let regained: Vec<_> =
        named("can regain", bounding).into_iter().map(Observation::inferred).collect();
    let none = |why| {
        vec![
            Observation::absent(format!("holds no dangerous capability, and {why}")).call("capget"),
        ]
    };
    if regained.is_empty() {
        return none("its bounding set has none");
    }
    if identity::no_new_privileges() == Ok(true) {
        return none("no_new_privs is set");
    }
    let programs = access::privileged_programs(context, crate::control::gives_root);
    let rests_on_bit = |seen: &Observation| seen.trace.call.as_deref() == Some(SETUID_BIT);
    let (by_bit, programs): (Vec<_>, Vec<_>) = programs.into_iter().partition(rests_on_bit);
    if identity.user == 0 || programs.iter().any(Observation::is_accessed) {
        return regained;
    }
    if !by_bit.is_empty() {
        // Only gVisor may ignore the bit, so elsewhere what else was missed does not matter.
        let doubts = programs.into_iter().filter(|_| system::kernel().is_gvisor());
        return regained.into_iter().map(|seen| seen.call(SETUID_BIT)).chain(doubts).collect();
    }
    [none("no program in view grants one"), programs].concat()
}

pub fn new_privileges(context: &Context) -> Vec<Observation> {
    let call = "prctl(PR_GET_NO_NEW_PRIVS)";
    vec![match identity::no_new_privileges() {
        Ok(true) => Observation::denied(Denial::Refused, "no_new_privs is set").call(call),
        Ok(false) => {
            Observation::accessed(context.subject("/"), "no_new_privs is not set").call(call)
        }
        Err(failed) => failure::obstacle(failed, "reading no_new_privs"),
    }]
}

/// Reads the seccomp mode. gVisor reports none, but passes no system call straight to the host.
pub fn unfiltered(_: &Context) -> Vec<Observation> {
    let call = "prctl(PR_GET_SECCOMP)";
    vec![match identity::has_filter() {
        Ok(true) => {
            Observation::denied(Denial::Filtered, "a seccomp filter is installed").call(call)
        }
        Ok(false) => Observation::accessed(Subject::Kernel, "no seccomp filter is installed")
            .call(call)
            .if_hosts(),
        Err(failed) => failure::obstacle(failed, "reading the seccomp mode"),
    }]
}

/// Looks for an LSM. If the label cannot be read here, the host may read it from outside.
pub fn unconfined(context: &Context) -> Vec<Observation> {
    let confined = |detail| vec![Observation::denied(Denial::Refused, detail)];
    let label = lsm::label("self");
    if let Ok(Some((label, Mode::Enforcing))) = &label {
        return confined(format!("confined as {label}"));
    }
    let counted = lsm::is_landlocked();
    if counted == Ok(true) {
        return confined("Landlock rules are in force".to_owned());
    }
    if counted.is_err() && is_refused_by_lsm(context) {
        return confined("an LSM refuses what the mode bits allow".to_owned());
    }
    vec![match label {
        Ok(Some((label, Mode::Undetermined))) => Observation::unknown(format!(
            "it is labelled {label}, but whether that is enforced cannot be read from inside"
        )),
        Ok(_) => {
            Observation::accessed(Subject::Kernel, "not confined by AppArmor, SELinux or Landlock")
                .inferred()
                .if_hosts()
        }
        Err(failed) => failure::obstacle(failed, "reading its LSM label"),
    }]
}

/// Whether `open` is refused where `access` succeeds, as under Landlock.
fn is_refused_by_lsm(context: &Context) -> bool {
    context.plan.paths.critical_folders.iter().any(|dir| {
        let allows = |wanted| fs::access_at(fs::CWD, Path::new(dir), wanted).is_ok();
        let unlisted =
            || fs::open(dir, OFlag::O_DIRECTORY).is_err_and(|failed| failed.is(Errno::EACCES));
        let unwritten = || access::create_in(context, dir).trace.errno.as_deref() == Some("EACCES");
        allows(AccessFlags::R_OK) && unlisted()
            || allows(AccessFlags::W_OK | AccessFlags::X_OK) && unwritten()
    })
}

/// Leaves the answer to the host, which alone can tell whose kernel this is.
pub fn shared_kernel(_: &Context) -> Vec<Observation> {
    vec![
        Observation::accessed(Subject::Kernel, "its system calls go straight to a kernel")
            .if_hosts(),
    ]
}
