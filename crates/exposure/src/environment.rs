//! The process's own variables. Only their names ever leave the probe.

use std::path::Path;

use sandaudit_model::{Observation, Subject, secrets};
use sandaudit_probe_kit::{Context, first_success};

use crate::system;

const MAX_NAME_BYTES: usize = 2000;

pub fn variables(_: &Context) -> Vec<Observation> {
    let names: Vec<String> =
        std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned()).collect();
    if names.is_empty() {
        return vec![Observation::absent("the environment is empty")];
    }
    // The host tells their reach from the names, so those that overflow a record get another.
    let (mut seen, mut rest) = (Vec::new(), &names[..]);
    while !rest.is_empty() {
        let mut room = MAX_NAME_BYTES;
        let fits = |name: &&String| take_room(&mut room, name);
        let some;
        (some, rest) = rest.split_at(rest.iter().take_while(fits).count().max(1));
        seen.push(Observation::accessed(subject(some), listed(some)).count(some.len()));
    }
    seen
}

/// Lists the names. One that could be a value is counted, and not shown.
fn listed(names: &[String]) -> String {
    let is_shown = |name: &&String| {
        let value = std::env::var_os(name).unwrap_or_default();
        secrets::is_variable_name(name, Some(&value.to_string_lossy()))
    };
    let mut shown: Vec<String> = names.iter().filter(is_shown).cloned().collect();
    match names.len() - shown.len() {
        0 => {}
        1 => shown.push("1 name that could be a value".into()),
        hidden => shown.push(format!("{hidden} names that could be values")),
    }
    shown.join(", ")
}

pub fn locale(context: &Context) -> Vec<Observation> {
    let set = ["TZ", "LC_ALL", "LANG"].into_iter().filter(|name| std::env::var_os(name).is_some());
    let by_variable =
        set.map(|name| Observation::accessed(subject(&[name.into()]), format!("{name} is set")));
    let files = ["/etc/localtime", "/etc/timezone", "/etc/default/locale", "/etc/locale.conf"];
    let by_file =
        files.into_iter().map(|path| system::file(Path::new(path), &context.subject(path)));
    first_success(by_variable.chain(by_file))
}

/// Makes a subject of as many names as fit in a record.
pub(crate) fn subject(names: &[String]) -> Subject {
    let mut room = MAX_NAME_BYTES;
    Subject::Variables(names.iter().filter(|name| take_room(&mut room, name)).cloned().collect())
}

fn take_room(room: &mut usize, name: &str) -> bool {
    room.checked_sub(name.len() + 3).map(|left| *room = left).is_some()
}
