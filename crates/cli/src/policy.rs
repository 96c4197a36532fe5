//! A policy, together with what it was read from.

use std::{fs::File, io::Read};

use jiff::civil::Date;
use sandaudit_model::{secrets::HIDDEN, text};
use sandaudit_policy::{LARGEST_FILE, Policy as Rules, Preset};
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use crate::{Error, Result};

/// What a sandbox is meant to be. The default is the preset `offline`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Source", into = "Source")]
pub struct Policy {
    source: Source,
    #[doc(hidden)]
    pub rules: Rules,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Source {
    Preset(String),
    File {
        name: String,
        bytes: Vec<u8>,
    },
    /// A file in a recording, where people can read it.
    Text {
        name: String,
        toml: String,
    },
}

impl Policy {
    pub fn preset(preset: Preset) -> Self {
        Self { source: Source::Preset(preset.to_string()), rules: Rules::preset(preset) }
    }

    /// Parses the contents of a policy file. `name` is for messages and for the report.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self> {
        Source::File { name: name.into(), bytes: bytes.into() }.try_into()
    }

    /// Takes a name as `--policy` does: a preset's, or else a file's.
    pub fn find(name: &str) -> Result<Self> {
        Self::find_with(name, || {
            let (mut bytes, limit) = (Vec::new(), LARGEST_FILE >> 20);
            let read = |file: File| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes);
            Err(Error::usage(match File::open(name).and_then(read) {
                Ok(length) if length as u64 <= LARGEST_FILE => return Ok(bytes),
                Ok(_) => format!("{name} is larger than the limit of {limit} MiB"),
                Err(error) => format!("could not read {name}: {error}"),
            }))
        })
    }

    #[doc(hidden)]
    pub fn find_with(name: &str, read: impl FnOnce() -> Result<Vec<u8>>) -> Result<Self> {
        if let Ok(preset) = name.parse() {
            return Ok(Self::preset(preset));
        }
        let nearest = text::nearest(name, Preset::VARIANTS.iter().copied())
            .filter(|_| !name.contains(['/', '.']));
        let bytes = read().map_err(|error| match nearest {
            Some(preset) => error.with_hint(format!("the nearest preset is `{preset}`")),
            None => error,
        })?;
        Self::from_bytes(name, &bytes)
    }

    /// A sentence for each waiver that has expired by this day.
    #[doc(hidden)]
    pub fn lapses(&self, today: Date) -> impl Iterator<Item = String> {
        let expired = self.rules.waivers().iter().filter(move |waiver| waiver.expires < today);
        expired.map(|waiver| {
            format!("The waiver for {} expired after {}.", waiver.covered(), waiver.expires)
        })
    }

    /// The same policy without its comments, and without what a report would hide of its lists.
    pub(crate) fn redacted(&self) -> Result<Self> {
        let Source::File { name, bytes } = &self.source else { return Ok(self.clone()) };
        let table = text::decode(bytes).ok().and_then(|text| text.parse::<toml::Table>().ok());
        let unfit = || Error::could_not_run(format!("could not copy {name} into the recording"));
        let (mut document, shown) = (table.ok_or_else(unfit)?.into(), self.rules.shown_demands());
        for value in
            self.rules.demands().variables.iter().filter(|it| !shown.variables.contains(it))
        {
            hide(&mut document, value);
        }
        Source::Text { name: name.clone(), toml: toml::to_string(&document).map_err(|_| unfit())? }
            .try_into()
    }
}

fn hide(value: &mut toml::Value, secret: &str) {
    match value {
        toml::Value::String(text) if text.trim() == secret.trim() => *text = HIDDEN.into(),
        toml::Value::Array(items) => items.iter_mut().for_each(|item| hide(item, secret)),
        toml::Value::Table(table) => table.iter_mut().for_each(|(_, item)| hide(item, secret)),
        _ => {}
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self::preset(Preset::default())
    }
}

impl TryFrom<Source> for Policy {
    type Error = Error;

    fn try_from(source: Source) -> Result<Self> {
        let rules = match &source {
            Source::Preset(name) => return name.parse().map(Self::preset).map_err(Error::usage),
            Source::File { name, bytes } => Rules::from_bytes(name, bytes),
            // A file of comments alone means the default preset.
            Source::Text { name, toml } => Rules::from_bytes(name, format!("{toml}\n#").as_bytes()),
        };
        Ok(Self { rules: rules.map_err(Error::usage)?, source })
    }
}

impl From<Policy> for Source {
    fn from(policy: Policy) -> Self {
        policy.source
    }
}
