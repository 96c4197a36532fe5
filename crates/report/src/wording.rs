//! The words that every format shares. They are plain text, for each format to escape.

use sandaudit_catalogue::Dialect;
use sandaudit_model::{Status, Verdict, portable::Program, sandboxes::Sandbox};

pub use crate::text::plain;
use crate::{Conclusion, EvidenceRow, Fleet, Identity, Report, Row, State, Subject};

impl Report {
    /// The verdict as a sentence, without its leading word.
    pub fn headline(&self) -> String {
        let gap = self.fleet.as_ref().and_then(Fleet::gap);
        let findings = (!self.audited_no_node()).then(|| self.findings());
        findings.into_iter().chain(gap).collect::<Vec<_>>().join("; ")
    }

    /// Labelled lines about what was audited, with the identity in full.
    pub(crate) fn facts(&self) -> Vec<(&'static str, String)> {
        let mut facts = self.target.cluster_facts();
        let identity = Vec::from_iter(self.identity_facts());
        facts.retain(|(label, _)| identity.iter().all(|(other, _)| other != label));
        facts.extend(identity);
        facts
    }

    pub(crate) fn identity_facts(&self) -> impl Iterator<Item = (&'static str, String)> {
        let facts = self.identity.iter().flat_map(Identity::facts);
        facts.map(|(label, value)| (label, value.to_owned()))
    }

    fn findings(&self) -> String {
        let (summary, policy) = (self.summary, &self.policy);
        let required = summary.fail + summary.inconclusive + summary.waived + summary.pass;
        let checks = if required == 1 { "check" } else { "checks" };
        let of_all = format!("of the {required} {checks} that `{policy}` requires");
        let mut text = match self.verdict {
            _ if required == 0 => format!("`{policy}` requires nothing of these checks"),
            Conclusion::Fail => {
                let causes = self.causes.len();
                format!(
                    "{} {of_all} failed, from {causes} cause{}",
                    summary.fail,
                    if causes == 1 { "" } else { "s" }
                )
            }
            Conclusion::Pass => format!("{} {of_all} passed", summary.pass),
            Conclusion::Inconclusive => format!("nothing that `{policy}` requires failed"),
        };
        if let Some(fleet) = &self.fleet {
            text += &format!(", {}", fleet.extent());
        }
        for (count, what) in
            [(summary.inconclusive, "could not be settled"), (summary.waived, "waived")]
        {
            if count > 0 {
                text += &format!("; {count} {what}");
            }
        }
        text
    }
}

impl Subject {
    /// Labelled lines about the launcher, the image and the pod, where there are such.
    pub(crate) fn cluster_facts(&self) -> Vec<(&'static str, String)> {
        let image = self.image.clone().filter(|name| !self.arguments.contains(name));
        let Some(view) = &self.cluster else {
            let launcher = self.launcher.clone().map(|name| ("Launcher", name));
            return launcher.into_iter().chain(image.map(|name| ("Image", name))).collect();
        };
        let facts = [
            ("Image", image.unwrap_or_default()),
            ("Workload", view.place()),
            ("Runs on", view.machine()),
            ("Account", view.account()),
            ("Policies", view.policies()),
            ("Left out", view.left_out.join("; ")),
        ];
        facts.into_iter().filter(|(_, text)| !text.is_empty()).collect()
    }

    /// Lists what the audit left out of a pod, for the formats that have room only for notes.
    pub(crate) fn omissions(&self) -> Option<String> {
        let view = self.cluster.as_ref().filter(|view| !view.left_out.is_empty())?;
        Some(format!("Left out: {}", view.left_out.join("; ")))
    }

    /// The target as it was typed, without its secrets.
    pub fn command(&self) -> String {
        let logins: Vec<_> = self.through.iter().map(|login| format!("ssh {login}")).collect();
        [&logins, std::slice::from_ref(&self.kind), &self.arguments].concat().join(" ")
    }

    /// What must stand at the top of a testbed's report.
    pub fn disclaimer(&self) -> Option<String> {
        let name = self.testbed.as_ref()?;
        Some(format!("This describes the reference testbed `{name}`, not this machine."))
    }

    pub(crate) fn is_wasi(&self) -> bool {
        self.kind == "wasi" || self.launcher.as_deref() == Some("wasi")
    }

    /// The words in which this target's owner would apply a fix.
    pub fn dialect(&self) -> Dialect {
        let program = self.launcher.as_deref().and_then(Program::named);
        match self.kind.as_str() {
            _ if self.is_wasi() => {
                program.filter(|it| *it != Program::Node).map_or(Dialect::Wasi, Dialect::from)
            }
            _ if let Some(program) = program => program.into(),
            "docker" | "podman" | "gvisor" | "container" => Dialect::Engine,
            "compose" => Dialect::Compose,
            "k8s" => Dialect::Pod,
            kind => Sandbox::named(kind)
                .or_else(|| Some(Sandbox::in_command(&self.arguments)?.1))
                .map_or(Dialect::General, Dialect::from),
        }
    }
}

impl Row {
    pub fn state(&self) -> State {
        State { status: self.status, reach: self.reach }
    }

    /// The catalogue's entry, unless the report is from a version with more checks.
    pub fn entry(&self) -> Option<&'static sandaudit_catalogue::Entry> {
        self.id.parse().ok().map(sandaudit_catalogue::entry)
    }

    /// The one item that best explains the verdict, as a sentence.
    pub fn explanation(&self) -> String {
        self.deciding().map(|index| self.evidence[index].sentence()).unwrap_or_default()
    }

    /// Where that item is in the evidence.
    pub(crate) fn deciding(&self) -> Option<usize> {
        let items = || self.evidence.iter();
        let doubt = items().position(|item| !item.allowed && item.status == Status::Unknown);
        let doubt = doubt.filter(|_| self.verdict == Verdict::Inconclusive);
        doubt.or_else(|| items().position(|item| !item.allowed)).or(items().next().map(|_| 0))
    }
}

impl EvidenceRow {
    pub fn sentence(&self) -> String {
        let path = self.path.as_ref().map(|path| format!("{path}: ")).unwrap_or_default();
        let count = self.count.filter(|count| *count != 1).map(|count| format!("count {count}"));
        let failure = self.errno.as_ref().map(|errno| {
            self.call.as_ref().map_or(errno.clone(), |call| format!("{call} {errno}"))
        });
        let allowed = self.allowed.then(|| "allowed by the policy".to_owned());
        let extras: Vec<String> = failure.into_iter().chain(count).chain(allowed).collect();
        let extras =
            if extras.is_empty() { String::new() } else { format!(" ({})", extras.join(", ")) };
        format!("{path}{}{extras}", self.detail)
    }
}
