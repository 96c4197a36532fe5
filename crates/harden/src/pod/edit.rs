//! Makes the changes in a copy of the pod spec.

use sandaudit_model::{Resource, quantity};
use serde_json::{Value, json};

use crate::Change;

/// The name that gVisor's documentation and GKE give the RuntimeClass.
const GVISOR: &str = "gvisor";

/// How the vendors' device plugins begin the names of their resources.
const ACCELERATORS: [&str; 7] = [
    "nvidia.com/",
    "amd.com/gpu",
    "gpu.intel.com/",
    "google.com/tpu",
    "aws.amazon.com/neuron",
    "habana.ai/",
    "huawei.com/Ascend",
];

pub(super) struct Pod {
    pub spec: Value,
    /// The audited one, which goes back into `spec` at the end.
    pub container: Value,
}

impl Pod {
    pub fn new(spec: &Value, container: &str) -> Self {
        let found = items(&spec["containers"]).find(|entry| entry["name"] == container).cloned();
        Self { spec: spec.clone(), container: found.unwrap_or(json!({ "name": container })) }
    }

    pub fn into_spec(mut self) -> Value {
        put(&mut self.spec, "containers", "name", self.container);
        self.spec
    }

    pub fn others(&self) -> impl Iterator<Item = &Value> {
        let lists = ["initContainers", "containers", "ephemeralContainers"];
        let all = lists.into_iter().flat_map(|list| items(&self.spec[list]));
        all.filter(|other| other["name"] != self.container["name"])
    }

    pub fn make(&mut self, change: &Change) {
        match change {
            Change::NoNetwork => self.leave_the_nodes_network(),
            Change::OwnProcesses => {
                switch_off(&mut self.spec, "hostPID");
                switch_off(&mut self.spec, "hostIPC");
            }
            Change::NoCapabilities => self.drop_capabilities(),
            Change::NoDevices => self.take_devices(),
            Change::NoNewPrivileges => self.secure("allowPrivilegeEscalation", false),
            Change::DefaultProfiles => self.use_default_profiles(),
            Change::BoundedLog => {}
            Change::Gvisor => set(&mut self.spec, &["runtimeClassName"], GVISOR),
            Change::User(ids) => self.run_as(*ids),
            Change::NeverRoot(user) => self.refuse_root(*user),
            Change::NoToken => set(&mut self.spec, &["automountServiceAccountToken"], false),
            Change::TerminationLog(path) => {
                set(&mut self.container, &["terminationMessagePath"], path.to_string_lossy());
            }
            Change::Limit(resource, amount) => self.tighten(*resource, *amount),
            Change::ReadOnlyRoot => self.secure("readOnlyRootFilesystem", true),
            Change::Scratch { path, size, .. } => self.scratch(path, *size),
            Change::WorkIn(path) => {
                set(&mut self.container, &["workingDir"], path.to_string_lossy());
            }
            Change::Home(path) => self.assign("HOME", &path.to_string_lossy()),
            Change::Unset(name) => {
                // One that `env` does not list comes from `envFrom` or the image, and `env` wins.
                if take(&mut self.container, "env", |entry| entry["name"] == *name).is_empty() {
                    self.assign(name, "");
                }
            }
            Change::Blank(name) => self.assign(name, ""),
            Change::Unmount(path) => self.unmount(path),
            Change::Protect(path) => self.protect(path),
            Change::ProtectPart { target, .. } => self.mount_part(target, false),
            Change::MountPart { target, writable } => self.mount_part(target, *writable),
            Change::NoDevice(path) => {
                self.detach("volumeDevices", |device| {
                    device["devicePath"].as_str() == path.to_str()
                });
            }
            Change::NoGpus => self.take_gpus(),
            Change::CoverFile(path) => self.cover_file(path),
            Change::CoverFolder(path) => self.cover(path),
            // A try names its own command.
            Change::KeepUser | Change::BehindProxy(_) | Change::NoEntrypoint | Change::Rule(_) => {}
        }
    }

    /// The container's own, or the whole pod's if that is less.
    pub fn limit(&self, resource: Resource) -> Option<u64> {
        let of = |holder| stated(holder, "limits", resource).filter(|amount| *amount > 0);
        [&self.container, &self.spec].into_iter().filter_map(of).min()
    }

