//! Splits the arguments of `docker run` or `podman run` into options, image and command.

use std::path::PathBuf;

use crate::{Error, run_line::spell};

/// The long options of either engine that take no value. All others take one.
const SWITCHES: &str = include_str!("switches.txt");
const SHORT_SWITCHES: &str = "diPqt";
const OFF: [&str; 6] = ["=0", "=f", "=F", "=false", "=False", "=FALSE"];

/// Options about the container's life and name, not its confinement. They would get in the way of
/// the audit's own, or change things on the host: `--replace` and `--rmi` delete.
const LEFT_OUT: [&str; 12] = [
    "--cidfile",
    "--conmon-pidfile",
    "--detach",
    "--detach-keys",
    "--name",
    "--pidfile",
    "--replace",
    "--restart",
    "--rm",
    "--rmi",
    "--sig-proxy",
    "-d",
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct RunArguments {
    pub options: Vec<(String, Option<String>)>,
    pub image: String,
    /// The probe takes its place.
    pub has_command: bool,
}

impl RunArguments {
    pub fn parse(arguments: &[String]) -> Result<Self, Error> {
        let usage = |text: String| Err(Error::Usage(text));
        let mut rest = arguments.iter().map(String::as_str);
        let mut options = Vec::new();
        let image = loop {
            let argument = match rest.next() {
                None => {
                    return usage(
                        "no image is named: give the arguments of `run` after `--`".into(),
                    );
                }
                Some("--") => continue,
                Some(word @ ("run" | "docker" | "podman"))
                    if options.is_empty() && rest.len() > 0 =>
                {
                    return usage(format!("leave out `{word}`: give only what follows `run`"));
                }
                Some(image) if !image.starts_with('-') => break image.to_owned(),
                Some(option) => option,
            };
            let (name, value) = if argument.starts_with("--") {
                let (name, value) =
                    argument.split_once('=').map_or((argument, None), |(a, b)| (a, Some(b)));
                if SWITCHES.lines().any(|switch| switch == name) {
                    options.push((name.to_owned(), value.map(str::to_owned)));
                    continue;
                }
                (name.to_owned(), value)
            } else {
                let valued = argument[1..].trim_start_matches(|it| SHORT_SWITCHES.contains(it));
                let switches = argument[1..argument.len() - valued.len()].chars();
                options.extend(switches.map(|letter| (format!("-{letter}"), None)));
                // Of `-P=false`, only `-P` would be passed on.
                if OFF.contains(&valued) && argument.len() > valued.len() + 1 {
                    let off = options.pop();
                    options.retain(|it| Some(it) != off.as_ref());
                }
                let mut letters = valued.chars();
                let Some(letter) = letters.next().filter(|letter| *letter != '=') else { continue };
                let attached = letters.as_str();
                (
                    format!("-{letter}"),
                    Some(attached.strip_prefix('=').unwrap_or(attached))
                        .filter(|it| !it.is_empty()),
                )
            };
            let Some(value) = value.or_else(|| rest.next()) else {
                return usage(format!("`{name}` needs a value, and no image is named"));
            };
            options.push((name, Some(value.to_owned())));
        };
        let parsed = Self { options, image, has_command: rest.len() > 0 };
        if parsed.has("--rootfs") && !parsed.image.ends_with(":O") {
            return usage(
                "the engine would leave mount points in a `--rootfs` folder: add `:O` to it".into(),
            );
        }
        if parsed.options.iter().any(|(name, value)| {
            name == "--pod" && value.as_ref().is_some_and(|it| it.starts_with("new:"))
        }) {
            return usage(
                "`--pod new:` would leave a pod behind: create it first, and name it".into(),
            );
        }
        Ok(parsed)
    }

    pub fn or_runtime(mut self, runtime: &str) -> Self {
        if !self.has("--runtime") {
            self.options.push(("--runtime".to_owned(), Some(runtime.to_owned())));
        }
        self
    }

    pub fn has(&self, name: &str) -> bool {
        self.options.iter().any(|(other, _)| other == name)
    }

    /// The host's folders that are mounted, each with its path inside.
    pub fn binds(&self) -> Vec<(PathBuf, PathBuf)> {
        let bind = |(name, value): &(String, Option<String>)| {
            let value = value.as_deref()?;
            let field = |names: &[&str]| {
                value
                    .split(',')
                    .filter_map(|it| it.split_once('='))
                    .find(|it| names.contains(&it.0))
                    .map(|it| it.1)
            };
            let (source, inside) = match name.as_str() {
                "-v" | "--volume" => value.split(':').next().zip(value.split(':').nth(1))?,
                "--mount" => {
                    field(&["source", "src"]).zip(field(&["target", "destination", "dst"]))?
                }
                _ => return None,
            };
            Some((
                std::fs::canonicalize(source).ok().filter(|_| source.starts_with(['/', '.']))?,
                inside.into(),
            ))
        };
        self.options.iter().filter_map(bind).collect()
    }

    /// The last value given under any of these names.
    pub fn value(&self, names: &[&str]) -> Option<&str> {
        self.options.iter().rfind(|(name, _)| names.contains(&name.as_str()))?.1.as_deref()
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.options.iter().any(|(_, value)| value.as_ref().is_some_and(|it| it.contains(text)))
    }

    /// The options to create the container with.
    pub fn options(&self) -> Vec<String> {
        let kept = self.options.iter().filter(|(name, _)| !LEFT_OUT.contains(&name.as_str()));
        kept.flat_map(|(name, value)| spell(name, value.as_ref())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<RunArguments, Error> {
        RunArguments::parse(&line.split_whitespace().map(str::to_owned).collect::<Vec<_>>())
    }

    #[test]
    fn a_short_switch_that_is_off_stays_off() {
        let words = ["-P", "-iP=false", "-t=true", "image"].map(String::from);
        assert_eq!(RunArguments::parse(&words).unwrap().options(), ["-i", "-t"]);
    }

    #[test]
    fn the_image_is_found_behind_every_spelling_of_an_option() {
        let line = "--rm -dit --name web -eA=b -m 1g -tu=7 --read-only --network none --init=false app sh -c x";
        let parsed = parse(line).unwrap();
        assert_eq!((parsed.image.as_str(), parsed.has_command), ("app", true));
        let kept = "-i -t -e A=b -m 1g -t -u 7 --read-only --network=none --init=false";
        assert_eq!(parsed.options().join(" "), kept);
    }

    #[test]
    fn mistakes_are_named() {
        let message = |line| parse(line).unwrap_err().to_string();
        assert!(message("--network none").contains("no image"));
        assert!(message("--memory").contains("`--memory` needs a value"));
        assert!(message("run --rm app").contains("leave out `run`"));
    }
}
