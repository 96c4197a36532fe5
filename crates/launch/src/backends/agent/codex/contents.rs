//! What Codex's settings run outside the sandbox, and which hosts they give its proxy.

use std::{collections::BTreeMap, env, path::PathBuf};

use serde_json::Value;

use crate::setup::{ProxyLists, scripts};

/// The layers, with the one that prevails first.
pub(super) struct Contents(Vec<Value>);

impl Contents {
    /// An option whose value is not TOML is a plain string to Codex, and so is no list.
    pub fn new<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        Self(texts.filter_map(|text| toml::from_str(text).ok()).collect())
    }

    pub fn default_profile(&self) -> Option<&str> {
        self.0.iter().find_map(|layer| layer["default_permissions"].as_str())
    }

    pub fn scripts(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for layer in &self.0 {
            files.extend(scripts::run_by(&scripts::line_of(&layer["notify"]), &here()));
            commands(&layer["mcp_servers"], &mut files);
            commands(&layer["hooks"], &mut files);
        }
        files
    }

    pub fn proxy_lists<'a>(&'a self, mut profile: Option<&'a str>) -> ProxyLists {
        let mut tables: Vec<Vec<&str>> = Vec::new();
        while let Some(name) = profile.filter(|name| tables.iter().all(|keys| keys[1] != *name)) {
            tables.push(vec!["permissions", name, "network", "domains"]);
            profile = self.0.iter().find_map(|it| it["permissions"][name]["extends"].as_str());
        }
        tables.push(vec!["features", "network_proxy", "domains"]);
        let mut rules = BTreeMap::new();
        for keys in &tables {
            let table = |layer: &'a Value| keys.iter().fold(layer, |it, key| &it[key]).as_object();
            for (host, rule) in self.0.iter().filter_map(table).flatten() {
                rules.entry(host).or_insert((rule, keys.join(".")));
            }
        }
        let mut lists = ProxyLists::default();
        for (host, (rule, key)) in rules {
            match rule.as_str() {
                Some("deny") => lists.denied.push(host.clone()),
                Some("none") => {}
                _ => lists.allowed.push((host.clone(), key)),
            }
        }
        lists
    }
}

fn here() -> PathBuf {
    env::current_dir().unwrap_or_default()
}

/// Adds what each table that has a `command` runs.
fn commands(value: &Value, files: &mut Vec<PathBuf>) {
    match value {
        _ if value["enabled"] == false => {}
        _ if value["command"].is_string() => {
            let line = [&value["command"], &value["args"]].map(scripts::line_of).join(" ");
            let dir = here().join(value["cwd"].as_str().unwrap_or_default());
            files.extend(scripts::run_by(&line, &dir));
        }
        Value::Array(all) => all.iter().for_each(|it| commands(it, files)),
        Value::Object(all) => all.values().for_each(|it| commands(it, files)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_has_the_hosts_of_all_that_it_extends() {
        let file = "[permissions]\n\
            a = { extends = 'b', network.domains = { 'x.test' = 'deny' } }\n\
            b = { extends = 'a', network.domains = { 'x.test' = 'allow', 'y.test' = 'allow' } }\n\
            c.network.domains = { 'z.test' = 'allow' }";
        let option = "permissions.a.network.domains={'w.test'='allow'}";
        let lists = Contents::new([option, "model=o3", file].into_iter()).proxy_lists(Some("a"));
        let allowed = Vec::from_iter(lists.allowed.iter().map(|(host, _)| host));
        assert_eq!(allowed, ["w.test", "y.test"]);
        assert_eq!(lists.allowed[1].1, "permissions.b.network.domains");
        assert_eq!(lists.denied, ["x.test"]);
    }

    #[test]
    fn servers_and_hooks_run_their_scripts() {
        let file = "notify = ['python3', '/n']\n\
            mcp_servers.a = { command = 'node', args = ['a.js'], cwd = '/w' }\n\
            mcp_servers.b = { command = '/b', enabled = false }\n\
            hooks.Stop = [{ hooks = [{ command = '/h --now' }] }]";
        let scripts = Contents::new([file].into_iter()).scripts();
        assert_eq!(scripts, ["/n", "/w/a.js", "/h"].map(PathBuf::from));
    }
}
