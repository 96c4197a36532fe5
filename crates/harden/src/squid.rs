//! A policy's allowlist as a configuration of Squid's. See squid.conf(5).

use std::collections::BTreeMap;

use sandaudit_model::{
    Demands, Destination,
    allowlist::{Hosts, Range},
};

pub(crate) const PORT: u16 = 3128;
const SETTINGS: &str = "\
pid_filename none
cache deny all
cache_mem 0
access_log stdio:/dev/stdout
cache_log /dev/stderr
pinger_enable off
max_filedescriptors 4096
shutdown_lifetime 0 seconds
visible_hostname egress-proxy
acl inward dst 0.0.0.0/8 127.0.0.0/8 10.0.0.0/8 100.64.0.0/10 169.254.0.0/16 172.16.0.0/12 192.168.0.0/16 ::1 fc00::/7 fe80::/10
";

/// What a rule does with the hosts that it matches.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Deny,
    Allow,
    /// Unless the name leads to loopback or a private address.
    AllowOutward,
}

/// With `-n` Squid matches what was asked for. So it looks up no name that it refuses, which would
/// be a way out.
pub(crate) fn configuration(demands: &Demands) -> String {
    let allowed = demands.endpoints.iter().map(range_of).chain(demands.ranges.iter().cloned());
    let forbidden = demands.forbidden.iter().map(|it| (Verdict::Deny, range_of(it)));
    let mut rules: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for (verdict, range) in forbidden.chain(allowed.map(|it| (verdict_for(demands, &it), it))) {
        let (kind, value) = match range.hosts {
            Hosts::Network(start, length) => ("dst", format!("{start}/{length}")),
            Hosts::Names(name) if !name.contains('*') => ("dstdomain", name),
            Hosts::Names(glob) => {
                ("dstdom_regex", format!("^{}$", glob.replace('.', "[.]").replace('*', ".*")))
            }
        };
        let values = rules.entry((verdict, range.port, kind)).or_default();
        values.extend((!values.contains(&value)).then_some(value));
    }
    let mut text = format!("http_port {PORT}\n{SETTINGS}");
    for (((verdict, port, kind), values), number) in rules.into_iter().zip(1..) {
        for value in values {
            text += &format!("acl hosts{number} {kind} -n {value}\n");
        }
        text += &format!(
            "acl ports{number} port {}\n",
            port.map_or("1-65535".into(), |it| it.to_string())
        );
        text += &match verdict {
            Verdict::Deny => format!("http_access deny hosts{number} ports{number}\n"),
            Verdict::Allow => format!("http_access allow hosts{number} ports{number}\n"),
            Verdict::AllowOutward => {
                format!("http_access allow hosts{number} ports{number} !inward\n")
            }
        };
    }
    text + "http_access deny all\n"
}

fn range_of(endpoint: &Destination) -> Range {
    let by_address = |address: std::net::IpAddr| {
        Hosts::Network(address, if address.is_ipv4() { 32 } else { 128 })
    };
    let hosts = endpoint.address().map_or_else(|| Hosts::Names(endpoint.host.clone()), by_address);
    Range { hosts, port: Some(endpoint.port) }
}

fn verdict_for(demands: &Demands, range: &Range) -> Verdict {
    match &range.hosts {
        Hosts::Names(name) if !demands.may_be_private(name) => Verdict::AllowOutward,
        _ => Verdict::Allow,
    }
}
