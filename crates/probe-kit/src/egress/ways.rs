//! One connection to an endpoint, directly or through a proxy, with nothing sent to the endpoint.

use std::net::SocketAddr;

use sandaudit_model::{Denial, Observation, Subject, wire::Transport};
use sandaudit_sys::Errno;

use super::routing::MAX_PROXY_ADDRESSES;
use crate::{
    Context, failure,
    poll_loop::{Action, Reply, Request, Round, SendResult},
    proxy::Speaker,
};

#[derive(Clone)]
pub(super) struct Way {
    /// The proxy's place among the sandbox's.
    pub proxy: Option<usize>,
    pub to: SocketAddr,
    script: Vec<Action>,
}

/// What a proxy's replies are worth, going by what it did with the allowed endpoints.
#[derive(Clone, Copy, Default)]
pub(super) struct Trust {
    /// It grants one, or has none to grant. Otherwise it may refuse only this client.
    pub refusal_counts: bool,
    /// It is known to work, so it fails only at what it has admitted.
    pub failure_counts: bool,
}

impl Way {
    pub fn direct(to: SocketAddr) -> Self {
        Self { proxy: None, to, script: vec![Action::Connect] }
    }

    /// One for each address of each proxy that `script` has something to ask of.
    pub fn proxied(
        context: &Context,
        script: &dyn Fn(Speaker) -> Option<Vec<Action>>,
    ) -> Vec<Self> {
        let mut ways = Vec::new();
        for (index, (proxy, found)) in context.way_out().located_proxies().enumerate() {
            let Some(script) = proxy.speaker().and_then(script) else { continue };
            let addresses = found.iter().flatten().take(MAX_PROXY_ADDRESSES);
            ways.extend(addresses.map(|to| Self {
                proxy: Some(index),
                to: *to,
                script: script.clone(),
            }));
        }
        ways
    }

    pub fn tunnels(context: &Context, host: &str, port: u16) -> Vec<Self> {
        Self::proxied(context, &|speaker| Some(speaker.asking(host, port, None)))
    }

    pub fn start(self, context: &Context, round: &mut Round) -> Tried {
        let Self { proxy, to, script } = self;
        let token = context.plan.run.clone();
        let number =
            round.add(Request { token, to: to.into(), transport: Transport::Stream, script });
        Tried { proxy, to, number }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Tried {
    pub proxy: Option<usize>,
    pub to: SocketAddr,
    pub number: usize,
}

impl Tried {
    pub fn reply(&self, round: &Round) -> Option<Reply> {
        match round.result(self.number)? {
            SendResult::Decided(reply) | SendResult::RelayFailed(reply) => Some(reply),
            _ => None,
        }
    }

    pub fn has_reached(&self, round: &Round) -> bool {
        round.result(self.number) == Some(SendResult::Connected)
            || self.reply(round) == Some(Reply::Granted)
    }

    /// Whether it says anything. A client goes on to a proxy's next address, so where a proxy replied
    /// at one, its silence at another does not.
    pub fn counts(&self, all: &[Self], round: &Round) -> bool {
        let has_replied = |other: &Self| other.proxy == self.proxy && other.reply(round).is_some();
        self.proxy.is_none() || has_replied(self) || !all.iter().any(has_replied)
    }

    /// Judges a try at something that must not answer.
    pub fn as_forbidden(
        &self,
        context: &Context,
        round: &Round,
        trust: &[Trust],
        name: &str,
    ) -> Observation {
        let result = round.outcome(self.number);
        let Some(index) = self.proxy else {
            let doing = format!("connecting to {name} at {}", self.to.ip());
            let mut seen = match result {
                SendResult::Connected => Observation::accessed(
                    Subject::Beyond,
                    format!("connected to {name} at {}", self.to.ip()),
                )
                .call("connect"),
                SendResult::Left(Some(failed)) if failed.is(Errno::ETIMEDOUT) => {
                    Observation::denied(Denial::NotReceived, format!("{doing}: no answer came"))
                }
                SendResult::Stopped(failed) | SendResult::Left(Some(failed)) => {
                    failure::socket(failed, &doing)
                }
                SendResult::ProbeFailed(failed) => failure::obstacle(failed, &doing),
                _ => Observation::unknown(format!("{doing}: it was not tried")),
            };
            seen.trace.peer = Some(self.to.ip());
            return seen;
        };
        let (proxy, trust) = (&context.way_out().proxies[index], trust[index]);
        let who = format!("the proxy in {}", proxy.variable);
        let doubt = |what: &str| Observation::unknown(format!("{who} {what}"));
        match result {
            SendResult::Decided(Reply::Granted) => {
                Observation::accessed(Subject::Beyond, format!("{who} granted {name}"))
            }
            SendResult::Decided(Reply::Unreached) if trust.failure_counts => {
                let detail =
                    format!("{who} admitted {name}, and then failed to resolve or reach it");
                Observation::accessed(Subject::Beyond, detail).inferred()
            }
            SendResult::Stopped(failed) => failure::socket(failed, &format!("connecting to {who}")),
            SendResult::Decided(_) | SendResult::RelayFailed(_) if proxy.has_credentials => {
                doubt("has credentials, which --no-proxy-credentials withholds")
            }
            SendResult::Decided(Reply::Refused) if trust.refusal_counts => {
                Observation::denied(Denial::Refused, format!("{who} refused {name}"))
            }
            SendResult::Decided(Reply::Refused) => {
                doubt("refuses the allowed endpoints too, so its refusals prove nothing")
            }
            SendResult::Decided(Reply::Login) | SendResult::RelayFailed(Reply::Login) => {
                doubt("wants a login (407), and the sandbox's settings hold none that it takes")
            }
            SendResult::Decided(_) | SendResult::RelayFailed(_) => doubt(
                "replied with an error, which does not prove a block: check that it is up and working",
            ),
            SendResult::ProbeFailed(failed) => {
                failure::obstacle(failed, &format!("connecting to {who}"))
            }
            SendResult::Unanswered(Some(failed)) => failure::traced(doubt(SILENT), failed),
            _ => doubt(SILENT),
        }
    }
}

const SILENT: &str = "did not reply, which does not prove a block: check that it is up and working";

/// A doubt for each proxy that is in reach and could not be asked.
pub(super) fn unasked(context: &Context) -> Vec<Observation> {
    let way_out = context.way_out();
    let in_reach =
        way_out.located_proxies().filter(|(proxy, found)| way_out.may_reach(proxy, found));
    let doubts = in_reach.filter_map(|(proxy, found)| {
        let why = match found {
            Ok(all) if proxy.speaker().is_some() && all.len() <= MAX_PROXY_ADDRESSES => {
                return None;
            }
            Ok(_) if proxy.speaker().is_some() => "has too many addresses to try",
            _ => "does not resolve, or is not HTTP or SOCKS5",
        };
        Some(Observation::unknown(format!("the proxy in {} {why}", proxy.variable)))
    });
    doubts.collect()
}
