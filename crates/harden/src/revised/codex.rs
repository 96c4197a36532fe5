//! Changes as a permissions profile in Codex's `config.toml`.

use std::path::Path;

use sandaudit_catalogue::Dialect;
use sandaudit_launch::setup::{AgentSetup, Permissions, Revision};
use sandaudit_model::Resource;
use toml_edit::{Array, DocumentMut, Item, Key, Table, TableLike, value};

use super::{Revisable, Revised, paths::Places};
use crate::{Change, Configuration, Fix, Ids, Mount, Rule, change::is_shown};

const NEW_PROFILE: &str = "hardened";
const WORKSPACE: &str = ":workspace_roots";
const TEMPORARY: [&str; 2] = [":slash_tmp", ":tmpdir"];

pub(super) struct Codex {
    agent: AgentSetup,
    selected: Permissions,
    places: Places,
}

/// The table at a path of keys, which is made if need be.
fn table<'a>(mut at: &'a mut Item, keys: &[&str]) -> &'a mut dyn TableLike {
    for key in keys {
        let mut empty = Table::new();
        empty.set_implicit(true);
        let is_inline = at.is_inline_table();
        at = &mut at[*key];
        if !at.is_table_like() {
            *at = if is_inline { value(empty.into_inline_table()) } else { Item::Table(empty) };
        }
    }
    at.as_table_like_mut().expect("it has been made a table")
}

/// Keeps the comments around a value that is there.
fn set(table: &mut dyn TableLike, key: &str, new: impl Into<toml_edit::Value>) {
    let mut new = new.into();
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        None => drop(table.insert(key, Item::Value(new))),
    }
}

impl Codex {
    pub fn new(agent: AgentSetup, selected: Permissions) -> Self {
        Self { agent, selected, places: Places::current() }
    }

    /// Selects a profile of this file that is as the sandbox is now, and returns its name.
    fn own_profile(&self, file: &mut DocumentMut) -> String {
        let has = |name: &str| file.get("permissions").and_then(|it| it.get(name)).is_some();
        let fresh =
            (1..).map(|n| if n == 1 { NEW_PROFILE.into() } else { format!("{NEW_PROFILE}-{n}") });
        let fresh = fresh.into_iter().find(|name| !has(name)).unwrap_or_default();
        let (name, base) = match &self.selected {
            Permissions::Profile(name) if has(name) => (name.clone(), None),
            Permissions::Profile(name) if name != ":danger-full-access" => {
                (fresh, Some(name.as_str()))
            }
            Permissions::Mode(mode) if mode == "read-only" => (fresh, Some(":read-only")),
            _ => (fresh, Some(":workspace")),
        };
        let mode = file.as_table_mut().remove_entry("sandbox_mode");
        if let Some((old, mode)) = mode.filter(|_| !file.contains_key("default_permissions")) {
            let key = Key::new("default_permissions").with_leaf_decor(old.leaf_decor().clone());
            file.insert_formatted(&key, mode);
        }
        set(file.as_table_mut(), "default_permissions", &name);
        if let Some(base) = base {
            set(table(file.as_item_mut(), &["permissions", &name]), "extends", base);
        }
        if self.selected == Permissions::Mode("workspace-write".into()) {
            self.carry_over(file, &name);
        }
        name
    }

    /// A profile takes nothing from the older table.
    fn carry_over(&self, file: &mut DocumentMut, name: &str) {
        let old = file.get("sandbox_workspace_write").cloned().unwrap_or_default();
        if old.get("network_access").and_then(Item::as_bool) == Some(true) {
            set(table(file.as_item_mut(), &["permissions", name, "network"]), "enabled", true);
        }
        let roots = old.get("writable_roots").and_then(Item::as_array).into_iter().flatten();
        for root in roots.filter_map(|root| root.as_str()) {
            set(table(file.as_item_mut(), &["permissions", name, "filesystem"]), root, "write");
        }
    }

    fn access(&self, profile: &mut Item, path: &Path, access: &str) {
        match self.places.in_workspace(path) {
            Some(below) => set(table(profile, &["filesystem", WORKSPACE]), &below, access),
            None => {
                let entries = table(profile, &["filesystem"]);
                let old =
                    entries.iter().map(|it| it.0).find(|key| self.places.resolve(key) == path);
                let key = old.map_or_else(|| self.places.outside(path), String::from);
                set(entries, &key, access);
            }
        }
    }

    /// Removes the profile's grants at or below `top`, apart from those that a rule keeps.
    fn withdraw(&self, profile: &mut Item, top: &Path, all: &[Change]) -> bool {
        let entries = table(profile, &["filesystem"]);
        let goes = |(key, access): &(&str, &Item)| {
            let path = self.places.resolve(key);
            !key.starts_with(':')
                && !matches!(access.as_str(), Some("deny" | "none"))
                && path.starts_with(top)
                && !is_shown(all, &path, false)
        };
        let keys = Vec::from_iter(entries.iter().filter(goes).map(|(key, _)| key.to_owned()));
        keys.iter().for_each(|key| drop(entries.remove(key)));
        !keys.is_empty()
    }

