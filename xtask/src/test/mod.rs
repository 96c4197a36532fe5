//! `cargo xtask test`: the lints and the tests, in tiers.
//!
//! `.config/nextest.toml` says which tests are in each tier. A test that cannot run here is left
//! out and listed, and never counts as a pass.

mod libtest;
mod lints;
mod needs;
mod nextest;
mod summary;
mod tier;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::thread;

use anyhow::{Result, ensure};
use sandaudit_lab::programs::{self, PREBUILT_VARIABLE, Program};
use sandaudit_lab::{
    FORBIDDEN_VARIABLE,
    testbed::{Need, Testbed},
};
use xshell::Shell;

use self::nextest::{Nextest, Test};
use self::summary::Summary;
use self::tier::Tier;
use crate::{probe, semver, setup, sudo};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    tier: tier::Flags,
    /// Run only the tests with this in their name or their program's name, and no lint
    filter: Option<String>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let (tier, filter) = (options.tier.tier(), options.filter.as_deref());
    let shell = Shell::new()?;
    shell.change_dir(programs::workspace());
    // Told where the workspace is, insta does not run Cargo to find out.
    shell.set_var("INSTA_WORKSPACE_ROOT", programs::workspace());
    shell.set_var(PREBUILT_VARIABLE, "1");
    if tier == Tier::Quick {
        shell.set_var(FORBIDDEN_VARIABLE, "1");
    }
    let target = tier.install_toolchain()?;
    let nextest = Nextest::new(&shell, tier, &target)?;
    let mut summary = Summary::new(tier);
    let has_lints = tier.covers_workspace() && filter.is_none();

    // Downloads and Debian's trees keep less than one core busy, so they go beside the builds.
    let fetching = (has_lints && tier != Tier::Quick)
        .then(|| thread::spawn(move || setup::fetch_ahead(tier == Tier::Full)));
    if has_lints {
        lints::rust(&shell, &target, &mut summary);
    }
    let tests = summary.step("build", |_| {
        let tests = nextest.list()?;
        programs::build(&[Program::Lab, Program::Product])?;
        Ok(tests)
    });
    if let Some(fetching) = fetching {
        summary.step("waiting for downloads", |_| Ok(fetching.join().is_ok()));
    }
    if has_lints {
        summary.step("static probe", |_| probe::check_debug());
        lints::others(&shell, &mut summary);
    }
    if filter.is_none() && matches!(tier, Tier::Full | Tier::Release) {
        summary.step("the release's probe", |_| probe::check_release());
    }
    if let Some(mut tests) = tests {
        tests.retain(|test| filter.is_none_or(|filter| test.matches(filter)));
        let (tests, left_out): (Vec<_>, Vec<_>) = tests.into_iter().partition(|it| it.is_in_tier);
        summary.left_out = left_out.len();
        if tier.covers_workspace() {
            summary
                .step("doc tests", |summary| libtest::run_docs(&shell, &target, filter, summary));
        }
        ensure!(
            !tests.is_empty() || summary.has_run_a_test() || summary.has_failed(),
            "no test of `{}` matches `{}` ({} in other tiers)",
            tier.command(),
            filter.unwrap_or_default(),
            left_out.len(),
        );
        run_tests(&shell, &nextest, tier, tests, &mut summary)?;
    }
    if has_lints && tier == Tier::Full {
        summary.step("semver", |_| semver::check());
    }
    Ok(summary.print())
}

fn run_tests(
    shell: &Shell,
    nextest: &Nextest,
    tier: Tier,
    mut tests: Vec<Test>,
    summary: &mut Summary,
) -> Result<()> {
    let mut with_sudo = false;
    let mut shared: BTreeMap<_, Vec<Test>> = BTreeMap::new();
    // The quick tier's tests need nothing, whatever their modules' names say.
    if tier != Tier::Quick {
        let testbeds = Testbed::all()?;
        let needs_root = |test: &Test| needs::of(&test.name, &testbeds).contains(&Need::Root);
        with_sudo = tests.iter().any(needs_root) && sudo::is_needed() && sudo::is_available();
        needs::retain_runnable(shell, &mut tests, &testbeds, with_sudo, summary);
        for test in std::mem::take(&mut tests) {
            match libtest::Machine::of(&test) {
                Some(machine) => shared.entry(machine).or_default().push(test),
                None => tests.push(test),
            }
        }
    }
    if !tests.is_empty() {
        summary.step("tests", |summary| nextest.run(&tests, with_sudo, summary));
    }
    for (machine, tests) in shared {
        summary.step(machine.step(), |summary| machine.run(shell, &tests, with_sudo, summary));
    }
    Ok(())
}
