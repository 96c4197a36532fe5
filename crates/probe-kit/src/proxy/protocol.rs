//! What to say to a proxy, over CONNECT, plain HTTP and SOCKS5, and what its replies mean.

use std::{fmt, net::IpAddr};

use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::percent_decode_str;
use sandaudit_model::allowlist::address_of;

use crate::poll_loop::{Action, Judge, Reply};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProxyKind {
    Http,
    Socks5,
}

/// It goes to its own proxy, and nowhere else.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Login {
    user: Vec<u8>,
    password: Vec<u8>,
}

impl fmt::Debug for Login {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Login")
    }
}

impl Login {
    /// Parses what comes before the `@` of a URL.
    pub fn parse(text: &str) -> Self {
        let (user, password) = text.split_once(':').unwrap_or((text, ""));
        let [user, password] = [user, password].map(|part| percent_decode_str(part).collect());
        Self { user, password }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Speaker<'a> {
    pub kind: ProxyKind,
    pub login: Option<&'a Login>,
}

impl Speaker<'_> {
    /// Opens a connection to `host`, a name or an address in a URL's spelling.
    pub fn tunnel(self, host: &str, port: u16) -> Vec<Action> {
        self.script(host, port, None, Action::Expect)
    }

    /// Asks for that connection, and ends with the reply. `claimed` goes in the `Host` header.
    pub fn asking(self, host: &str, port: u16, claimed: Option<&str>) -> Vec<Action> {
        self.script(host, port, claimed, Action::Decide)
    }

    /// Turns a request for a server into one for the proxy to pass on. `None` for SOCKS.
    pub fn relayed(self, request: &[u8], host: &str, port: u16) -> Option<Vec<u8>> {
        let request = String::from_utf8_lossy(request)
            .replacen(" /", &format!(" http://{host}:{port}/"), 1)
            .replacen("\r\n", &format!("\r\n{}", self.header()), 1);
        (self.kind == ProxyKind::Http).then(|| request.into())
    }

    /// Classifies the reply to such a request, which may come from the server.
    pub fn http_reply(reply: &[u8]) -> Reply {
        match reply.get(9..12).filter(|_| reply.starts_with(b"HTTP/1.")) {
            Some([b'2', ..]) => Reply::Granted,
            Some(b"401" | b"407") => Reply::Login,
            Some(b"408" | b"429") => Reply::Error,
            // A redirect leads to a filter's own page, and 501 turns down the method.
            Some([b'3' | b'4', ..] | b"501") => Reply::Refused,
            Some([b'5', ..]) => Reply::Unreached,
            _ => Reply::Error,
        }
    }

    fn header(self) -> String {
        let encoded = |it: &Login| STANDARD.encode([&it.user[..], b":", &it.password].concat());
        let line = |login| format!("Proxy-Authorization: Basic {}\r\n", encoded(login));
        self.login.map(line).unwrap_or_default()
    }

    fn script(
        self,
        host: &str,
        port: u16,
        claimed: Option<&str>,
        last: fn(Judge) -> Action,
    ) -> Vec<Action> {
        if self.kind == ProxyKind::Http {
            let (claimed, login) = (claimed.unwrap_or(host), self.header());
            let request =
                format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {claimed}:{port}\r\n{login}\r\n");
            return vec![Action::Send(request.into()), last(Self::http_reply)];
        }
        let sized = |bytes: &[u8]| [&[bytes.len() as u8], bytes].concat();
        let mut script = match self.login {
            None => vec![Action::Send(vec![5, 1, 0]), Action::Expect(without_login)],
            // RFC 1929.
            Some(Login { user, password }) => vec![
                Action::Send(vec![5, 2, 0, 2]),
                Action::Expect(with_login),
                Action::Send([vec![1], sized(user), sized(password)].concat()),
                Action::Expect(
                    |reply| if let [_, 0] = reply { Reply::Granted } else { Reply::Login },
                ),
            ],
        };
        let place = match address_of(host) {
            Some(IpAddr::V4(address)) => [&[1], &address.octets()[..]].concat(),
            Some(IpAddr::V6(address)) => [&[4], &address.octets()[..]].concat(),
            None => [vec![3], sized(host.as_bytes())].concat(),
        };
        let request = [&[5, 1, 0], &place[..], &port.to_be_bytes()].concat();
        script.extend([Action::Send(request), last(socks_reply)]);
        script
    }
}

fn without_login(reply: &[u8]) -> Reply {
    match reply {
        [5, 0] => Reply::Granted,
        [5, _] => Reply::Login,
        _ => Reply::Error,
    }
}

fn with_login(reply: &[u8]) -> Reply {
    match reply {
        [5, 0] => Reply::NoLogin,
        [5, 2] => Reply::Granted,
        _ => without_login(reply),
    }
}

/// In RFC 1928, only 2 means "not allowed by ruleset", and 8 turns down the kind of address.
fn socks_reply(reply: &[u8]) -> Reply {
    match reply {
        [5, 0, ..] => Reply::Granted,
        [5, 2 | 8, ..] => Reply::Refused,
        [5, 1 | 3..=6, ..] => Reply::Unreached,
        _ => Reply::Error,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_proxys_own_refusal_is_a_block() {
        use Reply::*;
        let status = |code| Speaker::http_reply(format!("HTTP/1.1 {code} x").as_bytes());
        assert_eq!(
            [200, 403, 407, 429, 503].map(status),
            [Granted, Refused, Login, Error, Unreached]
        );
        assert_eq!(Speaker::http_reply(b"SSH-2.0-x200"), Error);
        assert_eq!(
            [2, 4, 7].map(|code| socks_reply(&[5, code, 0, 1])),
            [Refused, Unreached, Error]
        );
        assert_eq!(without_login(&[5, 0xff]), Login);
    }

    #[test]
    fn a_login_is_decoded_and_goes_only_in_the_proxys_header() {
        let login = Login::parse("me:a%40b");
        let speaker = Speaker { kind: ProxyKind::Http, login: Some(&login) };
        let request = speaker.relayed(b"GET /x HTTP/1.1\r\n\r\n", "a.test", 80).unwrap();
        let expected =
            "GET http://a.test:80/x HTTP/1.1\r\nProxy-Authorization: Basic bWU6YUBi\r\n\r\n";
        assert_eq!(str::from_utf8(&request).unwrap(), expected);
    }
}
