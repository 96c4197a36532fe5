//! A time of a file's, as the kernel gives it.

use serde::{Deserialize, Serialize};

/// A file's ctime. Unlike its other times, no copy can keep it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp {
    pub seconds: i64,
    pub nanoseconds: i64,
}
