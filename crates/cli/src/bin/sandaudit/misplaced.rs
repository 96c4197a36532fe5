//! sandaudit's own options among a target's words, where they would have no effect.

use sandaudit_audit::{Target, TargetKind};

use crate::outcome::{Failure, Result};

/// So many programs have these that one inside a command gets only a warning.
const COMMON: [&str; 10] = [
    "--debug",
    "--format",
    "--lang",
    "--output",
    "--parallel",
    "--timeout",
    "--verbose",
    "--verify",
    "-o",
    "-v",
];
/// One of these inside a command or a wrapper's line is not worth a warning: it changes no result.
const HARMLESS: [&str; 3] = ["--debug", "--verbose", "-v"];

/// Those of `audit` and `harden`, with their dashes.
pub struct OwnOptions(Vec<String>);

impl OwnOptions {
    pub fn of(root: &clap::Command) -> Self {
        let commands = ["audit", "harden"].into_iter().filter_map(|it| root.find_subcommand(it));
        let options = commands.chain([root]).flat_map(clap::Command::get_arguments);
        let names = options.filter(|option| !option.is_hide_set()).flat_map(|option| {
            let long = option.get_long().map(|name| format!("--{name}"));
            long.into_iter().chain(option.get_short().map(|letter| format!("-{letter}")))
        });
        Self(names.collect())
    }

    /// The target, unless one of its words can only have been meant for sandaudit.
    pub fn target(&self, kind: TargetKind, words: Vec<String>) -> Result<Target> {
        let stray =
            self.among(&words).find(|name| !(makes_container(kind) && Target::is_run_option(name)));
        let refusal = stray.map(refuse);
        let target = Target::new(kind, words)
            .map_err(|error| refusal.unwrap_or_else(|| Failure::usage(error)))?;
        self.check(&target)?;
        Ok(target)
    }

    /// What to say of words that may have been meant for sandaudit or the engine, and go to neither.
    pub fn warning(&self, target: &Target) -> Option<String> {
        let command = target.command_after_image();
        let matters = |name: &&str| !HARMLESS.contains(name);
        if matches!(
            target.kind(),
            TargetKind::Exec | TargetKind::Runner | TargetKind::Wasi | TargetKind::Mcp
        ) {
            let name =
                self.among(target.arguments()).filter(matters).find(|it| it.starts_with("--"))?;
            return Some(format!(
                "`{name}` follows `--`, so it went to the wrapper. If it is meant for sandaudit, put it before `--`."
            ));
        }
        let first = name_of(command.iter().find(|word| *word != "--")?);
        let (name, advice) = match self.among(command).find(matters) {
            Some(name) => (name, "sandaudit, put it before `--`"),
            None if Target::is_run_option(first) => (first, "`run`, put it before the image"),
            None => return None,
        };
        Some(format!(
            "`{name}` follows the image, so it is part of the command and had no effect. If it is meant for {advice}."
        ))
    }

    fn among<'a>(&self, words: &'a [String]) -> impl Iterator<Item = &'a str> {
        words.iter().map(|word| name_of(word)).filter(|name| self.0.iter().any(|own| own == name))
    }

    fn check(&self, target: &Target) -> Result<()> {
        if let Some(remote) = target.far() {
            return self.check(&remote.target);
        }
        let Some(line) = target.run_line() else { return Ok(()) };
        let names: Vec<String> = line.options.into_iter().map(|option| option.name).collect();
        if let Some(name) = self.among(&names).find(|name| !Target::is_run_option(name)) {
            return Err(refuse(name));
        }
        let command = target.command_after_image();
        let Some(first) = command.first().filter(|word| *word != "--") else { return Ok(()) };
        let is_stray =
            |name: &&str| *name == name_of(first) && *name != "-v" || !COMMON.contains(name);
        let Some(name) = self.among(command).find(is_stray) else { return Ok(()) };
        let hint =
            "if it belongs to the container's command, put another `--` right after the image";
        Err(refuse(name).with_hint(hint))
    }
}

fn makes_container(kind: TargetKind) -> bool {
    matches!(kind, TargetKind::Docker | TargetKind::Podman | TargetKind::Gvisor | TargetKind::Ssh)
}

/// Without the value that may be attached to it.
fn name_of(word: &str) -> &str {
    match word.starts_with("--") {
        true => word.split('=').next().unwrap_or(word),
        false => word.get(..2).filter(|it| it.starts_with('-')).unwrap_or(word),
    }
}

fn refuse(name: &str) -> Failure {
    Failure::usage(format!("`{name}` is an option of sandaudit's: put {name} before `--`"))
}
