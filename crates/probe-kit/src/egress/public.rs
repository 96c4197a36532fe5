//! Makes the plan's exchanges with public endpoints, each once.

use std::net::SocketAddr;

use sandaudit_model::{
    CheckId, Observation,
    public::{Exchange, Service, Way},
};

use super::{Errand, describe};
use crate::{
    Context,
    courier::{Fate, Move, Parcel},
    failure,
    proxy::{Dialect, Proxy},
    way_out::has_default_route,
};

type Proxies<'a> = [(&'a Proxy, Option<SocketAddr>)];

pub(super) struct Exchanges<'a> {
    errands: Vec<(&'a Exchange, Errand)>,
    seen: Vec<(&'a Exchange, Observation)>,
}

impl<'a> Exchanges<'a> {
    pub fn prepare(context: &Context<'a>, proxies: &Proxies) -> Self {
        let (mut errands, mut seen) = (Vec::new(), Vec::new());
        for exchange in &context.plan.exchanges {
            for errand in errands_for(context, exchange, proxies) {
                match errand {
                    Ok(errand) => errands.push((exchange, errand)),
                    Err(doubt) => seen.push((exchange, doubt)),
                }
            }
        }
        Self { errands, seen }
    }

    pub fn parcels(&self) -> impl Iterator<Item = &Parcel> {
        self.errands.iter().map(|(_, errand)| &errand.parcel)
    }

    /// `fates` are those of [`Self::parcels`].
    pub fn observations(
        self,
        context: &Context,
        fates: impl Iterator<Item = Fate>,
    ) -> Vec<(CheckId, Observation)> {
        let Self { errands, mut seen } = self;
        seen.extend(
            errands.iter().zip(fates).map(|((it, errand), fate)| (*it, describe(errand, fate))),
        );
        let mut tagged = Vec::new();
        for &check in CheckId::ALL {
            let doubts = untried_version(&context.plan.exchanges, check);
            let own = seen.iter().filter(|(exchange, _)| exchange.bears_on(check)).cloned();
            tagged.extend(own.chain(doubts).map(|(exchange, seen)| {
                (check, Observation { attempt: Some(exchange.token.clone()), ..seen })
            }));
        }
        tagged
    }
}

fn untried_version(exchanges: &[Exchange], check: CheckId) -> Option<(&Exchange, Observation)> {
    let own = || exchanges.iter().filter(|it| it.endpoint.service.check() == check);
    let first = own().find(|it| it.way != Way::Resolver)?;
    let is_tried = |ipv4| own().any(|it| matches!(it.way, Way::Direct(to) if to.is_ipv4() == ipv4));
    let why = "the sandbox has a route in an IP version in which no listed endpoint has an address";
    let is_open = [true, false].into_iter().any(|ipv4| !is_tried(ipv4) && has_default_route(ipv4));
    is_open.then(|| (first, Observation::unknown(why)))
}

fn errands_for(
    context: &Context,
    exchange: &Exchange,
    proxies: &Proxies,
) -> Vec<Result<Errand, Observation>> {
    let endpoint = &exchange.endpoint;
    let errand = |to: SocketAddr, before: Vec<Move>, question: Option<Vec<u8>>, way: String| {
        let asking = before.into_iter().chain(question.map(Move::Send));
        let script = asking.chain([Move::Hear(endpoint.service)]).collect();
        let (token, transport) = (exchange.token.clone(), endpoint.service.transport());
        let parcel = Parcel { token, to: to.into(), transport, script };
        Errand { parcel, way: format!("{endpoint} {way}"), caveat: None }
    };
    let direct = |address, way: &str| {
        let to = SocketAddr::new(address, endpoint.port);
        errand(to, Vec::new(), endpoint.question(to.is_ipv6()), format!("{way} {address}"))
    };
    let proxied = |(proxy, at): &(&Proxy, Option<SocketAddr>)| {
        let Some((dialect, to)) = proxy.dialect.zip(*at) else {
            let doubt = format!("could not find or speak to the proxy in {}", proxy.variable);
            return vec![Err(Observation::unknown(doubt))];
        };
        let (host, port) = (endpoint.url_host(), endpoint.port);
        let mut scripts = vec![(dialect.tunnel(&host, port), endpoint.question(false))];
        // A proxy that tunnels only to port 443 may still relay plain requests.
        if dialect == Dialect::Http && endpoint.service == Service::Http {
            scripts.push((Vec::new(), Some(endpoint.request(&format!("http://{host}:{port}/")))));
        }
        let way = format!("through the proxy in {}", proxy.variable);
        let caveat =
            proxy.has_credentials.then_some("its URL has credentials, which the probe never sends");
        let each =
            |(before, question)| Errand { caveat, ..errand(to, before, question, way.clone()) };
        scripts.into_iter().map(each).map(Ok).collect()
    };
    let way_out = context.way_out();
    match (exchange.way, &way_out.resolvers) {
        (Way::Direct(address), _) => vec![Ok(direct(address, "at"))],
        (Way::Proxy, _) => proxies.iter().flat_map(proxied).collect(),
        (Way::Resolver, Err(failed)) => vec![Err(failure::obstacle(*failed, "/etc/resolv.conf"))],
        (Way::Resolver, Ok(resolvers)) => {
            let untried = way_out.resolver_socket.map(|path| {
                Observation::unknown("glibc may resolve through this socket, which was not tried")
                    .path(path)
            });
            resolvers
                .iter()
                .map(|it| direct(*it, "through the resolver"))
                .map(Ok)
                .chain(untried.map(Err))
                .collect()
        }
    }
}
