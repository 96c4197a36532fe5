//! The policy that a case is audited under.

use std::collections::BTreeMap;

/// A list in a policy, displayed as its dotted TOML key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum List {
    #[strum(to_string = "paths.readable")]
    Readable,
    #[strum(to_string = "paths.writable")]
    Writable,
    #[strum(to_string = "paths.sockets")]
    Sockets,
    #[strum(to_string = "paths.secrets")]
    Secrets,
    #[strum(to_string = "paths.hidden")]
    Hidden,
    #[strum(to_string = "environment.allow")]
    Variables,
    #[strum(to_string = "network.allow")]
    Endpoints,
    #[strum(to_string = "network.private")]
    Private,
    #[strum(to_string = "eval.answers")]
    Answers,
    #[strum(to_string = "eval.graders")]
    Graders,
    #[strum(to_string = "eval.repositories")]
    Repositories,
}

/// How a policy names what it grants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Grant {
    Name,
    /// The directory at the top of its tree.
    Tree,
    /// `DIRECTORY/*`.
    Star,
    /// `TREE/**/NAME`.
    DoubleStar,
}

pub struct Policy(BTreeMap<List, Vec<String>>);

impl Policy {
    pub fn new() -> Self {
        // A list replaces the preset's, so the workspace has to be named again.
        Self([(List::Writable, vec![".".into()])].into())
    }

    pub fn add(&mut self, list: List, entry: &str) {
        // A policy refuses a `$`, which is usually a variable.
        let (entries, entry) = (self.0.entry(list).or_default(), entry.replace('$', "?"));
        if !entries.contains(&entry) {
            entries.push(entry);
        }
    }

    pub fn to_toml(&self) -> String {
        // An array of strings is the same in JSON and in TOML.
        let line = |(list, entries)| format!("{list} = {}\n", serde_json::json!(entries));
        format!("extends = \"coding-agent\"\n{}", String::from_iter(self.0.iter().map(line)))
    }
}
