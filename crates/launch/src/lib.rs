//! Gets the probe into a target, collects its records, and looks at the target from outside.
//! It interprets nothing.

mod architecture;
#[doc(hidden)]
pub mod backend;
mod backends;
mod cleanup;
mod compat;
#[doc(hidden)]
pub mod configuration;
mod engine;
mod error;
mod hints;
mod history;
mod kind;
mod launched;
#[doc(hidden)]
pub mod parsers;
#[doc(hidden)]
pub mod process;
mod run;
#[doc(hidden)]
pub mod setup;
mod stage;
mod target;
mod view;
mod watch;

pub use architecture::{Architecture, Programs};
pub use backends::{
    compose::ServiceView,
    container::{RunLine, RunOption},
    hosted::{Capture, HostedFault, Language, Snippet, Terms},
    k8s::{ClusterFault, Stay, WorkloadView, parse_quantity},
    ssh::{FarTarget, Machine, Relay},
};
#[doc(hidden)]
pub use backends::{hosted::Modules, portable::Briefs, wrapper::without_probe};
pub use cleanup::leftovers::time_to_remove;
#[doc(hidden)]
pub use cleanup::{
    markers::{MarkerJournal, StaleMarker},
    mount_points::{MountPoints, Needed, NeededAs},
    recovery::clear_up_within,
};
#[allow(deprecated)]
pub use compat::{Runner, clear_up_after_killed_audits, remove_own_file};
#[doc(hidden)]
pub use engine::sidecar::Sidecar;
pub use error::{Error, Result, SshFault};
pub use kind::{Engine, TargetKind};
pub use launched::{CommandOutcome, Launched};
pub use process::source::Offspring;
#[doc(hidden)]
pub use run::Prepared;
pub use run::{Launch, RuntimeInquiry};
pub use stage::Stage;
pub use target::Target;
pub use view::{
    components::{Cluster, Component, Installed},
    engine::{EngineMount, EngineView, MountKind},
    host::Host,
    inbound::{whereabouts, whereabouts_from},
    machine::{MachineView, Ownership, Standing},
    outside::Outside,
    pod::PodView,
    process::ProcessView,
};
#[doc(hidden)]
pub use view::{listeners, squid, user_network};
pub use watch::{Cue, RunProcesses, Watcher};
