//! The `sandaudit` command.

mod audit;
mod batch;
mod checks;
mod compare;
mod conclusion;
mod doctor;
mod files;
mod harden;
mod identify;
mod ingest;
mod internet;
mod key;
mod manual;
mod misplaced;
mod outcome;
mod output;
mod policy;
mod probing;
mod progress;
mod redaction;
mod remote;
mod replay;
mod saved;
mod snippet;
mod targets;
mod waiting;
mod witness;

use std::process::ExitCode;

use anstyle::AnsiColor;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use sandaudit_model::command_log;

use crate::misplaced::OwnOptions;

#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

/// Tells a sandbox's owner what untrusted code could see, change, reach and exhaust.
#[derive(Parser)]
#[command(version, after_help = outcome::STATUSES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Log each command that is run, redacted, on standard error
    #[arg(long, global = true, display_order = 900)]
    debug: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run the checks in a sandbox, and hold the results against a policy
    Audit(audit::Arguments),
    /// Audit each image, service or manifest of a list, and write one report
    Batch(batch::Arguments),
    /// Work out the options that close what fails, and prove them by auditing again
    Harden(harden::Arguments),
    /// Print the image, and the hashes of the configuration and the policy, without auditing
    Identify(identify::Arguments),
    /// List the agents, engines and sandboxes that are installed, and the command that audits each
    Doctor(doctor::Arguments),
    /// Write code that audits a hosted sandbox from inside, to paste or upload
    Snippet(snippet::Arguments),
    /// Turn what a snippet printed into a report
    Ingest(ingest::Arguments),
    /// Make the report again from what `audit --record` saved, without the sandbox
    Replay(replay::Arguments),
    /// List the checks
    Checks(checks::Arguments),
    /// Say what a check does and touches, why it matters, and how to close it
    Explain(checks::Explain),
    /// Put several targets or saved reports in one matrix
    Compare(compare::Arguments),
    /// Show what changed between two saved reports; exit 1 if anything got worse
    Diff(saved::Diff),
    /// Render a saved report
    Report(saved::Render),
    /// Write or check a policy file
    #[command(subcommand)]
    Policy(policy::Command),
    /// Wait on another machine for audits' tokens, to settle whether the internet can be reached
    Witness(witness::Arguments),
    /// Show the public endpoints that --internet would contact, and send nothing
    Internet(internet::Arguments),
    /// Print the script that completes these commands in a shell
    Completions(manual::Completions),
    /// Write the man pages into a directory
    Man(manual::Pages),
    /// The remote side of `audit ssh -- HOST TARGET`
    #[command(name = sandaudit::protocol::SUBCOMMAND, hide = true)]
    Remote(remote::Arguments),
}

fn main() -> ExitCode {
    key::withdraw_variable();
    let parsed = targets::matches(Arguments::command())
        .and_then(|(matches, options)| Ok((Arguments::from_arg_matches(&matches)?, options)));
    let (Arguments { command, debug }, target_options) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => return outcome::usage(&error).into(),
    };
    if debug {
        command_log::enable(redaction::REDACTOR.clone(), |line| {
            outcome::remark(AnsiColor::Blue, "debug", line)
        });
    }
    let own = &OwnOptions::of(&Arguments::command());
    let outcome = match command {
        Command::Audit(mut arguments) => {
            arguments.target.options = target_options;
            audit::run(&arguments, own)
        }
        Command::Batch(mut arguments) => {
            arguments.target.options = target_options;
            batch::run(&arguments, own)
        }
        Command::Harden(mut arguments) => {
            arguments.target.options = target_options;
            harden::run(&arguments, own)
        }
        Command::Identify(mut arguments) => {
            arguments.target.options = target_options;
            identify::run(&arguments, own)
        }
        Command::Doctor(arguments) => doctor::run(&arguments),
        Command::Snippet(arguments) => snippet::run(&arguments),
        Command::Ingest(arguments) => ingest::run(&arguments),
        Command::Replay(arguments) => replay::run(&arguments),
        Command::Checks(arguments) => checks::run(&arguments),
        Command::Explain(arguments) => checks::explain(&arguments),
        Command::Compare(arguments) => compare::run(&arguments, own),
        Command::Diff(arguments) => saved::diff(&arguments),
        Command::Report(arguments) => saved::render(&arguments),
        Command::Policy(command) => policy::run(&command),
        Command::Witness(arguments) => witness::run(arguments),
        Command::Internet(arguments) => internet::run(&arguments),
        Command::Completions(shell) => manual::completions(&shell, Arguments::command()),
        Command::Man(directory) => manual::pages(&directory, Arguments::command()),
        Command::Remote(arguments) => remote::serve(&arguments, own),
    };
    outcome.unwrap_or_else(outcome::report).into()
}
