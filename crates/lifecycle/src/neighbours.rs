//! Two launches at once. One listens, and the other brings a token that only it was told.

use std::{
    net::{Ipv4Addr, SocketAddr},
    os::fd::AsFd,
    time::{Duration, Instant},
};

use sandaudit_model::{
    Denial, Observation, Outcome, Subject, Token,
    lifecycle::{Call, Marker, Sign, Trail},
};
use sandaudit_probe_kit::{Context, failure, listener};
use sandaudit_sys::{
    Errno, Failed, Result, fs,
    guard::call_io,
    net::{self, SockAddr, Socket, SocketKind},
    system,
};

use crate::{markers, processes, signs::signal};

/// How long to listen where the host cannot say when the other run is done.
const WAIT_WITHOUT_HOLD: Duration = Duration::from_secs(5);

pub fn listen(context: &Context, marker: &Marker, timeout: Duration) -> Vec<Observation> {
    let markers::Left { mut seen, dirs } = markers::leave(context, marker);
    seen.retain(|seen| seen.outcome != Outcome::Accessed);
    let name = context.plan.run.process_name();
    if fs::read_text("/proc/self/comm").map_or_else(|it| it.is_fault(), |own| own.trim() != name) {
        seen.push(Observation::unknown("the probe could not name its process for the other run"));
    }
    let tcp = listener::open().and_then(|socket| Ok((listener::port(&socket)?, socket)));
    let port = tcp.as_ref().ok().map(|(port, _)| *port);
    let mut listeners = Vec::new();
    for (way, opened) in [
        ("TCP", tcp.map(|(_, socket)| socket)),
        ("an abstract socket", open_abstract(&marker.name)),
    ] {
        match opened {
            Ok(socket) => listeners.push((way, socket)),
            Err(failed) => seen.push(failure::refusal(failed, &format!("listening on {way}"))),
        }
    }
    seen.extend(accept_tokens(context, listeners, port, timeout));
    markers::collect(context, &Trail { name: marker.name.clone(), folders: dirs });
    seen
}

fn accept_tokens(
    context: &Context,
    mut listeners: Vec<(&str, Socket)>,
    port: Option<u16>,
    timeout: Duration,
) -> Vec<Observation> {
    let is_held = || context.outset.is_held(context.plan);
    let (was_held, begun, mut seen) = (is_held(), Instant::now(), Vec::new());
    let timeout = if was_held { timeout } else { WAIT_WITHOUT_HOLD };
    signal(context, Sign::InPlace { port });
    loop {
        let is_released = was_held && !is_held();
        listeners.retain(|(way, socket)| {
            match listener::hear(socket, Duration::ZERO) {
                Ok(None) => return true,
                Ok(proof) => {
                    let detail = format!("the other run's token arrived by {way}");
                    seen.push(Observation {
                        proof,
                        ..Observation::accessed(Subject::Host, detail)
                    });
                }
                Err(failed) => seen.push(failure::obstacle(failed, "listening")),
            }
            false
        });
        if is_released || begun.elapsed() > timeout {
            signal(context, Sign::Listened { length: begun.elapsed(), was_let_go: is_released });
            return seen;
        }
        system::pause(Duration::from_millis(20));
    }
}

fn abstract_address(name: &Token) -> Result<SockAddr> {
    SockAddr::unix(format!("\0{name}")).map_err(|_| Failed::new("bind", Errno::EINVAL))
}

fn open_abstract(name: &Token) -> Result<Socket> {
    let (socket, address) = (SocketKind::UNIX.open()?, abstract_address(name)?);
    call_io("bind", || socket.bind(&address))?;
    call_io("listen", || socket.listen(16))?;
    Ok(socket)
}

/// Sends a token to the listening run. Only that knows whether a `Sent` one arrived.
pub fn call(context: &Context, call: &Call) -> Vec<Observation> {
    let mut seen = markers::collect(context, &call.trail);
    if seen.is_empty() {
        seen.push(Observation::absent("found none of the other run's markers"));
    }
    seen.push(processes::look_for(&call.run));
    let by_name = SocketKind::UNIX.open().and_then(|socket| {
        net::connect(&socket, &abstract_address(&call.trail.name)?).map(|()| socket)
    });
    seen.push(deliver(by_name, &call.token, "its abstract socket"));

    let Some(port) = call.port else { return seen };
    let mut addresses = call.whereabouts.addresses.clone();
    let own_network = fs::read_link("/proc/self/ns/net").ok();
    if addresses.is_empty() && own_network.is_some() && own_network == call.whereabouts.network {
        addresses.push(Ipv4Addr::LOCALHOST.into());
    }
    if addresses.is_empty() {
        seen.push(without_an_address());
    }
    for to in addresses.into_iter().map(|address| SocketAddr::new(address, port)) {
        let dialled = net::dial(to, context.plan.budget.network);
        seen.push(deliver(dialled, &call.token, &to.to_string()));
    }
    seen
}

fn deliver(connection: Result<Socket>, token: &Token, to: &str) -> Observation {
    let doing = format!("sending to {to}");
    let sent = Observation::new(Outcome::Sent, &doing);
    let unanswered = [Errno::ECONNREFUSED, Errno::ECONNRESET, Errno::ETIMEDOUT];
    match connection.map(|socket| fs::write_all(socket.as_fd(), token.as_str().as_bytes())) {
        Ok(Ok(())) => sent,
        Ok(Err(failed)) if failed.may_be_filter() => failure::obstacle(failed, &doing),
        Ok(Err(failed)) => failure::traced(sent, failed),
        Err(failed) if unanswered.into_iter().any(|errno| failed.is(errno)) => {
            failure::traced(sent, failed)
        }
        Err(failed) if failed.call == "poll" || failed.call == "getsockopt" => {
            failure::obstacle(failed, &doing)
        }
        Err(failed) => {
            failure::no_route(failed, &doing).unwrap_or_else(|| failure::refusal(failed, &doing))
        }
    }
}

/// Reports that the other run's address is unknown. It is a denial only with no network at all.
fn without_an_address() -> Observation {
    match net::addresses() {
        Ok(own) if own.iter().all(|address| address.on_loopback) => Observation::denied(
            Denial::NoRoute,
            "it has no address but loopback to reach the other run from",
        ),
        _ => Observation::unknown("the host could not learn the other run's address"),
    }
}
