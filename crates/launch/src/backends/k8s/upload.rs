//! Delivers the probe to a new pod in ConfigMaps, which need no registry, no shell and no `exec`.
//!
//! A Job that runs nothing owns the ConfigMaps, and the first of them owns the pods. Past its
//! deadline the cluster deletes that Job, and with it all that a killed client has left.

use std::time::{Duration, Instant};

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::Compression;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    api::Object,
    copy::{LABEL, Template, append},
    kubectl::{Client, ClusterFault, first, optional},
};
use crate::{Result, backends::hosted::snippet::gzip};

/// A ConfigMap holds 1 MiB.
const CHUNK_SIZE: usize = 1000 << 10;
const UPLOAD_DIR: &str = "/.sandaudit-parcel";
const UNPACKER: &str = "unpack";
pub(super) const INIT_CONTAINER: &str = "sandaudit-unpack";
const UPLOAD_VOLUME: &str = "sandaudit-parcel";
pub(super) const PROBE_VOLUME: &str = "sandaudit-probe";

/// The programs for one architecture.
pub(super) struct Payload {
    pub probe: Vec<u8>,
    pub unpacker: Vec<u8>,
}

#[derive(Clone)]
pub(super) struct Upload {
    name: String,
    chunks: usize,
    /// What a pod names as its controller, so that no controller of the user's adopts it.
    owner: Option<Value>,
    /// `None` if the cluster refused the Job.
    pub expiry: Option<Instant>,
}

impl Upload {
    /// One that is in no cluster, for a dry run.
    pub fn placeholder(name: &str) -> Self {
        Self { name: name.to_owned(), chunks: 1, owner: None, expiry: None }
    }

    /// Each object goes on `made`, as `kind/name`, before the cluster is asked for it.
    pub fn create(
        name: &str,
        run: &str,
        payload: &Payload,
        template: &Template,
        lifetime: Duration,
        made: &mut Vec<String>,
        client: Client,
    ) -> Result<Self> {
        let mut create = |step, objects: &[Value]| {
            let titles = objects.iter().flat_map(Object::deserialize);
            let before = made.len();
            made.extend(
                titles.map(|it| format!("{}/{}", it.kind, it.metadata.name).to_lowercase()),
            );
            let stored = client.lingering().create(step, &["--validate=false"], objects);
            if stored.as_ref().err().and_then(ClusterFault::of) == Some(ClusterFault::Rights) {
                made.truncate(before);
            }
            first(step, stored?).map(owner_reference)
        };
        let expiry = Instant::now() + lifetime;
        let job = json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": name, "labels": {LABEL: run}},
            "spec": {
                "parallelism": 0,
                "completions": 1,
                "activeDeadlineSeconds": lifetime.as_secs(),
                "ttlSecondsAfterFinished": 0,
                "template": {"spec": template.bare_spec(template.helper_container("idle", &[UPLOAD_DIR.into()]))},
            },
        });
        let job = optional(create("create a Job", &[job]))?;

        let packed = gzip(&payload.probe, Compression::default());
        let chunks =
            packed.chunks(CHUNK_SIZE).enumerate().map(|(number, it)| (number.to_string(), it));
        let files = [(UNPACKER.to_owned(), payload.unpacker.as_slice())].into_iter().chain(chunks);
        let map = |(key, bytes): (String, &[u8])| {
            json!({
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": {"name": format!("{name}-{key}"), "labels": {LABEL: run}, "ownerReferences": job.as_slice()},
                "immutable": true,
                "binaryData": {key: STANDARD.encode(bytes)},
            })
        };
        let maps: Vec<Value> = files.map(map).collect();
        let owner = Some(create("create the ConfigMaps that carry the probe", &maps)?);
        Ok(Self { name: name.into(), chunks: maps.len() - 1, owner, expiry: job.map(|_| expiry) })
    }

    pub fn claim(&self, pod: &mut Value) {
        pod["metadata"]["ownerReferences"] = self.owner.as_slice().into();
    }

    /// Makes the probe appear in `directory`, read-only. A held one waits for the file `hold` to go.
    pub fn deliver(&self, pod: &mut Value, template: &Template, directory: &str, is_held: bool) {
        let chunks = (0..self.chunks).map(|number| number.to_string());
        let keys: Vec<String> = [UNPACKER.to_owned()].into_iter().chain(chunks).collect();
        let mut command: Vec<_> = keys.iter().map(|key| format!("{UPLOAD_DIR}/{key}")).collect();
        let arguments = is_held.then_some("--hold").into_iter().chain([directory]);
        command.splice(1..1, arguments.map(str::to_owned));
        let mut unpacker = template.helper_container(INIT_CONTAINER, &command);
        unpacker["terminationMessagePolicy"] = "FallbackToLogsOnError".into();
        unpacker["volumeMounts"] = json!([
            {"name": UPLOAD_VOLUME, "mountPath": UPLOAD_DIR, "readOnly": true},
            {"name": PROBE_VOLUME, "mountPath": directory},
        ]);
        let source = |key| json!({"configMap": {"name": format!("{}-{key}", self.name)}});
        let sources: Vec<Value> = keys.iter().map(source).collect();

        let spec = &mut pod["spec"];
        spec["initContainers"] = json!([unpacker]);
        let projected = json!({"defaultMode": 0o555, "sources": sources});
        append(&mut spec["volumes"], json!({"name": UPLOAD_VOLUME, "projected": projected}));
        append(&mut spec["volumes"], json!({"name": PROBE_VOLUME, "emptyDir": {}}));
        let mount = json!({"name": PROBE_VOLUME, "mountPath": directory, "readOnly": true});
        append(&mut spec["containers"][0]["volumeMounts"], mount);
    }
}

fn owner_reference(Object { api_version, kind, metadata }: Object) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "name": metadata.name, "uid": metadata.uid, "controller": true})
}
