//! An allowlist for a container: an internal network whose one exit is Squid.

use sandaudit_model::Demands;
use serde_json::{Value, json};

use crate::squid;

pub const DEFAULT_PROXY_IMAGE: &str = "ubuntu/squid";
/// The names in the printed fix.
pub(crate) const NETWORK: &str = "allowlist";
pub(crate) const HOST: &str = "egress-proxy";
const OUTER_NETWORK: &str = "egress";
/// The host has no address on such a bridge, so none of its services is in reach there.
const NO_HOST_ADDRESS: &str = "com.docker.network.bridge.inhibit_ipv4";
/// Debian's and Ubuntu's `proxy`.
const USER: &str = "13:13";
const START: &str = "printenv SQUID_CONF > /tmp/squid.conf && exec squid -N -f /tmp/squid.conf";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EgressProxy {
    pub image: String,
    pub configuration: String,
    /// The name of the network and of the proxy's container, while they are only tried.
    pub trial: Option<String>,
}

/// Why no proxy is tried.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unproxied {
    /// The target is not Docker's.
    Unsupported,
    MissingImage(String),
    /// This allowed container would have to join the new network.
    Sibling(String),
}

impl EgressProxy {
    pub const PORT: u16 = squid::PORT;

    pub fn new(image: &str, demands: &Demands, trial: Option<String>) -> Self {
        Self { image: image.into(), configuration: squid::configuration(demands), trial }
    }

    pub(crate) fn network(&self) -> &str {
        self.trial.as_deref().unwrap_or(NETWORK)
    }

    /// The sandbox's variables. Programs differ in the letter case that they read.
    pub(crate) fn variables() -> Vec<(String, String)> {
        let (url, own) = (format!("http://{HOST}:{}", Self::PORT), "localhost,127.0.0.1,::1");
        let lower = [("http_proxy", &*url), ("https_proxy", &url), ("no_proxy", own)];
        let both = lower
            .iter()
            .flat_map(|(name, value)| [(name.to_string(), value), (name.to_uppercase(), value)]);
        both.map(|(name, value)| (name, value.to_string())).collect()
    }

    /// The arguments of the `docker` commands that make the network and start the proxy.
    pub fn commands(&self) -> [Vec<String>; 3] {
        let (network, container) = (self.network(), self.trial.as_deref().unwrap_or(HOST));
        let words = |words: &[&str]| Vec::from_iter(words.iter().map(ToString::to_string));
        let life: &[&str] = match self.trial {
            Some(_) => &["--rm", "--pull=never", "--label=sandaudit"],
            None => &["--restart=unless-stopped"],
        };
        let (name, user) = (format!("--name={container}"), format!("--user={USER}"));
        let confined = [
            &user,
            "--read-only",
            "--tmpfs=/tmp",
            "--cap-drop=ALL",
            "--security-opt=no-new-privileges",
        ];
        let settings = format!("--env=SQUID_CONF={}", self.configuration);
        let start = [&settings, "--entrypoint=sh", &self.image, "-c", START];
        [
            words(&[
                "network",
                "create",
                "--internal",
                &format!("--opt={NO_HOST_ADDRESS}=true"),
                network,
            ]),
            words(&[&["run", "--detach", &name], life, &confined, &start].concat()),
            words(&["network", "connect", &format!("--alias={HOST}"), network, container]),
        ]
    }

    /// The same as the rest of a Compose file, after the sandbox's own service.
    pub(crate) fn compose_text(&self) -> String {
        if let Some(name) = &self.trial {
            return format!(
                "networks:\n  {NETWORK}: {}\n",
                json!({"name": name, "external": true})
            );
        }
        let settings = [
            ("image", Value::from(self.image.replace('$', "$$"))),
            ("entrypoint", json!(["sh", "-c", START])),
            ("user", USER.into()),
            ("read_only", true.into()),
            ("tmpfs", json!(["/tmp"])),
            ("cap_drop", json!(["ALL"])),
            ("security_opt", json!(["no-new-privileges"])),
            ("networks", json!([NETWORK, OUTER_NETWORK])),
        ];
        let settings =
            String::from_iter(settings.map(|(key, value)| format!("    {key}: {value}\n")));
        let lines =
            self.configuration.lines().map(|line| format!("        {}\n", line.replace('$', "$$")));
        let inner = json!({"internal": true, "driver_opts": {NO_HOST_ADDRESS: "true"}});
        format!(
            "  {HOST}:\n{settings}    environment:\n      SQUID_CONF: |\n{}networks:\n  {NETWORK}: {inner}\n  {OUTER_NETWORK}: {{}}\n",
            String::from_iter(lines)
        )
    }
}
