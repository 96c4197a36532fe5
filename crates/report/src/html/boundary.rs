//! The picture of the boundary: a lane for each kind of thing, and in it a line for each way in
//! which such things cross. A lane is closed only if all its checks ran, and none found a way.

use std::collections::BTreeMap;

use sandaudit_model::{CheckId, Origin, Reach, Status, Verdict};

use super::lanes::{EGRESS, TOPICS, Topic};
use crate::{
    ItemRow, Report, Row,
    inventory::wording::{counted, standing},
};

const MAX_NAMES: usize = 3;

/// The gravest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Crossing {
    Open,
    Unknown,
    Waived,
    Unjudged,
    Granted,
    NotRun,
    Closed,
}

/// Where a line ends.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Zone {
    Beyond,
    Host,
    /// It is the sandbox's own, as a secret in the image is.
    Inside,
}

pub(super) struct Lane<'a> {
    pub id: &'static str,
    pub title: &'static str,
    pub lines: Vec<Line<'a>>,
    pub items: Vec<&'a ItemRow>,
    /// There is a way out, and nothing beyond the host was tried.
    pub is_untested_beyond: bool,
}

pub(super) struct Line<'a> {
    pub crossing: Crossing,
    pub zone: Zone,
    items: Vec<&'a ItemRow>,
    checks: Vec<CheckId>,
}

impl Crossing {
    fn of(status: Status, verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Granted,
            _ if status == Status::Unknown => Self::Unknown,
            Verdict::Fail => Self::Open,
            Verdict::Inconclusive => Self::Unknown,
            Verdict::Waived => Self::Waived,
            Verdict::Info => Self::Unjudged,
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Open => standing(Verdict::Fail),
            Self::Unknown => standing(Verdict::Inconclusive),
            Self::Waived => standing(Verdict::Waived),
            Self::Unjudged => standing(Verdict::Info),
            Self::Granted => standing(Verdict::Pass),
            Self::NotRun => "not run",
            Self::Closed => "closed",
        }
    }

    pub fn sign(self) -> &'static str {
        match self {
            Self::Open => "!",
            Self::Unknown => "?",
            Self::Waived => "~",
            Self::Unjudged => "i",
            Self::Granted => "✓",
            Self::NotRun | Self::Closed => "",
        }
    }
}

impl Line<'_> {
    pub fn amount(&self) -> String {
        match self.items.len() {
            0 => counted(self.checks.len(), "check"),
            items => counted(items, "item"),
        }
    }

    /// The first few of its items' names, or else of its checks' ids.
    pub fn names(&self) -> Vec<&str> {
        match self.items.as_slice() {
            [] => self.checks.iter().take(MAX_NAMES).map(|id| id.as_str()).collect(),
            items => items.iter().take(MAX_NAMES).map(|item| item.name.as_str()).collect(),
        }
    }

    pub fn unnamed(&self) -> usize {
        let all = if self.items.is_empty() { self.checks.len() } else { self.items.len() };
        all.saturating_sub(MAX_NAMES)
    }

    /// The id of the element that says more.
    pub fn anchor(&self, lane: &str) -> String {
        match self.checks.first() {
            _ if !self.items.is_empty() => format!("items-{lane}"),
            Some(check) if self.crossing != Crossing::NotRun => format!("check-{check}"),
            _ => "untested".to_owned(),
        }
    }
}

pub(super) fn lanes(report: &Report) -> Vec<Lane<'_>> {
    let items = report.items();
    let lanes = TOPICS.iter().map(|topic| lane(report, topic, &items));
    lanes.filter(|lane| !lane.lines.is_empty()).collect()
}

/// The picture in one sentence.
pub(super) fn caption(lanes: &[Lane]) -> String {
    let mut counts: BTreeMap<Crossing, usize> = BTreeMap::new();
    for lane in lanes {
        // A grant says nothing for the checks that were not run.
        let is_partial = lane.lines.iter().any(|line| line.crossing == Crossing::NotRun);
        let crossing = match lane.lines[0].crossing {
            Crossing::Granted if is_partial => Crossing::NotRun,
            gravest => gravest,
        };
        *counts.entry(crossing).or_default() += 1;
    }
    let part = |(crossing, count): (Crossing, usize)| match crossing {
        Crossing::Open => format!("{count} open"),
        Crossing::Granted => format!("{count} open only as granted"),
        Crossing::Unjudged => format!("{count} open and not judged"),
        Crossing::NotRun => format!("{count} not run in full"),
        other => format!("{count} {}", other.words()),
    };
    let parts: Vec<String> = counts.into_iter().map(part).collect();
    format!("Of {} kinds of access: {}.", lanes.len(), parts.join(", "))
}

fn lane<'a>(report: &'a Report, topic: &Topic, all: &[&'a ItemRow]) -> Lane<'a> {
    let items = Vec::from_iter(all.iter().copied().filter(|it| topic.kinds.contains(&it.kind)));
    let mut lines: BTreeMap<_, (Vec<&ItemRow>, Vec<CheckId>)> = BTreeMap::new();
    for item in &items {
        let way = (Crossing::of(item.status, item.verdict), zone_of(item));
        lines.entry(way).or_default().0.push(item);
    }
    for &check in topic.checks {
        let way = match report.row(check.as_str()) {
            Some(row) => way_of(check, row, &items),
            None => (!check.is_opt_in()).then_some((Crossing::NotRun, Zone::Host)),
        };
        way.into_iter().for_each(|way| lines.entry(way).or_default().1.push(check));
    }
    let is_closed = lines.is_empty() && !topic.checks.is_empty();
    if is_closed {
        let ran = topic.checks.iter().filter(|check| report.row(check.as_str()).is_some());
        lines.insert((Crossing::Closed, Zone::Host), (Vec::new(), ran.copied().collect()));
    }
    let has_looked = report.target.remote_witness
        || !report.target.public_endpoints.is_empty()
        || lines.keys().any(|(_, zone)| *zone == Zone::Beyond);
    let line = |((crossing, zone), (items, checks))| Line { crossing, zone, items, checks };
    Lane {
        id: topic.id,
        title: topic.title,
        lines: lines.into_iter().map(line).collect(),
        items,
        is_untested_beyond: topic.id == EGRESS && !is_closed && !has_looked,
    }
}

fn zone_of(item: &ItemRow) -> Zone {
    match (&item.origin, item.reach) {
        (_, Some(Reach::Beyond)) => Zone::Beyond,
        (Origin::Image | Origin::Sandbox, None | Some(Reach::Sandbox)) => Zone::Inside,
        _ => Zone::Host,
    }
}

/// Finds the line for a result. It has none if it is closed, or if its items already say as much.
fn way_of(check: CheckId, row: &Row, items: &[&ItemRow]) -> Option<(Crossing, Zone)> {
    let zone = match (row.status, row.reach) {
        (Status::Denied, _) => return None,
        (_, Some(Reach::Sandbox)) if row.verdict > Verdict::Waived => return None,
        (_, Some(Reach::Sandbox)) => Zone::Inside,
        (_, Some(Reach::Beyond)) => Zone::Beyond,
        _ => Zone::Host,
    };
    let crossing = Crossing::of(row.status, row.verdict);
    let mut own = items.iter().filter(|item| item.check == check.as_str());
    let says_as_much = |item: &&ItemRow| {
        let is_as_grave =
            Crossing::of(item.status, item.verdict) == crossing || crossing >= Crossing::Unjudged;
        is_as_grave && (zone_of(item) <= zone || row.reach < Some(Reach::Host))
    };
    (!own.any(says_as_much)).then_some((crossing, zone))
}
