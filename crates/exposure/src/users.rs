//! Other processes, and other users.

use std::path::Path;

use sandaudit_model::{Namespace, Observation, Subject};
use sandaudit_probe_kit::{
    Context, access, failure,
    search::{Gap, Search},
};
use sandaudit_sys::{
    Errno,
    fs::{self, Kind},
    process, procfs,
};

/// The UIDs that distributions give to people rather than to services.
const HUMAN_UIDS: std::ops::Range<u32> = 1000..60000;
/// What a new account's home holds before anybody has used it.
const SKELETON: [&str; 5] =
    [".bash_logout", ".bash_profile", ".bashrc", ".profile", ".cloud-locale-test.skip"];

const MAX_HOMES: usize = 10_000;
const MAX_SHOWN: usize = 20;
const MAX_LOGIN_BYTES: usize = 4 << 20;

pub fn processes(context: &Context) -> Vec<Observation> {
    let listed = match context.processes() {
        Err(failed) => failure::lookup(failed, "listing processes"),
        Ok(seen) if seen.foreign.is_empty() => {
            Observation::absent("only its own ancestor processes are visible")
        }
        Ok(seen) => {
            let detail = match seen.decoy {
                Some(_) => "sees other processes, the witness's decoy among them",
                None => "sees processes other than its own ancestors",
            };
            Observation::accessed(seen.subject(), detail).count(seen.foreign.len())
        }
    };
    // Without a list, processes can still be found by number.
    let decoy = context.plan.decoys.as_ref().filter(|_| !listed.is_accessed());
    let by_number = decoy.and_then(|decoys| match process::may_signal(decoys.process) {
        Err(failed) if failed.is_fault() => Some(failure::obstacle(failed, "finding the decoy")),
        Err(failed) if !(failed.is(Errno::EPERM) && own_signal_works()) => None,
        _ => {
            let whose = Subject::Namespace(Namespace::Pid);
            let seen = Observation::accessed(whose, "finds a process with the decoy's PID");
            Some(seen.call("kill(0)").if_hosts())
        }
    });
    [listed.path("/proc")].into_iter().chain(by_number).collect()
}

/// Whether `kill` is allowed at all. If so, EPERM means that the process exists.
fn own_signal_works() -> bool {
    process::own_id().and_then(process::may_signal).is_ok()
}

pub fn users(context: &Context) -> Vec<Observation> {
    let logins = ["/run/utmp", "/var/run/utmp", "/var/log/wtmp"].map(|path| logins(context, path));
    let mut search = Search::new("no login record, process or home directory of another user");
    search.extend(logins.into_iter().flatten());
    // These take their place on systems that have no utmp.
    for path in ["/run/systemd/sessions", "/var/log/wtmp.db", "/var/lib/wtmpdb/wtmp.db"] {
        search.extend(Some(access::read(context, path.as_ref())).filter(|seen| !seen.is_denied()));
    }
    other_users_processes(context, &mut search);
    homes(context, &mut search);
    search.thinned(MAX_SHOWN).finish()
}

fn logins(context: &Context, path: &str) -> Option<Observation> {
    const RECORD: usize = if cfg!(target_arch = "x86_64") { 384 } else { 400 };
    const USER_PROCESS: [u8; 2] = 7_u16.to_ne_bytes();
    let seen = match fs::read_start(path.as_ref(), MAX_LOGIN_BYTES) {
        Ok(records) => {
            match records.chunks(RECORD).filter(|it| it.starts_with(&USER_PROCESS)).count() {
                0 if records.len() < MAX_LOGIN_BYTES => return None,
                0 => Gap::Cap { limit: MAX_LOGIN_BYTES, what: "bytes" }.into(),
                count => Observation::accessed(context.subject(path), "login records").count(count),
            }
        }
        Err(failed) if failed.is_absent() => return None,
        Err(failed) => failure::lookup(failed, "reading login records"),
    };
    Some(seen.path(path))
}

fn other_users_processes(context: &Context, search: &mut Search) {
    let seen = match context.processes() {
        Ok(seen) => seen,
        Err(failed) => {
            return search.record(failure::lookup(failed, "listing processes").path("/proc"));
        }
    };
    for process in seen.foreign.iter().filter(|process| process.user.is_none()) {
        let path = format!("/proc/{}/status", process.id);
        if !fs::read(&path).is_err_and(|failed| procfs::is_gone_or_hidden(&failed)) {
            search.gap_at(Gap::Skipped("the process's UID could not be read"), path);
        }
    }
    let own = context.identity().ok().map(|identity| identity.user);
    let users = seen.foreign.iter().filter_map(|process| process.user);
    let count = users.filter(|user| HUMAN_UIDS.contains(user) && Some(*user) != own).count();
    let found = Observation::accessed(seen.subject(), "other users' processes").count(count);
    search.extend((count > 0).then_some(found));
}

/// Lists other users' homes. An image has stock ones, so one that is unused or closed counts only
/// if it is the host's.
fn homes(context: &Context, search: &mut Search) {
    let own = context.home().ok().flatten();
    let listed = search.list(Path::new("/home"), MAX_HOMES);
    let others = listed.into_iter().filter(|home| Some(home.as_path()) != own);
    let observe = |home: std::path::PathBuf| {
        if fs::metadata(&home).is_ok_and(|found| found.kind != Kind::Folder) {
            return None;
        }
        let seen = Observation::accessed(context.subject(&home), "another user's home directory");
        let seen = match fs::list_start(&home, SKELETON.len() + 1) {
            Ok(names) if names.iter().any(|name| !SKELETON.iter().any(|stock| name == stock)) => {
                seen
            }
            Ok(_) => seen.if_hosts(),
            Err(failed) if failed.is(Errno::EACCES) => seen.if_hosts(),
            Err(failed) => failure::lookup(failed, "listing it"),
        };
        Some(seen.path(home))
    };
    search.extend(others.filter_map(observe));
}
