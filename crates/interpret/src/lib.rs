//! Decides what is true of a sandbox, from a [`Recording`] alone. Nothing here does I/O, reads the
//! clock or knows which target was audited.
//!
//! This crate is internal to sandaudit. Programs use the `sandaudit` crate.
#![doc(hidden)]

mod advisories;
mod aliases;
mod allowlist;
mod egress;
mod elsewhere;
mod evidence;
mod gvisor;
mod host;
mod inventory;
mod kernel;
mod limits;
mod links;
mod notes;
mod observations;
mod output;
pub mod parsers;
mod preconditions;
mod public;
mod reach;
mod recording;
mod redaction;
#[cfg(test)]
mod tests;
mod unseen;
mod vsock;

pub use evidence::adding;
pub use recording::{LimitTest, Receipt, Receipts, Recording, Remote};
use sandaudit_model::{CheckId, CheckResult, Item, ScenarioResult};

#[derive(Clone, Debug)]
pub struct Interpretation {
    /// One for each check that was asked for, in the catalogue's order.
    pub results: Vec<CheckResult>,
    pub scenarios: Vec<ScenarioResult>,
    pub inventory: Vec<Item>,
    pub notes: Vec<String>,
}

pub fn interpret(recording: &Recording) -> Interpretation {
    let result = |id: CheckId| match recording.lifecycle.get(&id) {
        _ if id.is_advisory() => recording.advisory_result(id),
        _ if id == CheckId::Output => evidence::fold(id, vec![recording.output()]),
        Some(evidence) => evidence::fold(id, evidence.clone()),
        None => recording.result(id, recording.observations.get(&id).map_or(&[], Vec::as_slice)),
    };
    let checks = CheckId::ALL.iter().filter(|id| recording.checks.contains(id));
    let results: Vec<CheckResult> = checks.copied().map(result).collect();
    Interpretation {
        notes: recording.notes_on(&results),
        scenarios: recording.scenarios(),
        inventory: recording.inventory(),
        results,
    }
}
