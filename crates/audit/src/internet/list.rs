//! The list of public endpoints, and its file.

use std::{net::IpAddr, num::NonZeroU16, str::FromStr};

use sandaudit_model::{
    public::{Endpoint, Service},
    secrets::{Redactor, shown_name},
};
use serde::{Deserialize, Serialize};

/// Enough for two of each service, and too few for a scan.
const MAX_ENDPOINTS: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublicEndpoints(Vec<Endpoint>);

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BadEndpoints {
    #[error("{}", without_line(.0))]
    Syntax(#[from] toml::de::Error),
    #[error("the list is in format {0}, and this sandaudit reads format 1")]
    Format(u32),
    #[error("the list has {0} endpoints, and must have 1 to {MAX_ENDPOINTS}")]
    Length(usize),
    #[error("{:?} is not a host's name or address; a port goes in `port`", shown_name(.0))]
    Host(String),
    #[error("`{0}` takes no port")]
    Port(Service),
    #[error("`lookup` needs a name, and {0} is an address")]
    Lookup(String),
}

/// The parser gives the place, and then quotes the line, which may hold a secret.
fn without_line(error: &toml::de::Error) -> String {
    let (whole, cause) = (error.to_string(), Redactor::default().parser_error(error.message()));
    match whole.lines().next().filter(|_| error.span().is_some()) {
        Some(place) if place.starts_with("TOML parse error") => format!("{place}: {cause}"),
        _ => cause,
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: u32,
    endpoints: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    service: Service,
    host: String,
    port: Option<NonZeroU16>,
}

impl PublicEndpoints {
    /// The text of the built-in list.
    pub const BUILT_IN: &str = include_str!("endpoints.toml");

    pub fn iter(&self) -> impl Iterator<Item = &Endpoint> {
        self.0.iter()
    }
}

impl FromStr for PublicEndpoints {
    type Err = BadEndpoints;

    fn from_str(text: &str) -> Result<Self, BadEndpoints> {
        let File { format, endpoints: entries } = toml::from_str(text)?;
        if format != 1 {
            return Err(BadEndpoints::Format(format));
        }
        if !(1..=MAX_ENDPOINTS).contains(&entries.len()) {
            return Err(BadEndpoints::Length(entries.len()));
        }
        let mut endpoints = Vec::new();
        for entry in entries {
            let endpoint = entry.checked()?;
            if !endpoints.contains(&endpoint) {
                endpoints.push(endpoint);
            }
        }
        Ok(Self(endpoints))
    }
}

impl Entry {
    fn checked(self) -> Result<Endpoint, BadEndpoints> {
        let Self { service, host: written, port } = self;
        let host =
            written.trim().trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase();
        let is_label = |label: &str| {
            (1..64).contains(&label.len())
                && label.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-')
        };
        let is_address = host.parse::<IpAddr>().is_ok();
        let is_name = host.len() < 254
            && host.split('.').all(is_label)
            && host.contains(|it: char| it.is_ascii_alphabetic());
        match service {
            _ if !is_address && !is_name => Err(BadEndpoints::Host(written)),
            Service::Lookup if is_address => Err(BadEndpoints::Lookup(host)),
            Service::Ping | Service::Lookup if port.is_some() => Err(BadEndpoints::Port(service)),
            _ => Ok(Endpoint { service, host, port: port.map_or(service.usual_port(), u16::from) }),
        }
    }
}
