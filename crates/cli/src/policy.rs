//! A policy, together with what it was read from.

use std::{fs::File, io::Read};

use sandaudit_model::text;
use sandaudit_policy::{LARGEST_FILE, Policy as Rules, Preset};
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use crate::{Error, Eval, Result};

/// What a sandbox is meant to be. The default is the preset `offline`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Source", into = "Source")]
pub struct Policy {
    source: Source,
    #[doc(hidden)]
    pub rules: Rules,
}

/// What another machine is sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Source {
    Preset(String),
    File { name: String, bytes: Vec<u8> },
    Extended(Box<Source>, Eval),
}

impl Policy {
    pub fn preset(preset: Preset) -> Self {
        Self { source: Source::Preset(preset.to_string()), rules: Rules::preset(preset) }
    }

    /// Parses the contents of a policy file. `name` is for messages and for the report.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self> {
        Source::File { name: name.into(), bytes: bytes.into() }.try_into()
    }

    /// Adds to its `[eval]` table, as `--answer`, `--grader` and `--repository` do.
    #[must_use]
    pub fn with_eval(self, more: Eval) -> Self {
        if more.is_empty() {
            return self;
        }
        Self {
            rules: self.rules.with_eval(more.clone()),
            source: Source::Extended(self.source.into(), more),
        }
    }

    /// Takes off what [`Self::with_eval`] added.
    pub(crate) fn split_eval(&self) -> Result<(Self, Eval)> {
        let (source, added) = self.layers();
        Ok((if added.is_empty() { self.clone() } else { source.clone().try_into()? }, added))
    }

    pub(crate) fn added_eval(&self) -> Eval {
        self.layers().1
    }

    fn layers(&self) -> (&Source, Eval) {
        let (mut source, mut added) = (&self.source, Eval::default());
        while let Source::Extended(base, more) = source {
            added.extend(more.clone());
            source = base;
        }
        (source, added)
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
            Source::Preset(name) => Rules::preset(name.parse().map_err(Error::usage)?),
            Source::File { name, bytes } => Rules::from_bytes(name, bytes).map_err(Error::usage)?,
            Source::Extended(base, more) => {
                Self::try_from(*base.clone())?.rules.with_eval(more.clone())
            }
        };
        Ok(Self { rules, source })
    }
}

impl From<Policy> for Source {
    fn from(policy: Policy) -> Self {
        policy.source
    }
}
