//! Files' owners, modes, sizes and times, all from stat(2).

use sandaudit_model::{Observation, Subject};
use sandaudit_probe_kit::{Context, failure};
use sandaudit_sys::{fs::Metadata, gate};

pub fn ownership(context: &Context) -> Vec<Observation> {
    read(context, |file| format!("owner {}, group {}", file.owner, file.group))
}

pub fn permissions(context: &Context) -> Vec<Observation> {
    read(context, |file| format!("mode {:04o}", file.mode))
}

pub fn attributes(context: &Context) -> Vec<Observation> {
    read(context, |file| format!("{} bytes, modified at {}", file.size, file.modified.seconds))
}

fn read(context: &Context, field: fn(&Metadata) -> String) -> Vec<Observation> {
    if let Err(failed) = gate::STAT.is_open() {
        return vec![failure::refusal(failed, "reading a file's metadata")];
    }
    context.census().by_tree(|tree| {
        let detail = format!("read for each entry; this one has {}", field(&tree.metadata));
        let seen = Observation::accessed(Subject::Undetermined, detail).call("stat");
        Some(tree.describe(seen).count(tree.entries))
    })
}
