//! The fields of Kubernetes's objects that an audit reads, under their names in the API reference.
//!
//! The API server leaves out a field that is empty, or sends `null`: both read as the default. Where
//! that would say too much, the field is an `Option`. A field of another type fails the whole object.
//! No type holds a variable's value or has `Debug`.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, de::IgnoredAny};
use serde_json::Value;

pub(super) type Labels = BTreeMap<String, String>;
/// A field of which only the presence matters.
type Present = Option<IgnoredAny>;
/// A string or a number.
type Quantity = Value;

/// Declares structs whose fields are in camel case, and may be missing or `null`.
macro_rules! objects {
    ($($(#[$doc:meta])* struct $name:ident { $($(#[$tag:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Default, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub(super) struct $name {
            $($(#[$tag])* #[serde(deserialize_with = "super::api::nullable")] pub $field: $type),*
        }
    )*};
}
pub(super) use objects;

pub(super) fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    field: D,
) -> Result<T, D::Error> {
    Option::deserialize(field).map(Option::unwrap_or_default)
}

objects! {
    struct Object { api_version: String, kind: String, metadata: Metadata }
    struct Metadata {
        name: String,
        namespace: String,
        uid: String,
        labels: Labels,
        resource_version: Option<String>,
        deletion_timestamp: Present,
    }

    struct Pod { metadata: Metadata, spec: PodSpec, status: PodStatus }
    struct PodSpec {
        containers: Vec<Container>,
        volumes: Vec<Volume>,
        resources: Resources,
        node_name: Option<String>,
        runtime_class_name: Option<String>,
        service_account_name: Option<String>,
        priority: Option<i64>,
        preemption_policy: Option<Preemption>,
        host_network: bool,
        #[serde(rename = "hostPID")]
        host_pid: bool,
        #[serde(rename = "hostIPC")]
        host_ipc: bool,
        /// Missing means true.
        host_users: Option<bool>,
    }
    struct Container {
        name: String,
        env: Vec<EnvVar>,
        env_from: Vec<EnvSource>,
        ports: Vec<Port>,
        resources: Resources,
        volume_mounts: Vec<VolumeMount>,
        termination_message_path: Option<String>,
    }
    struct EnvVar { value_from: EnvSource }
    struct EnvSource { secret_ref: Present, secret_key_ref: Present }
    struct Port { host_port: i64 }
    struct Resources { limits: BTreeMap<String, Quantity> }
    struct VolumeMount { name: String, mount_path: String, sub_path: String, read_only: bool }
    struct Volume {
        name: String,
        host_path: HostPath,
        empty_dir: Option<EmptyDir>,
        projected: Option<Projected>,
        config_map: Present,
        secret: Present,
        #[serde(rename = "downwardAPI")]
        downward_api: Present,
        ephemeral: Present,
        image: Present,
    }
    struct HostPath { path: Option<String> }
    struct EmptyDir { medium: Option<Medium> }
    struct Projected { sources: Vec<Projection> }
    struct Projection { secret: Present, service_account_token: Option<TokenProjection> }
    struct TokenProjection { audience: String }

    struct PodStatus {
        phase: Phase,
        reason: Option<Reason>,
        message: String,
        conditions: Vec<Condition>,
        init_container_statuses: Vec<ContainerStatus>,
        container_statuses: Vec<ContainerStatus>,
        #[serde(rename = "podIPs")]
        pod_ips: Option<Vec<PodIp>>,
    }
    struct PodIp { ip: String }
    struct Condition { r#type: Option<ConditionType>, status: Option<Truth>, message: String }
    struct ContainerStatus {
        name: String,
        image: String,
        #[serde(rename = "imageID")]
        image_id: String,
        #[serde(rename = "containerID")]
        container_id: String,
        state: ContainerState,
    }
    struct ContainerState { waiting: StateDetails, running: Present, terminated: StateDetails }
    struct StateDetails { reason: Option<Reason>, message: String, exit_code: Option<i32> }
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, strum::Display)]
pub(super) enum Phase {
    Pending,
    Running,
    Succeeded,
    Failed,
    #[default]
    #[serde(other)]
    Unknown,
}

/// The kubelet and the container runtime choose these, so the set is open.
#[derive(Deserialize, strum::Display)]
pub(super) enum Reason {
    ErrImagePull,
    ImagePullBackOff,
    ErrImageNeverPull,
    InvalidImageName,
    ImageInspectError,
    SignatureValidationFailed,
    CreateContainerConfigError,
    CreateContainerError,
    RunContainerError,
    StartError,
    ContainerCannotRun,
    #[serde(untagged)]
    #[strum(to_string = "{0}")]
    Other(String),
}

#[derive(Deserialize, PartialEq)]
pub(super) enum ConditionType {
    PodScheduled,
    #[serde(other)]
    Other,
}

#[derive(Deserialize, PartialEq)]
pub(super) enum Truth {
    False,
    #[serde(other)]
    Other,
}

#[derive(Deserialize, PartialEq)]
pub(super) enum Preemption {
    Never,
    #[serde(other)]
    Other,
}

#[derive(Deserialize, PartialEq)]
pub(super) enum Medium {
    Memory,
    #[serde(other)]
    Other,
}

impl PodSpec {
    pub fn service_account(&self) -> &str {
        self.service_account_name.as_deref().unwrap_or("default")
    }
}

impl PodStatus {
    pub fn container(&self, name: &str) -> Option<&ContainerStatus> {
        self.container_statuses.iter().find(|status| status.name == name)
    }
}
