//! What one sandaudit says to another over `ssh`. Releases of the same version must agree on it.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::{Error, Notice, Policy, options::Options};

pub const SUBCOMMAND: &str = "far-side";

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub order: Order,
    pub kind: String,
    pub arguments: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub debug: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub record: bool,
}

/// All that an audit is asked to do, apart from its target.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    #[serde(rename = "arguments")]
    pub options: Options,
    pub policy: Policy,
    pub today: Date,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Notice(Notice),
    /// One line of the JSON report.
    Report(String),
    /// One line of the recording.
    Recording(String),
    Failure(Error),
    /// One line of the log of commands.
    Debug(String),
}
