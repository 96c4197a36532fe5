//! What hardening came to, without a secret in it.

use std::collections::BTreeSet;

use sandaudit_catalogue::{CauseId, Dialect, cause_of, under_allowlist};
use sandaudit_launch::RunLine;
use sandaudit_model::{
    CheckId, Verdict,
    secrets::{Purpose, Redactor, Syntax},
};
use sandaudit_report::{Conclusion, ItemRow, Report};
use serde::Serialize;

use crate::{EgressProxy, Fix, Hardened, MountPoint, PodSetup, Revised, leftovers, untried};

const FORMAT: u32 = 1;
const IMAGE_CAUSE: &str = "The image holds a secret";
const IMAGE_ADVICE: &str =
    "Rebuild the image without it, and revoke it. No mount or user takes it out of the layers.";
const POD_SWAP: &str = "; for swap, the kubelet's memorySwap.swapBehavior: NoSwap";

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    pub format: u32,
    pub policy: String,
    /// Whether the user's own command was run, and succeeded, with the fix.
    pub verified: bool,
    pub before: Tally,
    pub after: Tally,
    pub kept: Vec<Kept>,
    pub backed_off: Vec<BackedOff>,
    /// What is still open, by cause.
    pub remaining: Vec<Remaining>,
    /// Those of the last audit, and what a patch leaves to the user.
    pub notes: Vec<String>,
    /// The new options of `run`, and the image. A value that could be a secret is `[hidden]`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compose_override: Option<String>,
    /// A strategic merge patch, in YAML.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_patch: Option<String>,
    /// Offered for a pod whose network is not shown to be closed. It has not been tried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untried_network_policy: Option<String>,
    /// What the engine will create on the host for the fix's mounts, as root, unless it exists.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mount_points: Vec<MountPoint>,
    /// The shell line that creates `mount_points` as the user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_first: Option<String>,
    /// The image's files that hold a secret. With any, `after` fails whatever the last audit saw.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub image_secrets: Vec<String>,
    /// Squid's configuration, if the fix has a proxy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy_configuration: Option<String>,
    /// The shell commands that make the network and start the proxy, which `arguments` need.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub proxy_commands: Vec<String>,
    /// What is left to the user, and has not been tried.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub untried_steps: Vec<String>,
    /// The fix for an agent, a Dev Container or a wrapper.
    #[serde(flatten)]
    pub revised: Revised,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Tally {
    pub verdict: Conclusion,
    pub fail: usize,
    pub inconclusive: usize,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Kept {
    pub change: String,
    /// Those of the checks that called for it which now pass.
    pub closed: Vec<CheckId>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BackedOff {
    pub change: String,
    pub broke: String,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Remaining {
    pub cause: String,
    pub checks: Vec<CheckId>,
    pub seen: String,
    /// Whether a change for it was backed off. If not, no option closes it.
    pub was_backed_off: bool,
    pub advice: String,
}

impl Hardened {
    pub fn summary(&self, verified: bool) -> Summary {
        let (image_secrets, image_checks) = self.image_secrets();
        let passes = |id: &CheckId| {
            let row = self.after.row(id.as_str());
            row.is_some_and(|row| row.verdict == Verdict::Pass) && !image_checks.contains(id)
        };
        let (mut kept, mut backed_off) = (Vec::new(), Vec::new());
        for step in &self.steps {
            let change = step.title.clone();
            match step.breakage.clone() {
                Some(broke) => backed_off.push(BackedOff { change, broke }),
                None => kept.push(Kept {
                    change,
                    closed: step.checks.iter().copied().filter(passes).collect(),
                }),
            }
        }
        let has_changes = !kept.is_empty();
        let (arguments, compose_override, pod_patch) = match &self.fix {
            _ if self.revised.is_some() => (None, None, None),
            Fix::Arguments(line) => (Some(shown(line)), None, None),
            Fix::Override(text) if self.pod.is_some() => (None, None, Some(text.clone())),
            Fix::Override(text) => (None, Some(text.clone()), None),
        };
        let commands = self
            .proxy
            .iter()
            .filter(|_| compose_override.is_none())
            .flat_map(EgressProxy::commands);
        let commands = Vec::from_iter(commands).into_iter();
        let mount_points: Vec<_> = self.needed.iter().filter_map(MountPoint::of).collect();
        let notes = self.after.notes.iter().cloned().chain(leftovers::notes(&self.after));
        let mut after = Tally::of(&self.after);
        let mut remaining = self.remaining();
        if !image_secrets.is_empty() {
            after.verdict = Conclusion::Fail;
            after.fail += image_checks.iter().filter(|id| !fails(&self.after, **id)).count();
            remaining.insert(0, Remaining::in_image(&image_secrets, image_checks));
        }
        Summary {
            format: FORMAT,
            policy: self.after.policy.clone(),
            verified,
            before: Tally::of(&self.before),
            after,
            kept,
            backed_off,
            remaining,
            notes: notes.chain(self.pod_notes(has_changes)).collect(),
            arguments,
            compose_override,
            pod_patch,
            untried_network_policy: self.open_pod().and_then(PodSetup::network_policy),
            run_first: leftovers::making(&mount_points),
            mount_points,
            image_secrets,
            proxy_configuration: self.proxy.as_ref().map(|proxy| proxy.configuration.clone()),
            proxy_commands: commands.map(|words| format!("docker {}", quoted(&words))).collect(),
            untried_steps: untried::steps(&self.after, self.unproxied.as_ref()),
            revised: self.revised.clone().map(|(_, revised)| revised).unwrap_or_default(),
        }
    }

    /// Their paths and checks, from the first audit too: another user or a tmpfs only hides them.
    fn image_secrets(&self) -> (Vec<String>, Vec<CheckId>) {
        let items = || [&self.before, &self.after].into_iter().flat_map(leftovers::image_secrets);
        let paths: BTreeSet<_> = items().map(|item| item.name.clone()).collect();
        let checks: BTreeSet<_> = items().filter_map(|item| item.check.parse().ok()).collect();
        (Vec::from_iter(paths), Vec::from_iter(checks))
    }

    /// The pod, if its network is not shown to be closed.
    fn open_pod(&self) -> Option<&PodSetup> {
        let mut open = self.after.results.iter().filter(|row| row.verdict <= Verdict::Inconclusive);
        let is_open = open.any(|row| {
            row.id.parse().is_ok_and(|id| cause_of(id, row.reach).id == CauseId::Network)
        });
        self.pod.as_ref().filter(|_| is_open)
    }

    fn pod_notes(&self, has_changes: bool) -> Vec<String> {
        let others = self.pod.as_ref().map(PodSetup::other_containers).unwrap_or_default();
        let untried = (has_changes && !others.is_empty()).then(|| format!(
        "The pod's other containers ({}) were not hardened or tried. The patch's changes to the \
                 whole pod and to shared volumes hold for them too.", others.join(", ")));
        let unlabelled = self.open_pod().filter(|pod| pod.labels.is_empty()).map(|_| {
            "The pod has no labels. Give it one, so that a NetworkPolicy can select it alone."
                .into()
        });
        untried.into_iter().chain(unlabelled).collect()
    }

    fn remaining(&self) -> Vec<Remaining> {
        let usual = if self.pod.is_some() { Dialect::Pod } else { Dialect::General };
        let dialect = self.revised.as_ref().map_or(usual, |(dialect, _)| *dialect);
        let has_allowlist = self.after.row(CheckId::Allowlist.as_str()).is_some();
        let closing = |cause| if has_allowlist { under_allowlist(cause) } else { cause };
        let mut remaining: Vec<Remaining> = Vec::new();
        for row in self.after.results.iter().filter(|row| row.verdict <= Verdict::Inconclusive) {
            let Ok(id) = row.id.parse() else { continue };
            // Those have an entry of their own.
            let of_row = |item: &&ItemRow| item.check == row.id;
            let in_image = leftovers::image_secrets(&self.after).filter(of_row).count();
            if in_image > 0 && in_image == leftovers::open_items(&self.after).filter(of_row).count()
            {
                continue;
            }
            let cause = cause_of(id, row.reach);
            let was_backed_off =
                self.steps.iter().any(|step| step.breakage.is_some() && step.checks.contains(&id));
            let title = match row.verdict {
                Verdict::Fail => cause.title.clone(),
                _ => format!("Not settled: {}", cause.title),
            };
            match remaining.iter_mut().find(|known| known.cause == title) {
                Some(known) => {
                    known.checks.push(id);
                    known.was_backed_off |= was_backed_off;
                }
                None => remaining.push(Remaining {
                    cause: title,
                    checks: vec![id],
                    seen: row.explanation(),
                    was_backed_off,
                    advice: closing(cause.id)
                        .cause()
                        .fix_for(dialect)
                        .spoken_in(dialect)
                        .to_owned(),
                }),
            }
        }
        let swaps =
            |open: &&mut Remaining| self.pod.is_some() && open.checks.contains(&CheckId::SwapLimit);
        remaining.iter_mut().filter(swaps).for_each(|open| open.advice += POD_SWAP);
        remaining
    }
}

impl Remaining {
    fn in_image(paths: &[String], checks: Vec<CheckId>) -> Self {
        let seen = leftovers::listed(&Vec::from_iter(paths.iter().map(String::as_str)));
        let (cause, advice) = (IMAGE_CAUSE.into(), IMAGE_ADVICE.into());
        Self { cause, checks, seen, was_backed_off: false, advice }
    }
}

fn fails(report: &Report, id: CheckId) -> bool {
    report.row(id.as_str()).is_some_and(|row| row.verdict == Verdict::Fail)
}

impl Tally {
    fn of(report: &Report) -> Self {
        let counts = report.summary;
        Self { verdict: report.verdict, fail: counts.fail, inconclusive: counts.inconclusive }
    }
}

impl Summary {
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a summary is plain data") + "\n"
    }

    /// Returns the fix alone: shell-quoted arguments on one line, the override file, the patch or
    /// the settings file.
    pub fn fix(&self) -> String {
        let words = self.arguments.as_ref().or(self.revised.command.as_ref());
        let files = [&self.revised.settings_text, &self.compose_override, &self.pod_patch];
        let file = files.into_iter().find_map(Clone::clone);
        file.or(words.map(|words| quoted(words) + "\n")).unwrap_or_default()
    }
}

/// Quotes words for a shell. `=` needs no quotes in an argument, and reads better without them.
pub fn quoted(words: &[String]) -> String {
    let quote = |word: &String| match word.replace('=', "") {
        bare if shell_words::quote(&bare) == bare => word.clone(),
        _ => shell_words::quote(word).into_owned(),
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// Redacts the arguments. They are meant to be run, so the values of plain settings stay.
fn shown(line: &RunLine) -> Vec<String> {
    let words = line.words();
    let shown = Redactor::knowing([], &words).arguments(&words, Syntax::Run, Purpose::Rerun);
    let own =
        EgressProxy::variables().into_iter().map(|(name, value)| format!("--env={name}={value}"));
    let own = Vec::from_iter(own.chain([format!("--network={}", crate::proxy::NETWORK)]));
    words
        .into_iter()
        .zip(shown)
        .map(|(word, shown)| if own.contains(&word) { word } else { shown })
        .collect()
}

#[cfg(test)]
mod tests {
    use sandaudit_launch::{Target, TargetKind};

    use super::*;

    fn printed(option: &str, value: &str) -> String {
        let words = [option, value, "app"].map(String::from).to_vec();
        shown(&Target::new(TargetKind::Podman, words).unwrap().run_line().unwrap()).join(" ")
    }

    #[test]
    fn secrets_are_told_from_settings_and_paths() {
        for (option, value) in [
            ("-e", "PW=qq"),
            ("-e", r#"CFG={"password":"qq"}"#),
            ("-e", "CONN=Server=db;Password=qq"),
            ("--env", "DSN=me:qq@db"),
            ("--creds", "me:qq"),
            ("--health-cmd", "curl -u a:qq localhost"),
            ("--mount", "type=volume,\"volume-opt=o=password=qq,username=u\""),
        ] {
            assert!(!printed(option, value).contains("qq"), "{value}");
        }
        for (option, value) in [
            ("-e", "MODE=fast"),
            ("-e", "HOME=/home/qzxwvkjh"),
            ("-e", "API_TOKEN="),
            ("-v", "modules:/app/node_modules/@acme:ro"),
            ("--tmpfs", "/app/auth:size=256m,exec,uid=65534,gid=65534,mode=1777"),
            ("--mount", "type=bind,src=/a,dst=/keys"),
            ("--userns", "keep-id:uid=1000"),
            ("--cpus", "0.5"),
        ] {
            assert!(printed(option, value).contains(value), "{value}");
        }
    }
}
