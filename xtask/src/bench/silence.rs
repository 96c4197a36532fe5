//! How many timeouts a network that drops every packet adds to an audit.

use anyhow::{Result, ensure};
use sandaudit_lab::{Lab, world};
use sandaudit_model::{Budget, Status};
use sandaudit_report::Report;

use super::{
    PRODUCT,
    rounds::{Timing, rounds},
    table::{Goal, figure},
};

pub fn run(lab: &Lab, count: u16) -> Result<()> {
    lab.sh(include_str!("silent-network.sh"))?;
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
    let report = silent.report()?;
    let checks = ["network.http", "network.dns", "network.inbound"];
    ensure!(checks.iter().all(|id| is_denied(&report, id)), "the network was not silent");
    let added =
        |one: &Timing, other: &Timing| (one.median() - other.median()) / patience.as_secs_f64();
    // To the nearest tenth, as the goal is a count.
    let tenths = |timeouts: f64| (timeouts * 10.0).round() / 10.0;
    let (behind, removal) = (added(&forwarded, &open), added(&lookup, &open_lookup) - 1.0);
    let (once, measure) = (Goal::AtMost(1.0), "Timeouts that a silent network adds to an open one");
    figure(measure, tenths(added(&silent, &open)), [&silent, &open], once);
    let measure = "The same behind Docker's resolver, beyond Docker's removal";
    figure(measure, tenths(behind - removal), [&forwarded, &open], once);
    let measure = "That removal, after a lookup that waits one timeout";
    figure(measure, tenths(removal), [&lookup, &open_lookup], Goal::None);
    Ok(())
}
