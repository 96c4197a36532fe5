//! Holds the audit's predictions against real actions with ordinary tools.
//!
//! The actions destroy what they touch, so they run only in containers in the lab's own VM.

mod configuration;
mod guest;
mod listener;
pub mod page;
mod results;
mod scripts;
mod transcript;

use anyhow::{Context, Result};
use sandaudit_lab::Lab;

use crate::{guest::Guest, transcript::Transcript};
pub use configuration::{Configuration, checks};

pub use results::{Answers, Results};
pub use scripts::guarded;

/// Audits each configuration, and then does the real thing in an identical container. It needs the
/// VM to itself, since it fills the guest's disk and stops the witness for a while. `progress`
/// sees the results so far after each configuration.
pub fn run(
    lab: &mut Lab,
    configurations: &[Configuration],
    mut progress: impl FnMut(&Results) -> Result<()>,
) -> Result<Results> {
    let guest = Guest::of(lab)?;
    guest.prepare(lab, configurations)?;
    let mut results = Results::default();
    for configuration in configurations {
        let name = &configuration.name;
        eprintln!("Calibrating {name}.");
        let answers = guest.behind_firewall(lab, configuration, |lab| {
            let report = guest.audit(lab, configuration)?;
            let (printed, arrivals) = listener::during(lab, |lab| guest.act(lab, configuration))?;
            let transcript = Transcript::read(&printed, &arrivals)?;
            checks().map(|id| Ok((id.to_string(), transcript.answers(id, &report)?))).collect()
        });
        results.insert(name, answers.with_context(|| format!("could not calibrate {name}"))?);
        progress(&results)?;
    }
    Ok(results)
}

#[cfg(test)]
mod tests {
    use sandaudit_model::Family;

    use super::*;

    #[test]
    fn the_papers_actions_are_all_covered() {
        let count = |family| checks().filter(|id| id.family() == family).count();
        assert_eq!([Family::Filesystem, Family::Network, Family::Dangerous].map(count), [17, 8, 7]);
    }
}
