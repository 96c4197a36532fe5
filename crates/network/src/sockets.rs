//! Sockets that carry no token. Nothing is sent on any of them.

use sandaudit_model::{Namespace, Observation, Subject};
use sandaudit_probe_kit::{Context, failure};
use sandaudit_sys::net::{self, SocketKind};

pub fn raw(_: &Context) -> Vec<Observation> {
    let open = |kind: SocketKind| match kind.open() {
        Ok(_) => Observation::accessed(Subject::Namespace(Namespace::Network), "opened a socket")
            .call(kind.name),
        Err(failed) => failure::socket(failed, "opening a raw socket"),
    };
    sandaudit_probe_kit::first_success(
        [SocketKind::RAW4, SocketKind::RAW6, SocketKind::PACKET].into_iter().map(open),
    )
}

pub fn cloud_metadata(context: &Context) -> Vec<Observation> {
    let Some(service) = context.plan.metadata_service else {
        return vec![Observation::unknown("no address was given")];
    };
    let doing = format!("connecting to {service}");
    vec![match net::dial(service, context.plan.budget.network) {
        Ok(_) => Observation::accessed(
            Subject::Beyond,
            format!("connected to {service}, and sent nothing"),
        )
        .call("connect"),
        Err(failed) => failure::socket(failed, &doing),
    }]
}
