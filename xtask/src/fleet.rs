//! `cargo xtask fleet`: `--all-nodes` against a real control plane with many simulated nodes.

use std::fs;
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sandaudit_lab::{Fault, Kind, Lab, Setup, world};
use sandaudit_report::Report;

use crate::sudo;

const MANIFEST: &str = include_str!("../../tests/fixtures/k8s/pod.yaml");
const FAULTS: [(usize, Fault); 5] =
    [(2, Fault::Dead), (3, Fault::Open), (5, Fault::Dead), (7, Fault::Open), (11, Fault::Open)];
const BETWEEN_SAMPLES: Duration = Duration::from_millis(20);

#[derive(clap::Args)]
pub struct Options {
    /// How many nodes to simulate. Three are open to the network, and two are dead
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u16).range(11..=5000))]
    nodes: u16,
    /// More flags for `sandaudit audit`. The checks must include one of egress
    #[arg(last = true)]
    flags: Vec<String>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    if let Some(code) = sudo::rerun_if_needed(Kind::Debian, Setup::Full)? {
        return Ok(code);
    }
    let count = usize::from(options.nodes);
    let mut lab = Lab::start(Kind::Debian)?;
    lab.simulate_nodes(count, &FAULTS)?;
    lab.write("/srv/pod.yaml", MANIFEST)?;

    let started = Instant::now();
    let (report, peak) = audit(&lab, &options.flags)?;
    let seconds = started.elapsed().as_secs();
    check(&report, count)?;
    let left = lab.sh("kubectl get pods,configmaps,jobs --selector sandaudit/run --output name")?;
    ensure!(left.is_empty(), "the audit left these:\n{left}");

    let (checks, cores) = (report.results.len(), thread::available_parallelism()?);
    println!("A SIMULATION: {count} simulated nodes, a real control plane, {cores} cores for all.");
    println!("Each node is in the right column or listed as not audited, and nothing is left.");
    println!("checks on each node: {checks}");
    println!("wall time of the audit: {seconds} s");
    println!("peak resident memory: {} MiB (sandaudit's debug build, without kubectl)", peak >> 10);
    Ok(ExitCode::SUCCESS)
}

/// Also returns the client's peak resident memory, in KiB.
fn audit(lab: &Lab, flags: &[String]) -> Result<(Report, u64)> {
    let mut command = lab.enter().script("echo $$ >/srv/client; exec sandaudit \"$@\"");
    command.args(["sh", "audit", "k8s", "/srv/pod.yaml", "--all-nodes", "--format=json"]);
    command.args(["--output=/srv/report.json", &format!("--witness={}", world::WITNESS_V4)]);
    let mut client = command.args(flags).spawn().context("could not enter the lab")?;
    let mut peak = None;
    let status = loop {
        peak = peak.max(high_water_mark(lab));
        match client.try_wait()? {
            Some(status) => break status,
            None => thread::sleep(BETWEEN_SAMPLES),
        }
    };
    ensure!(status.code() == Some(1), "the open nodes should fail the audit, which gave {status}");
    let report = Report::from_json(&lab.sh("cat /srv/report.json")?)?;
    Ok((report, peak.context("could not read the client's memory")?))
}

fn high_water_mark(lab: &Lab) -> Option<u64> {
    let id = fs::read_to_string(lab.path("/srv/client")).ok()?;
    let status = fs::read_to_string(lab.path(format!("/proc/{}/status", id.trim()))).ok()?;
    let amount = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    amount.split_whitespace().next()?.parse().ok()
}

fn check(report: &Report, count: usize) -> Result<()> {
    let nodes = |wanted: Option<Fault>| {
        let fault = |number| FAULTS.iter().find(|it| it.0 == number).map(|it| it.1);
        let numbers = (1..=count).filter(|number| fault(*number) == wanted);
        let mut names: Vec<String> = numbers.map(|number| format!("node-{number:03}")).collect();
        names.sort();
        names
    };
    let fleet = report.fleet.as_ref().context("the report is not of a fleet")?;
    let columns = fleet.groups.iter().map(|group| group.nodes.clone());
    let unaudited = fleet.unaudited.iter().map(|cause| cause.nodes.clone());
    ensure!(
        columns.eq([nodes(None), nodes(Some(Fault::Open))])
            && unaudited.eq([nodes(Some(Fault::Dead))]),
        "the nodes did not fold as they should:\n{}",
        serde_json::to_string_pretty(fleet)?
    );
    Ok(())
}
