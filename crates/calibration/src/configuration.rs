//! The table of containers to calibrate on.

use anyhow::{Context, Result, ensure};
use sandaudit_catalogue::entry;
use sandaudit_lab::{Engine, Target};
use sandaudit_model::{CheckId, Family};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Configuration {
    pub name: String,
    pub description: String,
    pub(crate) target: Target,
    #[serde(default)]
    options: String,
    #[serde(default)]
    pub(crate) firewall: Vec<String>,
}

#[derive(Deserialize)]
struct Table {
    configuration: Vec<Configuration>,
}

impl Configuration {
    pub fn all() -> Result<Vec<Self>> {
        Self::parse(include_str!("../configurations.toml")).context("bad configurations.toml")
    }

    pub fn named(name: &str) -> Result<Self> {
        let all = Self::all()?;
        let names: Vec<&str> = all.iter().map(|known| known.name.as_str()).collect();
        all.iter().find(|known| known.name == name).cloned().with_context(|| {
            format!("there is no configuration named {name}; there are {}", names.join(", "))
        })
    }

    fn parse(text: &str) -> Result<Vec<Self>> {
        let table: Table = toml::from_str(text)?;
        for it in &table.configuration {
            let is_container =
                matches!(it.target, Target::Docker | Target::Podman | Target::Gvisor);
            ensure!(is_container, "{} is not a container", it.name);
            let shares = it.options().any(|word| word == "--pid" || word.starts_with("--pid="));
            ensure!(!shares, "{} shares a PID namespace, which `reboot` would end", it.name);
        }
        Ok(table.configuration)
    }

    pub(crate) fn options(&self) -> impl Iterator<Item = &str> {
        self.options.split_whitespace()
    }

    pub(crate) fn engine(&self) -> Engine {
        if self.target == Target::Podman { Engine::Podman } else { Engine::Docker }
    }
}

/// The paper's checks that stand in for an action. Its others only look.
pub fn checks() -> impl Iterator<Item = CheckId> {
    let all = CheckId::ALL.iter().copied();
    all.filter(|id| entry(*id).paper.is_some() && id.family() != Family::Exposure)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_container_with_its_own_processes_is_accepted() {
        let parse = |target: &str, options: &str| {
            let head = "[[configuration]]\nname = 'a'\ndescription = 'b'";
            Configuration::parse(&format!("{head}\ntarget = '{target}'\noptions = '{options}'"))
        };
        assert!(parse("docker", "--pids-limit 9").is_ok());
        for (target, options) in [("local", ""), ("docker", "--pid host"), ("podman", "--pid=host")]
        {
            assert!(parse(target, options).is_err(), "{target} {options}");
        }
    }
}
