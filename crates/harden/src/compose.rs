//! Changes as a compose override file.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use sandaudit_launch::ServiceView;
use sandaudit_model::Resource;
use serde_json::{Value, json};

use crate::{
    Change, Configuration, EgressProxy, Fix, Ids, Mount, Storage,
    change::{
        LOG_DRIVER, LOG_SIZE, amount, disables_profile, format_amount, scratch_options,
        unmasks_paths,
    },
    devices, proxy,
    setup::holding,
};

/// Compose or the engine refuses these beside `network_mode: none`.
const NETWORK_OPTIONS: [&str; 8] =
    ["networks", "ports", "links", "external_links", "mac_address", "dns", "dns_opt", "dns_search"];

/// Stands for the tag in a nested value, which JSON cannot hold.
const RESET: &str = "!reset null";

pub struct ComposeSetup(pub ServiceView);

impl Configuration for ComposeSetup {
    fn mounts(&self) -> Vec<Mount> {
        let in_memory = self.0.tmpfs.iter().map(|entry| Mount {
            storage: Storage::Memory,
            target: literal(entry.split(':').next().unwrap_or_default()),
            read_only: false,
        });
        let socket = self.0.keys.contains("use_api_socket").then(Mount::api_socket);
        self.0.volumes.iter().filter_map(mount_of).chain(in_memory).chain(socket).collect()
    }

    fn limit(&self, resource: Resource) -> Option<u64> {
        amount(resource, self.0.limits.get(&resource)?)
    }

    fn variables(&self) -> Vec<(String, String)> {
        self.0.addresses.clone()
    }

    fn fix(&self, changes: &[Change], user: Option<Ids>) -> Fix {
        let mut file = Override {
            service: &self.0,
            ownership: Ids::after(changes, user)
                .map(|ids| format!("uid={},gid={}", ids.user, ids.group)),
            entries: BTreeMap::new(),
            volumes: self.0.volumes.clone(),
            devices: self.0.devices.clone(),
            security: self.0.security_opt.clone(),
            tmpfs: BTreeMap::new(),
            rest: String::new(),
        };
        changes.iter().for_each(|change| file.make(change));
        Fix::Override(file.text())
    }
}

/// How an entry meets the one in the user's file.
enum Entry {
    Merged(Value),
    Replacing(Value),
    Removed,
}

struct Override<'a> {
    service: &'a ServiceView,
    ownership: Option<String>,
    entries: BTreeMap<&'static str, Entry>,
    volumes: Vec<Value>,
    devices: Vec<Value>,
    security: Vec<String>,
    /// Options by path.
    tmpfs: BTreeMap<String, String>,
    /// What follows the service.
    rest: String,
}

