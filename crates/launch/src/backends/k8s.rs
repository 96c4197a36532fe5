//! The `k8s` target: a pod that is running, or a copy of a workload's. All goes through `kubectl`.

mod arguments;
mod changes;
mod copy;
mod fault;
mod json;
mod kubectl;
mod launch;
mod manifest;
mod nodes;
mod on_node;
mod parcel;
mod pod;
mod site;
mod status;
mod stay;
mod surroundings;
mod view;

pub(super) use arguments::Options;
pub use fault::ClusterFault;
use json::{items, text};
pub(crate) use launch::{PodTarget, parse};
pub use manifest::WorkloadView;
pub use sandaudit_model::quantity::amount as parse_quantity;
pub use stay::Stay;
