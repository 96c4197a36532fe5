//! What `harden` came to, for a terminal.

use anstyle::Style;
use sandaudit_audit::Target;
use sandaudit_harden::{Fix, PodSetup, Remaining, Revised, Summary, Tally, quoted};
use sandaudit_model::CheckId;
use sandaudit_report::terminal::plain;

const STRONG: Style = Style::new().bold();
const SHOWN_CHECKS: usize = 3;

/// Everything but the fix itself.
pub fn account(summary: &Summary) -> String {
    let mut page = format!("{STRONG}Hardening for `{}`{STRONG:#}\n", plain(&summary.policy));
    let kept = summary.kept.iter().map(|it| match it.closed.as_slice() {
        [] => format!("{}\n  closes nothing by itself", it.change),
        closed => format!("{}\n  closes {}", it.change, listed(closed)),
    });
    page += &section("Changed", kept);
    let backed_off = summary.backed_off.iter().map(|it| format!("{}\n  {}", it.change, it.broke));
    page += &section("Backed off", backed_off);
    let open = |was_backed_off| {
        summary
            .remaining
            .iter()
            .filter(move |it| it.was_backed_off == was_backed_off)
            .map(remaining)
    };
    page += &section("Still open, since its change was backed off", open(true));
    page += &section("What options cannot fix", open(false));
    page += &section("Notes", summary.notes.iter().map(|note| plain(note)));
    page += &section(
        "Not tried: a NetworkPolicy for the network, which no field of a pod closes",
        summary.untried_network_policy.iter().cloned(),
    );
    let first = match summary.revised.command {
        Some(_) => "Run this first, since a pin needs its path to exist",
        None => "Run this first, or the engine creates these empty mount points itself, as root",
    };
    page += &section(first, summary.run_first.iter().cloned());
    // A file alone would not say that it needs another start.
    let start = summary
        .revised
        .command
        .iter()
        .filter(|it| summary.revised.settings_path.is_some() && it.len() > 1);
    page += &section("Start it as", start.map(|words| quoted(words)));
    page += &section("Not tried", summary.untried_steps.iter().cloned());
    // Indented, the configuration in them would not paste as it is.
    if !summary.proxy_commands.is_empty() {
        let lines = summary.proxy_commands.iter().flat_map(|command| command.lines());
        let lines = String::from_iter(lines.map(|line| plain(line) + "\n"));
        page +=
            &format!("\n{STRONG}Run this once, for the network and the proxy{STRONG:#}\n{lines}");
    }
    let proof = match summary.verified {
        true => "The --verify command succeeds with these changes.",
        false => {
            "Nothing of yours was run. Pass --verify COMMAND to see that your work still runs."
        }
    };
    page + &format!(
        "\nBefore  {}\nAfter   {}\n{proof}\n",
        counts(summary.before),
        counts(summary.after)
    )
}

pub fn fix(summary: &Summary, fix: &Fix, target: &Target, pod: Option<&PodSetup>) -> String {
    match (fix, &summary.arguments) {
        _ if summary.kept.is_empty() => "\nThere is nothing to change.\n".into(),
        _ if let Some(pod) = pod => patch(&summary.fix(), pod),
        _ if let Some(text) = revised(&summary.revised) => text,
        (Fix::Arguments(line), Some(words)) => {
            let given = target.run_line();
            let engine = given.as_ref().unwrap_or(line).engine;
            let mut text = format!("\n{STRONG}Run it with{STRONG:#}\n{} run", engine.program());
            for group in words.chunk_by(|one, _| one.len() == 2 && one.starts_with('-')) {
                text += &format!(" \\\n  {}", plain(&quoted(group)));
            }
            let has_command = given.is_some_and(|line| line.has_command);
            text + if has_command { " COMMAND\n" } else { "\n" }
        }
        _ => format!(
            "\n{STRONG}Save this, and give it to Compose with one more -f{STRONG:#}\n{}",
            summary.fix()
        ),
    }
}

fn revised(revised: &Revised) -> Option<String> {
    if let Some(diff) = &revised.settings_diff {
        let lines =
            String::from_iter(diff.lines().map(|line| plain(&line.replace('\t', "    ")) + "\n"));
        let title = "Change the settings so. --save-settings FILE writes the whole new file";
        return Some(if lines.is_empty() {
            lines
        } else {
            format!("\n{STRONG}{title}{STRONG:#}\n{lines}")
        });
    }
    let groups = revised.command.as_ref()?.chunk_by(|_, next| !next.starts_with("--"));
    let lines = Vec::from_iter(groups.map(|group| plain(&quoted(group))));
    let unit = section("Or, for a unit: systemctl edit NAME", revised.drop_in.iter().cloned());
    Some(format!("\n{STRONG}Run it with{STRONG:#}\n{} COMMAND\n{unit}", lines.join(" \\\n  ")))
}

fn patch(text: &str, pod: &PodSetup) -> String {
    let word = |text: &str| plain(&quoted(&[text.to_owned()]));
    let (workload, namespace) =
        (word(&format!("{}/{}", pod.kind.to_lowercase(), pod.name)), word(&pod.namespace));
    let mut page = format!("\n{STRONG}Save this as patch.yaml{STRONG:#}\n{text}");
    let mut step = |title: &str, command: String| page += &section(title, [command].into_iter());
    step(
        "Audit with it",
        format!(
            "sandaudit audit k8s -- --patch patch.yaml --namespace {namespace} --container {} WORKLOAD",
            word(&pod.container)
        ),
    );
    step(
        "Apply it to a manifest of this workload alone, or list it under Kustomize's `patches`",
        "kubectl patch --local -f MANIFEST --patch-file patch.yaml -o yaml".into(),
    );
    if pod.is_patched_in_place() {
        step(
            "Or apply it in the cluster, where new pods get it",
            format!("kubectl patch {workload} --namespace {namespace} --patch-file patch.yaml"),
        );
    }
    page
}

fn section(title: &str, entries: impl Iterator<Item = String>) -> String {
    let lines: String = entries
        .flat_map(|it| it.lines().map(|line| format!("  {}\n", plain(line))).collect::<Vec<_>>())
        .collect();
    if lines.is_empty() { lines } else { format!("\n{STRONG}{title}{STRONG:#}\n{lines}") }
}

fn remaining(Remaining { cause, checks, seen, advice, .. }: &Remaining) -> String {
    format!("{cause}\n  Checks: {}\n  Seen:   {}\n  Advice: {advice}", listed(checks), plain(seen))
}

fn listed(checks: &[CheckId]) -> String {
    let names: Vec<&str> = checks.iter().take(SHOWN_CHECKS).map(|id| id.as_str()).collect();
    match checks.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

fn counts(Tally { verdict, fail, inconclusive, .. }: Tally) -> String {
    let style = crate::outcome::style_of(verdict);
    format!("{style}{verdict}{style:#}  {fail} failed, {inconclusive} inconclusive")
}
