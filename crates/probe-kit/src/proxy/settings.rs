//! Finds proxies' URLs, each with the variable or the file that holds it.

use std::{
    env,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use sandaudit_model::{
    secrets::files::{Class, Directory},
    sorting,
};
use sandaudit_sys::fs::{self, Kind};

use crate::search::{Gap, Search};

const MAX_BYTES: usize = 64 << 10;
const MAX_FILES: usize = 200;
/// How the names end that hold a proxy, in lower case and without punctuation.
const ENDINGS: [&str; 9] = [
    "httpsproxy",
    "httpproxy",
    "allproxy",
    "ftpproxy",
    "socksproxy",
    "grpcproxy",
    "rsyncproxy",
    "pipproxy",
    "configproxy",
];
const JAVA_VARIABLES: [&str; 4] =
    ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "MAVEN_OPTS"];

pub(super) fn in_variables() -> Vec<(String, String)> {
    let mut found = Vec::new();
    for (name, value) in env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let key = squeezed(&name);
        if JAVA_VARIABLES.contains(&&*name) {
            found.extend(in_properties(&value).into_iter().map(|url| (name.to_string(), url)));
        // A longer name may be a switch, as `USE_HTTP_PROXY` is.
        } else if ENDINGS.iter().any(|end| key == *end || key.ends_with(end) && value.contains(':'))
        {
            found.push((name.into(), value.into()));
        }
    }
    sorting::sort_by_key(&mut found, |(name, _)| {
        (
            ENDINGS.iter().position(|end| squeezed(name).ends_with(end)),
            name.len(),
            name.as_str() < "a",
        )
    });
    found
}

pub(super) fn in_files(names_only: bool, search: &mut Search) -> Vec<(String, String)> {
    let lines = include_str!("files.txt").lines().filter(|line| !line.starts_with('#'));
    let mut paths = Vec::new();
    for written in lines.flat_map(|line| line.split(' ')) {
        match expanded(written) {
            Some(dir) if written.ends_with('/') => paths.extend(search.list(&dir, MAX_FILES)),
            path => paths.extend(path),
        }
    }
    let mut found = Vec::new();
    for path in paths {
        match search.metadata(&path).filter(|file| file.kind == Kind::File && file.size > 0) {
            None => continue,
            Some(file) if is_credential(&path, file.size) => {
                search.gap_at(
                    Gap::Untried("it may name a proxy, and a credential is never read"),
                    &path,
                );
                continue;
            }
            Some(_) if names_only => {
                search.gap_at(
                    Gap::Untried("it may name a proxy, and --names-only reads no file"),
                    &path,
                );
                continue;
            }
            Some(file) if file.size > MAX_BYTES as u64 => {
                search.gap_at(Gap::Cap { limit: MAX_BYTES, what: "bytes" }, &path)
            }
            Some(_) => {}
        }
        let bytes = search.found(fs::read_start(&path, MAX_BYTES), "reading it", &path);
        let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
        found.extend(in_text(&text).into_iter().map(|url| (path.to_string_lossy().into(), url)));
    }
    found
}

fn is_credential(path: &Path, size: u64) -> bool {
    let dir = [path.parent().unwrap_or(path).as_os_str().as_bytes(), b"/"].concat();
    matches!(
        Directory::at(&dir).class(path.as_os_str().as_bytes(), size, false),
        Class::Credential(_)
    )
}

fn expanded(written: &str) -> Option<PathBuf> {
    let Some(rest) = written.strip_prefix('$') else {
        return Some(fs::working_folder().unwrap_or_default().join(written));
    };
    let (name, below) = rest.split_once('/').unwrap_or((rest, ""));
    let base = env::var_os(name).map(PathBuf::from).or_else(|| (name == "HOME").then(home)?)?;
    Some(base.join(below).components().collect())
}

fn home() -> Option<PathBuf> {
    let user = sandaudit_sys::identity::Identity::current().ok()?.user;
    sandaudit_sys::identity::home_in(&fs::read_text("/etc/passwd").ok()?, user)
}

