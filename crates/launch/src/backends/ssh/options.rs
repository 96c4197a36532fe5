//! `[OPTIONS] DESTINATION [OPTIONS] [TARGET [--] ARGUMENTS]`

use clap::ValueHint::FilePath;

use crate::{Error, Result, TargetKind, backends::options};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The private key to log in with [default: the agent's keys, and the usual files]
    #[arg(short, value_name = "FILE", value_hint = FilePath)]
    pub(super) identity: Option<String>,
    /// The port
    #[arg(short)]
    pub(super) port: Option<String>,
    /// The user to log in as
    #[arg(short = 'l')]
    pub(super) user: Option<String>,
    /// The SSH configuration, or `none` [default: ~/.ssh/config]
    #[arg(short = 'F', value_name = "FILE", value_hint = FilePath)]
    pub(super) config: Option<String>,
    /// The host keys to trust [default: the usual known_hosts files]
    #[arg(long, value_name = "FILE", value_hint = FilePath)]
    pub(super) known_hosts: Option<String>,
    /// With a target after the host: a sandaudit for that machine, to upload [default: this one]
    #[arg(long, value_name = "FILE", value_hint = FilePath)]
    pub(super) upload: Option<String>,
    /// With a target after the host: a sandaudit that is installed there
    #[arg(long, value_name = "PATH")]
    pub(super) program: Option<String>,
    pub(super) destination: Option<String>,
    #[arg(trailing_var_arg = true)]
    pub(super) target: Vec<String>,
}

impl Options {
    pub(super) fn parse(words: &[String]) -> Result<Self> {
        // Up to the target's name, a `--` means nothing.
        let target = words.iter().skip(1).position(|word| word.parse::<TargetKind>().is_ok());
        let (own, rest) = words.split_at(target.map_or(words.len(), |index| index + 1));
        let words = own.iter().filter(|word| *word != "--").chain(rest);
        options::parse_with(TargetKind::Ssh, words, std::convert::identity)
    }
}

pub(super) fn usage(complaint: &str) -> Error {
    Error::Usage(format!("`ssh` {complaint}"))
}
