//! `sandaudit harden`

mod page;

use crate::{
    misplaced::OwnOptions,
    outcome::{self, Exit, Result},
    probing,
    progress::Progress,
    targets,
};

#[derive(clap::Args)]
#[command(after_help = format!("{}\n{}", include_str!("harden-examples.txt"), outcome::STATUSES), mut_args(name_targets))]
pub struct Arguments {
    #[command(flatten)]
    pub target: targets::Arguments,
    #[command(flatten)]
    probing: probing::Arguments,
    /// What must still succeed in the sandbox: a line for `sh -c`, or a JSON list of words
    #[arg(long, value_name = "COMMAND", value_parser = command)]
    verify: Option<Words>,
    /// For an allowlist: an image with Squid and `sh` in it. It is never pulled
    #[arg(long, value_name = "IMAGE", default_value = sandaudit_harden::DEFAULT_PROXY_IMAGE)]
    proxy_image: String,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

/// Changes it in place, where `mut_arg` would move it behind the operands.
fn name_targets(argument: clap::Arg) -> clap::Arg {
    let help = "docker, podman, gvisor, compose or k8s. Add --help after it for its own options";
    match argument.get_id() == "target" {
        true => argument.hide_possible_values(true).help(help),
        false => argument,
    }
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Terminal,
    Json,
    /// The arguments, the override file or the patch alone, with the rest on standard error
    Fix,
}

#[derive(Clone)]
struct Words(Vec<String>);

fn command(text: &str) -> Result<Words, &'static str> {
    match serde_json::from_str::<Vec<String>>(text) {
        Ok(words) if !words.is_empty() => Ok(Words(words)),
        Err(_) if !text.trim().is_empty() => {
            Ok(Words(["sh", "-c", text].map(String::from).to_vec()))
        }
        _ => Err("the command is empty"),
    }
}

pub fn run(arguments: &Arguments, own: &OwnOptions) -> Result<Exit> {
    arguments.probing.bound_waits();
    let target = arguments.target.parse(own)?;
    arguments.probing.options.calls.check_for(&[target.kind()])?;
    let (order, progress) = (arguments.probing.load()?, Progress::start());
    let verify = arguments.verify.as_ref().map(|Words(words)| words.as_slice());
    let hardened = probing::audit(order, target.clone(), own, |notice| progress.show(notice))?
        .proxy_image(&arguments.proxy_image)
        .harden(verify)?;
    drop(progress);

    let summary = hardened.summary;
    match arguments.format {
        Format::Terminal => outcome::print(
            &(page::account(&summary)
                + &page::fix(&summary, &hardened.fix, &target, hardened.pod.as_ref())),
        )?,
        Format::Json => outcome::print(&summary.to_json())?,
        Format::Fix => {
            anstream::eprint!("{}", page::account(&summary));
            outcome::print(&summary.fix())?;
        }
    }
    if summary.fix().contains("[hidden]") {
        outcome::warn("values that could be secrets are shown as [hidden]: put them back");
    }
    Ok(summary.after.verdict.into())
}
