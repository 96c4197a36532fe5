//! The `k8s` target: a pod that is running, or a copy of a workload's. All goes through `kubectl`.

mod api;
mod arguments;
mod cluster;
mod configuration;
mod connection;
mod copy;
mod fault;
mod files;
mod kind;
mod kubectl;
mod launch;
mod manifest;
mod namespace;
mod neighbours;
mod nodes;
mod on_node;
mod pod;
mod status;
mod upload;
mod view;
mod watch;

pub(super) use arguments::Options;
pub use connection::Stay;
pub use fault::ClusterFault;
pub(crate) use launch::{PodTarget, parse};
pub use manifest::WorkloadView;
pub use sandaudit_model::quantity::amount as parse_quantity;
