//! What hardening came to, without a secret in it.

use sandaudit_catalogue::{CauseId, Dialect, cause_of};
use sandaudit_launch::{RunLine, RunOption};
use sandaudit_model::{CheckId, Verdict, secrets};
use sandaudit_report::{Conclusion, Report};
use serde::Serialize;

use crate::{Hardened, PodSetup};

const FORMAT: u32 = 1;
const POD_SWAP: &str = "; for swap, the kubelet's memorySwap.swapBehavior: NoSwap";

/// A configuration with its changes made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fix {
    /// All of the options, secrets included.
    Arguments(RunLine),
    /// The text of a compose override file, or of a pod's patch.
    Override(String),
}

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
    /// The new options of `run`, and the image. A secret's value is `[hidden]`.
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
        let passes = |id: &CheckId| {
            self.after.row(id.as_str()).is_some_and(|row| row.verdict == Verdict::Pass)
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
            Fix::Arguments(line) => (Some(shown(line)), None, None),
            Fix::Override(text) if self.pod.is_some() => (None, None, Some(text.clone())),
            Fix::Override(text) => (None, Some(text.clone()), None),
        };
        Summary {
            format: FORMAT,
            policy: self.after.policy.clone(),
            verified,
            before: Tally::of(&self.before),
            after: Tally::of(&self.after),
            kept,
            backed_off,
            remaining: self.remaining(),
            notes: self.after.notes.iter().cloned().chain(self.pod_notes(has_changes)).collect(),
            arguments,
            compose_override,
            pod_patch,
            untried_network_policy: self.open_pod().and_then(PodSetup::network_policy),
        }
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
        let dialect = if self.pod.is_some() { Dialect::Pod } else { Dialect::General };
        let mut remaining: Vec<Remaining> = Vec::new();
        for row in self.after.results.iter().filter(|row| row.verdict <= Verdict::Inconclusive) {
            let Ok(id) = row.id.parse() else { continue };
            let cause = cause_of(id, row.reach);
            let was_backed_off =
                self.steps.iter().any(|step| step.breakage.is_some() && step.checks.contains(&id));
            let title = match row.verdict {
                Verdict::Fail => cause.title.clone(),
                _ => format!("Not settled: {}", cause.title),
            };
            match remaining.iter_mut().find(|it| it.cause == title) {
                Some(known) => {
                    known.checks.push(id);
                    known.was_backed_off |= was_backed_off;
                }
                None => remaining.push(Remaining {
                    cause: title,
                    checks: vec![id],
                    seen: row.explanation(),
                    was_backed_off,
                    advice: cause.fix.spoken_in(dialect).to_owned(),
                }),
            }
        }
        let swaps =
            |it: &&mut Remaining| self.pod.is_some() && it.checks.contains(&CheckId::SwapLimit);
        remaining.iter_mut().filter(swaps).for_each(|it| it.advice += POD_SWAP);
        remaining
    }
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

    /// The fix alone: the arguments on one line, quoted for a shell, the override file or the patch.
    pub fn fix(&self) -> String {
        let line = self.arguments.as_ref().map(|words| quoted(words) + "\n");
        line.or(self.compose_override.clone()).or(self.pod_patch.clone()).unwrap_or_default()
    }
}

/// `=` needs no quotes in an argument, and reads better without them.
pub fn quoted(words: &[String]) -> String {
    let quote = |word: &String| match word.replace('=', "") {
        bare if shell_words::quote(&bare) == bare => word.clone(),
        _ => shell_words::quote(word).into_owned(),
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// Unlike a report, this is meant to be run, so only what may be a secret is hidden.
fn shown(line: &RunLine) -> Vec<String> {
    let mut line = line.clone();
    for RunOption { name, value } in &mut line.options {
        let Some(value) = value.as_mut().filter(|value| holds_secret(name, value)) else {
            continue;
        };
        *value = match value.split_once('=') {
            Some((variable, _)) if ["-e", "--env"].contains(&name.as_str()) => {
                format!("{variable}=[hidden]")
            }
            _ => "[hidden]".to_owned(),
        };
    }
    line.words()
}

fn holds_secret(option: &str, value: &str) -> bool {
    // A path names no secret, and a script can hold one in too many ways.
    if ["-v", "--volume", "--tmpfs", "-w", "--workdir"].contains(&option) {
        return false;
    }
    if ["--creds", "--decryption-key"].contains(&option) || option.ends_with("-cmd") {
        return true;
    }
    let fields = value.split([',', ';', '&', '?', '"']).chain([value]);
    // In `o=password=x`, every `=` may follow a name.
    let mut assigned = fields.flat_map(|field| {
        let named = move |(at, _)| {
            (field[..at].rsplit(['=', ' ']).next().unwrap_or_default(), &field[at + 1..])
        };
        field.match_indices('=').map(named)
    });
    assigned.any(|(name, value): (&str, &str)| secrets::classify(name, value).is_some())
        || secrets::in_command(&[option.to_owned(), value.to_owned()]).is_some()
        || option == "--entrypoint" && value.contains(' ')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_from_settings_and_paths() {
        for (option, value) in [
            ("-e", "DB_PWD=hunter22"),
            ("-e", "CONN=Server=db;Password=pw1234"),
            ("--env", "URL=postgres://me:hunter22@db/app"),
            ("--creds", "me:pw"),
            ("--health-cmd", "curl -u a:b localhost"),
            ("--mount", "type=volume,\"volume-opt=o=password=hunter22,username=u\""),
        ] {
            assert!(holds_secret(option, value), "{value}");
        }
        for (option, value) in [
            ("-e", "MODE=fast"),
            ("--tmpfs", "/app/auth:size=256m"),
            ("--mount", "type=bind,src=/a,dst=/keys"),
        ] {
            assert!(!holds_secret(option, value), "{value}");
        }
    }
}
