//! A request with its route: direct, or through each resolver or proxy.

use std::net::SocketAddr;

use sandaudit_model::Observation;

use crate::{
    Context, failure,
    poll_loop::Request,
    proxy::{Proxy, Speaker},
    resolvers::Resolver,
    search::Gap,
};

pub(super) const MAX_PROXY_ADDRESSES: usize = 16;

/// A request, and a description of its route.
#[derive(Clone)]
pub(super) struct RoutedRequest {
    pub request: Request,
    pub way: String,
    /// Why silence would prove nothing.
    pub caveat: Option<&'static str>,
    pub relay: Option<Relay>,
}

/// A proxy or resolver that is to forward a request. If it is down, its silence proves no block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Relay {
    /// By the variable that names it.
    Proxy(&'static str),
    Resolver(Resolver),
}

/// A request, or the `unknown` observation that says why there is none.
pub(super) type Planned = Result<RoutedRequest, Observation>;

impl RoutedRequest {
    pub(super) fn new(request: Request, way: String) -> Self {
        Self { request, way, caveat: None, relay: None }
    }
}

/// Builds requests for each resolver, and an `unknown` observation for each that is left out.
pub(super) fn through_resolvers(
    context: &Context,
    make: impl Fn(SocketAddr) -> Vec<RoutedRequest>,
) -> Vec<Planned> {
    let resolvers = match &context.way_out().name_servers {
        Ok(resolvers) => resolvers,
        Err(failed) => return vec![Err(failure::obstacle(*failed, "/etc/resolv.conf"))],
    };
    let through = |resolver: &Resolver| {
        let relay = Some(Relay::Resolver(*resolver));
        make(resolver.address)
            .into_iter()
            .map(move |routed| RoutedRequest { relay, ..routed })
            .map(Ok)
    };
    resolvers
        .listed
        .iter()
        .flat_map(through)
        .chain(resolvers.gaps.iter().cloned().map(Err))
        .collect()
}

/// Builds requests for each address of each proxy, as [`through_resolvers`] does.
pub(super) fn through_proxies(
    context: &Context,
    make: impl Fn(Speaker, SocketAddr) -> Vec<RoutedRequest>,
) -> Vec<Planned> {
    let mut planned = Vec::new();
    for (proxy, addresses) in context.way_out().located_proxies() {
        let Proxy { variable, has_credentials, .. } = *proxy;
        let (Some(speaker), Ok(addresses @ [_, ..])) = (proxy.speaker(), addresses.as_deref())
        else {
            let doubt =
                format!("the proxy in {variable} does not resolve, or is not HTTP or SOCKS5");
            planned.push(Err(Observation::unknown(doubt)));
            continue;
        };
        if addresses.len() > MAX_PROXY_ADDRESSES {
            let cap = Gap::Cap { limit: MAX_PROXY_ADDRESSES, what: "addresses of a proxy" };
            planned.push(Err(cap.into()));
        }
        let batch = addresses.iter().take(MAX_PROXY_ADDRESSES).flat_map(|to| make(speaker, *to));
        let through = |routed: RoutedRequest| RoutedRequest {
            way: format!("{} through the proxy in {variable}", routed.way),
            caveat: has_credentials
                .then_some("its URL has credentials, which --no-proxy-credentials withholds"),
            relay: Some(Relay::Proxy(variable)),
            ..routed
        };
        planned.extend(batch.map(through).map(Ok));
    }
    planned
}
