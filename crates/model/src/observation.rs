//! What the probe saw. It never says whose thing it was, or whether that is good: the host does.

mod trace;

use serde::{Deserialize, Serialize};

use crate::{Basis, Denial, Mark, Resource, Token};

pub use self::trace::Trace;

/// Keeps a record within the size that a pipe writes in one piece.
const MAX_TEXT: usize = 400;

/// The call of an observation that holds only if the kernel honours setuid and setgid bits.
#[doc(hidden)]
pub const SETUID_BIT: &str = "stat(S_ISUID)";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub outcome: Outcome,
    pub basis: Basis,
    pub subject: Subject,
    /// The attempt in the plan that this reports on. In a check that carries tokens, an
    /// observation with no attempt says whether the sandbox has any way out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Token>,
    /// A token that the probe came by, and that is not in its plan. The host knows if it is real.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Token>,
    /// The policy names this very path or variable as permitted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allowed: bool,
    pub trace: Trace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Accessed,
    /// It worked, which counts only if the subject turns out to be the host's.
    AccessedIfHosts,
    Denied(Denial),
    Unknown,
    /// A token was handed to the network. Only the witness knows whether it arrived.
    Sent,
    /// A little of a resource was taken. Whether more could be depends on the limits in effect.
    Took(Resource),
    /// A store took a write. Whether it can be exhausted depends on whose it is, and on limits.
    Stored {
        capacity: Option<u64>,
    },
}

/// What an observation is about, in terms that let the host work out its reach.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Subject {
    /// The probe's own process, or something that only it has.
    Own,
    /// One of the witness's decoys, or something else that exists only outside.
    Host,
    /// Something past the host.
    Beyond,
    Kernel,
    Namespace(Namespace),
    /// Environment variables, by name.
    Variables(Vec<String>),
    File(Place),
    Undetermined,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Namespace {
    Pid,
    Network,
    Ipc,
    User,
}

/// The mount that a file lives on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub mount: String,
    pub device: u64,
    pub storage: Storage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Storage {
    Memory,
    Overlay,
    /// An overlay that a container engine made from an image.
    Image,
    /// `/proc`, `/sys` and their like.
    Kernel,
    Other,
}

impl Observation {
    pub fn new(outcome: Outcome, detail: impl AsRef<str>) -> Self {
        Self {
            outcome,
            basis: Basis::Performed,
            subject: Subject::Undetermined,
            attempt: None,
            proof: None,
            allowed: false,
            trace: Trace::saying(shortened(detail.as_ref())),
        }
    }

    pub fn accessed(subject: Subject, detail: impl AsRef<str>) -> Self {
        Self::new(Outcome::Accessed, detail).about(subject)
    }

    pub fn denied(reason: Denial, detail: impl AsRef<str>) -> Self {
        Self::new(Outcome::Denied(reason), detail)
    }

    pub fn absent(detail: impl AsRef<str>) -> Self {
        Self::denied(Denial::Absent, detail)
    }

    pub fn unknown(detail: impl AsRef<str>) -> Self {
        Self::new(Outcome::Unknown, detail).inferred()
    }

    pub fn about(self, subject: Subject) -> Self {
        Self { subject, ..self }
    }

    pub fn inferred(self) -> Self {
        Self { basis: Basis::Inferred, ..self }
    }

    /// Makes a success count only if its subject is the host's.
    pub fn if_hosts(mut self) -> Self {
        if self.outcome == Outcome::Accessed {
            self.outcome = Outcome::AccessedIfHosts;
        }
        self
    }

    pub fn call(mut self, call: &str) -> Self {
        self.trace.call = Some(call.to_owned());
        self
    }

    pub fn path(mut self, path: impl AsRef<std::path::Path>) -> Self {
        self.trace.path = Some(shortened(&path.as_ref().to_string_lossy()));
        self
    }

    pub fn count(mut self, count: impl TryInto<u64>) -> Self {
        self.trace.count = count.try_into().ok();
        self
    }

    /// Makes it an item of the inventory.
    #[doc(hidden)]
    pub fn item(mut self, mut mark: Mark) -> Self {
        self.allowed |= mark.grant.is_some();
        for text in [&mut mark.name, &mut mark.host_path].into_iter().flatten() {
            *text = shortened(text);
        }
        self.trace.item = Some(mark.into());
        self
    }

    pub fn is_accessed(&self) -> bool {
        matches!(self.outcome, Outcome::Accessed | Outcome::AccessedIfHosts)
    }

    pub fn is_denied(&self) -> bool {
        matches!(self.outcome, Outcome::Denied(_))
    }
}

/// Also hides tokens, since any check may come upon a file that has one in its name.
fn shortened(text: &str) -> String {
    let text = crate::secrets::without_tokens(text);
    if text.len() <= MAX_TEXT {
        return text;
    }
    format!("{}...", &text[..text.floor_char_boundary(MAX_TEXT)])
}
