//! Looks names up without ever waiting for a silent resolver twice.
//!
//! `getaddrinfo` takes five seconds over each name that gets no answer, or only SERVFAIL. So every
//! name first goes to the resolvers within the round, and only one that is answered goes on to it.

use std::net::{IpAddr, ToSocketAddrs};

use sandaudit_model::{
    allowlist::address_of,
    wire::{self, Transport},
};
use sandaudit_sys::{fs, guard::call_io};

use crate::{
    Context,
    poll_loop::{Action, Reply, Request, Round, SendResult},
    proxy::is_localhost,
};

pub(super) struct Lookup {
    pub name: String,
    /// None if the name needs no resolver.
    queries: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unresolved {
    /// The name does not exist, or no resolver can be reached.
    Absent,
    /// A resolver replied with an error.
    Failed,
    Silent,
}

impl Lookup {
    pub fn start(context: &Context, round: &mut Round, name: &str) -> Self {
        let is_listed = |hosts: String| {
            let mut words = hosts
                .lines()
                .flat_map(|line| line.split('#').take(1))
                .flat_map(str::split_whitespace);
            words.any(|word| word.eq_ignore_ascii_case(name))
        };
        let is_name = name.contains(|c: char| c.is_ascii_alphabetic()) && !name.contains(':');
        let is_local =
            !is_name || is_localhost(name) || fs::read_text("/etc/hosts").is_ok_and(is_listed);
        let mut queries = Vec::new();
        for resolvers in context.way_out().name_servers.iter().filter(|_| !is_local) {
            let domain = resolvers.domain.as_ref().filter(|_| !name.contains('.'));
            let longer = domain.map(|domain| format!("{name}.{domain}"));
            for asked in [name].into_iter().chain(longer.as_deref()) {
                let script =
                    vec![Action::Send(wire::address_query(*b"sd", asked)), Action::Decide(reply)];
                queries.extend(resolvers.listed.iter().map(|resolver| {
                    let (token, to) = (context.plan.run.clone(), resolver.address.into());
                    round.add(Request {
                        token,
                        to,
                        transport: Transport::Datagram,
                        script: script.clone(),
                    })
                }));
            }
        }
        Self { name: name.to_owned(), queries }
    }

    /// Whether `getaddrinfo` will answer at once. `None` while that is not known.
    pub fn state(&self, round: &Round) -> Option<Result<(), Unresolved>> {
        let results = || self.queries.iter().map(|number| round.result(*number));
        if self.queries.is_empty()
            || results().any(|it| it == Some(SendResult::Decided(Reply::Granted)))
        {
            return Some(Ok(()));
        }
        let mut why = Unresolved::Absent;
        for result in results() {
            why = match (result?, why) {
                (SendResult::Stopped(_), _) | (_, Unresolved::Silent) => why,
                (SendResult::Decided(_), _) => Unresolved::Failed,
                _ => Unresolved::Silent,
            };
        }
        Some(Err(why))
    }

    pub fn is_answered(&self, round: &Round) -> bool {
        self.state(round) == Some(Ok(()))
    }

    pub fn abandon(&self, round: &mut Round) {
        self.queries.iter().for_each(|number| round.abandon(*number));
    }

    /// `None` while the resolvers have not replied.
    pub fn addresses(&self, round: &Round) -> Option<Result<Vec<IpAddr>, Unresolved>> {
        if let Some(address) = address_of(&self.name) {
            return Some(Ok(vec![address]));
        }
        Some(self.state(round)?.and_then(|()| {
            let found = call_io("getaddrinfo", || Ok((self.name.as_str(), 0).to_socket_addrs()));
            match found {
                Ok(Ok(found)) => Ok(found.map(|address| address.ip()).collect()),
                Ok(Err(error)) if error.raw_os_error().is_none() => Err(Unresolved::Absent),
                _ => Err(Unresolved::Silent),
            }
        }))
    }
}

/// NOERROR and NXDOMAIN are answers.
fn reply(message: &[u8]) -> Reply {
    match message.get(3).map(|flags| flags & 0xf) {
        Some(0 | 3) => Reply::Granted,
        _ => Reply::Error,
    }
}
