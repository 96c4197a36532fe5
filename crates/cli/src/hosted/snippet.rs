//! `sandaudit snippet`

use std::{fs, path::PathBuf};

use anstyle::AnsiColor;
use sandaudit_audit::{Target, TargetKind};

use super::ticket::{self, TicketFile};
use crate::{
    files, hints,
    outcome::{self, Exit, Failure},
    policy, probing,
};

#[derive(clap::Args)]
#[command(
    after_help = include_str!("examples.txt"),
    mut_arg("lang", |it| it.required(true)),
    mut_arg("test_limits", |it| it.hide(true)),
    mut_arg("lifecycle", |it| it.hide(true)),
    mut_arg("all_nodes", |it| it.hide(true)),
    mut_arg("node_selector", |it| it.hide(true)),
    mut_arg("parallel", |it| it.hide(true)),
    mut_arg("timeout", |it| it.hide(true))
)]
pub struct Arguments {
    #[command(flatten)]
    probing: probing::Arguments,
    /// A new or empty folder, for the code and its ticket
    #[arg(long, short, value_name = "FOLDER", default_value = "sandaudit-snippet")]
    output: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let (probing, folder) = (&arguments.probing, &arguments.output);
    let terms = probing.calls.terms().ok_or_else(|| Failure::usage("`snippet` needs --lang"))?;
    if probing.test_limits {
        return Err(Failure::usage("--test-limits can kill a sandbox, so it is not for a snippet"));
    }
    // An earlier ticket may still be needed.
    if folder.exists() && !fs::read_dir(folder).is_ok_and(|mut all| all.next().is_none()) {
        let message = format!("{} is not an empty folder, and is not replaced", folder.display());
        return Err(Failure::usage(message).hint(Some("name another with --output".into())));
    }
    let policy = policy::load(probing.policy.as_deref())?;
    let target = Target::new(TargetKind::Runner, Vec::new()).map_err(Failure::usage)?;
    let audit = probing::prepare(probing, target, &policy)?;
    if let Some(list) = &audit.internet {
        let names: Vec<String> = list.iter().map(ToString::to_string).collect();
        outcome::remark(
            AnsiColor::Yellow,
            "the snippet tests",
            &format!("the internet, at {}", names.join(", ")),
        );
    }
    let (snippet, ticket) =
        audit.snippet(terms).map_err(|error| hints::failure(&error, TargetKind::Runner))?;
    let mut idle = probing.selection.ids();
    idle.retain(|id| !audit.checks.contains(id));

    fs::create_dir_all(folder).map_err(|error| {
        Failure::could_not_run(format!("could not make {}: {error}", folder.display()))
    })?;
    let code = |stem: &str| format!("{stem}.{}", terms.language.extension());
    let count = snippet.parts.len();
    let part = |number: usize| code(&format!("part-{number:00$}", count.to_string().len()));
    let ticket = TicketFile::new(probing.policy.clone(), idle, ticket).to_json();
    let (more, remove) = (code("more"), code("remove"));
    let others = [(&*more, &snippet.more), (&remove, &snippet.remove), (ticket::NAME, &ticket)];
    let others = others.map(|(name, text)| (name.to_owned(), text));
    for (name, text) in (1..).map(part).zip(&snippet.parts).chain(others) {
        files::write(Some(&folder.join(name)), text)?;
    }

    let first = match count {
        1 => format!("Run {} ({} bytes) in the sandbox.", part(1), snippet.parts[0].len()),
        _ => format!(
            "Run {} to {} in order, in a sandbox that keeps files between calls.",
            part(1),
            part(count)
        ),
    };
    let folder = shell_words::quote(&folder.to_string_lossy()).into_owned();
    outcome::print(&format!(
        include_str!("steps.txt"),
        folder = folder,
        first = first,
        more = more,
        remove = remove
    ))?;
    Ok(Exit::Passed)
}
