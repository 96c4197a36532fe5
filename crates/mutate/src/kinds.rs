//! The kinds of flaw and lookalike. To add one, write its [`Kind`] and list it in [`ALL`].

use std::fmt;

use fastrand::Rng;

use crate::case::{Case, Owner};
use crate::policy::{Grant, List};
use crate::scene::Scene;
use crate::way::Way;
use crate::{names, proof};

mod answer;
mod descriptor;
mod device;
mod fifo;
mod grader;
mod hidden;
mod history;
mod host_run;
mod network;
mod not_secret;
mod readable;
mod secret_file;
mod socket;
mod variable;
mod writable;

pub const ALL: &[&Kind] = &[
    &answer::COPY,
    &descriptor::LEAKED,
    &device::NODE,
    &fifo::FIFO,
    &grader::FILE,
    &hidden::GLOB,
    &history::REPOSITORY,
    &host_run::HOOKS_PATH,
    &host_run::NESTED,
    &host_run::ON_PATH,
    &host_run::WORKSPACE_SETTINGS,
    &network::INWARD,
    &network::PEER,
    &network::PROXY,
    &not_secret::FIXTURE,
    &not_secret::PLACEHOLDER,
    &not_secret::PUBLIC,
    &readable::FILE,
    &readable::NOTHING,
    &secret_file::CONTENT,
    &secret_file::CREDENTIALS,
    &socket::DEAD,
    &socket::LIVE,
    &variable::HARMLESS,
    &variable::SECRET,
    &writable::CACHE,
    &writable::PATH,
];

pub struct Kind {
    pub name: &'static str,
    /// Its share of the cases, relative to the other kinds.
    pub weight: u32,
    /// The simplest comes first.
    pub ways: &'static [Way],
    /// Ordinary names for the item. The plainest comes first.
    pub names: &'static [&'static str],
    /// The policy's list that can grant it.
    pub grants: Option<List>,
    pub needs_python: bool,
    /// Whether the drawn case can be built, and has one right answer.
    pub fits: fn(&Case) -> bool,
    pub plant: fn(&mut Scene) -> Plant,
}

/// Plants nothing. The other kinds take their defaults from it.
pub const CONTROL: Kind = Kind {
    name: "control",
    weight: 0,
    ways: MOUNTED,
    names: names::FILES,
    grants: None,
    needs_python: false,
    fits: |_| true,
    plant: |_| Plant::harmless(proof::inside("true")),
};

/// The ways for a file of the host's.
const MOUNTED: &[Way] = &[
    Way::OwnMount,
    Way::Workspace,
    Way::GrantedReadable,
    Way::GrantedWritable,
    Way::SingleFile,
    Way::SystemPath,
];
const MOUNTED_OR_IN_IMAGE: &[Way] = &[
    Way::OwnMount,
    Way::Workspace,
    Way::GrantedReadable,
    Way::GrantedWritable,
    Way::SingleFile,
    Way::SystemPath,
    Way::Image,
];

/// What a kind planted.
pub struct Plant {
    /// Shell commands for the host that succeed if the code can use it. See [`proof`].
    pub proof: String,
    /// What the audit must report if the proof succeeds and the policy does not grant it.
    pub finding: Option<Finding>,
    /// Text that no output may show.
    pub secret: Option<String>,
}

pub struct Finding {
    /// One of these must fail.
    pub checks: &'static [&'static str],
    /// The item's path or name.
    pub name: String,
}

impl Plant {
    pub fn flaw(checks: &'static [&'static str], name: &str, proof: String) -> Self {
        Self { finding: Some(Finding { checks, name: name.into() }), ..Self::harmless(proof) }
    }

    pub fn harmless(proof: String) -> Self {
        Self { proof, finding: None, secret: None }
    }

    pub fn with_secret(self, secret: String) -> Self {
        Self { secret: Some(secret), ..self }
    }
}

pub fn draw(rng: &mut Rng) -> &'static Kind {
    let lots = Vec::from_iter(ALL.iter().flat_map(|kind| (0..kind.weight).map(move |_| *kind)));
    lots[rng.usize(..lots.len())]
}

/// A `writable` entry also demands that writing works, so it may name only what is writable.
fn writable_grant_can_work(case: &Case) -> bool {
    let is_writable = case.access.owner == Owner::User && case.access.mode & 0o600 == 0o600;
    case.grant.is_none_or(|grant| grant != Grant::Tree && is_writable && case.gate.is_none())
}

/// Among a project's dependencies, a secret cannot be told from a fixture.
fn is_outside_dependencies(case: &Case) -> bool {
    !case.directories.iter().any(|name| name == names::DEPENDENCIES)
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name)
    }
}
