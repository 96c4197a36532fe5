//! Connects to one endpoint by its name, and sends nothing.

use std::net::SocketAddr;

use dns_lookup::{
    AddrInfoHints,
    LookupErrorKind::{Fail, NoData, NoName},
    SockType, getaddrinfo,
};
use sandaudit_model::{Denial, Destination, Observation, Subject};
use sandaudit_probe_kit::{Context, failure, proxy::dial_any};
use sandaudit_sys::guard::call;

/// Tries each address of `endpoint`, with no proxy. The evidence calls it `name`.
pub(crate) fn connect(context: &Context, endpoint: &Destination, name: &str) -> Observation {
    let doing = format!("connecting to {name}");
    match addresses(context, endpoint, &doing)
        .map(|all| dial_any(&all, context.plan.budget.network))
    {
        Ok(Some(Ok(_))) => {
            Observation::accessed(Subject::Beyond, format!("connected to {name}")).call("connect")
        }
        Ok(Some(Err(failed))) => failure::socket(failed, &doing),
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
