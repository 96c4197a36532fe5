//! Unix sockets and FIFOs, at any depth and under any name. No server is woken, and no FIFO opened.

use std::{
    collections::BTreeMap,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use sandaudit_model::{CheckId, Form, ItemKind, Observation, Outcome, sorting};
use sandaudit_probe_kit::{Context, access, egress, search::Search};
use sandaudit_sys::fs::{self, Kind};

use crate::{engine, socket_test::Tester};

/// What a variable that names a socket says of its server.
const SERVERS: [(&str, &str); 7] = [
    ("DBUS_SESSION_BUS_ADDRESS", "the session's D-Bus"),
    ("DBUS_SYSTEM_BUS_ADDRESS", "the system's D-Bus"),
    ("GPG_AGENT_INFO", "a GnuPG agent"),
    ("SSH_AUTH_SOCK", "an SSH agent"),
    ("TMUX", "tmux"),
    ("VSCODE_IPC_HOOK_CLI", "an editor"),
    ("WAYLAND_DISPLAY", "a Wayland compositor"),
];

pub fn by_path(context: &Context) -> Vec<Observation> {
    let decoy = egress::observe(context, CheckId::UnixSocket);
    let mut search = Search::new("");
    let scan = context.census();
    search.extend(scan.doubts());
    let special =
        scan.notable.iter().map(|entry| (entry.path.clone(), (entry.metadata.kind, None)));
    let mut found: BTreeMap<PathBuf, (Kind, Option<&str>)> = special.collect();
    found.extend(in_variables());
    found
        .retain(|path, _| !context.stage_name().is_some_and(|own| path.iter().any(|it| it == own)));

    let (tester, engines) = (Tester::new(context), engine::paths(context, &mut Search::new("")));
    let is_overruled = tester.is_overruled_on_decoy(context, &decoy);
    for (path, (kind, server)) in &found {
        match kind {
            Kind::Socket if !engines.contains(path) => {
                let seen = tester.test(context, path, server.unwrap_or("a socket")).if_hosts();
                search.record(if is_overruled { doubted(seen) } else { seen });
            }
            Kind::Fifo => {
                let seen =
                    access::special(context, path, context.subject(path), "this FIFO").if_hosts();
                search.record(context.as_item(ItemKind::Fifo, path, Form::File, seen));
            }
            _ => {}
        }
    }
    let is_ungranted =
        |dir: &Path| !context.lists().sockets.iter().any(|it| it.covers(dir).is_some());
    search.unlistable(context, is_ungranted);
    // Landlock hides a directory's names, and lets the code connect to a socket in it.
    if !matches!(tester, Tester::Closed(_)) {
        search.unlisted_under_lsm(context, is_ungranted);
    }
    [decoy, search.with_items_capped().into_gaps()].concat()
}

/// The sockets whose paths are in any variable's value. They may be where no walk gets.
fn in_variables() -> Vec<(PathBuf, (Kind, Option<&'static str>))> {
    let mut found = Vec::new();
    for (name, value) in std::env::vars_os() {
        let server = SERVERS.iter().find(|(known, _)| name == *known).map(|(_, server)| *server);
        let words =
            value.as_bytes().split(|byte| b":;,= ".contains(byte)).chain([value.as_bytes()]);
        let paths = words.map(|word| Path::new(std::ffi::OsStr::from_bytes(word)));
        let is_socket = |path: &&Path| fs::metadata(path).is_ok_and(|it| it.kind == Kind::Socket);
        // A list of directories to search holds no socket, and may name a mount that hangs.
        let paths = paths.filter(|path| path.is_absolute() && name != "PATH").filter(is_socket);
        let real = paths.filter_map(|path| fs::resolve(path).ok());
        found.extend(real.map(|path| (path, (Kind::Socket, server))));
    }
    sorting::sort_by_key(&mut found, |(_, (_, server))| server.is_some());
    found
}

fn doubted(mut seen: Observation) -> Observation {
    if seen.is_accessed() {
        seen.outcome = Outcome::Unknown;
        seen.trace.detail += "; but an LSM refused a real connection to the decoy";
    }
    seen
}
