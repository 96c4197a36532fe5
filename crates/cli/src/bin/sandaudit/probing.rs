//! The flags that `audit`, `compare`, `harden` and `snippet` share, and the files that they name.

use std::path::PathBuf;

use jiff::civil::Date;
use sandaudit::{Audit, Notice, Policy, Target, options::Options};

use crate::{files, internet, key, misplaced::OwnOptions, outcome::Failure, policy, waiting};

#[derive(Clone, clap::Args)]
#[group(id = "probing")]
pub struct Arguments {
    #[command(flatten)]
    pub options: Options,
    /// The file with the witness's key [default: the variable SANDAUDIT_WITNESS_KEY]
    #[arg(long, value_name = "FILE", requires = "witness")]
    witness_key_file: Option<PathBuf>,
    /// With no witness, try a few public endpoints: those in FILE, or those that `sandaudit internet` shows
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true, default_missing_value = internet::BUILT_IN, conflicts_with = "witness")]
    internet: Option<PathBuf>,
}

/// The flags with their files read, each once, since it may be a pipe.
pub struct Loaded {
    pub options: Options,
    pub policy: Policy,
    pub today: Date,
}

impl Arguments {
    pub fn load(&self) -> Result<Loaded, Failure> {
        let mut options = self.options.clone();
        if options.witness.is_some() {
            options.witness_key =
                key::find("--witness-key-file", self.witness_key_file.as_deref())?;
        }
        let read_list = |path| files::read_for("--internet", path, internet::read);
        options.internet = self.internet.as_deref().map(read_list).transpose()?;
        Ok(Loaded {
            policy: policy::load(options.policy.as_deref())?,
            options,
            today: sandaudit_audit::today(),
        })
    }

    /// From now on, no wait for a file outlasts `--timeout`.
    pub fn bound_waits(&self) {
        waiting::TIMEOUT.get_or_init(|| self.options.timeout());
    }
}

impl Loaded {
    /// An audit that a signal stops.
    pub fn audit<'a>(
        &self,
        target: Target,
        own: &OwnOptions,
        notify: impl Fn(Notice) + 'a,
    ) -> Result<Audit<'a>, Failure> {
        let warnings = Vec::from_iter(own.warning(&target));
        let audit = Audit::of_command(
            target,
            self.options.clone(),
            self.policy.clone(),
            self.today,
            warnings,
        );
        Ok(audit
            .cancel_on(waiting::catch_signals().map_err(Failure::could_not_run)?)
            .on_notice(notify))
    }
}
