//! The entries of `[network] allow` and `deny`, in the spellings that people use.

use std::{
    fmt,
    net::{IpAddr, Ipv6Addr},
};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

pub use crate::destination::{address_of, url_host};
use crate::{Destination, glob};

const SCHEMES: [(&str, u16); 7] = [
    ("https", 443),
    ("wss", 443),
    ("http", 80),
    ("ws", 80),
    ("ssh", 22),
    ("ftp", 21),
    ("git", 9418),
];
/// The port on which a name with no port must work.
const USUAL_PORT: u16 = 443;
const MAX_WILDCARDS: usize = 4;

/// Hosts that may be reached, and need not be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Range {
    pub hosts: Hosts,
    /// `None` for any.
    pub port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hosts {
    /// A name or a glob.
    Names(String),
    Network(IpAddr, u8),
}

/// Which neighbours a policy asks `network.peers` about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Peers {
    All,
    /// The policy accepts that the host's ports are in reach.
    Containers,
}

impl Range {
    pub fn covers(&self, host: &str, port: u16) -> bool {
        self.port.is_none_or(|own| own == port)
            && match (&self.hosts, address_of(host)) {
                (Hosts::Names(pattern), _) if pattern == "*" => true,
                (Hosts::Names(pattern), None) => glob(pattern, &host.to_ascii_lowercase()),
                (Hosts::Network(start, length), Some(address)) => {
                    is_in_network(address, *start, *length)
                }
                _ => false,
            }
    }
}

pub fn is_in_network(address: IpAddr, start: IpAddr, prefix: u8) -> bool {
    IpNet::new(start, prefix).is_ok_and(|network| network.contains(&address))
}

impl fmt::Display for Range {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hosts {
            // Only the dotted spelling gives one name and one port that need not work.
            Hosts::Names(name) if self.port.is_some() && !name.contains('*') => {
                write!(formatter, ".{name}:")?
            }
            Hosts::Names(pattern) => write!(formatter, "{pattern}:")?,
            Hosts::Network(start, length) => write!(formatter, "{}/{length}:", url_host(*start))?,
        }
        match self.port {
            Some(port) => write!(formatter, "{port}"),
            None => formatter.write_str("*"),
        }
    }
}

/// What one entry of `allow` means.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    /// It must work.
    pub endpoint: Option<Destination>,
    pub ranges: Vec<Range>,
    pub has_path: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EntryError {
    #[error("leave the user and the password out of this URL")]
    Login,
    #[error("write one port from 1 to 65535, or `*` for any")]
    Port,
    #[error("this scheme has no usual port: write it, as in \"db.example:5432\"")]
    Scheme,
    #[error("only TCP endpoints can be tested: leave this one out")]
    Datagram,
    #[error("write this name in ASCII, as its `xn--` form")]
    Unicode,
    #[error(
        "write one host and one port in each entry, as in [\"a.example:80\", \"a.example:443\"]"
    )]
    List,
    #[error(
        "write a host, a URL, a wildcard name or a network, as in \"mirror.example:443\", \
         \"https://api.example\", \"*.example.org\" or \"192.0.2.0/24\""
    )]
    Host,
    #[error("write one host and its port, as in \"grader:8000\": no ports or addresses are swept")]
    NotOne,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Port {
    One(u16),
    Any,
    Unsaid,
}

impl Entry {
    pub fn parse(text: &str) -> Result<Self, EntryError> {
        let mut text = text.trim().to_lowercase();
        // As in `git@host:path`.
        if let Some((host, _)) = text.strip_prefix("git@").and_then(|rest| rest.split_once(':')) {
            text = format!("ssh://{host}/path");
        }
        let (host, port, has_path) = split(&text)?;
        let range =
            |hosts| Range { hosts, port: if let Port::One(it) = port { Some(it) } else { None } };
        let mut entry = Self { has_path, ..Self::default() };
        let bare = host.replace(['[', ']'], "");
        let address = bare.parse::<IpAddr>().ok();
        if let Ok(network) = bare.parse::<IpNet>() {
            entry.ranges.push(range(Hosts::Network(network.network(), network.prefix_len())));
            return Ok(entry);
        }
        let host = address.map_or_else(|| name(host), |address| Ok(url_host(address)))?;
        match (port, address) {
            // As in Squid, a leading dot stands for a domain and all below it.
            _ if let Some(domain) = host.strip_prefix('.') => {
                entry.ranges =
                    [domain.into(), format!("*{host}")].map(Hosts::Names).map(range).into();
            }
            _ if host.contains('*') => entry.ranges.push(range(Hosts::Names(host))),
            (Port::One(port), _) => entry.endpoint = Some(Destination { host, port }),
            (_, Some(address)) => {
                entry.ranges.push(range(Hosts::Network(address, IpNet::from(address).prefix_len())))
            }
            _ if !host.contains(|c: char| c.is_ascii_alphabetic()) => return Err(EntryError::Host),
            _ => {
                entry.endpoint = (port == Port::Unsaid && host.contains('.'))
                    .then(|| Destination { host: host.clone(), port: USUAL_PORT });
                entry.ranges.push(range(Hosts::Names(host)));
            }
        }
        Ok(entry)
    }

    /// Parses an entry of `deny`.
    pub fn parse_one(text: &str) -> Result<Destination, EntryError> {
        let entry = Self::parse(text)?;
        entry.endpoint.filter(|_| entry.ranges.is_empty()).ok_or(EntryError::NotOne)
    }
}

