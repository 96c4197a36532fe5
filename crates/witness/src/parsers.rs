//! The witness's protocols without sockets, for the property tests and the fuzzer. No part of the
//! API.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr},
    pin::pin,
    sync::Arc,
    task::{Context, Waker},
};

use sandaudit_model::{Token, wire::Protocol};
use tokio::io::{AsyncReadExt, join};

use crate::{
    Endpoint, Key, Offer, answers,
    connection_limit::ConnLimit,
    listeners::{self, Service},
    log::{Excerpt, Log, Mark},
    origin::Origin,
    remote::{self, ControlServer},
    server::zone_name,
    zone::Zone,
};

pub const ZONE: &str = "witness.test";

/// A witness whose clients are bytes in memory.
pub struct InMemory {
    log: Log,
    since: Mark,
    zone: Arc<Zone>,
    limit: ConnLimit,
}

impl Default for InMemory {
    fn default() -> Self {
        let addresses = vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        let (log, zone) = (Log::holding(1000), Zone { name: zone_name(ZONE).ok(), addresses });
        Self { since: log.mark(), log, zone: zone.into(), limit: ConnLimit::within_file_limit().0 }
    }
}

impl InMemory {
    /// What a listener says to a client whose bytes come in two pieces.
    pub fn listen(&self, protocol: Protocol, [first, second]: [&[u8]; 2]) -> Vec<u8> {
        let (log, zone, limit) = (self.log.clone(), self.zone.clone(), self.limit.clone());
        let service = Service { endpoint: Endpoint { protocol, port: 1 }, log, zone, limit };
        let mut said = Vec::new();
        let client = join(first.chain(second), &mut said);
        finish(service.serve(client, Origin::UNIX_SOCKET, self.log.tick()));
        said
    }

    /// What the control port says.
    pub fn control(&self, key: Option<Key>, request: &[u8]) -> Vec<u8> {
        let server =
            Arc::new(ControlServer { offer: Offer::default(), log: self.log.clone(), key });
        let mut said = Vec::new();
        finish(server.answer(join(request, &mut said)));
        said
    }

    pub fn resolve(&self, packet: &[u8]) -> Option<Vec<u8>> {
        self.zone.answer_datagram(packet)
    }

    pub fn has_heard(&self, token: &Token) -> bool {
        !self.log.excerpt(&self.since, std::slice::from_ref(token)).arrivals.is_empty()
    }
}

pub fn echo(packet: &[u8]) -> Option<Vec<u8>> {
    answers::datagram(packet, &Token::find(packet)?)
}

pub fn is_echo_request(packet: &[u8], has_ipv4_header: bool) -> bool {
    listeners::is_echo_request(packet, has_ipv4_header)
}

pub fn may_lead_to_token(received: &[u8]) -> bool {
    answers::may_lead_to_token(received)
}

/// The tokens that an audit would take to have arrived, from a witness's answer.
pub fn arrivals_in(answer: &str) -> Option<Vec<Token>> {
    Some(remote::parse::<Excerpt>(answer).ok()?.arrivals.into_keys().collect())
}

fn finish(talk: impl Future<Output = io::Result<()>>) {
    let outcome = pin!(talk).poll(&mut Context::from_waker(Waker::noop()));
    assert!(outcome.is_ready(), "it waits for a client that has hung up");
}
