//! Lists the tests with cargo-nextest, and runs them, each in a process of its own.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;
use xshell::{Cmd, Shell, cmd};

use super::summary::{Counts, Summary};
use super::tier::Tier;
use crate::{setup, sudo};

#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Binary {
    pub binary_id: String,
    pub binary_path: PathBuf,
    /// Its package's directory.
    pub cwd: PathBuf,
}

pub struct Test {
    pub binary: Binary,
    pub name: String,
    pub is_in_tier: bool,
}

impl Test {
    pub fn matches(&self, filter: &str) -> bool {
        format!("{}::{}", self.binary.binary_id, self.name).contains(filter)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Listing {
    rust_suites: BTreeMap<String, Suite>,
}

#[derive(Deserialize)]
struct Suite {
    #[serde(flatten)]
    binary: Binary,
    testcases: BTreeMap<String, Case>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Case {
    filter_match: FilterMatch,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case", tag = "status")]
enum FilterMatch {
    Matches,
    Mismatch,
}

pub struct Nextest<'a> {
    shell: &'a Shell,
    program: PathBuf,
    tier: Tier,
    target: &'a str,
}

impl<'a> Nextest<'a> {
    pub fn new(shell: &'a Shell, tier: Tier, target: &'a str) -> Result<Self> {
        Ok(Self { shell, program: setup::nextest(shell)?, tier, target })
    }

    /// Builds the test programs, and lists their tests.
    pub fn list(&self) -> Result<Vec<Test>> {
        let json = self.command("list").arg("--message-format=json").read()?;
        let listing: Listing =
            serde_json::from_str(&json).context("could not parse `cargo nextest list`")?;
        let tests = listing.rust_suites.into_values().flat_map(|Suite { binary, testcases }| {
            testcases.into_iter().map(move |(name, case)| Test {
                binary: binary.clone(),
                name,
                is_in_tier: case.filter_match == FilterMatch::Matches,
            })
        });
        Ok(tests.collect())
    }

    pub fn run(&self, tests: &[Test], with_sudo: bool, summary: &mut Summary) -> Result<()> {
        let report = format!("target/nextest/{}/junit.xml", self.tier);
        self.shell.remove_path(&report)?;
        let mut command = self.command("run").args(filtersets(tests));
        if self.tier != Tier::Quick {
            command = command.arg(format!("--test-threads={}", lab_threads()));
        }
        if with_sudo {
            let target = self.target.to_uppercase().replace('-', "_");
            command = command.env(format!("CARGO_TARGET_{target}_RUNNER"), sudo::PREFIX.join(" "));
        }
        // The command is left out of the error, since it names every test.
        let succeeded = command.quiet().run().is_ok();
        let junit = self.shell.read_file(&report).context("`cargo nextest run` left no report")?;
        let counts = counts(&junit).with_context(|| format!("{report} has no totals"))?;
        summary.add(counts, Some(tests.len()), succeeded)
    }

    fn command(&self, action: &str) -> Cmd<'a> {
        let Self { shell, program, target, .. } = self;
        let (profile, programs) = (self.tier.to_string(), self.tier.programs());
        cmd!(
            shell,
            "{program} nextest {action} --profile {profile} --target {target} {programs...}"
        )
    }
}

/// How many tests to run at once in labs, where much of a test's time is spent waiting.
pub fn lab_threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from) * 2
}

/// Selects exactly these tests. No character of a Rust path is special in a regular expression.
fn filtersets(tests: &[Test]) -> impl Iterator<Item = String> {
    tests.chunk_by(|a, b| a.binary.binary_id == b.binary.binary_id).map(|tests| {
        let names: Vec<&str> = tests.iter().map(|test| test.name.as_str()).collect();
        let binary = &tests[0].binary.binary_id;
        format!("--filterset=binary_id(={binary}) & test(/^({})$/)", names.join("|"))
    })
}

/// Reads the totals from the root element of a JUnit report.
fn counts(junit: &str) -> Option<Counts> {
    let (root, _) = junit.split_once("<testsuites")?.1.split_once('>')?;
    let total = |name: &str| -> Option<usize> {
        root.split_once(&format!(" {name}=\""))?.1.split_once('"')?.0.parse().ok()
    };
    let failed = total("failures")? + total("errors")?;
    let passed = total("tests")?.checked_sub(failed + total("skipped").unwrap_or(0))?;
    Some(Counts { passed, failed })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_that_crashed_counts_as_failed() {
        let junit = r#"<?xml version="1.0"?><testsuites name="run" tests="7" failures="2" errors="1">
            <testsuite name="a" tests="1" failures="0" errors="0">"#;
        assert_eq!(counts(junit), Some(Counts { passed: 4, failed: 3 }));
        assert_eq!(counts("<testsuites>"), None);
    }
}
