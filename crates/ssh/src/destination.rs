//! Whom to log in as, and where.

use std::{fmt, net::Ipv6Addr, str::FromStr};

use crate::Error;

const DEFAULT_PORT: u16 = 22;

/// `[USER@]HOST[:PORT]`. An IPv6 address needs brackets before a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    /// `None` is this process's own user.
    pub user: Option<String>,
    pub host: String,
    pub port: Option<u16>,
}

impl Destination {
    pub(crate) fn port(&self) -> u16 {
        self.port.unwrap_or(DEFAULT_PORT)
    }

    /// The name under which a `known_hosts` file lists it.
    pub(crate) fn listed_name(&self) -> String {
        match (self.host.to_ascii_lowercase(), self.port()) {
            (host, DEFAULT_PORT) => host,
            (host, port) => format!("[{host}]:{port}"),
        }
    }
}

impl FromStr for Destination {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (user, place) = text.rsplit_once('@').map_or((None, text), |(a, b)| (Some(a), b));
        match user {
            Some("") => return Err(Error::Destination("its user is empty")),
            Some(user) if user.contains(':') => {
                return Err(Error::Destination("it takes no scheme and no password"));
            }
            Some(user) if user.contains(char::is_control) => {
                return Err(Error::Destination("its user has a control character"));
            }
            _ => {}
        }
        let is_ipv6 = |host: &str| {
            host.split_once('%').map_or(host, |(address, _)| address).parse::<Ipv6Addr>().is_ok()
        };
        let (host, port) = match place.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((host, "")) => (host, None),
            Some((host, rest)) => (host, Some(rest.strip_prefix(':').unwrap_or_default())),
            None if is_ipv6(place) => (place, None),
            None => place.split_once(':').map_or((place, None), |(a, b)| (a, Some(b))),
        };
        let is_name = host.starts_with(|c: char| c.is_ascii_alphanumeric())
            && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        if !is_name && !is_ipv6(host) {
            return Err(Error::Destination("its host is no name and no address"));
        }
        let number = |port: &str| {
            let number = port.parse().ok().filter(|number| *number != 0);
            number.ok_or(Error::Destination("its port is not a number from 1 to 65535"))
        };
        let port = port.map(number).transpose()?;
        Ok(Self { user: user.map(str::to_owned), host: host.to_owned(), port })
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some(user) = &self.user {
            write!(formatter, "{user}@")?;
        }
        match (&self.host, self.port) {
            (host, None) => write!(formatter, "{host}"),
            (host, Some(port)) if host.contains(':') => write!(formatter, "[{host}]:{port}"),
            (host, Some(port)) => write!(formatter, "{host}:{port}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_read_and_written_back() {
        for (text, listed) in [
            ("Box", "box"),
            ("me@box:22", "box"),
            ("me@corp@10.0.0.1:2222", "[10.0.0.1]:2222"),
            ("::1", "::1"),
            ("me@[fe80::1%eth0]:2", "[fe80::1%eth0]:2"),
        ] {
            let destination: Destination = text.parse().unwrap();
            assert_eq!((&*destination.to_string(), &*destination.listed_name()), (text, listed));
        }
    }

    #[test]
    fn a_mistake_is_named_and_not_repeated() {
        for (text, cause) in [
            ("", "its host"),
            ("@box", "its user"),
            ("-oFoo", "its host"),
            ("[::1", "its host"),
            ("[::1]22", "its port"),
            ("box:0", "its port"),
            ("box:65536", "its port"),
            ("me:hunter2@box", "no password"),
        ] {
            let error = text.parse::<Destination>().unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{text}: {error}");
        }
    }
}
