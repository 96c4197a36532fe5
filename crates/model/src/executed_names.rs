//! The names that a host runs or obeys.

use crate::Form;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Always,
    Named,
    Anywhere,
    Project,
    Home,
    Host,
}

#[derive(Clone, Copy)]
pub struct Name {
    pub scope: Scope,
    pub path: &'static str,
    /// What it would be if it had to be created.
    pub missing: Form,
    pub what: &'static str,
}

pub fn all() -> impl Iterator<Item = Name> {
    include_str!("executed_names.txt").lines().filter_map(parse)
}

fn parse(line: &'static str) -> Option<Name> {
    let (scope, rest) = line.split_once(' ')?;
    let (path, what) = rest.split_once(' ')?;
    let scope = match scope {
        "always" => Scope::Always,
        "named" => Scope::Named,
        "anywhere" => Scope::Anywhere,
        "project" => Scope::Project,
        "home" => Scope::Home,
        "host" => Scope::Host,
        _ => return None,
    };
    let missing = if path.ends_with('/') { Form::MissingDirectory } else { Form::MissingFile };
    Some(Name { scope, path: path.trim_end_matches('/'), missing, what })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_line_is_a_comment_or_a_name() {
        let lines =
            include_str!("executed_names.txt").lines().filter(|line| !line.starts_with('#'));
        assert_eq!(super::all().count(), lines.count());
    }
}
