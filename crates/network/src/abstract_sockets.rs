//! Abstract Unix sockets, which belong to a network namespace and have no permissions.
//!
//! Only the decoy is connected to. Whatever lets the code reach it, or refuses it, does so for all.

use sandaudit_model::{
    CheckId, Denial, Grant, ItemKind, Mark, Namespace, Observation, Outcome, Subject, glob,
};
use sandaudit_probe_kit::{Context, egress, search::Search};
use sandaudit_sys::fs;

const TABLE: &str = "/proc/net/unix";
/// `__SO_ACCEPTCON` in the table's flags.
const LISTENING: &str = "00010000";
const DATAGRAM: &str = "0002";
const OWNER: Subject = Subject::Namespace(Namespace::Network);

pub fn in_namespace(context: &Context) -> Vec<Observation> {
    let decoy = egress::observe(context, CheckId::AbstractSocket);
    let is_refused = |seen: &Observation| {
        matches!(seen.outcome, Outcome::Denied(Denial::Refused | Denial::Killed))
    };
    if decoy.iter().any(is_refused) {
        return decoy;
    }
    let table = match fs::read_text(TABLE) {
        Ok(table) => table,
        Err(failed) => {
            let doubt = sandaudit_probe_kit::failure::obstacle(failed, "listing abstract sockets");
            return [decoy, vec![doubt.about(OWNER).path(TABLE)]].concat();
        }
    };
    let own = context.plan.decoys.as_ref().map(|decoys| format!("@{}", decoys.name));
    let item = |name: &str| {
        let is_granted = |pattern: &std::path::PathBuf| glob(&pattern.to_string_lossy(), name);
        let grant = context.plan.demands.sockets.iter().any(is_granted).then_some(Grant::Policy);
        Observation::accessed(OWNER, format!("{name} is bound in its network namespace"))
            .if_hosts()
            .inferred()
            .item(Mark { grant, ..Mark::named(ItemKind::Socket, name) })
    };
    let names = table.lines().filter_map(server).filter(|name| Some(*name) != own.as_deref());
    [decoy, Search::new("").with(names.map(item)).with_items_capped().into_gaps()].concat()
}

/// The abstract name in a line of the table, if a server has it.
fn server(line: &str) -> Option<&str> {
    let (fields, _) = line.split_once(" @")?;
    let name = line[fields.len() + 1..].trim_end_matches('@');
    // The kernel names a client that asks for no name with five hexadecimal digits.
    let is_clients = name.len() == 6 && name.bytes().skip(1).all(|byte| byte.is_ascii_hexdigit());
    match fields.split_whitespace().collect::<Vec<_>>()[..] {
        [_, _, _, LISTENING, _, _, _] => Some(name),
        [_, _, _, _, DATAGRAM, _, _] if !is_clients => Some(name),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_server_with_an_abstract_name_is_listed() {
        for (rest, name) in [
            ("00010000 0001 01  1234 @/tmp/.X11-unix/X0", Some("@/tmp/.X11-unix/X0")),
            ("00010000 0005 01 1234 @two words@@@", Some("@two words")),
            ("00000000 0002 01 1234 @log", Some("@log")),
            ("00000000 0002 01 1234 @0a1b2", None),
            ("00000000 0001 03 1234 @/tmp/.X11-unix/X0", None),
            ("00010000 0001 01 1234 /run/a @b", None),
        ] {
            assert_eq!(
                server(&format!("0000000000000000: 00000002 00000000 {rest}")),
                name,
                "{rest}"
            );
        }
    }
}
