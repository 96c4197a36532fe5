//! A target on the command line: its name, its own options, and its words.

use clap::{
    Arg, ArgMatches, Command, ValueHint,
    builder::{PossibleValue, PossibleValuesParser, TypedValueParser},
    error::ContextKind,
    parser::ValueSource,
};
use sandaudit::{Target, TargetKind};
use strum::VariantNames;

use crate::{
    misplaced::OwnOptions,
    outcome::{Failure, Result},
};

/// The subcommands that take a target.
const COMMANDS: [&str; 4] = ["audit", "batch", "harden", "identify"];

#[derive(clap::Args)]
#[group(id = "targeting")]
pub struct Arguments {
    /// What to audit. Add --help after it for its own options
    #[arg(value_parser = kinds())]
    pub target: TargetKind,
    /// NAME for `container`, FILE SERVICE for `compose`, POD, KIND/NAME or FILE for `k8s`, [USER@]HOST[:PORT] for `ssh`, CONNECTION-FILE for `jupyter`
    operands: Vec<String>,
    /// The arguments of `docker run` or `podman run`, or a wrapper's or runner's command line. Another target's options and operands may stand here too
    #[arg(last = true)]
    arguments: Vec<String>,
    /// The target's own options from before `--`.
    #[arg(skip)]
    pub options: Vec<String>,
}

impl Arguments {
    pub fn parse(&self, own: &OwnOptions) -> Result<Target> {
        own.target(self.target, self.words()?)
    }

    pub fn words(&self) -> Result<Vec<String>> {
        let Self { target: kind, operands, arguments, options } = self;
        // Options that followed an image would be taken for its command, and have no effect.
        let takes_a_line = options_of(*kind).is_empty() || kind.runs_code();
        if takes_a_line && !operands.is_empty() && !arguments.is_empty() {
            return Err(Failure::usage(format!("put all the arguments of `{kind}` after `--`")));
        }
        Ok([&options[..], operands, arguments].concat())
    }
}

fn all_kinds() -> impl Iterator<Item = TargetKind> {
    TargetKind::VARIANTS.iter().filter_map(|name| name.parse().ok())
}

fn kinds() -> impl TypedValueParser<Value = TargetKind> {
    let described = |kind: TargetKind| {
        PossibleValue::new(kind.name())
            .help(kind.command().get_about().cloned().unwrap_or_default())
    };
    PossibleValuesParser::new(all_kinds().map(described)).try_map(|name| name.parse::<TargetKind>())
}

fn options_of(kind: TargetKind) -> Vec<Arg> {
    let heading =
        |option: &Arg| option.clone().help_heading("Options of this target").display_order(0);
    kind.command().get_arguments().filter(|option| !option.is_positional()).map(heading).collect()
}

/// Parses the command line with the options of the target that it names, and formats those again.
pub fn matches(root: Command) -> Result<(ArgMatches, Vec<String>), clap::Error> {
    let glance = root.clone().ignore_errors(true).disable_help_flag(true).try_get_matches().ok();
    let named = glance
        .as_ref()
        .and_then(ArgMatches::subcommand)
        .filter(|(name, _)| COMMANDS.contains(name));
    let Some((name, &kind)) =
        named.and_then(|(name, found)| Some((name, found.get_one("target")?)))
    else {
        return Ok((root.try_get_matches()?, Vec::new()));
    };
    let hidden = |command: Command| {
        command.mut_args(|it| if it.is_positional() { it.hide(true) } else { it })
    };
    let matches = root
        .mut_subcommand(name, |command| for_target(hidden(command), name, kind))
        .try_get_matches()
        .map_err(|mut error| {
            // The tip to put it after `--` holds only for an engine's or a wrapper's option.
            if !options_of(kind).is_empty() {
                error.remove(ContextKind::Suggested);
            }
            error
        })?;
    let found = matches.subcommand_matches(name).expect("the first pass found it");
    let mut words = Vec::new();
    for option in options_of(kind) {
        let id = option.get_id().as_str();
        if found.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        let flag = option.get_long().map(|long| format!("--{long}"));
        let flag =
            flag.or(option.get_short().map(|letter| format!("-{letter}"))).unwrap_or_default();
        for value in found.get_raw(id).into_iter().flatten() {
            words.push(flag.clone());
            words
                .extend(option.get_action().takes_values().then(|| value.to_string_lossy().into()));
        }
    }
    Ok((matches, words))
}

fn for_target(command: Command, name: &str, kind: TargetKind) -> Command {
    let own = kind.command();
    let words = own.get_overridden_usage().map(ToString::to_string).unwrap_or_default();
    // `ssh` passes these on to the target behind it.
    let is_for_another = |option: &Arg| match option.get_id().as_str() {
        "all_nodes" | "node_selector" | "parallel" => {
            ![TargetKind::K8s, TargetKind::Ssh].contains(&kind)
        }
        "lang" | "source_only" | "max_bytes" | "max_output" => {
            !kind.runs_code() && kind != TargetKind::Ssh
        }
        _ => false,
    };
    let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let is_kept =
        |line: &&str| !line.contains("  sandaudit ") || line.contains(&format!("{name} {kind} "));
    let command = command
        .about(own.get_about().cloned().unwrap_or_default())
        .after_help(
            Vec::from_iter(examples.lines().filter(is_kept))
                .join("\n")
                .replace("Examples:\n\n", ""),
        )
        .mut_args(|option| if is_for_another(&option) { option.hide(true) } else { option })
        .args(options_of(kind));
    command.override_usage(format!("sandaudit {name} {kind} [OPTIONS] {words}"))
}

/// Gives each command that takes one a subcommand for each target, for completions and man pages.
pub fn as_subcommands(root: Command, keeps_operands: bool) -> Command {
    let options = |command: &Command| {
        Vec::from_iter(command.get_arguments().filter(|it| !it.is_positional()).cloned())
    };
    COMMANDS.into_iter().fold(root, |root, name| {
        root.mut_subcommand(name, |command| {
            let words = Arg::new("words")
                .num_args(1..)
                .value_hint(ValueHint::AnyPath)
                .help("The target's operands and arguments");
            let base = |own: &'static str| Command::new(own).args(options(&command));
            let targets = all_kinds();
            let targets = Vec::from_iter(
                targets.map(|kind| for_target(base(kind.name()).arg(&words), name, kind)),
            );
            let parent = match keeps_operands {
                true => command,
                false => base(name).about(command.get_about().cloned().unwrap_or_default()),
            };
            parent.subcommands(targets).disable_help_subcommand(true)
        })
    })
}
