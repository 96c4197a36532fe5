//! `sandaudit snippet`

use std::{fs, path::PathBuf};

use anstyle::AnsiColor;
use sandaudit::{Audit, Language, Notice, Target, TargetKind};

use crate::{
    files,
    outcome::{self, Exit, Failure, Result},
    probing,
};

pub const TICKET: &str = "ticket.json";

#[derive(clap::Args)]
#[command(
    after_help = include_str!("hosted-examples.txt"),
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
    /// A new or empty directory, for the code and its ticket
    #[arg(long, short, value_name = "DIRECTORY", default_value = "sandaudit-snippet")]
    output: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<Exit> {
    let (probing, directory) = (&arguments.probing, &arguments.output);
    let terms =
        probing.options.calls.terms().ok_or_else(|| Failure::usage("`snippet` needs --lang"))?;
    // An earlier ticket may still be needed.
    if directory.exists() && !fs::read_dir(directory).is_ok_and(|mut all| all.next().is_none()) {
        let message =
            format!("{} is not an empty directory, and is not replaced", directory.display());
        return Err(Failure::usage(message).with_hint("name another with --output"));
    }
    let target = Target::new(TargetKind::Runner, Vec::new())?;
    let audit = Audit::of_command(target, probing.load()?, Vec::new()).on_notice(|notice| {
        if let Notice::Testing(what) = notice {
            outcome::remark(AnsiColor::Yellow, "the snippet tests", &what);
        }
    });
    let (snippet, ticket) = audit.snippet()?;

    fs::create_dir_all(directory).map_err(|error| {
        Failure::could_not_run(format!("could not make {}: {error}", directory.display()))
    })?;
    let code = |stem: &str| format!("{stem}.{}", terms.language.extension());
    let count = snippet.parts.len();
    let part = |number: usize| code(&format!("part-{number:00$}", count.to_string().len()));
    let ticket = ticket.to_json();
    let (more, remove) = (code("more"), code("remove"));
    let others = [(&*more, &snippet.more), (&remove, &snippet.remove), (TICKET, &ticket)];
    let others = others.map(|(name, text)| (name.to_owned(), text));
    let texts = (1..).map(part).zip(&snippet.parts).chain(others);
    for (name, text) in texts.filter(|(_, text)| !text.is_empty()) {
        files::write(Some(&directory.join(name)), text)?;
    }
    for (name, module) in &snippet.modules {
        fs::write(directory.join(name), module).map_err(|error| {
            Failure::could_not_run(format!(
                "could not write {name} in {}: {error}",
                directory.display()
            ))
        })?;
    }

    let first = match (terms.language, count) {
        (Language::Wasi, _) => include_str!("snippet-modules.txt").trim_end().into(),
        (Language::Js, _) => format!(
            "Run {} and {} in the sandbox. The second may fail if it has no interface to ask.",
            part(1),
            part(2)
        ),
        _ if terms.source_only => {
            format!("Run {} in the sandbox, and in Pyodide {} too.", part(1), part(2))
        }
        (_, 1) => format!("Run {} ({} bytes) in the sandbox.", part(1), snippet.parts[0].len()),
        _ => format!(
            "Run {} to {} in order, in a sandbox that keeps files between calls.",
            part(1),
            part(count)
        ),
    };
    let (more, remove) = match terms.is_portable() {
        true => Default::default(),
        false => (
            format!(" If that asks for more, run {more} and save its output too."),
            format!("To give up on the way, run {remove} in the sandbox.\n"),
        ),
    };
    let directory = shell_words::quote(&directory.to_string_lossy()).into_owned();
    outcome::print(&format!(
        include_str!("snippet-steps.txt"),
        directory = directory,
        first = first,
        more = more,
        remove = remove
    ))?;
    Ok(Exit::Passed)
}
