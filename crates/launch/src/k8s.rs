//! The `k8s` target: a pod that is running, or a copy of a workload's. All goes through `kubectl`.

mod arguments;
mod changes;
mod copy;
mod kubectl;
mod launch;
mod manifest;
mod nodes;
mod on_node;
mod parcel;
mod pod;
mod site;
mod status;
mod surroundings;
mod view;

use std::sync::Arc;

pub use kubectl::ClusterFault;
pub use manifest::WorkloadView;
pub use sandaudit_model::quantity::amount as parse_quantity;
pub use site::{Programs, Stay};
pub use view::PodView;

use crate::Error;

#[derive(Clone)]
pub(crate) struct PodTarget {
    pub arguments: arguments::Arguments,
    /// What the cluster has said, once it has been asked.
    site: Option<Arc<site::Site>>,
    /// The node that the pod is on or will be on, if that is known.
    node: Option<nodes::Node>,
}

impl PodTarget {
    pub fn parse(words: &[String]) -> Result<Self, Error> {
        Ok(Self { arguments: arguments::Arguments::parse(words)?, site: None, node: None })
    }

    /// What the cluster has said was of the pod without this patch.
    pub fn patched(&self, patch: &str) -> Self {
        let mut arguments = self.arguments.clone();
        arguments.patches.push(patch.to_owned());
        Self { arguments, site: None, node: None }
    }

    fn site(&self) -> Result<&site::Site, Error> {
        self.site.as_deref().ok_or_else(|| Error::Usage("`k8s` needs a `Stay`".into()))
    }
}

/// A pod's specification may hold secrets.
impl std::fmt::Debug for PodTarget {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("PodTarget").finish_non_exhaustive()
    }
}

/// The items of a JSON list, or none if it is anything else.
fn items(list: &serde_json::Value) -> impl Iterator<Item = &serde_json::Value> + Clone {
    list.as_array().into_iter().flatten()
}

/// A JSON string, or the empty one.
fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}
