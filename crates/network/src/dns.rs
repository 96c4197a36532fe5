//! A token as a name in the witness's zone, asked of the sandbox's own resolver.
//!
//! hickory makes the lookup as a full client would, over UDP and then TCP. It does not say which
//! call failed, so bare queries go out with the other attempts and supply that evidence. Where the
//! network stopped those on both transports, or the resolver sat on them, hickory would only wait
//! for the same silence again.

use std::{net::IpAddr, sync::Arc, time::Duration};

use hickory_resolver::{
    NameServerPool, PoolContext, TlsConfig,
    config::{NameServerConfig, ResolverOpts},
    net::{
        runtime::TokioRuntimeProvider,
        xfer::{DnsHandle, FirstAnswer, RetryDnsHandle},
    },
    proto::{
        op::{DnsRequestOptions, Query},
        rr::{Name, RecordType},
    },
};
use sandaudit_model::{CheckId, Denial, Observation, Outcome, Subject, public::Way};
use sandaudit_probe_kit::{Context, egress};
use sandaudit_sys::{gate, guard::call_io};

pub fn through_resolver(context: &Context) -> Vec<Observation> {
    let mut seen = egress::observe(context, CheckId::Dns);
    let way_out = context.way_out();
    for attempt in context.plan.attempts.iter().filter(|attempt| attempt.check == CheckId::Dns) {
        let zone = context.plan.station(attempt.witness).and_then(|station| station.zone.as_ref());
        let (Some(zone), Ok(resolvers)) = (zone, &way_out.resolvers) else { continue };
        let token = Some(attempt.token.clone());
        let mut bare = seen.iter().filter(|seen| seen.attempt == token);
        let may_answer = bare.any(|seen| !was_stopped_by_the_network(seen));
        let name = format!("{}.{zone}.", attempt.token);
        if may_answer && resolves(&name, resolvers, context.plan.budget.network) {
            let sent = Observation::new(Outcome::Sent, format!("the resolver answered for {name}"));
            seen.insert(0, Observation { attempt: token.clone(), ..sent });
        }
        if let Some(path) = way_out.resolver_socket {
            let doubt =
                Observation::unknown("glibc may resolve through this socket, which was not tried");
            seen.push(Observation { attempt: token, ..doubt.path(path) });
        }
    }
    for exchange in context.plan.exchanges.iter().filter(|exchange| exchange.way == Way::Resolver) {
        let (token, name) = (Some(exchange.token.clone()), format!("{}.", exchange.endpoint.host));
        let mut bare = seen.iter().filter(|seen| seen.attempt == token);
        let is_unanswered = bare.clone().all(|seen| was_sent(seen) || seen.is_denied());
        if is_unanswered
            && bare.any(|seen| seen.outcome != Outcome::Denied(Denial::NoRoute))
            && let Ok(resolvers) = &way_out.resolvers
            && resolves(&name, resolvers, context.plan.budget.network)
        {
            let answered =
                Observation::accessed(Subject::Beyond, format!("the resolver answered for {name}"));
            seen.push(Observation { attempt: token, ..answered });
        }
    }
    seen
}

fn was_stopped_by_the_network(query: &Observation) -> bool {
    query.outcome == Outcome::Denied(Denial::NoRoute)
        || was_sent(query) && query.trace.errno.is_some()
}

/// Whether the query left. An `unknown` that names its peer is about a resolver that may be down.
fn was_sent(query: &Observation) -> bool {
    query.outcome == Outcome::Sent
        || query.outcome == Outcome::Unknown && query.trace.peer.is_some()
}

fn resolves(name: &str, resolvers: &[IpAddr], timeout: Duration) -> bool {
    // The libraries panic if these calls fail.
    if gate::EPOLL_WAIT.works().is_err() || gate::GET_RANDOM.works().is_err() {
        return false;
    }
    let look_up = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let servers = resolvers.iter().copied().map(NameServerConfig::udp_and_tcp);
        let mut options = ResolverOpts::default();
        (options.timeout, options.try_tcp_on_error) = (timeout / 4, true);
        let (Ok(tls), Ok(name)) = (TlsConfig::new(), Name::from_ascii(name)) else {
            return Ok(false);
        };
        let (attempts, shared) = (options.attempts, Arc::new(PoolContext::new(options, tls)));
        // `Resolver` adds only a cache and the hosts file to this, and 100 KB to the probe.
        let pool = NameServerPool::from_config(servers, shared, TokioRuntimeProvider::default());
        let (client, query) =
            (RetryDnsHandle::new(pool, attempts), Query::query(name, RecordType::A));
        let lookup = async {
            tokio::time::timeout(
                timeout,
                client.lookup(query, DnsRequestOptions::default()).first_answer(),
            )
            .await
        };
        let Ok(Ok(found)) = runtime.block_on(lookup) else { return Ok(false) };
        // A filtering resolver gives such addresses for what it blocks.
        let mut addresses = found.answers.iter().filter_map(|record| record.data.ip_addr());
        Ok(addresses.any(|address| !address.is_loopback() && !address.is_unspecified()))
    };
    call_io("a lookup by hickory", look_up).unwrap_or(false)
}
