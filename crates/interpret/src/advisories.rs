//! The table of known flaws: the versions that have each, and what else it needs.

mod version;

use std::sync::LazyLock;

use jiff::{ToSpan, civil::Date};
use sandaudit_model::view::Component;
use sandaudit_model::{CheckId, Scenario};
use serde::Deserialize;
pub(crate) use version::{Release, Version};

pub(crate) static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("advisories/table.toml")).expect("the advisories are valid")
});

const FRESH_FOR_MONTHS: i32 = 6;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Table {
    pub date: Date,
    #[serde(rename = "advisory")]
    pub advisories: Vec<Advisory>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Advisory {
    pub id: String,
    pub scenario: Option<Scenario>,
    /// It is enough that one of them is in range.
    pub components: Vec<Component>,
    introduced: Option<Version>,
    #[serde(default)]
    backported: Vec<Version>,
    fixed: Vec<Version>,
    #[serde(default)]
    pub needs: Vec<Need>,
    /// A precondition that the audit cannot test. The evidence names it, and takes it as met.
    pub assumes: Option<String>,
    pub sources: Vec<String>,
}

/// What a flaw needs besides a version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Need {
    /// The machine's root (UID 0), not a user namespace's.
    Root,
    CgroupV1,
    Unconfined,
    Mounting,
    Bpf,
    PacketSockets,
    CryptoSockets,
    /// `CAP_NET_ADMIN` over any network namespace, even one that the code makes.
    NetAdmin,
    HostNetwork,
    /// Any engine but Docker, which puts a `/dev` of its own over the image's.
    ImageDev,
    /// The NVIDIA Container Toolkit sets the container up.
    Nvidia,
    Pod,
    CreatingPods,
}

impl Table {
    /// Warns of a table that is over six months old on this day.
    pub fn age_note(&self, today: Date) -> Option<String> {
        (today > self.date.saturating_add(FRESH_FOR_MONTHS.months())).then(|| {
            format!(
                "The advisory table is dated {}, over six months ago, and lists no later CVE. \
                 Upgrade sandaudit before you rely on the advisory checks.",
                self.date
            )
        })
    }

    /// Whether it has any flaw of the program of this name.
    pub fn covers(&self, program: &str) -> bool {
        let mut components = self.advisories.iter().flat_map(|advisory| &advisory.components);
        components.any(|component| component.to_string() == program)
    }
}

impl Advisory {
    pub fn check(&self) -> CheckId {
        match self.components[..] {
            [Component::Kernel] => CheckId::KernelAdvisories,
            _ => CheckId::RuntimeAdvisories,
        }
    }

    /// The release to move up to, if this version has the flaw.
    pub fn fix_for(&self, version: Version) -> Option<Version> {
        let is_older = self.introduced.is_some_and(|first| version < first)
            && !self.backported.iter().any(|first| first.is_beside(version) && *first <= version);
        let next = self.fixed.iter().copied().find(|fix| version < *fix);
        next.filter(|_| !is_older && !self.is_fixed_in(version))
    }

    /// Whether this version has the fix, as against predating the flaw.
    pub fn is_fixed_in(&self, version: Version) -> bool {
        self.fixed.iter().any(|fix| fix.is_beside(version) && *fix <= version)
            || self.fixed.last().is_some_and(|last| *last <= version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_advisory_has_a_source_and_its_fixes_in_order() {
        for advisory in &TABLE.advisories {
            let first = advisory.backported.iter().chain(&advisory.introduced).min();
            let versions = first.into_iter().chain(&advisory.fixed);
            assert!(versions.is_sorted() && !advisory.fixed.is_empty(), "{}", advisory.id);
            assert!(!advisory.sources.is_empty(), "{}", advisory.id);
        }
    }

    #[test]
    fn a_table_says_when_it_is_over_six_months_old() {
        let table = Table { date: Date::constant(2026, 8, 31), advisories: Vec::new() };
        let is_old = |day: &str| table.age_note(day.parse().unwrap()).is_some();
        let days = ["1970-01-01", "2026-08-31", "2027-02-28", "2027-03-01", "2040-01-01"];
        assert_eq!(days.map(is_old), [false, false, false, true, true]);
    }

    #[test]
    fn every_component_that_is_read_has_an_advisory() {
        use Component::*;
        for component in [Kernel, Runc, Crun, Youki, Containerd, NvidiaToolkit, CriO, Kubelet] {
            assert!(TABLE.covers(&component.to_string()), "{component}");
        }
    }

    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Case {
        of: Component,
        text: String,
        /// Missing if the text is no version.
        flaws: Option<Vec<String>>,
        #[serde(default)]
        vendor: bool,
        #[serde(default)]
        frozen: bool,
        before: Option<u16>,
    }

    #[test]
    fn version_strings_fall_in_the_right_ranges() {
        #[derive(Deserialize)]
        struct File {
            cases: Vec<Case>,
        }
        let file: File =
            toml::from_str(include_str!("../../../tests/fixtures/versions.toml")).unwrap();
        for case in file.cases {
            let found = Release::parse(case.of, &case.text).map(|release| {
                let has = |it: &&Advisory| {
                    case.before.is_none_or(|year| it.id[4..8] < *year.to_string())
                        && it.components.contains(&case.of)
                        && it.fix_for(release.version).is_some()
                };
                let ids = TABLE.advisories.iter().filter(has).map(|it| it.id[4..].to_owned());
                (ids.collect::<Vec<_>>(), release.is_vendors, release.is_frozen)
            });
            let expected = case.flaws.map(|flaws| (flaws, case.vendor, case.frozen));
            assert_eq!(found, expected, "{}", case.text);
        }
    }
}
