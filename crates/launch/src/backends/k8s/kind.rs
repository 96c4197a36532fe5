//! The kinds of workload that can be audited.

use strum::{IntoEnumIterator, VariantNames};

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumIter, strum::VariantNames)]
pub(super) enum Kind {
    Pod,
    Job,
    CronJob,
    Deployment,
    ReplicaSet,
    DaemonSet,
    StatefulSet,
}

impl Kind {
    /// In any spelling that `kubectl` takes.
    pub fn named(word: &str) -> Option<Self> {
        let word = word.split('.').next()?.to_lowercase();
        Self::iter().find(|kind| {
            let name = kind.to_string().to_lowercase();
            word == name || word == name + "s" || word == kind.facts().0
        })
    }

    pub fn list() -> String {
        Self::VARIANTS.join(", ")
    }

    /// Its short name, its API group, and the path to its pod's template.
    pub fn facts(self) -> (&'static str, &'static str, &'static [&'static str]) {
        let template = &["spec", "template"];
        match self {
            Self::Pod => ("po", "", &[]),
            Self::Job => ("job", "batch", template),
            Self::CronJob => ("cj", "batch", &["spec", "jobTemplate", "spec", "template"]),
            Self::Deployment => ("deploy", "apps", template),
            Self::ReplicaSet => ("rs", "apps", template),
            Self::DaemonSet => ("ds", "apps", template),
            Self::StatefulSet => ("sts", "apps", template),
        }
    }

    /// A custom resource may have the same kind in another group.
    pub fn of(api_version: &str, name: &str) -> Option<Self> {
        let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
        Self::iter().find(|kind| kind.to_string() == name && kind.facts().1 == group)
    }
}
