//! The advisory checks: versions read from outside, held against the table of known flaws.

use sandaudit_launch::{Component, Installed};
use sandaudit_model::{Basis, CheckId, CheckResult, Denial, Evidence, Reach, Trace};

use super::{Answer, Preconditions, Truth};
use crate::{
    advisories::{Advisory, Release, TABLE},
    interpret::reach::Kernel,
};

/// Of a version string, which may come from the sandbox, this much is shown.
const LONGEST_VERSION: usize = 64;

impl Preconditions<'_> {
    pub fn advisory_result(&self, id: CheckId) -> CheckResult {
        let judge = |advisory: &Advisory| {
            let Answer { truth, why } = self.meets(advisory);
            let (name, date) = (&advisory.id, &TABLE.date);
            let say = |lead: &str, sources: &str| {
                Trace::saying(format!("{lead}{name}: {why} ({sources}advisories of {date})"))
            };
            match truth {
                Truth::Yes => {
                    let trace = say("possibly affected by ", &(advisory.sources.join(", ") + "; "));
                    let reach = self.scene.whole_machine().map_or(Reach::Host, |_| Reach::Sandbox);
                    Evidence::accessed(Basis::Inferred, reach, trace)
                }
                Truth::Unknown => Evidence::unknown(say("", "")),
                Truth::No => Evidence::denied(Basis::Inferred, Denial::Absent, say("", "")),
            }
        };
        let advisories = TABLE.advisories.iter().filter(|advisory| advisory.check() == id);
        CheckResult::from_evidence(id, advisories.map(judge).collect())
    }

    pub(super) fn meets(&self, advisory: &Advisory) -> Answer {
        let in_range = advisory.components.iter().map(|it| self.is_in_range(advisory, *it));
        let version = Answer::any(in_range);
        let needs = advisory.needs.iter().map(|need| self.satisfies(*need));
        let mut answer = Answer::all([version.clone()].into_iter().chain(needs));
        if version.truth == Truth::Yes && answer.truth != Truth::Yes {
            answer.why = format!("{}; but {}", version.why, answer.why);
        }
        answer
    }

    fn is_in_range(&self, advisory: &Advisory, component: Component) -> Answer {
        let text = match self.installed(component) {
            Some(Installed::Version(text)) => text,
            Some(Installed::ReplacedBy(other)) => {
                return Answer::no(format!("it runs on {other}, not the host's {component}"));
            }
            None if component == Component::KubeProxy && self.has_recent_kubelet() => {
                return Answer::no("a kubelet this recent does not work with so old a kube-proxy");
            }
            None => {
                return Answer::unknown(format!("this target gives no version of {component}"));
            }
        };
        let word = text.split_whitespace().next().unwrap_or_default();
        let mut shown: String = word.chars().take(LONGEST_VERSION).collect();
        let Some(Release { version, is_vendors }) = Release::parse(component, &text) else {
            return Answer::unknown(format!("`{shown}` is not a version of {component}"));
        };
        if component == Component::Kernel && !shown.starts_with(&version.to_string()) {
            shown += &format!(" (upstream {version})");
        }
        let Some(fix) = advisory.fix_for(version) else {
            return Answer::no(format!("{component} {shown} is outside the affected range"));
        };
        let caveat =
            if is_vendors { ", though the distribution may have backported it" } else { "" };
        Answer::yes(format!("{component} {shown} predates the fix in {fix}{caveat}"))
    }

    /// Nodes no longer report kube-proxy's version, which is within three releases of the kubelet's.
    /// The one advisory on it was fixed before 1.19.
    fn has_recent_kubelet(&self) -> bool {
        let Some(Installed::Version(text)) = self.installed(Component::Kubelet) else {
            return false;
        };
        let read = |text| Release::parse(Component::Kubelet, text).map(|it| it.version);
        read(&text) >= read("v1.22.0")
    }

    fn installed(&self, component: Component) -> Option<Installed> {
        let (outside, inside) = (self.scene.outside, &self.scene.facts.kernel);
        let listed = outside.components.get(&component).cloned();
        let replaced = |by: &str| Some(Installed::ReplacedBy(by.to_owned()));
        match component {
            Component::Kernel if inside.is_gvisor() => replaced("gVisor"),
            // A flaw there leads from the login to the whole of that machine.
            Component::Kernel if self.scene.whole_machine().is_some() => {
                inside.name.clone().map(Installed::Version)
            }
            Component::Kernel => match self.scene.kernel() {
                Kernel::Own => replaced("a kernel of its own"),
                Kernel::Hosts => {
                    listed.or(outside.host.kernel.name.clone().map(Installed::Version))
                }
                Kernel::Nodes | Kernel::Undetermined => {
                    listed.or(inside.name.clone().map(Installed::Version))
                }
            },
            Component::Runc if inside.is_gvisor() => listed.or(replaced("runsc")),
            Component::CriO if listed.is_none() => {
                let containerd = outside.components.get(&Component::Containerd);
                replaced("containerd").filter(|_| matches!(containerd, Some(Installed::Version(_))))
            }
            _ => listed,
        }
    }
}
