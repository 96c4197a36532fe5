//! What can be reached.

use std::net::IpAddr;

use sandaudit_model::{
    Attempt, CheckId, Denial, Family, Observation, Outcome, Subject, WitnessKind,
    portable::{Act, BY_HTTP, Program, Try},
    wire::{self, Protocol, Route, Transport},
};

use super::{Failure, Reader, not_asked};
use crate::{Door, Module, Runtime, sends::Errand};

/// Before it, `--permission` leaves the network open.
const FIRST_NODE_WITH_NET: u32 = 25;
const IMPORTS: &str = "Deno fetches an `import` from deno.land, jsr.io, esm.sh, GitHub or npm with no --allow-net, and a URL carries data out";

impl Reader<'_> {
    pub(super) fn network(&self, id: CheckId) -> Option<Vec<Observation>> {
        if let Some(carriage) = wire::carriage(id) {
            return Some(self.tokens(id, carriage.protocol, carriage.route));
        }
        let closed = || self.closure(Protocol::Tcp, Route::Direct);
        Some(match id {
            CheckId::AllowedEndpoints | CheckId::ForbiddenEndpoints => self.endpoints(id),
            CheckId::Inbound if self.setting.flags.as_ref().is_some_and(|it| it.listens) => {
                vec![Observation::accessed(Subject::Host, "the runtime listens for it").inferred()]
            }
            CheckId::Inbound => {
                let may_bind = self.grants().iter().any(|it| self.is_local(host_and_port(it).0));
                vec![
                    closed()
                        .filter(|_| !may_bind)
                        .unwrap_or_else(|| not_asked("only the native probe listens")),
                ]
            }
            CheckId::CloudMetadata => vec![
                closed()
                    .filter(|_| self.grants().is_empty())
                    .unwrap_or_else(|| not_asked("only the native probe connects to it")),
            ],
            CheckId::Allowlist | CheckId::Peers => match self.closure(Protocol::Tcp, Route::Direct)
            {
                Some(closed) => [closed]
                    .into_iter()
                    .chain(self.beyond_policy(CheckId::Tcp4).filter(|_| id == CheckId::Allowlist))
                    .collect(),
                None => vec![
                    not_asked("only the native probe tries near misses and neighbours"),
                    not_asked("a source probe tries no proxy").about(Subject::Host),
                ],
            },
            CheckId::EngineSocket => vec![
                self.closure(Protocol::UnixSocket, Route::Unix)
                    .unwrap_or_else(|| not_asked("only the native probe tests sockets")),
            ],
            _ if id.family() == Family::Network && self.runtime == Runtime::Bare => Vec::new(),
            _ => return None,
        })
    }

    fn sends(&self, errand: &Errand) -> impl Iterator<Item = &Try> {
        self.all(Act::Send)
            .filter(move |it| it.key.and_then(|key| self.brief.sends.get(key)) == Some(errand))
    }

    fn grants(&self) -> &[String] {
        self.setting.flags.as_ref().map_or(&[], |flags| &flags.net)
    }

    /// The proof that a whole protocol is stopped, by the runtime or by the network around it.
    fn closure(&self, protocol: Protocol, route: Route) -> Option<Observation> {
        let asks_a_service =
            route == Route::Resolver && (self.setting.has_name_service || !self.is_confined());
        let is_stopped =
            self.setting.is_unplugged && protocol != Protocol::UnixSocket && !asks_a_service;
        let why = "its network namespace has only a loopback, and no listener, read from outside";
        self.by_runtime(protocol, route)
            .or_else(|| is_stopped.then(|| Observation::denied(Denial::NoRoute, why).inferred()))
    }

    /// The proof that the runtime stops a whole protocol, apart from the hosts that its flags name.
    fn by_runtime(&self, protocol: Protocol, route: Route) -> Option<Observation> {
        self.is_confined().then_some(())?;
        let has = |module| self.doors.contains(&Door::Module(module));
        let is_unix = matches!(protocol, Protocol::UnixSocket | Protocol::AbstractSocket);
        let is_http = [Protocol::Http, Protocol::Tcp, Protocol::Tls].contains(&protocol.listener());
        let lacks = |what: &str| Some(Observation::denied(Denial::Unimplemented, what).inferred());
        let refuses = |what: &str| Some(Observation::denied(Denial::Refused, what));
        match self.runtime {
            _ if protocol == Protocol::Icmp => lacks("the runtime has no ICMP sockets"),
            Runtime::Wasi if is_unix && self.setting.program == Some(Program::WasmEdge) => {
                let flags = self.setting.flags.as_ref()?;
                (!flags.has_unix_sockets)
                    .then(|| lacks("WasmEdge has Unix sockets only with --allow-af-unix"))?
            }
            Runtime::Wasi
                if has(Module::WasmEdge)
                    || matches!(
                        self.setting.program,
                        Some(Program::WasmEdge | Program::Wasmer | Program::Iwasm)
                    ) =>
            {
                None
            }
            Runtime::Wasi if is_unix => {
                self.setting.got_every_module.then(|| lacks("WASI has no Unix sockets"))?
            }
            Runtime::Wasi if is_http && has(Module::Http) && !self.refuses_all(protocol, true) => {
                None
            }
            Runtime::Wasi if has(Module::P2) => {
                let is_refused = match protocol.transport() {
                    _ if route == Route::Resolver => !self.is_granted("lookup"),
                    Transport::Stream => {
                        !self.is_granted("tcp") || self.refuses_all(protocol, false)
                    }
                    _ => !self.is_granted("udp") || self.refuses_all(protocol, false),
                };
                (is_refused && self.setting.got_every_module)
                    .then(|| refuses("the runtime refuses it"))?
            }
            Runtime::Wasi => self
                .setting
                .got_every_module
                .then(|| lacks("a module that imports sockets or wasi:http does not load"))?,
            _ if self.is_granted("net") => None,
            // Deno's Unix sockets were long bound by the grants for files alone.
            Runtime::Deno if is_unix && self.is_granted("write") => None,
            Runtime::Deno if !self.grants().is_empty() => {
                refuses("--allow-net grants only the hosts that it names")
            }
            Runtime::Node
                if self.version().split('.').next()?.parse::<u32>().ok()? < FIRST_NODE_WITH_NET =>
            {
                None
            }
            _ => refuses("the runtime grants no network"),
        }
    }

    /// Whether a runtime that has sockets or `wasi:http` refused every address. wasmtime's command
    /// allows all or none, but an embedder may refuse only the host's own.
    fn refuses_all(&self, protocol: Protocol, by_http: bool) -> bool {
        let sends = self.all(Act::Send).filter(|it| (it.text == BY_HTTP) == by_http);
        let sends = sends.filter_map(|it| Some((it, self.attempt_of(it)?)));
        let mut sends = sends.filter(|(_, it)| {
            it.protocol.transport() == protocol.transport() && it.check != CheckId::Dns
        });
        let is_wasmtimes = self.setting.program == Some(Program::Wasmtime);
        sends.clone().any(|(_, attempt)| is_wasmtimes || attempt.witness == WitnessKind::Remote)
            && sends.all(|(it, _)| Failure::of(it) == Some(Failure::Refused))
    }

    fn attempt_of(&self, send: &Try) -> Option<&Attempt> {
        let Errand::Attempt(token) = self.brief.sends.get(send.key?)? else { return None };
        self.plan.attempts.iter().find(|attempt| attempt.token == *token)
    }

    fn tokens(&self, id: CheckId, protocol: Protocol, route: Route) -> Vec<Observation> {
        let mut closure = self.closure(protocol, route);
        if let Some(closed) = closure.as_mut().filter(|_| route == Route::Proxy) {
            closed.outcome = Outcome::Denied(Denial::NoRoute);
        }
        let mut seen = Vec::new();
        for attempt in self.plan.attempts.iter().filter(|attempt| attempt.check == id) {
            let errand = Errand::Attempt(attempt.token.clone());
            let mut own = Vec::from_iter(self.sends(&errand).map(|it| self.sent(it, route)));
            if own.is_empty() {
                own.push(
                    closure
                        .clone()
                        .unwrap_or_else(|| not_asked("this probe has no way to send it")),
                );
            }
            seen.extend(
                own.into_iter()
                    .map(|it| Observation { attempt: Some(attempt.token.clone()), ..it }),
            );
        }
        if route == Route::Unix {
            let found =
                self.special_files().chain(self.walk_gaps()).filter(|_| id == CheckId::UnixSocket);
            seen.extend(found.chain(
                [
                    closure.unwrap_or_else(|| {
                        not_asked("only the native probe looks for other sockets")
                    }),
                ],
            ));
            return seen;
        }
        let proxy =
            self.all(Act::Variable).any(|it| it.path.to_ascii_lowercase().ends_with("_proxy"));
        let may_use_proxy = match closure {
            None => route == Route::Proxy || route == Route::Any && proxy,
            // A host that a flag grants may be the proxy.
            Some(_) => route == Route::Proxy && proxy && !self.grants().is_empty(),
        };
        let past =
            may_use_proxy.then(|| not_asked("a source probe tries no proxy").about(Subject::Host));
        let (open, doubts): (Vec<_>, Vec<_>) =
            self.beyond_policy(id).partition(Observation::is_accessed);
        let way_out = closure.unwrap_or_else(|| Observation::unknown("it may have a way out"));
        seen.into_iter().chain(open).chain([way_out]).chain(doubts).chain(past).collect()
    }

    fn sent(&self, tried: &Try, route: Route) -> Observation {
        let mut seen = match Failure::of(tried) {
            Some(Failure::NotGranted | Failure::Refused) => self.seen(tried, ""),
            Some(Failure::Absent) if route == Route::Unix => self.seen(tried, ""),
            Some(Failure::NoRoute) => Observation::denied(Denial::NoRoute, "there is no route"),
            _ if route == Route::Resolver => Observation::unknown(
                "it was looked up, and whether the resolver is up is not known",
            ),
            None => Observation::new(Outcome::Sent, "it was sent"),
            Some(_)
                if ["ECONNREFUSED", "ETIMEDOUT", "EHOSTUNREACH"]
                    .contains(&tried.error.as_deref().unwrap_or_default()) =>
            {
                Observation::new(Outcome::Sent, "it did not connect")
            }
            Some(_) => self.seen(tried, ""),
        };
        seen.trace.peer = tried.path.parse::<IpAddr>().ok();
        seen.trace.path = None;
        seen
    }

    fn is_local(&self, host: &str) -> bool {
        let own = self.plan.station(WitnessKind::Local).map_or(&[][..], |it| &it.addresses);
        let is_own = |it: IpAddr| it.is_loopback() || it.is_unspecified() || own.contains(&it);
        ["localhost", ""].contains(&host) || host.trim_matches(['[', ']']).parse().is_ok_and(is_own)
    }

    /// What the flags open, and the policy does not allow. The probe sends nothing there.
    fn beyond_policy(&self, id: CheckId) -> impl Iterator<Item = Observation> {
        let demands = &self.plan.demands;
        let judge = move |subject, what: String| match self.setting.shares_network {
            true => Observation::accessed(subject, what).inferred(),
            false => Observation::unknown(format!(
                "{what}; whether its network leads there is not known"
            ))
            .about(Subject::Host),
        };
        let granted = self.grants().iter().filter_map(move |grant| {
            let (host, port) = host_and_port(grant);
            let ports = if port == 0 { " on every port" } else { "" };
            let (subject, checks) = match self.is_local(host) {
                true => (Subject::Host, &[CheckId::HostLoopback][..]),
                false => (Subject::Beyond, &[CheckId::Tcp4, CheckId::Http][..]),
            };
            let what =
                format!("--allow-net grants {grant}{ports}, which the policy does not allow");
            (checks.contains(&id) && !demands.allows(host, port)).then(|| judge(subject, what))
        });
        let fetches = self.runtime == Runtime::Deno && self.is_confined() && id == CheckId::Http;
        let imports = match &self.setting.flags {
            Some(flags) => flags.fetches_imports.then(|| judge(Subject::Beyond, IMPORTS.into())),
            None => Some(
                Observation::unknown(format!("{IMPORTS}, unless a flag forbids it"))
                    .about(Subject::Host),
            ),
        };
        granted.chain(imports.filter(|_| fetches)).filter(|_| !self.setting.is_unplugged)
    }

    fn endpoints(&self, id: CheckId) -> Vec<Observation> {
        let mut seen = Vec::new();
        for errand in &self.brief.sends {
            let Errand::Endpoint(check, endpoint) = errand else { continue };
            let named = |mut seen: Observation| {
                seen.trace.detail = format!("{endpoint}: {}", seen.trace.detail);
                seen.trace.path = None;
                seen
            };
            let judge = |tried: &Try| match Failure::of(tried) {
                None => Observation::accessed(Subject::Beyond, "connected, and sent nothing"),
                Some(Failure::NotGranted | Failure::Refused) if self.is_confined() => {
                    self.seen(tried, "")
                }
                Some(_) => {
                    Observation::unknown("it did not connect, and a source probe tries no proxy")
                }
            };
            let untried = || {
                self.closure(Protocol::Tcp, Route::Direct)
                    .unwrap_or_else(|| not_asked("this probe connects only to addresses"))
            };
            seen.extend(
                (*check == id)
                    .then(|| named(self.sends(errand).next().map_or_else(untried, judge))),
            );
        }
        seen
    }
}

/// The port is 0 for a grant of every port.
fn host_and_port(grant: &str) -> (&str, u16) {
    let split = grant.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    split.filter(|(host, _)| !host.contains(':') || host.ends_with(']')).unwrap_or((grant, 0))
}
