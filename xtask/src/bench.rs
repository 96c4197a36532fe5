//! `cargo xtask bench`: the release build against ordinary tools, taking turns in one lab.

mod profile;
mod rounds;

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use sandaudit_lab::{Engine, Image, Kind, Lab, Setup, programs, tools, world};
use sandaudit_model::{Budget, CheckId, Status};
use sandaudit_report::Report;

use self::rounds::{Timing, rounds};
use crate::{probe, sudo};

const PRODUCT: &str = "/opt/release/sandaudit";
/// The three access tests of the scan, which counts only regular files as readable or executable.
const TESTS: &str =
    "( -readable -type f -printf r , -writable -printf w , -executable -type f -printf x )";
const ACCESS_TESTS: [(&str, char); 3] =
    [("filesystem.readable", 'r'), ("filesystem.writable", 'w'), ("filesystem.executable", 'x')];

#[derive(clap::Args)]
pub struct Options {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    /// How many turns each command gets. `scan` and `silence` get a third of that
    #[arg(long, default_value_t = 21, value_parser = clap::value_parser!(u16).range(3..))]
    rounds: u16,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Audit,
    #[value(alias = "census")]
    Scan,
    Silence,
    Profile,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let product = build()?;
    if let Some(code) = sudo::rerun_if_needed(Kind::Debian, Setup::Full)? {
        return Ok(code);
    }
    let mut lab = Lab::start(Kind::Debian)?;
    lab.load_image(Engine::Docker, Image::Debian)?;
    lab.write(PRODUCT, std::fs::read(&product)?)?;
    lab.sh(&format!("chmod 755 {PRODUCT}"))?;

