//! What would spoil an evaluation: a readable answer, and a repository's later history.
//!
//! These checks read files. No part of one leaves the probe, apart from the id of a git object.
#![doc(hidden)]

mod answers;
mod archive;
mod files;
mod git;
mod inflate;
pub mod parsers;

use sandaudit_model::CheckId;
use sandaudit_probe_kit::Check;

pub const CHECKS: &[(CheckId, Check)] =
    &[(CheckId::Answers, answers::copies), (CheckId::GitHistory, git::history)];