    fn make(&self, file: &mut DocumentMut, name: &str, change: &Change, all: &[Change]) {
        if let Change::Unset(variable) = change {
            let policy = table(file.as_item_mut(), &["shell_environment_policy"]);
            policy.get_mut("set").and_then(Item::as_table_like_mut).map(|it| it.remove(variable));
            let list = policy.entry("exclude").or_insert(value(Array::new())).as_array_mut();
            list.into_iter().for_each(|list| list.push(variable));
        }
        let profile = &mut file["permissions"][name];
        let extends = profile.get("extends").is_some();
        match change {
            Change::Rule(Rule::SystemOnly) => {
                self.withdraw(profile, "/".as_ref(), all);
                let entries = table(profile, &["filesystem"]);
                for key in [":root"].into_iter().chain(TEMPORARY) {
                    if extends || entries.contains_key(key) {
                        set(entries, key, "deny");
                    }
                }
                set(entries, ":minimal", "read");
            }
            Change::Rule(Rule::Hide { path, .. }) if path == Path::new("/tmp") => {
                self.withdraw(profile, path, all);
                TEMPORARY
                    .into_iter()
                    .for_each(|key| set(table(profile, &["filesystem"]), key, "deny"));
            }
            Change::Rule(Rule::Hide { path, .. }) => {
                self.withdraw(profile, path, all);
                self.access(profile, path, "deny");
            }
            Change::Rule(Rule::Show { path, writable }) => {
                self.access(profile, path, if *writable { "write" } else { "read" });
            }
            Change::Rule(Rule::Pin { path, .. }) => self.access(profile, path, "read"),
            Change::NoNetwork => set(table(profile, &["network"]), "enabled", false),
            _ => {}
        }
    }
}

fn has_words_for(change: &Change) -> bool {
    matches!(
        change,
        Change::Unset(_)
            | Change::NoNetwork
            | Change::Rule(
                Rule::SystemOnly | Rule::Hide { .. } | Rule::Show { .. } | Rule::Pin { .. }
            )
    )
}

impl Configuration for Codex {
    fn mounts(&self) -> Vec<Mount> {
        super::parts::same_paths()
    }

    fn limit(&self, _: Resource) -> Option<u64> {
        None
    }

    fn fix(&self, changes: &[Change], _: Option<Ids>) -> Fix {
        let old = self.agent.file.text.as_deref().unwrap_or_default();
        let (mark, body) = super::json::split_mark(old);
        let file = body.parse::<DocumentMut>().ok().filter(|_| changes.iter().any(has_words_for));
        let text = file.map_or(old.into(), |mut file| {
            let name = self.own_profile(&mut file);
            changes.iter().for_each(|change| self.make(&mut file, &name, change, changes));
            let text = format!("{mark}{file}").replace("\r\n", "\n");
            if old.contains("\r\n") { text.replace('\n', "\r\n") } else { text }
        });
        super::parts::fix_of(text, self.agent.behind.clone())
    }

    fn revisable(&self) -> Option<&dyn Revisable> {
        Some(self)
    }
}

impl Revisable for Codex {
    fn dialect(&self) -> Dialect {
        Dialect::Codex
    }

    fn revised(&self, revision: &Revision) -> Revised {
        super::parts::of_agent(&self.agent, revision, |text| toml::from_str(text).ok())
    }

    fn installation(&self) -> Option<&Path> {
        Some(&self.agent.installed)
    }

    fn makes_mount_points(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use sandaudit_launch::setup::SettingsFile;

    use super::*;

    fn revised(text: &str, selected: Permissions, changes: &[Change]) -> String {
        let file = SettingsFile { path: "config.toml".into(), text: Some(text.into()) };
        let agent = AgentSetup { file, behind: vec![], command: vec![], installed: "/p".into() };
        let places = Places { workspace: "/w".into(), home: "/h".into() };
        crate::revised::revision(&Codex { agent, selected, places }.fix(changes, None))
            .unwrap()
            .settings
    }

    #[test]
    fn an_older_mode_becomes_a_profile_with_its_comments_and_line_ends() {
        let old = "\u{feff}# why\r\nsandbox_mode = 'workspace-write' # so\r\n[sandbox_workspace_write]\r\nnetwork_access = true\r\n";
        let mode = || Permissions::Mode("workspace-write".into());
        let pin = Rule::Pin { path: "/w/.envrc".into(), form: sandaudit_model::Form::MissingFile };
        let new = revised(old, mode(), &[Change::Rule(pin)]);
        assert!(
            new.starts_with("\u{feff}# why\r\ndefault_permissions = \"hardened\" # so\r\n"),
            "{new}"
        );
        let profile =
            &toml::from_str::<serde_json::Value>(&new).unwrap()["permissions"]["hardened"];
        let expected = serde_json::json!({
            "extends": ":workspace",
            "network": {"enabled": true},
            "filesystem": {":workspace_roots": {".envrc": "read"}},
        });
        assert_eq!(*profile, expected);
        assert_eq!(revised(old, mode(), &[Change::NoCapabilities]), old);
    }

    #[test]
    fn the_users_profile_is_changed_in_place_in_any_spelling() {
        let old = "permissions = { mine = { filesystem = { '/srv' = 'write', '/a' = 'deny' } } }";
        let changes = [Change::Rule(Rule::SystemOnly), Change::NoNetwork];
        let new = revised(old, Permissions::Profile("mine".into()), &changes);
        let mine = serde_json::json!({"filesystem": {"/a": "deny", ":minimal": "read"}, "network": {"enabled": false}});
        let expected =
            serde_json::json!({"default_permissions": "mine", "permissions": {"mine": mine}});
        assert_eq!(toml::from_str::<serde_json::Value>(&new).unwrap(), expected);
    }
}
