//! Finds the machine's Compose, and runs it on a project's files.

use std::{io::Write, process::Command};

use tempfile::NamedTempFile;

use crate::{
    Engine, Error, Result, Stage, backend::Context, engine::client::Client, process::executor,
};

/// The first that knows `!override`.
const OLDEST: [u32; 3] = [2, 24, 4];

#[derive(Clone, Debug)]
pub(super) struct ComposeArguments {
    pub service: String,
    /// Compose's own, which come before its command.
    pub options: Vec<(&'static str, String)>,
    /// The texts of further files, which come last.
    pub overrides: Vec<String>,
}

/// The machine's Compose, with the files of one project.
pub(super) struct Compose<'a> {
    pub client: Client<'a>,
    pub arguments: &'a ComposeArguments,
    stage: &'a Stage,
    /// The plug-in, or the program of its own.
    program: &'static [&'static str],
    pub overrides: Vec<NamedTempFile>,
}

impl<'a> Compose<'a> {
    pub fn find(context: Context<'a>, arguments: &'a ComposeArguments) -> Result<Self> {
        let (client, stage) = (Client::new(Engine::Docker, context.executor), context.stage);
        for (_, file) in
            arguments.options.iter().filter(|it| matches!(it.0, "--file" | "--env-file"))
        {
            if !client.metadata(file.as_ref())?.is_some_and(|found| found.is_file()) {
                let file = client.redactor.name(file);
                return Err(Error::Usage(format!("there is no file `{file}`")));
            }
        }
        for program in [&["docker", "compose"][..], &["docker-compose"]] {
            let mut command = executor::command(program[0]);
            command.args(&program[1..]).args(["version", "--short"]);
            match client.output("name Compose's version", &mut command) {
                Ok(version) if is_recent(&String::from_utf8_lossy(&version)) => {
                    let mut compose =
                        Self { client, arguments, stage, program, overrides: Vec::new() };
                    arguments.overrides.iter().try_for_each(|text| compose.add_file(text))?;
                    return Ok(compose);
                }
                Ok(_) | Err(Error::MissingProgram(_) | Error::Engine { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Err(Error::NoCompose)
    }

    /// Only its owner can read the file.
    pub fn add_file(&mut self, text: &str) -> Result<()> {
        let file = tempfile::Builder::new().suffix(".yaml").tempfile_in(self.stage.folder());
        let mut file = file.map_err(Error::Stage)?;
        file.write_all(text.as_bytes()).map_err(Error::Stage)?;
        self.overrides.push(file);
        Ok(())
    }

    pub fn command(&self) -> Command {
        let mut command = executor::command(self.program[0]);
        command.args(&self.program[1..]).arg("--ansi=never");
        command.args(self.arguments.options.iter().map(|(name, value)| format!("{name}={value}")));
        command.args(self.overrides.iter().map(|it| format!("--file={}", it.path().display())));
        // The caller's environment or `.env` may ask for other containers to be removed.
        command.env("COMPOSE_REMOVE_ORPHANS", "false").env("COMPOSE_IGNORE_ORPHANS", "true");
        // These would send Compose's remarks into the probe's records.
        command.env("COMPOSE_STATUS_STDOUT", "false");
        command
    }
}

fn is_recent(version: &str) -> bool {
    let numbers = version.trim().trim_start_matches('v').split(|it: char| !it.is_ascii_digit());
    numbers.map_while(|it| it.parse::<u32>().ok()).take(3).ge(OLDEST)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_read_in_every_packagers_spelling() {
        for version in ["2.24.4\n", "v2.40.1", "2.26.1-4", "2.39.2-desktop.1", "5.0.0"] {
            assert!(is_recent(version), "{version}");
        }
        for version in ["1.29.2", "2.24.3", "2.9.0", "dev", ""] {
            assert!(!is_recent(version), "{version}");
        }
    }
}
