//! Reads the settings in an engine's description of a container.

use serde_json::{Value, json};

use super::arguments::PROBE_INSIDE;
use crate::configuration::{Inspected, scrubbed};

pub(super) fn read(container: &Value) -> Inspected {
    let (config, mut host) = (&container["Config"], container["HostConfig"].clone());
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut joined = Vec::new();
    if let Some(host) = host.as_object_mut() {
        for mode in ["NetworkMode", "PidMode", "IpcMode"] {
            let Some(value) = host.get_mut(mode) else { continue };
            if let Some(other) = text(value).strip_prefix("container:") {
                joined.push(other.to_owned());
                *value = "container".into();
            }
        }
        // `Mounts` says the same as `Binds`, without the probe's.
        host.remove("Binds");
        host.retain(|_, value| *value != false && *value != 0);
        if let Some(Value::Array(asked)) = host.get_mut("Mounts") {
            asked.retain(|mount| mount["Target"] != PROBE_INSIDE);
            asked.sort_by_key(|mount| text(&mount["Target"]));
        }
        // Compose builds these from maps, in any order.
        for key in ["Ulimits", "ExtraHosts", "CapAdd", "CapDrop"] {
            if let Some(Value::Array(list)) = host.get_mut(key) {
                list.sort_by_key(Value::to_string);
            }
        }
    }
    let all = container["Mounts"].as_array().into_iter().flatten();
    let mut mounts = Vec::from_iter(all.filter(|it| it["Destination"] != PROBE_INSIDE).cloned());
    mounts.sort_by_key(|mount| text(&mount["Destination"]));
    mounts.iter_mut().for_each(|mount| without_own_layer(mount, &text(&container["Id"])));
    let mut volumes = Vec::new();
    for mount in mounts.iter_mut().filter(|mount| mount["Type"] == "volume") {
        mount["Source"].take();
        volumes.push((text(&mount["Name"]), text(&mount["Destination"])));
    }
    let settings = json!({
        "host": host, "mounts": mounts, "runtime": container["OCIRuntime"], "source": container["Rootfs"],
        "user": config["User"], "workingDir": config["WorkingDir"], "env": config["Env"],
        "tty": config["Tty"], "exposedPorts": config["ExposedPorts"], "secrets": config["Secrets"],
    });
    let mut settings = scrubbed(&settings);
    // Podman sets these as it starts the container.
    if let Some(variables) = settings["env"].as_object_mut() {
        variables.retain(|name, _| !["HOME", "HOSTNAME"].contains(&name.as_str()));
    }
    let program = text(&container["Path"]);
    Inspected {
        settings,
        program: scrubbed(&json!({"name": program.split_whitespace().next()})),
        project: config["Labels"]["com.docker.compose.project"].as_str().map(Into::into),
        volumes,
        joined,
    }
}

/// Podman makes the directories of an `:O` mount anew for each container. `lowerdir` is the user's.
fn without_own_layer(mount: &mut Value, id: &str) {
    let is_own = |path: &Value| !id.is_empty() && path.as_str().is_some_and(|it| it.contains(id));
    let lower = |option: &Value| option.as_str()?.strip_prefix("lowerdir=").map(Value::from);
    if let Some(Value::Array(options)) = mount.get_mut("Options")
        && let Some(source) = options.iter().find_map(lower)
    {
        options.retain(|option| !is_own(option));
        mount["Source"] = source;
    }
}
