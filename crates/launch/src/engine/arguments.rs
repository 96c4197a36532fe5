//! The arguments of `docker run` or `podman run`.

mod left_out;
mod mistakes;
mod parse;

use std::path::PathBuf;

/// Where the probe, or its volume, is mounted. The engine makes the mount point, even under a
/// read-only root. The probe knows its volume by this name.
pub(crate) const PROBE_INSIDE: &str = "/.sandaudit-probe";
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
/// The long options of Docker 28 and Podman 5 that take no value. All others take one.
const SWITCHES: &str = include_str!("arguments/switches.txt");
/// Their other long options. One that is in neither list is still passed on.
const VALUED: &str = include_str!("arguments/valued.txt");
const SHORT_SWITCHES: &str = "diPqt";
const SHORT_VALUED: &str = "acehlmpuvw";
const OFF: [&str; 6] = ["0", "f", "F", "false", "False", "FALSE"];
/// Podman's `create` does not have these.
const ONLY_OF_RUN: [&str; 3] = ["--passwd", "--preserve-fd", "--preserve-fds"];
/// These say which image a name means.
const OF_THE_IMAGE: [&str; 8] = [
    "--arch",
    "--authfile",
    "--os",
    "--platform",
    "--pull",
    "--rootfs",
    "--tls-verify",
    "--variant",
];

/// The engine's command that makes a container.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Verb {
    Create,
    Run,
}

/// Whether `run` has an option of this name, in either engine.
pub(crate) fn is_known(name: &str) -> bool {
    let is_short =
        |letters: &str| name.len() == 2 && letters.chars().any(|it| name == format!("-{it}"));
    SWITCHES.lines().chain(VALUED.lines()).any(|known| known == name)
        || is_short(SHORT_SWITCHES)
        || is_short(SHORT_VALUED)
}

fn is_off(value: &str) -> bool {
    OFF.contains(&value)
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct RunArguments {
    pub options: Vec<(String, Option<String>)>,
    pub image: String,
    /// The probe takes its place.
    pub command: Vec<String>,
}

impl RunArguments {
    pub fn or_runtime(mut self, runtime: &str) -> Self {
        if !self.has("--runtime") {
            self.options.push(("--runtime".to_owned(), Some(runtime.to_owned())));
        }
        self
    }

    pub fn has(&self, name: &str) -> bool {
        self.options.iter().any(|(other, _)| other == name)
    }

    /// The host's paths that are mounted, as they are written, each with its path inside.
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
            source.starts_with(['/', '.']).then(|| (source.into(), inside.into()))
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

    /// The files that the engine's client reads.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        let names_one = |name: &str| ["--env-file", "--label-file"].contains(&name);
        self.options.iter().filter(move |it| names_one(&it.0)).filter_map(|it| it.1.as_deref())
    }

    /// Whether `create` and `start` cannot make this container.
    pub fn needs_run(&self) -> bool {
        ONLY_OF_RUN.iter().any(|name| self.has(name))
    }

    /// The options to make the container with.
    pub fn options(&self, verb: Verb) -> Vec<String> {
        let unfit: &[&str] = match verb {
            Verb::Create => &ONLY_OF_RUN,
            // The probe's records must come through.
            Verb::Run => &["--attach", "-a"],
        };
        self.spelt(|name| !LEFT_OUT.contains(&name) && !unfit.contains(&name))
    }

    /// The image, after the options that choose it.
    pub fn image_words(&self) -> Vec<String> {
        [self.spelt(|name| OF_THE_IMAGE.contains(&name)), vec![self.image.clone()]].concat()
    }

    fn spelt(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let wanted = self.options.iter().filter(|(name, _)| is_wanted(name));
        wanted.flat_map(|(name, value)| option_words(name, value.as_ref())).collect()
    }
}

pub(crate) fn option_words(name: &str, value: Option<&String>) -> Vec<String> {
    match value {
        Some(value) if name.starts_with("--") => vec![format!("{name}={value}")],
        _ => [name.to_owned()].into_iter().chain(value.cloned()).collect(),
    }
}
