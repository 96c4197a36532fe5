//! `sandaudit doctor`: what could be audited here. It looks at files, and starts no program.

mod needs;

use std::path::{Path, PathBuf};

use anstyle::{AnsiColor, Style};
use sandaudit_launch::process::program;
use sandaudit_report::terminal::plain;
use serde::{Deserialize, Serialize};

use self::needs::Need;
use crate::{
    checks::Format,
    outcome::{self, Exit, Result},
};

const FORMAT: u32 = 1;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Known {
    name: String,
    kind: Kind,
    /// Any one of them.
    programs: Vec<String>,
    #[serde(default)]
    needs: Vec<Need>,
    command: String,
    note: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Agent,
    Engine,
    Sandbox,
}

#[derive(Serialize)]
struct Found {
    name: String,
    kind: Kind,
    /// `None` if it is not installed.
    path: Option<PathBuf>,
    /// Known for npm's packages.
    version: Option<String>,
    lacks: Vec<String>,
    command: String,
    note: Option<String>,
}

pub fn run(arguments: &Arguments) -> Result<Exit> {
    let found = Vec::from_iter(known().into_iter().map(look_for));
    outcome::print(&match arguments.format {
        Format::Terminal => page(&found),
        Format::Json => format!("{:#}\n", serde_json::json!({"format": FORMAT, "targets": found})),
    })?;
    Ok(Exit::Passed)
}

fn known() -> Vec<Known> {
    #[derive(Deserialize)]
    struct File {
        target: Vec<Known>,
    }
    toml::from_str::<File>(include_str!("doctor/targets.toml")).expect("the list is valid").target
}

fn look_for(Known { name, kind, programs, needs, command, note }: Known) -> Found {
    let path = programs.iter().find_map(|name| program::find(name));
    let lacks = needs.iter().filter(|_| path.is_some()).filter_map(Need::unmet).collect();
    let version = path.as_deref().and_then(version);
    // A path that is not UTF-8 cannot be put into JSON.
    let path = path.map(|path| path.to_string_lossy().into_owned().into());
    Found { name, kind, path, version, lacks, command, note }
}

fn version(program: &Path) -> Option<String> {
    let real = program.canonicalize().ok()?;
    let mut dirs = real.ancestors().filter(|dir| dir.iter().any(|name| name == "node_modules"));
    let text = dirs.find_map(|dir| std::fs::read_to_string(dir.join("package.json")).ok())?;
    Some(serde_json::from_str::<serde_json::Value>(&text).ok()?["version"].as_str()?.into())
}

fn page(all: &[Found]) -> String {
    let (strong, warning) = (Style::new().bold(), AnsiColor::Yellow.on_default());
    let headings = [
        (Kind::Agent, "Coding agents"),
        (Kind::Engine, "Engines"),
        (Kind::Sandbox, "Process sandboxes"),
    ];
    let mut page = String::new();
    for (kind, heading) in headings {
        let mut section = String::new();
        for found in all.iter().filter(|found| found.kind == kind) {
            let Some(path) = &found.path else { continue };
            let name = Vec::from_iter([&found.name].into_iter().chain(&found.version).cloned());
            let line = format!("{} ({})", name.join(" "), path.display());
            section += &format!("  {}\n    Audit: {}\n", plain(&line), found.command);
            for lack in &found.lacks {
                section += &format!("    {warning}Lacks:{warning:#} {}\n", plain(lack));
            }
            section.extend(found.note.iter().map(|note| format!("    Note:  {note}\n")));
        }
        page.extend(
            (!section.is_empty()).then(|| format!("{strong}{heading}{strong:#}\n{section}\n")),
        );
    }
    let missing = Vec::from_iter(all.iter().filter(|it| it.path.is_none()).map(|it| &*it.name));
    page.extend((!missing.is_empty()).then(|| format!("Not on PATH: {}.\n", missing.join(", "))));
    page + "Any other agent: sandaudit audit attach. Any other wrapper: sandaudit audit exec -- COMMAND.\n"
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_command_names_a_target() {
        for known in super::known() {
            let kind =
                known.command.strip_prefix("sandaudit audit ").and_then(|it| it.split(' ').next());
            assert!(kind.unwrap().parse::<sandaudit::TargetKind>().is_ok(), "{}", known.name);
        }
    }
}