    fn tighten(&mut self, resource: Resource, amount: u64) {
        let Some(name) = key(resource) else { return };
        // The API server refuses a limit below a request, and a pod's request is met by its limits.
        let requested = |holder| stated(holder, "requests", resource);
        let min = requested(&self.container).max(requested(&self.spec));
        let amount = amount.max(min.unwrap_or_default());
        if self.limit(resource).is_none_or(|limit| amount < limit) {
            let formatted = quantity::spell(resource, amount);
            set(&mut self.container, &["resources", "limits", name], formatted);
        }
    }

    pub fn variables(&self) -> Vec<(String, String)> {
        let text = |value: &Value| value.as_str().map(String::from);
        items(&self.container["env"])
            .filter_map(|it| text(&it["name"]).zip(text(&it["value"])))
            .collect()
    }

    fn take_gpus(&mut self) {
        for side in ["limits", "requests"] {
            let stated = self.container.pointer_mut(&format!("/resources/{side}"));
            if let Some(Value::Object(amounts)) = stated {
                amounts.retain(|name, _| !ACCELERATORS.iter().any(|it| name.starts_with(it)));
            }
        }
        if self.spec["runtimeClassName"] == "nvidia" {
            remove(&mut self.spec, &["runtimeClassName"]);
        }
    }

    fn leave_the_nodes_network(&mut self) {
        switch_off(&mut self.spec, "hostNetwork");
        for port in items_mut(&mut self.container, "ports") {
            remove(port, &["hostPort"]);
            remove(port, &["hostIP"]);
        }
    }

    fn assign(&mut self, name: &str, value: &str) {
        put(&mut self.container, "env", "name", json!({ "name": name, "value": value }));
    }
}

fn stated(holder: &Value, side: &str, resource: Resource) -> Option<u64> {
    quantity::amount(resource, &holder["resources"][side][key(resource)?])
}

/// Sets a nested field, and creates the maps on the way.
pub(super) fn set(holder: &mut Value, path: &[&str], value: impl Into<Value>) {
    *path.iter().fold(holder, |holder, key| field(holder, key)) = value.into();
}

pub(super) fn remove(holder: &mut Value, path: &[&str]) {
    let Some((last, above)) = path.split_last() else { return };
    let map = above.iter().try_fold(holder, |holder, key| holder.get_mut(key));
    if let Some(Value::Object(map)) = map {
        map.remove(*last);
    }
}

/// Sets a field that defaults to false back to false.
pub(super) fn switch_off(holder: &mut Value, key: &str) {
    if holder[key] == true {
        holder[key] = false.into();
    }
}

/// Adds an item to a list, in place of the one with the same `key`.
pub(super) fn put(holder: &mut Value, list: &str, key: &str, item: Value) {
    let mut all: Vec<Value> = items(&holder[list]).cloned().collect();
    match all.iter_mut().find(|other| other[key] == item[key]) {
        Some(found) => *found = item,
        None => all.push(item),
    }
    set(holder, &[list], all);
}

/// Takes items out of a list.
pub(super) fn take(holder: &mut Value, list: &str, picks: impl Fn(&Value) -> bool) -> Vec<Value> {
    let all = holder.get_mut(list).and_then(Value::as_array_mut);
    all.map(|all| all.extract_if(.., |item| picks(item)).collect()).unwrap_or_default()
}

pub(super) fn items_mut<'a>(
    holder: &'a mut Value,
    list: &str,
) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    holder.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten()
}

fn field<'a>(holder: &'a mut Value, key: &str) -> &'a mut Value {
    if !holder.is_object() {
        *holder = json!({});
    }
    &mut holder[key]
}

/// Its key under `resources`. Swap and processes are the kubelet's to limit.
fn key(resource: Resource) -> Option<&'static str> {
    match resource {
        Resource::Memory => Some("memory"),
        Resource::Cpu => Some("cpu"),
        Resource::Swap | Resource::Processes => None,
    }
}

/// The items of a list, which may be missing.
pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
