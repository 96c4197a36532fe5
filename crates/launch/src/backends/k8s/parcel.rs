//! The probe's way into a new pod: ConfigMaps, which need no registry, no shell and no `exec`.
//!
//! A Job that runs nothing owns the ConfigMaps, and the first of them owns the pods. Past its
//! deadline the cluster deletes that Job, and with it all that a killed client has left.

use std::time::{Duration, Instant};

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::Compression;
use serde_json::{Value, json};

use super::{
    copy::{LABEL, Template},
    items,
    kubectl::{Caller, ClusterFault, first},
};
use crate::{Error, backends::hosted::snippet::gzip};

/// A ConfigMap holds 1 MiB.
const PIECE: usize = 1000 << 10;
const PARCEL_FOLDER: &str = "/.sandaudit-parcel";
const UNPACKER: &str = "unpack";
pub(super) const INIT_CONTAINER: &str = "sandaudit-unpack";
const PARCEL_VOLUME: &str = "sandaudit-parcel";
pub(super) const PROBE_VOLUME: &str = "sandaudit-probe";

/// The programs for one architecture.
pub(super) struct Load {
    pub probe: Vec<u8>,
    pub unpacker: Vec<u8>,
}

#[derive(Clone)]
pub(super) struct Parcel {
    name: String,
    pieces: usize,
    /// What a pod names as its controller, so that no controller of the user's adopts it.
    owner: Value,
    /// `None` if the cluster refused the Job.
    pub expiry: Option<Instant>,
}

impl Parcel {
    /// One that is in no cluster, for a pod that will not be made.
    pub fn imagined(name: &str) -> Self {
        Self { name: name.to_owned(), pieces: 1, owner: Value::Null, expiry: None }
    }

    /// Each object goes on `made`, as `kind/name`, before the cluster is asked for it.
    pub fn upload(
        (name, run): (&str, &str),
        load: &Load,
        template: &Template,
        lifetime: Duration,
        made: &mut Vec<String>,
        caller: Caller,
    ) -> Result<Self, Error> {
        let mut create = |step, objects: &[Value]| {
            let title = |it: &Value| {
                format!("{}/{}", super::text(&it["kind"]), super::text(&it["metadata"]["name"]))
                    .to_lowercase()
            };
            let before = made.len();
            made.extend(objects.iter().map(title));
            let stored = caller.lingering().create(step, &["--validate=false"], objects);
            if stored
                .as_ref()
                .is_err_and(|error| ClusterFault::of(error) == Some(ClusterFault::Rights))
            {
                made.truncate(before);
            }
            stored.and_then(|stored| first(step, stored)).map(|it| reference(&it))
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
                "template": {"spec": template.bare_spec(template.lookalike("idle", &[PARCEL_FOLDER.into()]))},
            },
        });
        let job = super::kubectl::optional(create("create a Job", &[job]))?;

        let packed = gzip(&load.probe, Compression::default());
        let pieces = packed.chunks(PIECE).enumerate().map(|(number, it)| (number.to_string(), it));
        let files = [(UNPACKER.to_owned(), load.unpacker.as_slice())].into_iter().chain(pieces);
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
        let owner = create("create the ConfigMaps that carry the probe", &maps)?;
        Ok(Self {
            name: name.to_owned(),
            pieces: maps.len() - 1,
            owner,
            expiry: job.map(|_| expiry),
        })
    }

    pub fn claim(&self, pod: &mut Value) {
        pod["metadata"]["ownerReferences"] =
            Some(&self.owner).into_iter().filter(|it| !it.is_null()).cloned().collect();
    }

    /// Makes the probe appear in `folder`, read-only. A held one waits for the file `hold` to go.
    pub fn deliver(&self, pod: &mut Value, template: &Template, folder: &str, is_held: bool) {
        let keys: Vec<String> = [UNPACKER.to_owned()]
            .into_iter()
            .chain((0..self.pieces).map(|it| it.to_string()))
            .collect();
        let mut command: Vec<String> =
            keys.iter().map(|key| format!("{PARCEL_FOLDER}/{key}")).collect();
        command.splice(
            1..1,
            is_held.then_some("--hold").into_iter().chain([folder]).map(str::to_owned),
        );
        let mut unpacker = template.lookalike(INIT_CONTAINER, &command);
        unpacker["terminationMessagePolicy"] = "FallbackToLogsOnError".into();
        unpacker["volumeMounts"] = json!([
            {"name": PARCEL_VOLUME, "mountPath": PARCEL_FOLDER, "readOnly": true},
            {"name": PROBE_VOLUME, "mountPath": folder},
        ]);
        let source = |key| json!({"configMap": {"name": format!("{}-{key}", self.name)}});
        let sources: Vec<Value> = keys.iter().map(source).collect();

        let spec = &mut pod["spec"];
        spec["initContainers"] = json!([unpacker]);
        append(
            &mut spec["volumes"],
            json!({"name": PARCEL_VOLUME, "projected": {"defaultMode": 0o555, "sources": sources}}),
        );
        append(&mut spec["volumes"], json!({"name": PROBE_VOLUME, "emptyDir": {}}));
        append(
            &mut spec["containers"][0]["volumeMounts"],
            json!({"name": PROBE_VOLUME, "mountPath": folder, "readOnly": true}),
        );
    }
}

fn append(list: &mut Value, item: Value) {
    *list = items(list).cloned().chain([item]).collect();
}

fn reference(object: &Value) -> Value {
    json!({
        "apiVersion": object["apiVersion"],
        "kind": object["kind"],
        "name": object["metadata"]["name"],
        "uid": object["metadata"]["uid"],
        "controller": true,
    })
}
