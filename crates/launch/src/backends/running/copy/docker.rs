//! Makes the copy by Docker's create call, which takes the settings as `inspect` gives them.

use std::process::Stdio;

use serde_json::{Map, Value, json};

use super::description::{CREATE, Description, Order, compare};
use crate::{
    Error, Result,
    engine::sight,
    process::{executor, session::Session},
};

pub(super) fn create(order: Order) -> Result<()> {
    order.original.check_mounts(order.original.strings("/HostConfig/Binds"))?;
    let request = request(order)?;
    post(order, &request)?;
    let copy = Description::read(order.creation.client(), &order.creation.name)?;
    let networks = request["NetworkingConfig"]["EndpointsConfig"].as_object();
    let wanted =
        settings(&request, &request["HostConfig"], networks.into_iter().flat_map(Map::keys));
    let made = settings(&copy.0["Config"], &copy.0["HostConfig"], copy.networks().into_keys());
    Ok(compare(&wanted, &made)?)
}

fn settings<'a>(config: &Value, host: &Value, networks: impl Iterator<Item = &'a String>) -> Value {
    let mut all = host.clone();
    for key in ["Env", "Image", "NetworkDisabled", "User", "WorkingDir"] {
        all[key] = config[key].clone();
    }
    all["Networks"] = networks.cloned().collect();
    // Each holds the name of the container that has it.
    all["Links"] = host["Links"].as_array().map_or(0, Vec::len).into();
    all
}

fn request(order: Order) -> Result<Value> {
    let Order { original, overrides, probe, plan, .. } = order;
    let (config, host) = (&original.0["Config"], &original.0["HostConfig"]);
    let endpoint = |(name, own): (&String, &Value)| {
        let kept = ["DriverOpts", "GwPriority", "Links"].map(|key| (key, own[key].clone()));
        (name.clone(), Value::from_iter(kept))
    };
    let mut endpoints = Map::from_iter(original.networks().into_iter().map(endpoint));
    // `network connect` and `disconnect` leave the mode as it was.
    let mode = match host["NetworkMode"].as_str() {
        Some(mode) if mode.starts_with("container:") || endpoints.contains_key(mode) => mode.into(),
        _ => endpoints.keys().next().cloned().unwrap_or("none".into()),
    };
    if mode == "none" {
        endpoints.insert(mode.clone(), json!({}));
    }
    let mounts = host["Mounts"].as_array().into_iter().flatten().cloned();
    let host = with(
        host,
        json!({
            "AutoRemove": true,
            "ContainerIDFile": "",
            "Mounts": Value::from_iter(mounts.chain([probe.api_entry()])),
            "NetworkMode": mode,
            "PortBindings": {},
            "PublishAllPorts": false,
            "RestartPolicy": {"Name": "no"},
        }),
    );
    let variables = order.variables().into_iter().map(|(name, value)| format!("{name}={value}"));
    let given =
        |value: &Option<String>, key| value.clone().map_or(config[key].clone(), Value::from);
    Ok(with(
        config,
        json!({
            "Image": original.image()?,
            "Entrypoint": [probe.program()],
            "Cmd": [plan],
            "Healthcheck": {"Test": ["NONE"]},
            "Env": Value::from_iter(variables),
            "User": given(&overrides.user, "User"),
            "WorkingDir": given(&overrides.workdir, "WorkingDir"),
            // By these, Docker's resolver, Compose or a reverse proxy would take it for the original.
            "Hostname": "",
            "MacAddress": "",
            "Labels": {"sandaudit": ""},
            "Tty": false,
            "OpenStdin": false,
            "StdinOnce": false,
            "AttachStdin": false,
            "HostConfig": host,
            "NetworkingConfig": {"EndpointsConfig": endpoints},
        }),
    ))
}

fn with(object: &Value, changes: Value) -> Value {
    let entries = [object, &changes].into_iter().filter_map(Value::as_object).flatten();
    Value::from_iter(entries.map(|(key, value)| (key, value.clone())))
}

/// `dial-stdio` reaches the engine as the client does, by its context and certificates. In HTTP/1.0
/// the answer comes in one piece, and ends with the connection.
fn post(order: Order, body: &Value) -> Result<()> {
    let (creation, client, body) = (order.creation, order.creation.client(), body.to_string());
    let mut command = executor::command("docker");
    command.args(["system", "dial-stdio"]).stdin(Stdio::piped());
    let mut session = Session::start(&mut command)?.hiding(order.original.secrets());
    let head = format!(
        "POST /containers/create?name={} HTTP/1.0\r\nHost: docker\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\n\r\n",
        creation.name,
        body.len()
    );
    session.send((head + &body).into());
    let answer = client.lingering().finish(CREATE, &mut session)?;
    let answer = String::from_utf8_lossy(&answer);
    if answer.split(' ').nth(1) == Some("201") {
        return Ok(());
    }
    let complaint = answer.split_once("\r\n\r\n").map(|(_, body)| body).unwrap_or_default();
    let complaint: Value = serde_json::from_str(complaint).unwrap_or_default();
    session.remark(complaint["message"].as_str().unwrap_or_default().as_bytes());
    sight::check(creation.context, client, &session)?;
    Err(Error::Engine { engine: "docker", step: CREATE, output: session.remarks(client.redactor) })
}
