//! `sandaudit compare`

use std::path::Path;

use sandaudit::{TargetKind, protocol::Order};
use sandaudit_report::{Comparison, Report, markdown, terminal};

use crate::{
    files,
    misplaced::OwnOptions,
    outcome::{Exit, Failure, Result},
    output::{Format, Output},
    probing,
    progress::Progress,
    waiting,
};

#[derive(clap::Args)]
#[command(after_help = include_str!("compare-examples.txt"))]
pub struct Arguments {
    /// Saved reports, or targets, each in quotes with any arguments of its own
    #[arg(required = true, num_args = 2.., value_name = "REPORT|TARGET")]
    columns: Vec<String>,
    /// Arguments for every target, after its own
    #[arg(last = true)]
    arguments: Vec<String>,
    #[command(flatten)]
    probing: probing::Arguments,
    #[command(flatten)]
    output: Output,
}

pub fn run(arguments: &Arguments, own: &OwnOptions) -> Result<Exit> {
    let output = &arguments.output;
    arguments.probing.bound_waits();
    output.check_for("compare")?;
    let kinds: Vec<TargetKind> =
        arguments.columns.iter().filter_map(|column| Some(target_in(column)?.0)).collect();
    if !arguments.arguments.is_empty() && kinds.iter().all(|kind| *kind == TargetKind::Local) {
        return Err(Failure::usage("no column is a target that takes the arguments after `--`"));
    }
    arguments.probing.options.calls.check_for(&kinds)?;
    let order = arguments.probing.load()?;
    let reports = arguments.columns.iter().map(|column| column_of(arguments, &order, own, column));
    let comparison = Comparison::of_reports(&reports.collect::<Result<Vec<_>, _>>()?);
    output.write(|format| match format {
        Format::Json => comparison.to_json(),
        Format::Markdown => markdown::comparison(&comparison),
        _ => terminal::comparison(&comparison, &output.options()),
    })?;
    Ok(Exit::Passed)
}

/// The column's target and its own arguments, unless it names a file.
fn target_in(column: &str) -> Option<(TargetKind, Vec<String>)> {
    let mut words = shell_words::split(column).ok()?.into_iter();
    Some((words.next()?.parse().ok()?, words.collect()))
}

fn column_of(
    arguments: &Arguments,
    order: &Order,
    own: &OwnOptions,
    column: &str,
) -> Result<(String, Report)> {
    let Some((kind, words)) = target_in(column) else {
        let hint = "each column is a saved report, or starts with local, docker, podman, gvisor, container, compose, k8s, exec or ssh";
        // A mistyped target's arguments may hold a secret, so they are not repeated.
        if let [first, _, ..] = column.split_whitespace().collect::<Vec<_>>().as_slice()
            && !waiting::on_path(Path::new(column), Path::exists).unwrap_or(true)
        {
            return Err(
                Failure::usage(format!("`{first} ...` is no target and no file")).with_hint(hint)
            );
        }
        let mut report = files::read_report(Path::new(column)).map_err(|it| it.with_hint(hint))?;
        let selected = order.options.selection.ids();
        report.results.retain(|row| row.id.parse().map_or(true, |id| selected.contains(&id)));
        return Ok((column.to_owned(), report));
    };
    let words = words.strip_prefix(&["--".to_owned()]).unwrap_or(&words);
    let shared = if kind == TargetKind::Local { &[][..] } else { &arguments.arguments };
    let (target, progress) = (own.target(kind, [words, shared].concat())?, Progress::start());
    let report =
        probing::audit(order.clone(), target, own, |notice| progress.show(notice))?.run()?;
    Ok((report.target.command(), report))
}
