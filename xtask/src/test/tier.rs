//! The tiers, and the toolchain that each needs.

use std::env;

use anyhow::Result;
use sandaudit_lab::programs;

use crate::probe;

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Flags {
    /// Run the lints and the tests that need no lab and no root
    #[arg(long)]
    quick: bool,
    /// Run everything: soak tests, every VM test, the API guard, and all of --cluster and --release
    #[arg(long)]
    full: bool,
    /// Run only the tests on a real Kubernetes node
    #[arg(long)]
    cluster: bool,
    /// Run only the checks for a release: both archives, `cargo install`, an aarch64 machine, SELinux and calibration
    #[arg(long)]
    release: bool,
}

impl Flags {
    pub fn tier(&self) -> Tier {
        match self {
            Self { quick: true, .. } => Tier::Quick,
            Self { full: true, .. } => Tier::Full,
            Self { cluster: true, .. } => Tier::Cluster,
            Self { release: true, .. } => Tier::Release,
            _ => Tier::Default,
        }
    }
}

/// Displayed as the name of its nextest profile.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Tier {
    Quick,
    Default,
    Full,
    Cluster,
    Release,
}

impl Tier {
    pub fn command(self) -> String {
        match self {
            Self::Default => "cargo xtask test".to_owned(),
            _ => format!("cargo xtask test --{self}"),
        }
    }

    /// Whether it has the lints, the unit tests and the doc tests.
    pub fn covers_workspace(self) -> bool {
        matches!(self, Self::Quick | Self::Default | Self::Full)
    }

    /// Cargo's arguments that choose the test programs.
    pub fn programs(self) -> &'static [&'static str] {
        match self {
            Self::Quick | Self::Default | Self::Full => &["--workspace"],
            Self::Cluster => &["--workspace", "--test", "cluster"],
            Self::Release => &["--workspace", "--test", "product", "--test", "vm"],
        }
    }

    /// Installs the Rust targets and the C compiler, and returns the target to build the tests for.
    pub fn install_toolchain(self) -> Result<String> {
        match self {
            // Only these have tests of the other architecture's probe.
            Self::Full | Self::Release => probe::install_targets()?,
            Self::Quick | Self::Default | Self::Cluster => programs::install_targets()?,
        }
        // Installing musl-gcc takes root. Without it, the system's compiler builds the SSH library.
        if self == Self::Quick && !programs::has_musl_compiler() {
            return Ok(format!("{}-unknown-linux-gnu", env::consts::ARCH));
        }
        programs::install_musl_compiler()?;
        Ok(programs::musl_target())
    }
}
