//! `cargo xtask bench`: the release build against ordinary tools, taking turns in one lab.

mod batch;
mod container;
mod large;
mod profile;
mod rounds;
mod scan;
mod silence;
mod table;

use std::process::ExitCode;

use anyhow::Result;
use sandaudit_lab::{Engine, Image, Kind, Lab, Setup, programs, tools};

use self::table::{Goal, row};
use crate::{probe, sudo};

const PRODUCT: &str = "/opt/release/sandaudit";
/// The three access tests of the scan, which counts only regular files as readable or executable.
const TESTS: &str =
    "( -readable -type f -printf r , -writable -printf w , -executable -type f -printf x )";
/// Each target, and its runtime.
const RUNTIMES: [(&str, &str); 2] = [("docker", "runc"), ("gvisor", "runsc")];
const AS_USER: &str = "/usr/bin/setpriv --reuid=1000 --regid=1000 --clear-groups";
/// What bubblewrap needs to run a program.
const PROGRAMS: &str =
    "--proc /proc --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64";

#[derive(clap::Args)]
pub struct Options {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    /// How many turns each command gets. The slow parts get a fifth of that, and `batch` and `image` one
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u16).range(5..))]
    rounds: u16,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Audit,
    Mounts,
    Silence,
    Batch,
    #[value(alias = "census")]
    Scan,
    Home,
    Image,
    Profile,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let product = build()?;
    if let Some(code) = sudo::rerun_if_needed(Kind::Debian, Setup::Full)? {
        return Ok(code);
    }
    let mut lab = Lab::start(Kind::Debian)?;
    lab.load_image(Engine::Docker, Image::Debian)?;
    lab.load_image(Engine::Docker, Image::Busybox)?;
    lab.install_fixture("trees.py")?;
    lab.write(PRODUCT, std::fs::read(&product)?)?;
    lab.sh(&format!("chmod 755 {PRODUCT}"))?;

    println!("| Measure | Result | Goal | Met |\n|---|---|---|---|");
    let (size, goal) = (probe::release_size()? as f64 / f64::from(1 << 20), Goal::AtMost(2.0));
    row("The probe, in MiB", &format!("{size:.3}"), goal, size);
    let (many, few) = (options.rounds, options.rounds / 5);
    let wants = |part| options.parts.is_empty() || options.parts.contains(&part);
    for part in <Part as clap::ValueEnum>::value_variants().iter().filter(|part| wants(**part)) {
        match part {
            Part::Audit => container::empty(&lab, many),
            Part::Mounts => container::mounts(&lab, few),
            Part::Silence => silence::run(&lab, few),
            Part::Batch => batch::run(&lab),
            Part::Scan => scan::run(&lab, few),
            Part::Home => large::home(&lab, few),
            Part::Image => large::image(&lab),
            Part::Profile => profile::print(&lab, many),
        }?;
    }
    Ok(ExitCode::SUCCESS)
}

fn build() -> Result<std::path::PathBuf> {
    let target = programs::musl_target();
    if std::env::var_os(programs::PREBUILT_VARIABLE).is_none() {
        programs::install_targets()?;
        programs::install_musl_compiler()?;
        let mut cargo = programs::cargo();
        cargo.args(["build", "--release", "--package=sandaudit", "--target", &target]);
        tools::run_aloud("build the release", &mut cargo)?;
    }
    Ok(programs::target_folder().join(target).join("release/sandaudit"))
}
