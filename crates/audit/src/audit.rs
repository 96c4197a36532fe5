//! What an audit is asked to do.

use std::{
    net::SocketAddr,
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use sandaudit_launch::{
    backend::{Entry, Lifetime, Location, Topology},
    process::wait::Wait,
};
use sandaudit_model::{Budget, CheckId, Demands, Resource};

use crate::{LaunchError, PublicEndpoints, Target, WitnessKey};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error(transparent)]
    Witness(#[from] sandaudit_witness::Error),
}

#[non_exhaustive]
pub struct Audit<'a> {
    pub target: Target,
    /// The probe's executable.
    pub probe: &'a [u8],
    /// Its executables for other architectures, for a sandbox on another machine.
    pub other_probes: &'a [&'a [u8]],
    /// `sandaudit-unpack` for each of those architectures, which a new Kubernetes pod needs.
    pub unpackers: &'a [&'a [u8]],
    /// If this is left as [`Self::new`] made it, the checks that test `demands` run too.
    pub checks: Vec<CheckId>,
    /// `checks` were chosen one by one, even if they are the default ones.
    #[doc(hidden)]
    pub has_chosen_checks: bool,
    /// The policy's paths, endpoints, variables and limits.
    pub demands: Demands,
    /// `HOST[:PORT]` of a witness on another machine.
    pub witness: Option<String>,
    /// The key that it was started with.
    pub witness_key: Option<WitnessKey>,
    /// Public endpoints to try in a remote witness's place.
    pub internet: Option<PublicEndpoints>,
    pub timeout: Duration,
    /// How far past `timeout` a search of the files may go while it gets on, in a sandbox on this machine.
    pub extra_time: Option<Duration>,
    pub budget: Budget,
    /// Set this from another thread or a signal handler to stop the audit and clean up.
    pub cancel: Arc<AtomicBool>,
    /// The cloud's metadata service, for `network.cloud-metadata` to connect to.
    pub metadata_service: Option<SocketAddr>,
    /// Last of all, start the sandbox again for each limit and go just past it. That may kill it.
    pub test_limits: bool,
    /// Read no file in the search for secrets.
    pub names_only: bool,
    /// Send no proxy the credentials that the sandbox has for it.
    pub withholds_proxy_credentials: bool,
    /// A directory in which to keep what is learnt of each image, for later audits of it.
    pub cache: Option<PathBuf>,
    pub on_event: Box<dyn Fn(Event) + 'a>,
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A check begins.
    Check(CheckId),
    /// This much of a resource is about to be taken, in a limit test.
    Touch(Resource, u64),
    /// The container, network or volume of this name could not be removed.
    Leftover(&'a str),
    /// What an interrupted audit may have left, which no report will tell.
    Trace(&'a str),
    /// A new container's entrypoint is about to run for the first time, with its real mounts.
    Entrypoint,
    /// Something that the user wrote has no part in the audit. The report says so too.
    Ignored(&'a str),
    /// Up to this many listeners of the host's and its containers' are about to get a connection.
    Peers(usize),
    /// The audit waits for the user to do this.
    Instruction(&'a str),
}

impl<'a> Audit<'a> {
    pub fn new(target: Target, probe: &'a [u8]) -> Self {
        Self {
            target,
            probe,
            other_probes: &[],
            unpackers: &[],
            checks: default_checks().collect(),
            has_chosen_checks: false,
            witness: None,
            witness_key: None,
            internet: None,
            demands: Demands::default(),
            timeout: Duration::from_secs(120),
            extra_time: None,
            budget: Budget::default(),
            cancel: Arc::default(),
            metadata_service: None,
            test_limits: false,
            names_only: false,
            withholds_proxy_credentials: false,
            cache: None,
            on_event: Box::new(|_| ()),
        }
    }

    /// The checks to report.
    pub(crate) fn selected(&self) -> Vec<CheckId> {
        let is_default =
            !self.has_chosen_checks && default_checks().eq(self.checks.iter().copied());
        let driven = CheckId::ALL.iter().filter(|id| is_default && self.demands.asks_for(**id));
        let beside = self.target.beside().filter(|_| is_default).map(|_| CheckId::Neighbours);
        self.checks.iter().chain(driven).copied().chain(beside).collect()
    }

    pub(crate) fn probes(&self) -> Vec<&'a [u8]> {
        [&[self.probe], self.other_probes].concat()
    }

    /// Those of the probes that a target may need on the host's disk.
    pub(crate) fn probes_to_stage(&self, target: &Target) -> Vec<&'a [u8]> {
        let Topology { entry, location, lifetime, .. } = target.topology();
        let is_elsewhere = matches!(location, Location::Elsewhere(_));
        match entry {
            Entry::Cluster if is_elsewhere => Vec::new(),
            Entry::Engine if is_elsewhere || lifetime == Lifetime::InUse => self.probes(),
            _ => vec![self.probe],
        }
    }

    pub(crate) fn wait(&self) -> Wait<'_> {
        Wait::new(self.timeout, &self.cancel)
    }
}

/// In UTC, so that it is the same day everywhere.
pub fn today() -> jiff::civil::Date {
    jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC).date()
}

fn default_checks() -> impl Iterator<Item = CheckId> {
    CheckId::ALL.iter().copied().filter(|id| !id.is_opt_in())
}
