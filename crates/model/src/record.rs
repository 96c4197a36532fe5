//! The probe's whole output.

use serde::{Deserialize, Serialize};

use crate::{Facts, Observation, Step, lifecycle::Sign};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Record {
    Hello,
    Start(Step),
    Facts(Box<Facts>),
    Saw(Box<Observation>),
    /// The step that was started has said all that it has to say.
    Done,
    /// While tracing: the named call is about to be made for the first time.
    Enter(String),
    /// While tracing: that call returned. At any time: a long step gets on.
    Leave,
    /// The walk is about to enter this tree, or has ended.
    Walking(Option<String>),
    /// A scratch file is about to get this name.
    Creating(String),
    /// The name is gone again, or never came to be.
    Removed(String),
    /// The probe listens on this TCP port, for the host to try it from outside.
    Listening(u16),
    Lifecycle(Sign),
    /// The process that was running the step ended before the step did.
    Interrupted(Interruption),
    /// The last record, with the checksum of all before it.
    End {
        checksum: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Interruption {
    /// A seccomp filter killed it.
    Filter,
    Timeout,
}
