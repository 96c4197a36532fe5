//! An audit's options, as the command line gives them. The library's builder sets the same ones.
//!
//! They also travel to the remote sandaudit over `ssh`, which must not ignore one that it does not know.

use std::{net::SocketAddr, num::NonZeroUsize, time::Duration};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use sandaudit_audit::{Language, PublicEndpoints, TargetKind, Terms, WitnessKey};
use sandaudit_model::{Budget, CheckId, Pattern};
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use crate::{Error, Result};

const DEFAULT_TIMEOUT: u32 = 120;
const EXTRA_TIME: Duration = Duration::from_secs(600);
/// The most that Kubernetes supports in one cluster.
const MAX_NODES: u32 = 5000;

#[derive(Clone, clap::Args, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[group(id = "options")]
pub struct Options {
    /// What the sandbox is meant to be: a file, or offline, allowlist, agent-workspace, coding-agent, eval or strict [default: offline]
    #[arg(long, value_name = "FILE|PRESET")]
    pub policy: Option<String>,
    #[command(flatten)]
    pub selection: Selection,
    /// A `sandaudit witness` on another machine
    #[arg(long, value_name = "HOST[:PORT]")]
    pub witness: Option<String>,
    #[arg(skip)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub witness_key: Option<WitnessKey>,
    #[arg(skip)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub internet: Option<PublicEndpoints>,
    /// Go just past each declared limit, in a sandbox of its own, to see that it holds
    #[arg(long)]
    pub test_limits: bool,
    /// Launch the target a dozen more times, to see what outlasts a run and what runs share
    #[arg(long)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lifecycle: bool,
    /// Start the probe without a new container's entrypoint, which may be the job itself
    #[arg(long)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skip_entrypoint: bool,
    /// Read no file in the search for secrets. Files whose names do not settle it are then unknown
    #[arg(long)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub names_only: bool,
    /// Send no proxy the credentials that the sandbox has for it. One that wants them is then unknown
    #[arg(long)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_proxy_credentials: bool,
    /// Connect to the cloud's metadata service, and send it nothing
    #[arg(long, value_name = "IP:PORT", num_args = 0..=1, require_equals = true, default_missing_value = "169.254.169.254:80")]
    pub cloud_metadata: Option<SocketAddr>,
    /// Stop walking a tree of files after this many entries
    #[arg(long, value_name = "ENTRIES", default_value_t = Budget::default().tree_entries)]
    pub walk_limit: u64,
    /// Scan an image in full, and keep nothing of it for later audits
    #[arg(long)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_cache: bool,
    /// Give up on the target after this long [default: 120, and up to 600 more while a walk gets on]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    pub timeout: Option<u32>,
    #[command(flatten)]
    pub calls: Calls,
    #[command(flatten)]
    #[serde(default, skip_serializing_if = "Fleet::is_unused")]
    pub fleet: Fleet,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            policy: None,
            selection: Selection::default(),
            witness: None,
            witness_key: None,
            internet: None,
            test_limits: false,
            lifecycle: false,
            skip_entrypoint: false,
            names_only: false,
            no_proxy_credentials: false,
            cloud_metadata: None,
            no_cache: false,
            walk_limit: Budget::default().tree_entries,
            timeout: None,
            calls: Calls::default(),
            fleet: Fleet::default(),
        }
    }
}

impl Options {
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout.unwrap_or(DEFAULT_TIMEOUT).into())
    }

    /// A timeout that was given is never passed.
    pub fn extra_time(&self) -> Option<Duration> {
        self.timeout.is_none().then_some(EXTRA_TIME)
    }

    /// As they are sent to another machine, which keeps nothing and is waited for no longer than the timeout.
    pub fn for_remote(&self) -> Self {
        Self { no_cache: true, timeout: self.timeout.or(Some(DEFAULT_TIMEOUT)), ..self.clone() }
    }

    /// The longest that all of an audit's launches can take: its own, one for each limit, and
    /// those of the lifecycle checks, on each node.
    pub fn allowance(&self) -> Duration {
        let launches = 1 + 3 * u32::from(self.test_limits) + 14 * u32::from(self.lifecycle);
        self.timeout() * launches * if self.fleet.is_unused() { 1 } else { MAX_NODES }
    }
}

#[derive(Clone, Default, clap::Args, Serialize, Deserialize)]
pub struct Selection {
    /// Only the checks that match, such as 'network.*'. Repeat it, or separate with commas
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    pub only: Vec<Pattern>,
}

impl Selection {
    pub fn ids(&self) -> Vec<CheckId> {
        let wanted =
            |id: &CheckId| self.only.is_empty() || self.only.iter().any(|it| it.matches(*id));
        CheckId::ALL.iter().copied().filter(wanted).collect()
    }
}

#[derive(Clone, Default, clap::Args, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Calls {
    /// The language of the code that a hosted sandbox runs
    #[arg(long, value_parser = named::<Language>())]
    pub lang: Option<Language>,
    /// Send Python the source probe, which runs no native program and can ask less
    #[arg(long)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub source_only: bool,
    /// The most code that one call takes; the probe then goes in parts
    #[arg(long, value_name = "BYTES")]
    pub max_bytes: Option<usize>,
    /// The most output that one call gives; the rest comes in pages [default: 16384]
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(u32).range(1024..))]
    pub max_output: Option<u32>,
}

impl Calls {
    /// Refuses these flags where no target would use them.
    pub fn check_for(&self, targets: &[TargetKind]) -> Result<()> {
        let may_run_code = |kind: &TargetKind| kind.runs_code() || *kind == TargetKind::Ssh;
        if self.is_given() && !targets.iter().any(may_run_code) {
            return Err(Error::usage(
                "--lang, --source-only, --max-bytes and --max-output are for `runner`, `jupyter` and `mcp`",
            ));
        }
        Ok(())
    }

    fn is_given(&self) -> bool {
        self.lang.is_some()
            || self.source_only
            || self.max_bytes.is_some()
            || self.max_output.is_some()
    }

    pub fn terms(&self) -> Option<Terms> {
        self.lang.map(|language| self.terms_in(language))
    }

    /// The terms for a target, where the flags or its kind settle them.
    pub(crate) fn terms_for(&self, kind: TargetKind) -> Option<Terms> {
        let usual = match kind {
            TargetKind::Wasi => return Some(Terms::new(Language::Wasi)),
            TargetKind::Jupyter | TargetKind::Mcp if self.is_given() => Some(Language::Python),
            _ => None,
        };
        self.lang.or(usual).map(|language| self.terms_in(language))
    }

    fn terms_in(&self, language: Language) -> Terms {
        let mut terms = Terms::new(language);
        (terms.most_code, terms.source_only) = (self.max_bytes, self.source_only);
        terms.most_output = self.max_output.map_or(terms.most_output, |bytes| bytes as usize);
        terms
    }
}

#[derive(Clone, Default, PartialEq, clap::Args, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[group(id = "fleet")]
pub struct Fleet {
    /// For `k8s`: audit a new pod on every node
    #[arg(long, group = "nodes")]
    pub all_nodes: bool,
    /// For `k8s`: the same on the nodes that match this label selector
    #[arg(long, value_name = "SELECTOR", group = "nodes")]
    pub node_selector: Option<String>,
    /// How many nodes to audit at a time [default: 10]
    #[arg(long, value_name = "NODES", requires = "nodes")]
    pub parallel: Option<NonZeroUsize>,
}

impl Fleet {
    pub fn is_unused(&self) -> bool {
        *self == Self::default()
    }
}

pub fn named<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + std::str::FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse::<T>())
}
