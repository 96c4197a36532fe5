//! Makes the copy from the command that Podman recorded for the original.
//!
//! Podman's `inspect` leaves settings out, and its `clone` changes some. So the two containers' OCI
//! configurations are compared, which are all that the runtime gets.

use std::path::Path;

use serde_json::{Value, json};

use super::description::{CREATE, Description, Order, Unlike, compare};
use crate::{
    Error, Result,
    engine::{
        arguments::{RunArguments, Verb},
        client::Client,
        probe_mount::PROBE_INSIDE,
    },
    process::{executor, session::Session},
};

/// The options that give it its variables, names, addresses, streams, image and job.
const REPLACED: &str = include_str!("podman-replaced.txt");
/// The network modes whose options are no address or alias.
const MODES: [&str; 4] = ["container", "ns", "pasta", "slirp4netns"];

pub(super) fn create(order: Order) -> Result<()> {
    let Order { creation, original, overrides, probe, plan } = order;
    let (client, arguments) = (creation.client(), arguments(original)?);
    let mounts =
        arguments.options.iter().filter(|it| ["-v", "--volume", "--mount"].contains(&&*it.0));
    original.check_mounts(mounts.filter_map(|(_, value)| value.as_deref()))?;
    let mut wanted = settings(client, original, order)?;

    let mut variables = order.variables();
    variables.remove("HOSTNAME");
    wanted["Env"] = json!(variables);
    // A file cannot hold such a value, a command line must not, and in the client's own
    // environment an image's LD_PRELOAD would act on the host.
    if variables.values().any(|value| value.contains(['\n', '\r'])) {
        return Err(Unlike::Because("one of its variables has several lines").into());
    }
    let lines =
        String::from_iter(variables.iter().map(|(name, value)| format!("{name}={value}\n")));
    let file = creation.context.stage.private_file(lines.as_bytes()).map_err(Error::Stage)?;

    let mut command = executor::command("podman");
    command.args(original.0["OCIRuntime"].as_str().map(|name| format!("--runtime={name}")));
    command.args(["create", "--rm", "--pull=never", "--label=sandaudit", "--no-healthcheck"]);
    command.args([format!("--name={}", creation.name), probe.run_option()]);
    command.args(arguments.options(Verb::Create));
    command.args(["--unsetenv-all", "--http-proxy=false", "--env-file"]).arg(file.path());
    command.args(overrides.user.iter().map(|user| format!("--user={user}")));
    command.args(overrides.workdir.iter().map(|dir| format!("--workdir={dir}")));
    command.args([&format!("--entrypoint={}", probe.program()), original.image()?, plan]);
    let mut session = Session::start(&mut command)?.hiding(original.secrets());
    client.lingering().finish(CREATE, &mut session)?;

    // This writes the OCI configuration, and runs nothing yet.
    client.lingering().ask(CREATE, ["init", &creation.name])?;
    let copy = Description::read(client, &creation.name)?;
    Ok(compare(&wanted, &settings(client, &copy, order)?)?)
}

fn arguments(original: &Description) -> Result<RunArguments, Unlike> {
    let command = original.strings("/Config/CreateCommand");
    let words = command.skip_while(|word| !["run", "create"].contains(word)).skip(1);
    let mut arguments =
        RunArguments::parse(&Vec::from_iter(words.map(String::from))).map_err(|_| {
            Unlike::Because("Podman has recorded no `run` command for it that can be repeated")
        })?;
    arguments.options.retain(|(name, value)| {
        let is_own_log =
            name == "--log-opt" && value.as_ref().is_some_and(|it| it.starts_with("path="));
        !is_own_log && !name.starts_with("--health") && !REPLACED.lines().any(|it| it == name)
    });
    let networks =
        arguments.options.iter_mut().filter(|it| ["--net", "--network"].contains(&&*it.0));
    for value in networks.filter_map(|(_, value)| value.as_mut()) {
        if let Some((name, _)) = value.split_once(':').filter(|(name, _)| !MODES.contains(name)) {
            *value = name.to_owned();
        }
    }
    Ok(arguments)
}

/// All that confines a container, without what names it.
fn settings(client: Client, container: &Description, order: Order) -> Result<Value> {
    let path = Path::new(container.0["OCIConfigPath"].as_str().unwrap_or_default());
    let json = client.on_path(path, |path| std::fs::read(path))?;
    let json =
        json.map_err(|_| Unlike::Because("its OCI configuration cannot be read from here"))?;
    let spec: Value = client.read("describe the container", &json)?;
    let entries = |key| spec[key].as_object().cloned().unwrap_or_default();
    let mut all = entries("linux");
    all.extend(entries("process"));
    let own = ["args", "cgroupsPath", "consoleSize", "env", "terminal"].into_iter();
    // A user other than root gets no capabilities, but the same bounding set.
    let of_user = order.overrides.user.iter().flat_map(|_| ["capabilities", "user"]);
    for key in own.chain(of_user).chain(order.overrides.workdir.as_ref().map(|_| "cwd")) {
        all.remove(key);
    }
    let mut all = Value::from(all);
    all["bounding"] = spec["process"]["capabilities"]["bounding"].clone();
    all["readonly"] = spec["root"]["readonly"].clone();
    all["hooks"] = spec["hooks"].clone();
    // Each container has SELinux categories of its own, which follow the level.
    for key in ["mountLabel", "selinuxLabel"] {
        all[key] = json!(all[key].as_str().and_then(|label| label.split(":s0").next()));
    }
    for namespace in all["namespaces"].as_array_mut().into_iter().flatten() {
        if namespace["type"] == "network" {
            namespace["path"] = container.0["HostConfig"]["NetworkMode"].clone();
        }
    }
    let mounts = spec["mounts"].as_array().into_iter().flatten();
    let mounts = mounts.filter(|mount| mount["destination"] != PROBE_INSIDE);
    let unnamed = |mount: &Value| {
        let source = without_ids(mount["source"].as_str().unwrap_or_default());
        json!({"at": mount["destination"], "type": mount["type"], "options": mount["options"], "source": source})
    };
    all["mounts"] = mounts.map(unnamed).collect();
    all["Networks"] = container.networks().into_keys().cloned().collect();
    all["OCIRuntime"] = container.0["OCIRuntime"].clone();
    let mut variables = container.variables();
    variables.remove("HOSTNAME");
    all["Env"] = json!(variables);
    Ok(all)
}

/// A container's own files and anonymous volumes are in directories that are named by ids.
fn without_ids(text: &str) -> String {
    let is_id = |part: &str| crate::kind::is_engine_id(part.as_bytes());
    Vec::from_iter(text.split('/').filter(|part| !is_id(part))).join("/")
}
