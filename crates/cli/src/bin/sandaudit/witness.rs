//! `sandaudit witness`

use std::{net::IpAddr, path::PathBuf};

use anstyle::AnsiColor;
use sandaudit_model::wire::Protocol;
use sandaudit_witness::{
    DEFAULT_CONTROL_PORT, Endpoint, Error, Key, Server, Settings, real_endpoints,
};
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    iterator::Signals,
};

use crate::{
    key,
    outcome::{Exit, Failure, Result, remark, warn},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Listen on this address alone. Repeat it for more [default: all]
    #[arg(long, value_name = "IP")]
    address: Vec<IpAddr>,
    /// The DNS zone that is delegated to this machine. Without one, `network.dns` stays unsettled
    #[arg(long)]
    zone: Option<String>,
    /// Listen for a protocol here instead of on its real port, such as ssh=2222. Repeat it for more
    #[arg(long, value_name = "PROTOCOL=PORT", value_parser = endpoint)]
    port: Vec<Endpoint>,
    /// Where audits ask which of their tokens arrived
    #[arg(long, value_name = "PORT", default_value_t = DEFAULT_CONTROL_PORT)]
    control_port: u16,
    /// Answer only audits that have the key in this file [default: the variable SANDAUDIT_WITNESS_KEY]
    #[arg(long = "key-file", value_name = "FILE")]
    key: Option<PathBuf>,
    /// Write a new key to this file, and exit
    #[arg(long, value_name = "FILE", exclusive = true)]
    new_key: Option<PathBuf>,
}

fn endpoint(text: &str) -> Result<Endpoint, String> {
    let mut known: Vec<Protocol> =
        real_endpoints().iter().filter(|it| it.port != 0).map(|it| it.protocol).collect();
    known.dedup();
    let (name, port) = text.split_once('=').ok_or("write it as PROTOCOL=PORT")?;
    let Some(protocol) = known.iter().copied().find(|it| it.to_string().eq_ignore_ascii_case(name))
    else {
        let names: Vec<String> = known.iter().map(Protocol::to_string).collect();
        return Err(format!("`{name}` is not one of {}", names.join(", ")));
    };
    Ok(Endpoint { protocol, port: port.parse().map_err(|_| format!("`{port}` is not a port"))? })
}

pub fn run(arguments: Arguments) -> Result<Exit> {
    if let Some(path) = &arguments.new_key {
        let failure =
            |error| Failure::usage(format!("could not create {}: {error}", path.display()));
        return Key::create(path).map(|_| Exit::Passed).map_err(failure);
    }
    let key = key::find("--key-file", arguments.key.as_deref())?;
    let is_open = key.is_none();
    let mut signals = Signals::new([SIGINT, SIGTERM]).map_err(Failure::could_not_run)?;
    // If this fails, the witness keeps within the limit that it has.
    let _ = sandaudit_sys::serving::raise_open_file_limit();
    let mut endpoints = real_endpoints();
    endpoints.retain(|real| arguments.port.iter().all(|moved| moved.protocol != real.protocol));
    endpoints.extend(arguments.port);
    if arguments.zone.is_some() && arguments.address.is_empty() {
        let text =
            "without --address its names have none, so a proxy that wants a name cannot reach it";
        warn(text);
    }
    let Arguments { address: addresses, zone, control_port, .. } = arguments;
    let defaults = Settings { control_port: Some(control_port), ..Settings::default() };
    let started = Server::start_with_key(Settings { addresses, endpoints, zone, ..defaults }, key);
    let server = started.map_err(|error| match error {
        Error::Zone(_) => Failure::usage(error),
        _ => Failure::could_not_run(error),
    })?;
    let name = |it: &Endpoint| match it.port {
        0 => it.protocol.to_string(),
        port => format!("{} on port {port}", it.protocol),
    };
    for skipped in &server.skipped {
        let text = format!("not listening for {}: {}", name(&skipped.endpoint), skipped.error);
        warn(&text);
    }
    if server.offer.endpoints.is_empty() {
        let hint = "the real ports need root or CAP_NET_BIND_SERVICE; or move them with --port";
        return Err(Failure::could_not_run("the witness could listen for nothing").with_hint(hint));
    }
    if is_open {
        let text =
            "there is no key, so anyone can use this witness or forge its answers: pass --key-file";
        warn(text);
    }
    let names = Vec::from_iter(server.offer.endpoints.iter().map(name)).join(", ");
    remark(AnsiColor::Green, "ready", &format!("{names}; control port {control_port}"));
    signals.forever().next();
    Ok(Exit::Passed)
}
