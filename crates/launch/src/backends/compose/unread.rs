//! The files that a plain `docker compose` would read, and that naming a file turns off.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use super::client::ComposeArguments;
use crate::{Result, engine::client::Client};

const DEFAULT_FILES: [&str; 4] =
    ["compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"];
const OVERRIDE_FILES: [&str; 4] = [
    "compose.override.yml",
    "compose.override.yaml",
    "docker-compose.override.yml",
    "docker-compose.override.yaml",
];
const MAX_ENV_FILE: u64 = 1 << 20;

impl ComposeArguments {
    /// A warning for each such file that the arguments do not name.
    pub fn unread_files(&self, client: Client) -> Result<Vec<String>> {
        let mut named = Vec::new();
        for file in self.values("--file") {
            named.extend(client.canonicalize(file)?);
        }
        let first = self.values("--file").next().unwrap_or(Path::new(""));
        let beside = first.parent().unwrap_or(Path::new(""));
        let directory = self.values("--project-directory").last().unwrap_or(beside);

        let mut candidates = Vec::new();
        if let Some(list) = self.variable("COMPOSE_FILE", directory, client)? {
            let separator = self.variable("COMPOSE_PATH_SEPARATOR", directory, client)?;
            for file in list.split(separator.as_deref().unwrap_or(":")) {
                candidates.push((vec![directory.join(file), file.into()], Origin::Variable));
            }
        } else if DEFAULT_FILES.iter().any(|name| first.ends_with(name)) {
            let places = OVERRIDE_FILES.iter().map(|name| beside.join(name));
            candidates.push((places.collect(), Origin::Convention));
        }

        let mut warnings = Vec::new();
        for (places, origin) in candidates {
            let mut found = Vec::new();
            for place in places {
                found.extend(client.canonicalize(&place)?.map(|real| (place, real)));
            }
            if !found.iter().any(|(_, real)| named.contains(real)) {
                let shown = found.first().map(|it| client.redactor.name(&it.0.to_string_lossy()));
                warnings.extend(origin.warning(shown));
            }
        }
        warnings.dedup();
        Ok(warnings)
    }

    fn values(&self, option: &'static str) -> impl Iterator<Item = &Path> {
        self.options.iter().filter(move |it| it.0 == option).map(|it| Path::new(&it.1))
    }

    /// As Compose finds it: in the environment, and then in the last env file that sets it.
    fn variable(
        &self,
        name: &'static str,
        directory: &Path,
        client: Client,
    ) -> Result<Option<String>> {
        let from_environment = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        if let Some(value) = from_environment(name) {
            return Ok(Some(value));
        }
        let mut files: Vec<PathBuf> = self.values("--env-file").map(Path::to_owned).collect();
        if files.is_empty() {
            files = match from_environment("COMPOSE_ENV_FILES") {
                Some(list) => list.split(',').map(PathBuf::from).collect(),
                // The working directory's is where a plain `docker compose` finds COMPOSE_FILE.
                None => vec![".env".into(), directory.join(".env")],
            };
        }
        for file in files.iter().rev() {
            if let Some(value) = client.on_path(file, move |file| assigned(&read(file)?, name))? {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }
}

#[derive(Clone, Copy)]
enum Origin {
    Variable,
    Convention,
}

impl Origin {
    /// Only the name of a file that exists is shown, as the variable may be from a file of secrets.
    fn warning(self, file: Option<String>) -> Option<String> {
        let (what, file) = match (self, file) {
            (Self::Convention, None) => return None,
            (Self::Convention, Some(file)) => {
                (format!("A plain `docker compose` also reads {file}"), file)
            }
            (Self::Variable, Some(file)) => (format!("COMPOSE_FILE names {file}"), file),
            (Self::Variable, None) => ("COMPOSE_FILE names another file".into(), "FILE".into()),
        };
        Some(format!("{what}, which this audit did not read. To include it, add `-- -f {file}`."))
    }
}

/// Opening a FIFO would take its content from Compose.
fn read(file: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    let opened = file.is_file().then(|| std::fs::File::open(file))?.ok()?;
    opened.take(MAX_ENV_FILE).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The last value that an env file gives to a variable, without interpolation.
fn assigned(text: &str, name: &str) -> Option<String> {
    let value = text.trim_start_matches('\u{feff}').lines().rev().find_map(|line| {
        let line = line.trim().trim_start_matches("export ").trim_start();
        line.strip_prefix(name)?.trim_start().strip_prefix(['=', ':']).map(str::trim)
    })?;
    let value = match value.chars().next()? {
        quote @ ('"' | '\'') => value[1..].split(quote).next()?,
        _ => value.split(" #").next()?.trim_end(),
    };
    (!value.is_empty()).then(|| value.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_read_in_each_spelling_of_an_env_file() {
        for text in ["A=x:y", "export A='x:y' # z", "A=old\r\nA: x:y # z\r\nAB=1", " A = \"x:y\""] {
            assert_eq!(assigned(text, "A").as_deref(), Some("x:y"), "{text}");
        }
        for text in ["# A=x", "AB=x", "A=x\nA=", "A=''"] {
            assert_eq!(assigned(text, "A"), None, "{text}");
        }
    }
}