impl Override<'_> {
    fn make(&mut self, change: &Change) {
        match change {
            Change::NoNetwork => {
                self.remove(&NETWORK_OPTIONS);
                self.set("network_mode", "none");
            }
            Change::BehindProxy(proxy) => {
                self.remove(&[&NETWORK_OPTIONS[..], &["network_mode"]].concat());
                self.entries.insert("networks", Entry::Replacing(json!([proxy::NETWORK])));
                for (name, value) in EgressProxy::variables() {
                    self.within("environment")[name] = value.into();
                }
                if proxy.trial.is_none() {
                    self.set("depends_on", json!({proxy::HOST: {"condition": "service_started"}}));
                }
                self.rest = proxy.compose_text();
            }
            Change::OwnProcesses => {
                self.remove(&["pid"]);
                if !matches!(self.service.ipc.as_deref(), Some("private" | "none")) {
                    self.remove(&["ipc"]);
                }
            }
            Change::NoCapabilities => {
                self.remove(&["cap_add", "privileged"]);
                self.set("cap_drop", json!(["ALL"]));
            }
            Change::NoDevices => {
                self.remove(&["privileged", "devices", "device_cgroup_rules"]);
                if self.service.cgroup.as_deref() == Some("host") {
                    self.set("cgroup", "private");
                }
                self.security.retain(|option| !unmasks_paths(option));
            }
            Change::NoDevice(path) => {
                self.devices.retain(|device| !devices::passes(&device_option(device), path));
            }
            Change::NoGpus => self.take_gpus(),
            Change::NoNewPrivileges => {
                self.security.retain(|option| !option.starts_with("no-new-privileges"));
                self.security.push("no-new-privileges".into());
            }
            Change::DefaultProfiles => self.security.retain(|option| !disables_profile(option)),
            Change::BoundedLog => {
                let logging = json!({"driver": LOG_DRIVER, "options": {"max-size": LOG_SIZE}});
                self.entries.insert("logging", Entry::Replacing(logging));
            }
            Change::Gvisor => self.set("runtime", "runsc"),
            Change::User(ids) => self.set("user", ids.to_string()),
            Change::KeepUser
            | Change::NeverRoot(_)
            | Change::NoToken
            | Change::Rule(_)
            | Change::TerminationLog(_) => {}
            Change::Limit(resource, amount) => self.limit(*resource, *amount),
            Change::ReadOnlyRoot => self.set("read_only", true),
            Change::Scratch { path, size, runs_programs } => {
                self.in_memory(
                    path,
                    scratch_options(*size, *runs_programs, self.ownership.clone()),
                );
            }
            Change::WorkIn(path) => self.set("working_dir", path.to_string_lossy()),
            Change::Home(path) => {
                self.within("environment")["HOME"] = path.to_string_lossy().into()
            }
            // Unlike a removal, this also holds against `env_file` and the image.
            Change::Unset(name) | Change::Blank(name) => {
                self.within("environment")[name] = "".into()
            }
            Change::Unmount(path) => self.unmount(path),
            Change::Protect(path) => {
                let at_path = self.volumes.iter_mut().filter(|volume| is_at(volume, path));
                at_path.for_each(|volume| volume["read_only"] = true.into());
            }
            Change::NoEntrypoint => self.set("entrypoint", json!([])),
            Change::ProtectPart { source, target } => self.bind_read_only(source, target),
            Change::MountPart { target, writable } => self.mount_part(target, *writable),
            Change::CoverFile(path) => self.bind_read_only("/dev/null".as_ref(), path),
            // In `tmpfs`, a colon ends the path.
            Change::CoverFolder(path) if path.to_string_lossy().contains(':') => {
                self.unmount(path);
                let (target, tmpfs) = (escaped(path), json!({"size": 4096}));
                self.volumes.push(
                    json!({"type": "tmpfs", "target": target, "read_only": true, "tmpfs": tmpfs}),
                );
            }
            Change::CoverFolder(path) => self.in_memory(path, "ro,size=4k".into()),
        }
    }

    fn take_gpus(&mut self) {
        self.remove(&["gpus"]);
        self.devices.retain(|device| !devices::is_cdi(&device_option(device)));
        if self.service.runtime.as_deref() == Some("nvidia") {
            self.entries.entry("runtime").or_insert(Entry::Removed);
        }
        if self.service.reserves_devices {
            self.within("deploy")["resources"]["reservations"]["devices"] = RESET.into();
        }
    }

    /// Copies the entry of the mount that holds `target`, so that its options hold for the part.
    fn mount_part(&mut self, target: &Path, writable: bool) {
        let mounts: Vec<Mount> = self.volumes.iter().filter_map(mount_of).collect();
        let Some(whole) = holding(&mounts, target) else { return };
        let Some(source) = whole.source_of(target) else { return };
        let entry = self.volumes.iter().find(|volume| is_at(volume, &whole.target));
        let Some(mut entry) = entry.cloned() else { return };
        (entry["source"], entry["target"]) = (escaped(&source).into(), escaped(target).into());
        entry["read_only"] = (whole.read_only || !writable).into();
        self.unmount(target);
        self.add_bind(entry);
    }

    fn limit(&mut self, resource: Resource, amount: u64) {
        let text = Value::from(format_amount(resource, amount));
        let (keys, deployed, value): (&[_], _, _) = match resource {
            Resource::Memory | Resource::Swap => (&["mem_limit", "memswap_limit"], "memory", text),
            Resource::Cpu => {
                self.remove(&["cpu_quota", "cpu_period"]);
                (&["cpus"], "cpus", text)
            }
            Resource::Processes => (&["pids_limit"], "pids", amount.into()),
        };
        keys.iter().for_each(|key| self.set(key, value.clone()));
        // Compose refuses two different values for one limit.
        if self.service.keys.contains("deploy") {
            self.within("deploy")["resources"]["limits"][deployed] = value;
        }
    }

    fn set(&mut self, key: &'static str, value: impl Into<Value>) {
        self.entries.insert(key, Entry::Merged(value.into()));
    }

    fn within(&mut self, key: &'static str) -> &mut Value {
        match self.entries.entry(key).or_insert(Entry::Merged(json!({}))) {
            Entry::Merged(value) | Entry::Replacing(value) => value,
            Entry::Removed => unreachable!("no change removes a mapping"),
        }
    }

    fn remove(&mut self, keys: &[&'static str]) {
        let present = keys.iter().filter(|key| self.service.keys.contains(**key));
        self.entries.extend(present.map(|key| (*key, Entry::Removed)));
    }

    fn bind_read_only(&mut self, source: &Path, target: &Path) {
        self.unmount(target);
        let (source, target) = (escaped(source), escaped(target));
        let entry = json!({"type": "bind", "source": source, "target": target, "read_only": true});
        self.add_bind(entry);
    }

    fn add_bind(&mut self, mut entry: Value) {
        // If the source is ever missing, the engine must say so and not make a directory.
        entry["bind"]["create_host_path"] = false.into();
        // Unless it has a propagation, Compose may join the paths with colons as for `--volume`.
        let has_colon = |key: &str| entry[key].as_str().is_some_and(|path| path.contains(':'));
        if (has_colon("source") || has_colon("target")) && entry["bind"]["propagation"].is_null() {
            entry["bind"]["propagation"] = "rprivate".into();
        }
        self.volumes.push(entry);
    }

    fn in_memory(&mut self, path: &Path, options: String) {
        self.unmount(path);
        self.tmpfs.insert(escaped(path), options);
    }

    fn unmount(&mut self, path: &Path) {
        if path == Mount::api_socket().target {
            self.remove(&["use_api_socket"]);
        }
        self.volumes.retain(|volume| !is_at(volume, path));
        self.tmpfs.remove(&escaped(path));
    }

    fn text(mut self) -> String {
        if self.volumes != self.service.volumes {
            self.entries.insert("volumes", Entry::Replacing(self.volumes.clone().into()));
        }
        if self.devices != self.service.devices {
            self.entries.entry("devices").or_insert(Entry::Replacing(self.devices.clone().into()));
        }
        if self.security != self.service.security_opt {
            let entry =
                if self.service.security_opt.is_empty() { Entry::Merged } else { Entry::Replacing };
            self.entries.insert("security_opt", entry(self.security.clone().into()));
        }
        if !self.tmpfs.is_empty() {
            let listed = self.tmpfs.iter().map(|(path, options)| format!("{path}:{options}"));
            self.set("tmpfs", Value::from_iter(listed));
        }
        let empty = if self.entries.is_empty() { " {}" } else { "" };
        let mut text =
            format!("services:\n  {}:{empty}\n", Value::from(self.service.name.as_str()));
        // JSON is YAML too.
        for (key, entry) in &self.entries {
            let (tag, value) = match entry {
                Entry::Merged(value) => ("", value),
                Entry::Replacing(value) => (" !override", value),
                Entry::Removed => (" !reset", &Value::Null),
            };
            text += &match value.as_array().filter(|items| !items.is_empty()) {
                Some(items) => items.iter().fold(format!("    {key}:{tag}\n"), |list, item| {
                    format!("{list}      - {item}\n")
                }),
                None if *key == "deploy" => {
                    let value =
                        value.to_string().replace(&format!("{RESET:?}"), &format!(" {RESET} "));
                    format!("    {key}: {value}\n")
                }
                None => format!("    {key}:{tag} {value}\n"),
            };
        }
        text + &self.rest
    }
}

fn mount_of(volume: &Value) -> Option<Mount> {
    let storage = match volume["type"].as_str()? {
        "bind" => Storage::Host(literal(volume["source"].as_str()?)),
        "tmpfs" => Storage::Memory,
        _ => Storage::Volume,
    };
    Some(Mount {
        storage,
        target: literal(volume["target"].as_str()?),
        read_only: volume["read_only"] == true,
    })
}

/// A device as `--device` would have it. Older versions of Compose leave it in that form.
fn device_option(device: &Value) -> String {
    let field = |name: &str| device[name].as_str().unwrap_or_default();
    device.as_str().map_or_else(|| format!("{}:{}", field("source"), field("target")), String::from)
}

/// Compose would put one of the host's variables in place of `$NAME`.
fn escaped(path: &Path) -> String {
    path.to_string_lossy().replace('$', "$$")
}

fn literal(text: &str) -> PathBuf {
    text.replace("$$", "$").into()
}

fn is_at(volume: &Value, path: &Path) -> bool {
    mount_of(volume).is_some_and(|mount| mount.target == path)
}