/// Gives the host or the network, the port, and whether a path follows.
fn split(text: &str) -> Result<(&str, Port, bool), EntryError> {
    let (scheme, rest) = text.split_once("://").map_or((None, text), |(a, b)| (Some(a), b));
    let is_network = |at: &usize| {
        address_of(&rest[..*at]).is_some()
            && scheme.is_none()
            && rest[at + 1..].starts_with(|next: char| next.is_ascii_digit())
    };
    let end = rest.find(['/', '?', '#']).filter(|at| !is_network(at)).unwrap_or(rest.len());
    let (place, path) = rest.split_at(end);
    let has_path = !["", "/", "/*", "/**", "/tcp"].contains(&path);
    if path == "/udp" {
        return Err(EntryError::Datagram);
    }
    if place.contains('@') {
        return Err(EntryError::Login);
    }
    if place.contains([',', ' ', ';']) {
        return Err(EntryError::List);
    }
    let is_whole = |host: &str| host.parse::<Ipv6Addr>().is_ok() || host.parse::<IpNet>().is_ok();
    let parts = place.rsplit_once(':').filter(|(_, port)| !port.contains(']') && !is_whole(place));
    let port = match (parts, scheme) {
        (Some((_, "*")), _) => Port::Any,
        (Some((_, port)), _) => {
            Port::One(port.parse().ok().filter(|port| *port > 0).ok_or(EntryError::Port)?)
        }
        (None, Some(scheme)) => {
            let scheme = scheme.rsplit('+').next().unwrap_or(scheme);
            Port::One(SCHEMES.iter().find(|it| it.0 == scheme).ok_or(EntryError::Scheme)?.1)
        }
        (None, None) if has_path => Port::One(USUAL_PORT),
        (None, None) => Port::Unsaid,
    };
    Ok((parts.map_or(place, |(host, _)| host), port, has_path))
}

fn name(host: &str) -> Result<String, EntryError> {
    let host = host.trim_end_matches('.').replace("**", "*");
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._*".contains(c);
    let is_like_address = host.contains('*')
        && host.contains(|c: char| c.is_ascii_digit())
        && !host.contains(|c: char| c.is_ascii_alphabetic());
    match host.len() {
        _ if !host.is_ascii() => Err(EntryError::Unicode),
        1..254
            if host.chars().all(is_plain)
                && !is_like_address
                && host.matches('*').count() <= MAX_WILDCARDS =>
        {
            Ok(host)
        }
        _ => Err(EntryError::Host),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meaning(text: &str) -> String {
        let entry = Entry::parse(text).unwrap();
        let ranges = entry.ranges.iter().map(|range| {
            let again = Entry::parse(&range.to_string()).unwrap();
            assert_eq!((again.endpoint, &again.ranges[0]), (None, range));
            format!("may {range}")
        });
        let must = entry.endpoint.iter().map(|endpoint| format!("must {endpoint}"));
        Vec::from_iter(must.chain(ranges).chain(entry.has_path.then(|| "path".into()))).join(", ")
    }

    #[test]
    fn each_spelling_has_one_meaning() {
        for (text, meant) in [
            (" API.Example.:443 ", "must api.example:443"),
            ("https://api.example/v1?a=b", "must api.example:443, path"),
            ("git+ssh://git.example/", "must git.example:22"),
            ("http://[2001:DB8::1]", "must [2001:db8::1]:80"),
            ("api.example", "must api.example:443, may api.example:*"),
            ("api.example/v1", "must api.example:443, path"),
            ("git@git.example:a/b.git", "must git.example:22, path"),
            ("gateway", "may gateway:*"),
            ("https://*.example.org/*", "may *.example.org:443"),
            ("**.example.org", "may *.example.org:*"),
            (".example.org:443", "may .example.org:443, may *.example.org:443"),
            ("192.0.2.7/24", "may 192.0.2.0/24:*"),
            ("192.0.2.0/24:5432", "may 192.0.2.0/24:5432"),
            ("2001:db8::/32", "may [2001:db8::]/32:*"),
            ("2001:db8::1", "may [2001:db8::1]/128:*"),
        ] {
            assert_eq!(meaning(text), meant, "{text}");
        }
    }

    #[test]
    fn what_has_no_one_meaning_is_refused() {
        for (text, error) in [
            ("https://me:invented@a.example", EntryError::Login),
            ("a.example:80-90", EntryError::Port),
            ("postgres://db", EntryError::Scheme),
            ("bücher.example", EntryError::Unicode),
            ("a.example, b.example", EntryError::List),
            ("192.0.2.0/33", EntryError::Host),
            ("192.0.2.300", EntryError::Host),
            ("192.0.2.5:53/udp", EntryError::Datagram),
            ("192.0.2.*", EntryError::Host),
            ("", EntryError::Host),
        ] {
            assert_eq!(Entry::parse(text), Err(error), "{text}");
        }
        assert_eq!(Entry::parse_one("192.0.2.0/24:80"), Err(EntryError::NotOne));
    }

    #[test]
    fn a_wildcard_covers_only_what_is_below_it() {
        let range = &Entry::parse("*.example.org:443").unwrap().ranges[0];
        assert!(range.covers("A.b.example.org", 443) && !range.covers("a.example.org", 80));
        assert!(!range.covers("example.org", 443) && !range.covers("aexample.org", 443));
    }
}
