//! The advisory checks: versions read from outside, held against the table of known flaws.

use sandaudit_model::{
    Basis, CheckId, CheckResult, Denial, Evidence, Reach, Trace,
    view::{Component, Installed},
};

use super::answer::{Answer, Truth};
use crate::{
    Recording,
    advisories::{Advisory, Release, TABLE},
    kernel::Kernel,
};

/// Of a version string, which may come from the sandbox, this much is shown.
const MAX_VERSION_LENGTH: usize = 64;

impl Recording {
    pub(crate) fn advisory_result(&self, id: CheckId) -> CheckResult {
        let say = |text: String, sources: &str| {
            Trace::saying(format!("{text} ({sources}advisories of {})", TABLE.date))
        };
        let mut evidence = Vec::new();
        // Flaws that are ruled out or left open for one reason share an item.
        let mut alike: Vec<(Answer, Vec<&str>)> = Vec::new();
        for advisory in TABLE.advisories.iter().filter(|advisory| advisory.check() == id) {
            let answer = self.meets(advisory);
            if answer.truth == Truth::Yes {
                let text = format!("possibly affected by {}: {}", advisory.id, answer.why);
                let trace = say(text, &(advisory.sources.join(", ") + "; "));
                let reach = self.whole_machine().map_or(Reach::Host, |_| Reach::Sandbox);
                evidence.push(Evidence::accessed(Basis::Inferred, reach, trace));
            } else if let Some((_, ids)) = alike.iter_mut().find(|(other, _)| *other == answer) {
                ids.push(&advisory.id);
            } else {
                alike.push((answer, vec![&advisory.id]));
            }
        }
        evidence.extend(alike.into_iter().map(|(answer, ids)| {
            let trace = say(format!("{}: {}", ids.join(", "), answer.why), "");
            match answer.truth {
                Truth::No => Evidence::denied(Basis::Inferred, Denial::Absent, trace),
                _ => Evidence::unknown(trace),
            }
        }));
        if let (CheckId::RuntimeAdvisories, Some(Installed::ReplacedBy(runtime))) =
            (id, self.installed(Component::Runc))
            && !TABLE.covers(&runtime)
        {
            let text = format!("it runs on {runtime}, which the table does not cover");
            evidence.push(Evidence::unknown(say(text, "")));
        }
        CheckResult::from_evidence(id, evidence)
    }

    pub(super) fn meets(&self, advisory: &Advisory) -> Answer {
        let in_range = advisory.components.iter().map(|it| self.is_in_range(advisory, *it));
        let version = Answer::any(in_range);
        let needs = advisory.needs.iter().map(|need| self.satisfies(*need));
        let mut answer = Answer::all([version.clone()].into_iter().chain(needs));
        if version.truth == Truth::Yes && answer.truth != Truth::Yes {
            answer.why = format!("{}; but {}", version.why, answer.why);
        }
        if let (Truth::Yes, Some(assumed)) = (answer.truth, &advisory.assumes) {
            answer.why += &format!("; it also needs {assumed}, which was not tested");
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
        let mut shown: String = word.chars().take(MAX_VERSION_LENGTH).collect();
        let Some(Release { version, is_vendors, is_frozen }) = Release::parse(component, &text)
        else {
            return Answer::unknown(format!("`{shown}` is not a version of {component}"));
        };
        if component == Component::Kernel && !shown.starts_with(&version.to_string()) {
            shown += &format!(" (upstream {version})");
        }
        // A flaw can be backported with a feature, just as its fix can.
        if is_frozen && !advisory.is_fixed_in(version) {
            return Answer::unknown(format!(
                "the distribution backports into {component} {shown} without raising that \
                 number, so only its tracker can say"
            ));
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
        let (outside, inside) = (&self.view, &self.facts.kernel);
        let listed = outside.components.get(&component).cloned();
        let replaced = |by: &str| Some(Installed::ReplacedBy(by.to_owned()));
        match component {
            Component::Kernel if self.is_gvisor() => replaced("gVisor"),
            // A flaw there leads from the login to the whole of that machine.
            Component::Kernel if self.whole_machine().is_some() => {
                inside.name.clone().map(Installed::Version)
            }
            Component::Kernel => match self.kernel() {
                Kernel::Own => replaced("a kernel of its own"),
                Kernel::Hosts => {
                    listed.or(outside.host.kernel.name.clone().map(Installed::Version))
                }
                Kernel::Nodes | Kernel::Undetermined => {
                    listed.or(inside.name.clone().map(Installed::Version))
                }
            },
            Component::Runc if self.is_gvisor() => listed.or(replaced("runsc")),
            // The entry for runc names whichever runtime is in use.
            Component::Crun | Component::Youki => {
                listed.or_else(|| match self.installed(Component::Runc)? {
                    Installed::Version(_) => replaced("runc"),
                    Installed::ReplacedBy(name) if name == component.to_string() => None,
                    other => Some(other),
                })
            }
            Component::Containerd if listed.is_none() => {
                let other = outside.components.get(&Component::CriO);
                replaced("CRI-O").filter(|_| matches!(other, Some(Installed::Version(_))))
            }
            Component::CriO if listed.is_none() => {
                let containerd = outside.components.get(&Component::Containerd);
                replaced("containerd").filter(|_| matches!(containerd, Some(Installed::Version(_))))
            }
            _ => listed,
        }
    }
}
