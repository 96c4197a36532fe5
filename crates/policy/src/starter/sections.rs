//! A starter's lists: what it inherits, and as comments the grants that would cover what was seen.

use std::path::PathBuf;

use sandaudit_catalogue::items::{GrantList, Permit};
use sandaudit_model::{Demands, Item, Resource};

use crate::parse::LIMITS;

/// In one list. With [`MAX_ENTRY`] and [`MAX_NOTE`], it keeps the file within a policy's size.
const MAX_PROPOSALS: usize = 200;
const MAX_ENTRY: usize = 500;
const MAX_NOTE: usize = 80;
const HOW_TO_ACCEPT: &str =
    "# The audit saw what is commented out. To grant one, remove the # before it.\n";

/// Writes each section's lists, or else its commented example.
pub(super) fn write(own: &Demands, preset: &Demands, items: &[Item]) -> String {
    let texts = |paths: &[PathBuf]| paths.iter().map(|path| path.display().to_string()).collect();
    let seen = |list| proposals(list, items);
    // A list replaces the preset's, even one that holds only comments.
    let writable = if own.writable.is_empty() && !seen(GrantList::Writable).is_empty() {
        &preset.writable
    } else {
        &own.writable
    };
    let paths = [
        list("hidden", texts(&own.hidden), ""),
        list("readable", texts(&own.readable), &seen(GrantList::Readable)),
        list("read_only", texts(&own.read_only), ""),
        list("writable", texts(writable), &seen(GrantList::Writable)),
        list("sockets", texts(&own.sockets), &seen(GrantList::Sockets)),
        list("secrets", texts(&own.secrets), &seen(GrantList::Secrets)),
        list("critical", texts(&own.critical), ""),
    ];
    let allowed = own.endpoints.iter().map(ToString::to_string);
    let allowed = allowed.chain(own.ranges.iter().map(ToString::to_string));
    let network = [
        list("allow", allowed.collect(), &seen(GrantList::Endpoints)),
        list("deny", own.forbidden.iter().map(ToString::to_string).collect(), ""),
        list("private", own.private.clone(), ""),
    ];
    let limits = LIMITS.iter().filter_map(|(key, resource)| {
        let unit = if *resource == Resource::Cpu { "m" } else { "" };
        Some(format!("{key} = \"{}{unit}\"\n", own.limits.get(resource)?))
    });
    let sections = [
        ("paths", paths.concat()),
        ("network", network.concat()),
        ("environment", list("allow", own.variables.clone(), &seen(GrantList::Variables))),
        ("limits", limits.collect()),
        ("eval", own.eval.lists().map(|(key, paths)| list(key, texts(paths), "")).concat()),
    ];
    let section = |example: &str| {
        let own = sections.iter().find(|(name, _)| example.starts_with(&format!("# [{name}]")));
        match own.filter(|(_, entries)| !entries.is_empty()) {
            Some((name, entries)) => format!("\n[{name}]\n{entries}"),
            None => format!("\n{example}\n"),
        }
    };
    include_str!("../starter.toml").trim().split("\n\n").map(section).collect()
}

fn list(key: &str, entries: Vec<String>, proposals: &str) -> String {
    match (entries.is_empty(), proposals.is_empty()) {
        (true, true) => String::new(),
        (false, true) => format!("{key} = {}\n", toml::Value::from(entries)),
        (_, false) => {
            let line = |entry: String| format!("    {},\n", toml::Value::from(entry));
            let entries: String = entries.into_iter().map(line).collect();
            format!("{HOW_TO_ACCEPT}{key} = [\n{entries}{proposals}]\n")
        }
    }
}

/// Writes a commented entry for each item that this list could grant, and counts the others.
fn proposals(list: GrantList, items: &[Item]) -> String {
    let items = Vec::from_iter(items.iter().filter(|item| GrantList::of(item) == Some(list)));
    let line = |item: &&Item| {
        let entry = Some(Permit::of(item)?.entry()).filter(|entry| entry.len() <= MAX_ENTRY)?;
        // A comment ends at a line's end, and TOML allows no other control character in one.
        let is_plain = |character: &char| character.is_ascii_graphic() || *character == ' ';
        let note: String = item.what.chars().filter(is_plain).take(MAX_NOTE).collect();
        Some(format!("    # {entry},  # {}\n", note.trim_end()))
    };
    let lines: Vec<String> = items.iter().filter_map(line).collect();
    let (unnamable, excess) =
        (items.len() - lines.len(), lines.len().saturating_sub(MAX_PROPOSALS));
    let mut text: String = lines.into_iter().take(MAX_PROPOSALS).collect();
    // These stay comments when one mark is removed.
    if excess > 0 {
        text += &format!("    ## {excess} more are in the report.\n");
    }
    if unnamable > 0 {
        text += &format!("    ## {unnamable} in the report cannot be named exactly in a policy.\n");
    }
    text
}