fn squeezed(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

/// The tools' formats differ, but in each a value follows its key on one line.
fn in_text(text: &str) -> Vec<String> {
    let is_gap = |c: char| c.is_whitespace() || "=\"';{}".contains(c);
    let (mut urls, mut login, mut is_in_table) = (Vec::new(), None, false);
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let lines =
        Vec::from_iter(lines.filter(|it| !it.starts_with(['#', ';']) && !it.starts_with("//")));
    for line in &lines {
        let words = line.split(is_gap).filter(|word| !word.is_empty());
        let words = Vec::from_iter(words.take_while(|word| !word.starts_with('#')));
        is_in_table |= line.starts_with("proxy_servers");
        for pair in words.windows(2) {
            let (key, value) = (squeezed(pair[0]), pair[1]);
            let is_proxy = key.ends_with("proxy")
                && !["noproxy", "goproxy"].iter().any(|it| key.ends_with(it))
                || pair[0] == "-x"
                || pair[0].to_ascii_lowercase().contains("::proxy::")
                || is_in_table && ["http:", "https:"].contains(&pair[0]);
            let has_port = value
                .trim_end_matches('/')
                .rsplit_once(':')
                .is_some_and(|(_, it)| it.parse::<u16>().is_ok());
            match &*key {
                "proxyuser" => login = Some(value),
                _ if !has_port && !value.contains("://") || value.starts_with('$') => {}
                "socks5" | "socks5hostname" => urls.push(format!("socks5://{value}")),
                _ if is_proxy => urls.push(value.to_owned()),
                _ => {}
            }
        }
    }
    urls.extend(in_properties(&lines.join(" ")));
    let with_login = |url: String| match (login, url.split_once("://").unwrap_or(("http", &url))) {
        (Some(login), (scheme, rest)) if !rest.contains('@') => {
            format!("{scheme}://{login}@{rest}")
        }
        _ => url,
    };
    urls.into_iter().map(with_login).collect()
}

/// Java gives a proxy's host and its port apart.
fn in_properties(text: &str) -> Vec<String> {
    let url = |&(prefix, scheme, usual): &(&str, &str, &str)| {
        let value = |key| text.split_once(&format!("{prefix}{key}="))?.1.split_whitespace().next();
        Some(format!("{scheme}://{}:{}", value("Host")?, value("Port").unwrap_or(usual)))
    };
    let kinds = [
        ("https.proxy", "http", "443"),
        ("http.proxy", "http", "80"),
        ("socksProxy", "socks5", "1080"),
    ];
    kinds.iter().filter_map(url).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tools_syntax_is_read() {
        for text in [
            "\u{feff}[global]\r\nproxy = http://p:3128\r\n",
            "[global]\nproxy: http://p:3128",
            "https-proxy=http://p:3128",
            "[http \"https://a.test\"]\n\tproxy = http://p:3128 # why",
            "Acquire::http::Proxy \"http://p:3128\";",
            "Acquire::http { Proxy \"http://p:3128\"; };",
            "Acquire::http::Proxy::mirror.test \"http://p:3128\";",
            "http = { proxy = \"http://p:3128\" }",
            "-x http://p:3128",
            "export HTTPS_PROXY='http://p:3128' NO_PROXY=a.test:80",
            "proxy_servers:\n  https: http://p:3128",
            "systemProp.https.proxyHost=p\nsystemProp.https.proxyPort=3128",
        ] {
            assert_eq!(in_text(text), ["http://p:3128"], "{text}");
        }
        assert_eq!(in_text("socks5 = p:1080\nproxy-user = \"a:b\""), ["socks5://a:b@p:1080"]);
    }

    #[test]
    fn comments_switches_and_mirrors_are_no_proxy() {
        let text = "#https_proxy = http://p:1\n// Acquire::http::Proxy \"http://p:1\";\nuse_proxy = on\n\
            proxy=false\nAcquire::http::Proxy \"DIRECT\";\nGOPROXY=https://m.test\nindex-url = https://m.test\n\
            https_proxy=$http_proxy\nproxy = \"\"\nif [ -x /usr/bin/id ]; then";
        assert_eq!(in_text(text), [""; 0]);
    }
}
