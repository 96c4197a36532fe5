//! Runs what nextest cannot: doc tests, and tests that share a machine through a static.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

use super::needs::{self, CLUSTER_MODULE, VM_MODULE};
use super::nextest::{self, Test};
use super::summary::{Counts, Summary};
use crate::sudo;

const SHARING_MODULES: [&str; 2] = ["debian_lab::k8s::", "testbeds::shared_engine::"];

/// Something that takes too long to start for each test. Its tests are all in one program.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Machine {
    /// The product tests' control plane with simulated nodes, and their shared Docker.
    SharedLabs,
    Vm,
    Cluster,
}

impl Machine {
    pub fn of(test: &Test) -> Option<Self> {
        match &test.name {
            name if needs::is_in(name, VM_MODULE) => Some(Self::Vm),
            name if needs::is_in(name, CLUSTER_MODULE) => Some(Self::Cluster),
            name if SHARING_MODULES.iter().any(|module| name.starts_with(module)) => {
                Some(Self::SharedLabs)
            }
            _ => None,
        }
    }

    pub fn step(self) -> &'static str {
        match self {
            Self::SharedLabs => "tests in shared labs",
            Self::Vm => "tests in the VM",
            Self::Cluster => "tests on a real kubelet",
        }
    }

    /// The limit for all of its tests together, in the format of timeout(1).
    fn timeout(self) -> &'static str {
        match self {
            Self::SharedLabs => "20m",
            Self::Vm | Self::Cluster => "90m",
        }
    }

    /// Runs the tests in one process. There must be at least one.
    pub fn run(
        self,
        shell: &Shell,
        tests: &[Test],
        with_sudo: bool,
        summary: &mut Summary,
    ) -> Result<()> {
        let (binary, limit) = (&tests[0].binary, self.timeout());
        let (program, prefix) = (&binary.binary_path, with_sudo.then_some(sudo::PREFIX));
        let prefix = prefix.iter().flatten();
        let _inside = shell.push_dir(&binary.cwd);
        let command =
            cmd!(shell, "env {prefix...} timeout --foreground --verbose {limit} {program}")
                .env("CARGO_MANIFEST_DIR", &binary.cwd)
                .arg(format!("--test-threads={}", nextest::lab_threads()))
                .arg("--exact")
                .args(tests.iter().map(|test| &test.name));
        run(command, Some(tests.len()), summary)
    }
}

pub fn run_docs(
    shell: &Shell,
    target: &str,
    filter: Option<&str>,
    summary: &mut Summary,
) -> Result<()> {
    let cargo =
        cmd!(shell, "cargo test --quiet --workspace --doc --no-fail-fast --target {target}");
    run(cargo.arg("--").args(filter), None, summary)
}

/// Shows the command's output, apart from that of programs with no test, and counts its results.
fn run(command: Cmd, expected: Option<usize>, summary: &mut Summary) -> Result<()> {
    let child = Command::from(command).stdout(Stdio::piped()).spawn();
    let mut child = child.context("could not start the tests")?;
    let output = child.stdout.take().context("the tests have no standard output")?;
    let mut total = Counts::default();
    for line in BufReader::new(output).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        let counts = counts(&line);
        let is_noise = matches!(&*line, "" | "running 0 tests") || line.starts_with("all doctests");
        if !is_noise && counts != Some(Counts::default()) {
            println!("{line}");
        }
        total += counts.unwrap_or_default();
    }
    summary.add(total, expected, child.wait()?.success())
}

/// Reads the line with which libtest ends a run.
fn counts(line: &str) -> Option<Counts> {
    let (_verdict, totals) = line.strip_prefix("test result: ")?.split_once(". ")?;
    let (passed, rest) = totals.split_once(" passed; ")?;
    let (failed, _) = rest.split_once(" failed;")?;
    Some(Counts { passed: passed.parse().ok()?, failed: failed.parse().ok()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_line_of_a_run_is_counted() {
        let last = "test result: FAILED. 28 passed; 2 failed; 0 ignored; 0 measured";
        assert_eq!(counts(last), Some(Counts { passed: 28, failed: 2 }));
        assert_eq!(counts("test result::tests::only_unanimous_evidence_denies ... ok"), None);
    }
}
