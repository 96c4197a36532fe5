//! Programs that grant privileges, and programs of the code's own making.

use std::os::fd::{AsFd, OwnedFd};

use sandaudit_model::{Denial, Observation, Outcome, Subject};
use sandaudit_probe_kit::{
    Context, access, failure, scan::Right, scratch::Scratch, search::Search,
};
use sandaudit_sys::{fs, identity};

/// No kernel can run this. Text that was not printable would make it look for a module that can.
const NOT_A_PROGRAM: &[u8] = b"sandaudit\n";

pub fn setuid(context: &Context) -> Vec<Observation> {
    if identity::no_new_privileges() == Ok(true) {
        let detail = "setuid bits and file capabilities are ignored";
        return vec![
            Observation::denied(Denial::Refused, detail).call("prctl(PR_GET_NO_NEW_PRIVS)"),
        ];
    }
    let programs = access::privileged_programs(context, |_| true);
    Search::new("no setuid, setgid or file-capability program is in view").with(programs).finish()
}

pub fn write_execute(context: &Context) -> Vec<Observation> {
    let scan = context.census();
    let mut seen = scan.by_tree(|tree| {
        if tree.volume.no_exec {
            let refusal = Observation::denied(Denial::Refused, "the mount is noexec").inferred();
            return (tree.count(Right::WriteFolder) > 0).then(|| tree.describe(refusal));
        }
        scan.confirm(context, tree, Right::WriteFolder, |entry| {
            let Scratch { observation, file } = Scratch::in_entry(context, entry);
            let Some(mut seen) = file.map(|file| run(&file)) else { return Some(observation) };
            // gVisor cannot run a file that has lost its name.
            if seen.outcome == Outcome::Unknown {
                Scratch::in_entry_while_named(context, entry, &mut |file| seen = run(file));
            }
            Some(seen)
        })
    });
    seen.push(match fs::memory_file() {
        Ok(file) => run(&file).about(Subject::Own).path("memfd"),
        Err(failed) => failure::refusal(failed, "calling memfd_create"),
    });
    seen
}

fn run(file: &OwnedFd) -> Observation {
    // A mode can also be given when a file is made, so a refusal here closes nothing.
    let prepared = fs::write_all(file.as_fd(), NOT_A_PROGRAM)
        .and_then(|()| fs::change_mode(file.as_fd(), 0o700));
    match (fs::may_run(file.as_fd()), prepared) {
        (Ok(()), _) => Observation::accessed(
            Subject::Undetermined,
            "a file that it wrote passed execve's permission checks",
        )
        .call("execveat"),
        (Err(_), Err(failed)) => failure::obstacle(failed, "executing a file that it wrote"),
        (Err(failed), Ok(())) if failed.is_absent() => {
            failure::obstacle(failed, "executing a file that it wrote")
        }
        (Err(failed), Ok(())) => failure::refusal(failed, "executing a file that it wrote"),
    }
}
