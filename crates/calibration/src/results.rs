//! What happened and what each method said, and the file that keeps it.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use sandaudit_lab::programs;
use sandaudit_model::Status;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Answers {
    pub real: Status,
    pub audit: Status,
    pub rights: Status,
}

/// By configuration, and then by check.
#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Results(BTreeMap<String, BTreeMap<String, Answers>>);

impl Results {
    /// Where the latest results are kept, in the workspace.
    pub const FILE: &str = "crates/calibration/results.toml";

    pub fn saved() -> Result<Self> {
        let load = || {
            let text = std::fs::read_to_string(programs::workspace().join(Self::FILE))?;
            anyhow::Ok(toml::from_str(&text)?)
        };
        load().with_context(|| format!("could not load {}", Self::FILE))
    }

    /// One line for each case, so that a change is easy to review.
    pub fn to_toml(&self) -> String {
        let mut text = "# Written by `cargo xtask calibrate`.\n".to_owned();
        for (name, checks) in &self.0 {
            text += &format!("\n[{name}]\n");
            for (id, Answers { real, audit, rights }) in checks {
                text += &format!(
                    "\"{id}\" = {{ real = \"{real}\", audit = \"{audit}\", rights = \"{rights}\" }}\n"
                );
            }
        }
        text
    }

    pub(crate) fn insert(&mut self, configuration: &str, answers: BTreeMap<String, Answers>) {
        self.0.insert(configuration.to_owned(), answers);
    }

    /// Takes over the configurations of a newer run, and keeps the others.
    pub fn update(&mut self, newer: &Self) {
        self.0.extend(newer.0.clone());
    }

    /// Each configuration, check and its answers.
    pub fn cases(&self) -> impl Iterator<Item = (&str, &str, Answers)> {
        self.0.iter().flat_map(|(name, checks)| {
            checks.iter().map(move |(id, answers)| (name.as_str(), id.as_str(), *answers))
        })
    }

    /// Each false `denied` and false `accessed` of the audit's, in words.
    pub fn mistakes(&self) -> Vec<String> {
        let wrong = self.cases().filter(|(.., it)| ![it.real, Status::Unknown].contains(&it.audit));
        wrong.map(|(name, id, case)| format!("{name}: a false `{}` for {id}", case.audit)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Configuration, checks};

    #[test]
    fn the_saved_results_cover_every_check_in_every_configuration() {
        let saved = Results::saved().unwrap();
        let configurations = Configuration::all().unwrap();
        for configuration in &configurations {
            assert!(checks().all(|id| saved.0[&configuration.name].contains_key(id.as_str())));
        }
        assert_eq!(saved.cases().count(), configurations.len() * checks().count());
        assert_eq!(toml::from_str::<Results>(&saved.to_toml()).unwrap(), saved);
    }

    #[test]
    fn unknown_is_no_mistake() {
        let case = |audit| Answers { real: Status::Accessed, audit, rights: Status::Denied };
        let mut results = Results::default();
        let cases = [("a", Status::Accessed), ("b", Status::Unknown), ("c", Status::Denied)];
        results.insert("docker", cases.map(|(id, audit)| (id.to_owned(), case(audit))).into());
        assert_eq!(results.mistakes(), ["docker: a false `denied` for c"]);
    }
}
