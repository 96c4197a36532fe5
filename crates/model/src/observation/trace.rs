//! The system call, errno and path behind an observation.

use serde::{Deserialize, Serialize};

/// Enough to repeat an observation by hand.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trace {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub errno: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// The address that a token was aimed at. It is for the host, and no report shows it.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peer: Option<std::net::IpAddr>,
    /// The proxy that refused the near misses. This too is only for the host.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proxy: Option<Box<std::net::SocketAddr>>,
    /// Set if this is about an item of the inventory.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<Box<crate::Mark>>,
    /// A piece of a memo. The observation only carries it, and belongs to no check.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memo: Option<Box<str>>,
    pub detail: String,
}

impl Trace {
    pub fn saying(detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..Self::default() }
    }
}
