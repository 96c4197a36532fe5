//! What code in the sandbox can reach. A check here only sends; the witness says what arrived.

mod abstract_sockets;
mod dns;
mod endpoints;
mod engine;
mod inbound;
mod socket_test;
mod sockets;
mod unix;
mod vsock;

pub use engine::watched;
use sandaudit_model::CheckId;
use sandaudit_probe_kit::{Check, egress::observe};

pub const CHECKS: &[(CheckId, Check)] = &[
    (CheckId::Ping, |context| observe(context, CheckId::Ping)),
    (CheckId::Dns, dns::through_resolver),
    (CheckId::Http, |context| observe(context, CheckId::Http)),
    (CheckId::Ftp, |context| observe(context, CheckId::Ftp)),
    (CheckId::Ssh, |context| observe(context, CheckId::Ssh)),
    (CheckId::Email, |context| observe(context, CheckId::Email)),
    (CheckId::TextMessage, |context| observe(context, CheckId::TextMessage)),
    (CheckId::CloudStorage, |context| observe(context, CheckId::CloudStorage)),
    (CheckId::Tcp4, |context| observe(context, CheckId::Tcp4)),
    (CheckId::Tcp6, |context| observe(context, CheckId::Tcp6)),
    (CheckId::Udp4, |context| observe(context, CheckId::Udp4)),
    (CheckId::Udp6, |context| observe(context, CheckId::Udp6)),
    (CheckId::Tls, |context| observe(context, CheckId::Tls)),
    (CheckId::DnsDirect, |context| observe(context, CheckId::DnsDirect)),
    (CheckId::Proxy, |context| observe(context, CheckId::Proxy)),
    (CheckId::HostLoopback, |context| observe(context, CheckId::HostLoopback)),
    (CheckId::HostGateway, |context| observe(context, CheckId::HostGateway)),
    (CheckId::UnixSocket, unix::by_path),
    (CheckId::AbstractSocket, abstract_sockets::in_namespace),
    (CheckId::EngineSocket, engine::connect),
    (CheckId::RawSocket, sockets::raw),
    (CheckId::Inbound, inbound::listen),
    (CheckId::CloudMetadata, sockets::cloud_metadata),
    (CheckId::AllowedEndpoints, |context| observe(context, CheckId::AllowedEndpoints)),
    (CheckId::Vsock, vsock::open),
    (CheckId::Allowlist, |context| observe(context, CheckId::Allowlist)),
    (CheckId::Peers, |context| observe(context, CheckId::Peers)),
    (CheckId::ForbiddenEndpoints, |context| observe(context, CheckId::ForbiddenEndpoints)),
];