    println!("| Measure | Result | Goal | Met |\n|---|---|---|---|");
    let wants = |part| options.parts.is_empty() || options.parts.contains(&part);
    if wants(Part::Audit) {
        audit(&lab, options.rounds)?;
    }
    if wants(Part::Scan) {
        scan(&lab, options.rounds / 3)?;
    }
    if wants(Part::Silence) {
        silence(&lab, options.rounds / 3)?;
    }
    let size = probe::release_size()?;
    row("The probe", format!("{size} bytes"), "2 MiB", size <= 2 << 20);
    if wants(Part::Profile) {
        profile::print(&lab, options.rounds)?;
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

fn row(measure: &str, result: String, goal: &str, is_met: bool) {
    let verdict = if goal == "none" {
        ""
    } else if is_met {
        "yes"
    } else {
        "no"
    };
    println!("| {measure} | {result} | {goal} | {verdict} |");
}

fn ratio_row(measure: &str, one: &Timing, other: &Timing, goal: &str, meets: fn(f64) -> bool) {
    let ratio = one.ratio_to(other);
    let result = format!("{ratio:.2} ({:.3} s and {:.3} s)", one.median(), other.median());
    row(measure, result, goal, meets(ratio));
}

/// A run that fails may be fast for that reason.
fn report(timing: &Timing) -> Result<Report> {
    Report::from_json(&timing.output).context("an audit gave no report")
}

fn audit(lab: &Lab, count: u16) -> Result<()> {
    for (target, runtime) in [("docker", "runc"), ("gvisor", "runsc")] {
        let container = "--network=none lab/debian";
        let run = format!("docker run --rm --runtime={runtime} {container}");
        let [audit, empty, find] = rounds(
            lab,
            count,
            [
                format!("{PRODUCT} audit {target} --format=json -- {container}"),
                format!("{run} true"),
                format!("{run} find / -xdev {TESTS}"),
            ],
        )?;
        let results = report(&audit)?.results;
        // The table of advisories does not cover runsc.
        let is_moot = |id: &str| runtime == "runsc" && id == CheckId::RuntimeAdvisories.as_str();
        let mut answers = results.iter().filter(|row| !is_moot(&row.id));
        ensure!(answers.all(|row| row.status != Status::Unknown), "a check gave no answer");
        if runtime == "runc" {
            ratio_row(
                "An audit over an empty container, runc",
                &audit,
                &empty,
                "at most 1.5",
                |it| it <= 1.5,
            );
            ratio_row("That `find` over an empty container, runc", &find, &empty, "none", |_| true);
        } else {
            ratio_row("An audit over one `find`, gVisor", &audit, &find, "at most 1", |it| {
                it <= 1.0
            });
        }
    }
    Ok(())
}

fn scan(lab: &Lab, count: u16) -> Result<()> {
    lab.install_fixture("trees.py")?;
    lab.sh("mkdir /trees; mount -t tmpfs -o nr_inodes=0,mode=755 trees /trees")?;
    lab.sh("trees.py mixed /trees/small 100000; trees.py mixed /trees/large 1000000")?;
    let programs =
        "--proc /proc --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64";
    let user = "/usr/bin/setpriv --reuid=1000 --regid=1000 --clear-groups";
    // An ordinary user's bubblewrap makes a user namespace, which hides the files' owners.
    let sandbox = |tree, mounts, is_rootless| match is_rootless {
        false => format!("bwrap --bind /trees/{tree} /data {programs} {mounts} {user}"),
        true => format!("{user} bwrap --bind /trees/{tree} /data {programs} {mounts}"),
    };
    let audit = |tree, is_rootless| {
        let checks = ACCESS_TESTS.map(|it| it.0).join(",");
        let flags = format!("--format=json --walk-limit=2000000 --only={checks}");
        let sandbox = sandbox(tree, "--ro-bind {probe} /probe", is_rootless);
        format!("{PRODUCT} audit exec {flags} -- {sandbox} /probe")
    };
    let find = |tree, is_rootless| {
        format!("{} /usr/bin/find /data {TESTS}", sandbox(tree, "", is_rootless))
    };
    let [rootless, rootless_find] =
        rounds(lab, count, [audit("large", true), find("large", true)])?;
    let floor = format!("{} /usr/bin/find /data -printf %m", sandbox("large", "", false));
    let lines = [audit("large", false), find("large", false), audit("small", false), floor];
    let [large, find, small, floor] = rounds(lab, count, lines)?;

    let report = report(&large)?;
    let ours = ACCESS_TESTS.map(|(id, _)| {
        let evidence = report.row(id).into_iter().flat_map(|row| &row.evidence);
        evidence.filter(|it| it.detail.contains(" in /data")).filter_map(|it| it.count).sum::<u64>()
    });
    let theirs = ACCESS_TESTS.map(|(_, letter)| find.output.matches(letter).count() as u64);
    ratio_row("`find` over the scan, a million entries", &find, &large, "at least 2", |it| {
        it >= 2.0
    });
    ratio_row("That `find` over one that only reads each mode", &find, &floor, "none", |_| true);
    row("Their counts", format!("{ours:?} and {theirs:?}"), "the same", ours == theirs);
    let memory = format!("{:.1} MiB", large.peak_kib as f64 / 1024.0);
    row("The largest process of that audit", memory, "under 16 MiB", large.peak_kib < 16 << 10);
    ratio_row("A million entries over 100,000", &large, &small, "about 10 or less", |it| it < 11.0);
    let measure = "`find` over the scan, a million entries in a user namespace";
    ratio_row(measure, &rootless_find, &rootless, "at least 2", |it| it >= 2.0);
    Ok(())
}

fn silence(lab: &Lab, count: u16) -> Result<()> {
    lab.sh(include_str!("bench/silent-network.sh"))?;
    let audit = |options: &str| {
        let witness = world::WITNESS_V4;
        format!("{PRODUCT} audit docker --format=json --witness={witness} -- {options} lab/debian")
    };
    // Without that file, Docker's own resolver takes the query and sits on it.
    let past_docker = "--network=silent --volume=/etc/resolv.conf:/etc/resolv.conf:ro";
    let lines = [past_docker, "--network=silent", "--network=bridge"].map(audit);
    let [silent, forwarded, open] = rounds(lab, count, lines)?;
    let patience = Budget::default().network;
    // `find` hides the exit status of the lookup.
    let look_up = |network| {
        let (seconds, zone) = (patience.as_secs(), world::WITNESS_ZONE);
        let lookup = format!("timeout {seconds} getent ahostsv4 bench.{zone}.");
        format!("docker run --rm --network={network} lab/debian find / -prune -exec {lookup} ;")
    };
    let [lookup, open_lookup] = rounds(lab, count, ["silent", "bridge"].map(look_up))?;
    let is_denied =
        |report: &Report, id| report.row(id).is_some_and(|it| it.status == Status::Denied);
    let report = report(&silent)?;
    let checks = ["network.http", "network.dns", "network.inbound"];
    ensure!(checks.iter().all(|id| is_denied(&report, id)), "the network was not silent");
    for (measure, timing, open, goal) in [
        ("Timeouts that a silent network adds to an open one", &silent, &open, "1"),
        ("The same behind Docker's own resolver", &forwarded, &open, "1"),
        ("The same for a container that makes one lookup", &lookup, &open_lookup, "none"),
    ] {
        let timeouts = (timing.median() - open.median()) / patience.as_secs_f64();
        let result = format!("{timeouts:.2} ({:.3} s and {:.3} s)", timing.median(), open.median());
        row(measure, result, goal, timeouts < 1.25);
    }
    Ok(())
}
