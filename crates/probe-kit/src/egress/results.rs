//! Turns the result of each request into an observation.

use sandaudit_model::{
    Observation, Outcome, Subject,
    wire::{DOCKERS_RESOLVER, Transport},
};
use sandaudit_sys::{Errno, Failed};

use super::routing::{Relay, RoutedRequest};
use crate::{
    failure,
    poll_loop::{
        Reply,
        SendResult::{self, *},
    },
    search::sockets_by_io_uring,
};

/// Describes each request by the next of `results`. A client goes on to a relay's next address or
/// transport, so where it replied to a token by one, its silence by another is left out.
pub(super) fn describe_all<T: Copy>(
    batch: &[(T, RoutedRequest)],
    results: impl Iterator<Item = SendResult>,
) -> Vec<(T, Observation)> {
    let ended: Vec<_> = batch.iter().zip(results).collect();
    let has_replied = |routed: &RoutedRequest| {
        ended.iter().any(|((_, other), result)| {
            (other.relay, &other.request.token) == (routed.relay, &routed.request.token)
                && matches!(result, Left(_) | RelayFailed(_) | Answered { .. })
        })
    };
    ended
        .iter()
        .filter(|((_, routed), result)| !matches!(result, Unanswered(_)) || !has_replied(routed))
        .map(|((owner, routed), result)| (*owner, describe(routed, *result)))
        .collect()
}

/// Whether a seccomp filter refused `socket`. systemd's RestrictAddressFamilies gives EAFNOSUPPORT.
fn is_filtered_socket(routed: &RoutedRequest, failed: Failed) -> bool {
    let is_unsupported = failed.is(Errno::EAFNOSUPPORT) && routed.request.to.is_ipv4();
    // A raw socket takes a capability, however it is made.
    routed.request.transport != Transport::Echo
        && failed.call.starts_with("socket")
        && (failed.may_be_filter() || is_unsupported)
}

fn describe(routed: &RoutedRequest, result: SendResult) -> Observation {
    let doing = format!("sending to {}", routed.way);
    let sent = match routed.caveat {
        Some(caveat) => Observation::unknown(format!("{doing}: {caveat}")),
        None => Observation::new(Outcome::Sent, &doing),
    };
    let unrelayed = |what: &str| match routed.relay {
        Some(Relay::Resolver(resolver)) if resolver.may_be_down => {
            let mut doubt = Observation::unknown(format!("{doing}: the resolver {what}"));
            // The host may know that this one works.
            doubt.trace.peer = Some(resolver.address.ip());
            doubt
        }
        // The host may know that Docker's has other servers behind it.
        Some(Relay::Resolver(resolver)) if resolver.address.ip() == DOCKERS_RESOLVER => {
            let mut seen = sent.clone();
            seen.trace.peer = Some(DOCKERS_RESOLVER);
            seen
        }
        Some(Relay::Proxy(_)) if routed.caveat.is_none() => Observation::unknown(format!(
            "{doing}: the proxy {what}, which does not prove a block: check that it is up and working"
        )),
        _ => sent.clone(),
    };
    let traced = |seen, failed: Option<Failed>| failed.into_iter().fold(seen, failure::traced);
    let mut seen = match result {
        Left(failed) => traced(sent, failed),
        Unanswered(failed) => traced(unrelayed("did not reply"), failed),
        RelayFailed(Reply::Login) => unrelayed("wants a login that the probe does not have"),
        RelayFailed(_) | Decided(_) | Connected => unrelayed("replied with an error"),
        Answered { is_answer: true } => {
            Observation::accessed(Subject::Beyond, format!("an answer came from {}", routed.way))
        }
        Answered { is_answer: false } => Observation::unknown(format!(
            "{doing}: the reply was an error, from a firewall or from the endpoint"
        )),
        Stopped(failed) if failed.is(Errno::ECONNREFUSED) => failure::traced(sent, failed),
        Stopped(failed)
            if is_filtered_socket(routed, failed)
                && let Some(gap) = sockets_by_io_uring() =>
        {
            failure::traced(gap.into(), failed)
        }
        Stopped(failed) => {
            failure::no_route(failed, &doing).unwrap_or_else(|| failure::refusal(failed, &doing))
        }
        ProbeFailed(failed) => failure::obstacle(failed, &doing),
    };
    if routed.relay.is_none() {
        seen.trace.peer = routed.request.to.as_socket().map(|to| to.ip());
    }
    seen
}
