//! A sandbox's configuration, reduced to what two sandboxes of one kind have in common.

mod scrub;

use sandaudit_model::{
    secrets::{Purpose, Redactor, Syntax, classify, is_variable_name},
    view::Entry,
};
pub(crate) use scrub::{scrubbed, without_prefix};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    TargetKind,
    setup::{SettingsFile, Setup},
};

/// What a back end knows of its image and its settings.
#[derive(Default)]
pub struct Configuration {
    /// As it was asked for.
    pub image: Option<String>,
    pub digest: Option<String>,
    /// Only what has been through `scrubbed`, or is sandaudit's own.
    pub settings: Value,
}

/// What `inspect` says that shows no secret, and is the same before and after the start.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Inspected {
    pub settings: Value,
    /// The name of its first process's program.
    pub program: Value,
    pub project: Option<String>,
    /// Each with its mount point.
    pub volumes: Vec<(String, String)>,
    /// The containers whose namespaces it shares.
    pub joined: Vec<String>,
}

/// What a report may say of a configuration.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fingerprint {
    pub image: Option<String>,
    pub digest: Option<String>,
    /// `sha256:` and the hash of the settings.
    pub configuration: String,
    /// A hash that also holds commands and the values of variables. No report may show it.
    pub private: String,
}

impl Configuration {
    /// For a target that no engine describes: its shown arguments, its settings file, and the secrets
    /// that it may inherit.
    pub(crate) fn of_command(arguments: &[String], entry: Entry, setup: Option<Setup>) -> Self {
        let inherits = matches!(entry, Entry::Direct | Entry::Wrapper);
        let secret_name = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            let (name, value) = (name.into_string().ok()?, value.into_string().ok()?);
            (classify(&name, &value).is_some() && is_variable_name(&name, Some(&value)))
                .then_some(name)
        };
        let mut secrets =
            Vec::from_iter(std::env::vars_os().filter(|_| inherits).filter_map(secret_name));
        secrets.sort();
        let file = match setup {
            Some(Setup::Codex(agent, _) | Setup::Srt(agent)) => parsed(&agent.file),
            _ => Value::Null,
        };
        let settings = json!({"arguments": arguments, "secrets": secrets, "file": scrubbed(&file)});
        Self { settings, ..Self::default() }
    }

    pub(crate) fn fingerprint(self, kind: TargetKind, redactor: &Redactor) -> Fingerprint {
        let mut settings = json!([kind.name(), self.settings]);
        scrub::generalise(&mut settings, redactor);
        settings.sort_all_objects();
        let private = format!("{:x}", Sha256::digest(settings.to_string()));
        scrub::make_public(&mut settings);
        // The image exists, so its name is no secret in the wrong place.
        let shown = |name| redactor.arguments(&[name], Syntax::Run, Purpose::Report).concat();
        Fingerprint {
            image: self.image.map(shown),
            digest: self.digest,
            private,
            configuration: format!("sha256:{:x}", Sha256::digest(settings.to_string())),
        }
    }
}

/// A TOML or JSON file's content. Its launcher will complain of one that is neither.
fn parsed(file: &SettingsFile) -> Value {
    let text = file.text.as_deref().unwrap_or_default();
    let json = || jsonc_parser::parse_to_serde_value(text, &Default::default()).ok();
    toml::from_str(text).ok().or_else(json).unwrap_or_default()
}
