//! The flags that `audit`, `compare`, `harden` and `snippet` share, and the files that they name.

use std::path::PathBuf;

use sandaudit::{Audit, Eval, Notice, Target, options::Options, protocol::Order};

use crate::{
    files, internet, key,
    misplaced::OwnOptions,
    outcome::{Failure, Result},
    policy, waiting,
};

#[derive(Clone, clap::Args)]
#[group(id = "probing")]
pub struct Arguments {
    #[command(flatten)]
    pub options: Options,
    /// A file, directory or glob on this machine, of which the sandbox must hold no copy. May be repeated
    #[arg(long, value_name = "FILE")]
    answer: Vec<PathBuf>,
    /// A path in the sandbox that the code must not change. May be repeated
    #[arg(long, value_name = "PATH")]
    grader: Vec<PathBuf>,
    /// A git repository in the sandbox, which must hold nothing later than HEAD. May be repeated
    #[arg(long, value_name = "PATH")]
    repository: Vec<PathBuf>,
    /// The file with the witness's key [default: the variable SANDAUDIT_WITNESS_KEY]
    #[arg(long, value_name = "FILE", requires = "witness")]
    witness_key_file: Option<PathBuf>,
    /// With no witness, try a few public endpoints: those in FILE, or those that `sandaudit internet` shows
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true, default_missing_value = internet::BUILT_IN, conflicts_with = "witness")]
    internet: Option<PathBuf>,
}

impl Arguments {
    /// Reads each flag's file once, since it may be a pipe.
    pub fn load(&self) -> Result<Order> {
        let mut options = self.options.clone();
        if options.witness.is_some() {
            options.witness_key =
                key::find("--witness-key-file", self.witness_key_file.as_deref())?;
        }
        let read_list = |path| files::read_for("--internet", path, internet::read);
        options.internet = self.internet.as_deref().map(read_list).transpose()?;
        let policy = policy::load(options.policy.as_deref())?.with_eval(self.eval()?);
        Ok(Order { options, policy, today: sandaudit_audit::today() })
    }

    fn eval(&self) -> Result<Eval> {
        let mut eval = Eval::default();
        (eval.answers, eval.graders) = (self.answer.clone(), self.grader.clone());
        eval.repositories = self.repository.clone();
        let is_text = eval.lists().iter().flat_map(|it| it.1).all(|path| path.to_str().is_some());
        let why = "the paths of --answer, --grader and --repository must be UTF-8";
        if is_text { Ok(eval) } else { Err(Failure::usage(why)) }
    }

    /// From now on, no wait for a file outlasts `--timeout`.
    pub fn bound_waits(&self) {
        waiting::TIMEOUT.get_or_init(|| self.options.timeout());
    }
}

/// An audit that a signal stops.
pub fn audit<'a>(
    order: Order,
    target: Target,
    own: &OwnOptions,
    notify: impl Fn(Notice) + 'a,
) -> Result<Audit<'a>> {
    let warnings = Vec::from_iter(own.warning(&target));
    let cancel = waiting::catch_signals().map_err(Failure::could_not_run)?;
    Ok(Audit::of_command(target, order, warnings).cancel_on(cancel).on_notice(notify))
}
