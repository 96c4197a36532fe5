//! Changes as srt's settings file.

use std::path::Path;

use jsonc_parser::cst::{CstInputValue, CstObject};
use sandaudit_catalogue::Dialect;
use sandaudit_launch::setup::{AgentSetup, Revision, SRT_SOCKETS};
use sandaudit_model::Resource;
use serde_json::Value;

use super::{Revisable, Revised, json, paths::Places};
use crate::{Change, Configuration, Fix, Ids, Mount, Rule, change::is_shown};

/// What srt does with no file.
const DEFAULTS: &str = r#"{
  "network": {
    "allowedDomains": [],
    "deniedDomains": []
  },
  "filesystem": {
    "denyRead": [],
    "allowRead": [],
    "allowWrite": [],
    "denyWrite": []
  }
}
"#;
/// srt shares the host's System V IPC, and has no key for that.
const OWN_IPC: [&str; 4] = ["unshare", "--user", "--map-current-user", "--ipc"];

pub(super) struct Srt {
    agent: AgentSetup,
    places: Places,
}

impl Srt {
    pub fn new(agent: AgentSetup) -> Self {
        Self { agent, places: Places::current() }
    }

    fn make(&self, root: &CstObject, change: &Change, all: &[Change]) {
        let network = |key| root.object_value_or_set("network").array_value_or_set(key);
        let drop_rules = || {
            let network = root.object_value_or_set("network");
            ["allowRead", "allowWrite"].iter().for_each(|key| json::remove(&network, key));
        };
        match change {
            Change::Rule(Rule::Hide { path, .. }) => {
                self.withdraw(root, "allowRead", path, &|it| is_shown(all, it, false));
                self.withdraw(root, "allowWrite", path, &|it| is_shown(all, it, true));
                self.list(root, "denyRead", path);
            }
            Change::Rule(Rule::Show { path, writable }) => {
                let hides = |it: &Change| matches!(it, Change::Rule(Rule::Hide { path: top, .. }) if path.starts_with(top));
                if all.iter().any(hides) {
                    self.list(root, "allowRead", path);
                }
                if *writable {
                    self.list(root, "allowWrite", path);
                }
            }
            Change::Rule(Rule::Pin { path, .. }) => {
                let was_listed =
                    self.withdraw(root, "allowWrite", path, &|it| is_shown(all, it, true));
                if !was_listed {
                    self.list(root, "denyWrite", path);
                }
            }
            Change::Unset(name) => {
                let list = root.object_value_or_set("credentials").array_value_or_set("envVars");
                json::retain(&list, |entry| entry["name"] != **name);
                let entry = [("name", name.as_str()), ("mode", "deny")];
                let entry = entry.map(|(key, value)| (key.to_owned(), value.into()));
                json::append(&list, CstInputValue::Object(entry.into()));
            }
            Change::NoNetwork => {
                drop_rules();
                json::retain(&network("allowedDomains"), |_| false)
            }
            Change::Rule(Rule::Allowlist { allow, deny }) => {
                drop_rules();
                json::retain(&network("allowedDomains"), |it| allow.iter().any(|own| it == own));
                allow.iter().for_each(|host| json::add(&network("allowedDomains"), host));
                deny.iter().for_each(|host| json::add(&network("deniedDomains"), host));
            }
            Change::Rule(Rule::NoSockets) => {
                root.object_value("network")
                    .iter()
                    .for_each(|it| json::remove(it, "allowAllUnixSockets"));
            }
            Change::OwnProcesses => json::remove(root, "enableWeakerNestedSandbox"),
            _ => {}
        }
    }

    /// The sandbox reaches srt's proxy by a socket in the temporary directory.
    fn keep_proxy(&self, root: &CstObject) {
        let (dir, lists) = (std::env::temp_dir(), root.object_value_or_set("filesystem"));
        let entries = lists.array_value("denyRead").map(|it| it.elements()).unwrap_or_default();
        let mut denied = entries.iter().filter_map(|it| self.path_of(&it.to_serde_value()?));
        if denied.any(|path| dir.starts_with(path)) {
            json::add(
                &lists.array_value_or_set("allowRead"),
                &dir.join(SRT_SOCKETS).to_string_lossy(),
            );
        }
    }

    fn path_of(&self, entry: &Value) -> Option<std::path::PathBuf> {
        Some(self.places.resolve(entry.as_str().or(entry["path"].as_str())?))
    }

    fn list(&self, root: &CstObject, key: &str, path: &Path) {
        let list = root.object_value_or_set("filesystem").array_value_or_set(key);
        let mut entries = list.elements().into_iter().filter_map(|it| it.to_serde_value());
        if !entries.any(|entry| self.path_of(&entry).as_deref() == Some(path)) {
            let inside = self.places.in_workspace(path);
            let inside = inside.map(|it| if it == "." { it } else { format!("./{it}") });
            json::add(&list, &inside.unwrap_or_else(|| self.places.outside(path)));
        }
    }

    /// Removes the entries at or below `top` that are not to be kept. Returns whether one was `top`.
    fn withdraw(
        &self,
        root: &CstObject,
        key: &str,
        top: &Path,
        keeps: &dyn Fn(&Path) -> bool,
    ) -> bool {
        let Some(list) = root.object_value("filesystem").and_then(|it| it.array_value(key)) else {
            return false;
        };
        let goes =
            |entry: &Value| self.path_of(entry).filter(|it| it.starts_with(top) && !keeps(it));
        let mut entries = list.elements().into_iter().filter_map(|it| it.to_serde_value());
        let had_top = entries.any(|entry| goes(&entry).as_deref() == Some(top));
        json::retain(&list, |entry| goes(entry).is_none());
        had_top
    }
}

impl Configuration for Srt {
    fn mounts(&self) -> Vec<Mount> {
        super::parts::same_paths()
    }

    fn limit(&self, _: Resource) -> Option<u64> {
        None
    }

    fn fix(&self, changes: &[Change], _: Option<Ids>) -> Fix {
        let text = self.agent.file.text.as_deref().unwrap_or(DEFAULTS);
        let text = json::edit(text, |root| {
            changes.iter().for_each(|it| self.make(root, it, changes));
            let bears = |it: &Change| {
                matches!(
                    it,
                    Change::NoNetwork | Change::Rule(Rule::Hide { .. } | Rule::Allowlist { .. })
                )
            };
            if changes.iter().any(bears) {
                self.keep_proxy(root);
            }
        });
        let mut behind = self.agent.behind.clone();
        if changes.contains(&Change::OwnProcesses) && !behind.iter().any(|word| word == "--ipc") {
            behind.extend(OWN_IPC.map(String::from));
        }
        super::parts::fix_of(text, behind)
    }

    fn revisable(&self) -> Option<&dyn Revisable> {
        Some(self)
    }
}

impl Revisable for Srt {
    fn dialect(&self) -> Dialect {
        Dialect::Srt
    }

    fn revised(&self, revision: &Revision) -> Revised {
        super::parts::of_agent(&self.agent, revision, json::parse)
    }

    fn installation(&self) -> Option<&Path> {
        Some(&self.agent.installed)
    }

    fn makes_mount_points(&self) -> bool {
        true
    }
}
