//! An audit, as a program sets it up.

use std::{
    net::SocketAddr,
    num::NonZeroUsize,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use jiff::civil::Date;

use crate::{
    Notice, Pattern, Policy, PublicEndpoints, Target, Terms, WitnessKey,
    options::{Calls, Fleet, Options},
    protocol::Order,
};

/// A target and the options of `sandaudit audit`, each under its flag's name.
pub struct Audit<'a> {
    pub(crate) target: Target,
    pub(crate) settings: Settings,
    pub(crate) notify: Box<dyn Fn(Notice) + 'a>,
}

/// What the audits of a fleet or of `harden` share.
#[derive(Clone)]
pub(crate) struct Settings {
    pub options: Options,
    pub policy: Policy,
    /// The day by which waivers are judged.
    pub today: Date,
    pub cancel: Arc<AtomicBool>,
    /// For the user now, and for the report.
    pub warnings: Vec<String>,
    /// This process is the `sandaudit` command.
    pub is_command: bool,
    /// A recording is wanted as well as the report.
    pub records: bool,
    /// For `harden`.
    pub proxy_image: Option<String>,
}

impl Settings {
    pub fn new() -> Self {
        Self {
            options: Options::default(),
            policy: Policy::default(),
            today: sandaudit_audit::today(),
            cancel: Arc::default(),
            warnings: Vec::new(),
            is_command: false,
            records: false,
            proxy_image: None,
        }
    }
}

impl<'a> Audit<'a> {
    pub fn new(target: Target) -> Self {
        Self { target, settings: Settings::new(), notify: Box::new(drop) }
    }

    /// What the sandbox is meant to be. Its paths and endpoints are tested too.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.settings.options.policy = Some(policy.rules.name().into());
        self.settings.policy = policy;
        self
    }

    /// Runs only the checks that match one of these.
    pub fn only(self, patterns: impl IntoIterator<Item = Pattern>) -> Self {
        self.set(|options| options.selection.only.extend(patterns))
    }

    /// `name` is the `HOST[:PORT]` of a `sandaudit witness` on another machine.
    pub fn witness(self, name: &str, key: Option<WitnessKey>) -> Self {
        self.set(|options| (options.witness, options.witness_key) = (Some(name.into()), key))
    }

    /// Tries these public endpoints, in a witness's place.
    pub fn internet(self, endpoints: PublicEndpoints) -> Self {
        self.set(|options| options.internet = Some(endpoints))
    }

    /// Goes just past each declared limit, in a sandbox of its own, which may die.
    pub fn test_limits(self) -> Self {
        self.set(|options| options.test_limits = true)
    }

    /// Launches the target a dozen more times, to see what outlasts a run and what runs share.
    pub fn lifecycle(self) -> Self {
        self.set(|options| options.lifecycle = true)
    }

    /// Starts the probe without a new container's entrypoint.
    pub fn skip_entrypoint(self) -> Self {
        self.set(|options| options.skip_entrypoint = true)
    }

    /// Reads no file in the search for secrets, which leaves most of them unknown.
    pub fn names_only(self) -> Self {
        self.set(|options| options.names_only = true)
    }

    /// Sends no proxy the credentials that the sandbox has for it.
    #[must_use]
    pub fn no_proxy_credentials(self) -> Self {
        self.set(|options| options.no_proxy_credentials = true)
    }

    /// Connects to the cloud's metadata service at this address, and sends it nothing.
    pub fn cloud_metadata(self, address: SocketAddr) -> Self {
        self.set(|options| options.cloud_metadata = Some(address))
    }

    /// Stops walking a tree of files after this many entries.
    pub fn walk_limit(self, entries: u64) -> Self {
        self.set(|options| options.walk_limit = entries)
    }

    /// Scans an image in full, and keeps nothing of it for later audits.
    pub fn no_cache(self) -> Self {
        self.set(|options| options.no_cache = true)
    }

    /// Gives up on the target after this long, rounded up to seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.set(|options| options.timeout = Some((timeout.as_secs_f64().ceil() as u32).max(1)))
    }

    /// `--lang`, `--source-only`, `--max-bytes` and `--max-output`, for a target that takes code.
    pub fn terms(self, terms: Terms) -> Self {
        let max_output = Some(terms.most_output.try_into().unwrap_or(u32::MAX));
        self.set(|options| {
            options.calls = Calls {
                lang: Some(terms.language),
                source_only: terms.source_only,
                max_bytes: terms.most_code,
                max_output,
            }
        })
    }

    /// Audits a new pod on every node that matches a label selector, which may be empty.
    pub fn nodes(self, selector: &str, parallel: Option<NonZeroUsize>) -> Self {
        let node_selector = Some(selector.into());
        self.set(|options| options.fleet = Fleet { all_nodes: false, node_selector, parallel })
    }

    /// Set this flag from another thread or a signal handler to stop the audit and clean up.
    pub fn cancel_on(mut self, flag: Arc<AtomicBool>) -> Self {
        self.settings.cancel = flag;
        self
    }

    /// Hears of progress and warnings. Without it, an audit prints nothing.
    pub fn on_notice(self, notify: impl Fn(Notice) + 'a) -> Self {
        let shown = self.redactor();
        let notify = move |notice| match notice {
            Notice::Warning(text) => notify(Notice::Warning(shown(&text))),
            other => notify(other),
        };
        Self { notify: Box::new(notify), ..self }
    }

    /// An audit by the command, which redacts errors by its whole command line.
    #[doc(hidden)]
    pub fn of_command(target: Target, order: Order, warnings: Vec<String>) -> Self {
        let Order { options, policy, today } = order;
        let base = Settings { is_command: true, ..Settings::new() };
        Self {
            settings: Settings { options, policy, today, warnings, ..base },
            ..Self::new(target)
        }
    }

    /// Takes the target's secrets out of an error or a warning.
    pub(crate) fn redactor(&self) -> impl Fn(&str) -> String + use<> {
        let words = self.target.arguments();
        let own =
            (!self.settings.is_command).then(|| sandaudit_audit::redactor(words).quoting(words));
        move |text| own.as_ref().map_or(text.into(), |redactor| redactor.message(text))
    }

    fn set(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.settings.options);
        self
    }
}
