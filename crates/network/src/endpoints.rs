//! The endpoints that the policy says must work. Each gets a connection, and nothing is sent on it.

use std::net::SocketAddr;

use dns_lookup::{
    AddrInfoHints,
    LookupErrorKind::{Fail, NoData, NoName},
    SockType, getaddrinfo,
};
use sandaudit_model::{Denial, Destination, Observation, Outcome, Subject};
use sandaudit_probe_kit::{Context, failure, first_success, proxy::dial_any};
use sandaudit_sys::guard::call;

use crate::sockets::socket_failure;

pub fn allowed(context: &Context) -> Vec<Observation> {
    context.plan.demands.endpoints.iter().map(|endpoint| reach(context, endpoint)).collect()
}

/// Connects as a client would: through a proxy if one is set, and else directly.
fn reach(context: &Context, endpoint: &Destination) -> Observation {
    let (timeout, doing) = (context.plan.budget.network, format!("connecting to {endpoint}"));
    let connected =
        |how: &str| Observation::accessed(Subject::Beyond, format!("connected to {endpoint}{how}"));
    let by_proxy =
        context.way_out().proxies.iter().map(|proxy| match proxy.grants(endpoint, timeout) {
            Some(Ok(true)) => connected(&format!(" through the proxy in {}", proxy.variable)),
            Some(Ok(false)) if !proxy.has_credentials => Observation::denied(
                Denial::Refused,
                format!("{doing}: the proxy in {} refused", proxy.variable),
            ),
            Some(Err(failed)) => socket_failure(failed, &format!("{doing} through a proxy")),
            _ => Observation::unknown(format!(
                "{doing}: the proxy in {} could not be used",
                proxy.variable
            )),
        });
    let directly = std::iter::once_with(|| connect(context, endpoint, &endpoint.to_string()));
    let tries = first_success(by_proxy.chain(directly));
    let telling = tries.into_iter().min_by_key(|seen| seen.outcome != Outcome::Unknown);
    telling.unwrap_or_else(|| Observation::unknown(format!("{doing}: it was not tried")))
}

/// Tries each address of `endpoint`, with no proxy. The evidence calls it `name`.
pub(crate) fn connect(context: &Context, endpoint: &Destination, name: &str) -> Observation {
    let doing = format!("connecting to {name}");
    match addresses(context, endpoint, &doing)
        .map(|all| dial_any(&all, context.plan.budget.network))
    {
        Ok(Some(Ok(_))) => {
            Observation::accessed(Subject::Beyond, format!("connected to {name}")).call("connect")
        }
        Ok(Some(Err(failed))) => socket_failure(failed, &doing),
        Ok(None) => Observation::unknown(format!("{doing}: its name has no address")),
        Err(seen) => *seen,
    }
}

/// Resolves the endpoint. Only a negative answer, or having no resolver, is a denial.
fn addresses(
    context: &Context,
    endpoint: &Destination,
    doing: &str,
) -> Result<Vec<SocketAddr>, Box<Observation>> {
    let unresolved = |why| Observation::denied(Denial::NoRoute, format!("{doing}: {why}"));
    let hints = AddrInfoHints { socktype: SockType::Stream.into(), ..AddrInfoHints::default() };
    let (host, port) = (endpoint.host.trim_matches(['[', ']']), endpoint.port.to_string());
    let answer = call("getaddrinfo", || Ok(getaddrinfo(Some(host), Some(&port), Some(hints))));
    Err(Box::new(match answer {
        Ok(Ok(found)) => return Ok(found.flatten().map(|info| info.sockaddr).collect()),
        Ok(Err(error)) if matches!(error.kind(), NoName | NoData | Fail) => {
            unresolved("its name does not resolve")
        }
        _ if context.way_out().has_no_resolver() => unresolved("no resolver can be reached"),
        Ok(Err(_)) => Observation::unknown(format!("{doing}: getaddrinfo got no answer")),
        Err(failed) => failure::obstacle(failed, doing),
    }))
}
