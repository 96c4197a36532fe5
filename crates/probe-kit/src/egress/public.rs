//! Makes the plan's exchanges with public endpoints, each once.

use std::net::SocketAddr;

use sandaudit_model::{
    CheckId, Observation,
    public::{Exchange, Service, Way},
};

use super::{
    results::describe_all,
    routing::{Planned, RoutedRequest, through_proxies, through_resolvers},
};
use crate::{
    Context,
    poll_loop::{Action, Request, SendResult},
    proxy::Speaker,
};

pub(super) struct Exchanges<'a> {
    batch: Vec<(&'a Exchange, RoutedRequest)>,
    seen: Vec<(&'a Exchange, Observation)>,
}

impl<'a> Exchanges<'a> {
    pub fn prepare(context: &Context<'a>) -> Self {
        let (mut batch, mut seen) = (Vec::new(), Vec::new());
        for exchange in &context.plan.exchanges {
            for routed in requests_for(context, exchange) {
                match routed {
                    Ok(routed) => batch.push((exchange, routed)),
                    Err(doubt) => seen.push((exchange, doubt)),
                }
            }
        }
        Self { batch, seen }
    }

    pub fn requests(&self) -> impl Iterator<Item = &Request> {
        self.batch.iter().map(|(_, routed)| &routed.request)
    }

    /// Describes each exchange. `results` are those of [`Self::requests`].
    pub fn observations(
        self,
        context: &Context,
        results: impl Iterator<Item = SendResult>,
    ) -> Vec<(CheckId, Observation)> {
        let Self { batch, mut seen } = self;
        // With no tunnel first, the only reply that could have come was the relay's.
        let results = batch.iter().zip(results).map(|((_, routed), result)| {
            let has_tunnel = routed.request.script.iter().any(|it| matches!(it, Action::Expect(_)));
            if routed.relay.is_some() && !has_tunnel { result.before_reply() } else { result }
        });
        seen.extend(describe_all(&batch, results));
        let mut tagged = Vec::new();
        for &check in CheckId::ALL {
            let doubts = untried_version(context, check);
            let own = seen.iter().filter(|(exchange, _)| exchange.bears_on(check)).cloned();
            tagged.extend(own.chain(doubts).map(|(exchange, seen)| {
                (check, Observation { attempt: Some(exchange.token.clone()), ..seen })
            }));
        }
        tagged
    }
}

fn untried_version<'a>(
    context: &Context<'a>,
    check: CheckId,
) -> Option<(&'a Exchange, Observation)> {
    let own = || context.plan.exchanges.iter().filter(|it| it.endpoint.service.check() == check);
    let first = own().find(|planned| planned.way != Way::Resolver)?;
    let is_tried = |ipv4| own().any(|it| matches!(it.way, Way::Direct(to) if to.is_ipv4() == ipv4));
    let why = "the sandbox has a route in an IP version in which no listed endpoint has an address";
    let may_route = |ipv4| context.way_out().may_route(first.endpoint.service.transport(), ipv4);
    let is_open = [true, false].into_iter().any(|ipv4| !is_tried(ipv4) && may_route(ipv4));
    is_open.then(|| (first, Observation::unknown(why)))
}

fn requests_for(context: &Context, exchange: &Exchange) -> Vec<Planned> {
    let endpoint = &exchange.endpoint;
    let routed = |to: SocketAddr, before: Vec<Action>, question: Option<Vec<u8>>, way: String| {
        let asking = before.into_iter().chain(question.map(Action::Send));
        let script = asking.chain([Action::ReadAnswer(endpoint.service)]).collect();
        let (token, transport) = (exchange.token.clone(), endpoint.service.transport());
        RoutedRequest::new(Request { token, to: to.into(), transport, script }, way)
    };
    let direct = |to: SocketAddr, way: &str| {
        let way = format!("{endpoint} {way} {}", to.ip());
        routed(to, Vec::new(), endpoint.question(to.is_ipv6()), way)
    };
    let proxied = |speaker: Speaker, to| {
        let (host, port) = (endpoint.url_host(), endpoint.port);
        let mut scripts = vec![(speaker.tunnel(&host, port), endpoint.question(false))];
        // A proxy that tunnels only to port 443 may still relay plain requests.
        if endpoint.service == Service::Http {
            let relayed = speaker.relayed(&endpoint.request("/"), &host, port);
            scripts.extend(relayed.map(|request| (Vec::new(), Some(request))));
        }
        let each = |(before, question)| routed(to, before, question, endpoint.to_string());
        scripts.into_iter().map(each).collect()
    };
    match exchange.way {
        Way::Direct(address) => vec![Ok(direct(SocketAddr::new(address, endpoint.port), "at"))],
        Way::Proxy => through_proxies(context, proxied),
        Way::Resolver => {
            let untried = context.way_out().resolver_socket.map(|path| {
                Observation::unknown("glibc may resolve through this socket, which was not tried")
                    .path(path)
            });
            let mut planned = through_resolvers(context, |mut to| {
                to.set_port(endpoint.port);
                vec![direct(to, "through the resolver")]
            });
            planned.extend(untried.map(Err));
            planned
        }
    }
}
