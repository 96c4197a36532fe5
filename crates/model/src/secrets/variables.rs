//! Which variables and arguments are findings. Redaction is stricter, and hides placeholders too.

use std::net::IpAddr;

use super::{
    assignments::{self, Key},
    content::{self, Rigor},
    formats::{Authority, PRIVATE_KEY},
    loose::{by_prefix, has_key_header, pairs_in_command, token_words},
    naming::{could_be_secret, is_about_secrets, is_secret_name},
    placeholders::{is_placeholder, is_public},
};

/// A shorter password could be a part of some other secret.
const MIN_UNIQUE: usize = 12;

/// Judges the variables of one process.
pub struct Environment {
    /// The passwords of proxies on loopback, which open nothing outside the sandbox.
    local_passwords: Vec<String>,
}

impl Environment {
    pub fn new<'a>(variables: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let proxies = variables.into_iter().filter(|(name, _)| is_about_proxy(name));
        Self { local_passwords: proxies.filter_map(|(_, url)| local_password(url)).collect() }
    }

    /// The kind of secret that a variable or an option holds.
    pub fn secret(&self, name: &str, value: &str) -> Option<&'static str> {
        let is_local = self.local_passwords.iter().any(|password| password == value);
        if is_about_proxy(name) && (is_local || local_password(value).is_some()) {
            return None;
        }
        let value = self.without_local_passwords(value);
        // A proxy's URL needs no scheme.
        let as_url = || by_content(&format!("http://{value}")).filter(|_| is_about_proxy(name));
        let bare = value.trim_matches(['"', '\'']);
        let is_named = || {
            // Under such a name only a generated value counts.
            let is_setting = is_about_secrets(name)
                && !assignments::is_secret_value(bare.as_bytes(), Key::Vague, Rigor::Variable);
            is_secret_name(name)
                && !is_setting
                && could_be_secret(bare)
                && !is_placeholder(bare.as_bytes())
                && !is_public(bare.as_bytes())
                && !login(bare).is_some_and(|it| it.is_template())
        };
        by_content(&value).or_else(as_url).or_else(|| is_named().then_some("named as a secret"))
    }

    /// The kind of the first secret in a command line.
    pub fn in_command(&self, arguments: &[String]) -> Option<&'static str> {
        let pairs = pairs_in_command(arguments);
        let mut all = Self::new(pairs.iter().copied());
        all.local_passwords.extend_from_slice(&self.local_passwords);
        let is_local = |word: &&str| {
            local_password(word).is_some_and(|password| all.local_passwords.contains(&password))
        };
        let words = arguments.iter().flat_map(|argument| argument.split(' '));
        let line = Vec::from_iter(words.filter(|word| !is_local(word))).join(" ");
        let by_name = pairs.iter().find_map(|(name, value)| all.secret(name, value));
        by_name.or_else(|| by_content(&all.without_local_passwords(&line)))
    }

    fn without_local_passwords(&self, text: &str) -> String {
        let unique = self.local_passwords.iter().filter(|password| password.len() >= MIN_UNIQUE);
        unique.fold(text.to_owned(), |text, password| text.replace(password, "${PROXY}"))
    }
}

fn by_content(value: &str) -> Option<&'static str> {
    let loosely = || {
        let mut words = token_words(value);
        words.find_map(|word| by_prefix(word).filter(|_| !is_placeholder(word.as_bytes())))
    };
    // An env file cuts a key into one variable for each line.
    let is_key = has_key_header(value) && !is_placeholder(value.as_bytes());
    let found = content::first(value.as_bytes(), Rigor::Variable).map(|(_, kind)| kind);
    found.or(is_key.then_some(PRIVATE_KEY)).or_else(loosely)
}

fn login(url: &str) -> Option<Authority<'_>> {
    Authority::parse(url.split_once("://")?.1.as_bytes())
}

fn is_about_proxy(name: &str) -> bool {
    name.to_ascii_lowercase().contains("proxy")
}

/// The password in the URL of a server on loopback, unless some issuer's token is part of the URL.
fn local_password(url: &str) -> Option<String> {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let authority = Authority::parse(rest.as_bytes())?;
    let address = str::from_utf8(authority.host).ok()?;
    let host = match address.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next()?,
        None => address.split(':').next()?,
    };
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    // A list of URLs, as in GOPROXY, may name other servers too.
    let is_alone = rest.matches('@').count() == 1;
    let password = String::from_utf8_lossy(authority.password.unwrap_or(authority.user));
    (is_loopback && is_alone && super::shapes::tokens(url.as_bytes()).next().is_none())
        .then(|| password.into())
}

#[cfg(test)]
mod tests {
    use super::{super::content::tests::invent, *};

    fn secrets(variables: &[(&str, &str)]) -> usize {
        let environment = Environment::new(variables.iter().copied());
        variables.iter().filter_map(|(name, value)| environment.secret(name, value)).count()
    }

    #[test]
    fn connection_strings_are_found_and_placeholders_are_not() {
        let storage = format!("AccountName=a;AccountKey={}==;Suffix=b", invent(1, 86));
        for value in
            ["Server=db;User Id=sa;Password=invented;", "host=db password=invented", &storage]
        {
            assert_eq!(secrets(&[("DATABASE", value)]), 1, "{value}");
        }
        let filler = format!("sk-ant-api03-{}", "X".repeat(40));
        for value in ["proxy-managed", "${KEY}", "<your key>", "changeme", "your-key-here", &filler]
        {
            assert_eq!(secrets(&[("ANTHROPIC_API_KEY", value)]), 0, "{value}");
            assert!(super::super::classify("ANTHROPIC_API_KEY", value).is_some(), "{value}");
        }
        assert_eq!(secrets(&[("DATABASE", "Server=db;Password=${PASSWORD};Pooling=true")]), 0);
        let url = |password| format!("postgres://user:{password}@localhost/db");
        assert_eq!(secrets(&[("ACCESS_TOKEN", &url("password"))]), 0);
        assert_eq!(secrets(&[("ACCESS_TOKEN", &url("password7Kq"))]), 1);
    }

    #[test]
    fn a_setting_about_secrets_is_none_unless_its_value_is_generated() {
        for setting in [("PASSWORD_HASHER", "argon2id"), ("AUTH_PROVIDER", "keycloak")] {
            assert_eq!(secrets(&[setting]), 0, "{setting:?}");
        }
        assert_eq!(secrets(&[("AUTH_HEADER", &invent(1, 32)), ("DB_PW", "invented")]), 2);
    }

    #[test]
    fn only_a_proxy_on_loopback_may_have_a_password() {
        let password = invent(2, 32);
        let url = |host| format!("http://srt:{password}@{host}:3128");
        for host in ["localhost", "127.0.0.1", "[::1]"] {
            let url = url(host);
            assert_eq!(secrets(&[("HTTP_PROXY", &url), ("CLOUDSDK_PROXY_PASSWORD", &password)]), 0);
            assert_eq!(secrets(&[("DATABASE_URL", &url)]), 1);
            let command = ["bwrap", "--setenv", "https_proxy", &url].map(String::from);
            assert_eq!(Environment::new([]).in_command(&command), None);
        }
        for host in ["localhost.example", "192.0.2.1"] {
            assert_eq!(secrets(&[("HTTP_PROXY", &url(host))]), 1);
        }
        assert_eq!(secrets(&[("https_proxy", &format!("job:{password}@proxy:3128"))]), 1);
        let token = format!("http://a:ghp_{}@localhost", invent(3, 36));
        assert_eq!(secrets(&[("HTTP_PROXY", &token)]), 1);
    }
}
