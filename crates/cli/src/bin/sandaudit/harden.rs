//! `sandaudit harden`

mod page;

use std::{
    fs::File,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use sandaudit::TargetKind;

use crate::{
    misplaced::OwnOptions,
    outcome::{self, Exit, Failure, Result},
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
    /// For codex, srt and devcontainer: write the whole new settings to this new file, with nothing hidden
    #[arg(long, value_name = "FILE")]
    save_settings: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

/// Changes it in place, where `mut_arg` would move it behind the operands.
fn name_targets(argument: clap::Arg) -> clap::Arg {
    let help = "docker, podman, gvisor, compose, k8s, codex, srt, devcontainer, or exec with bwrap or systemd-run. Add --help after it for its own options";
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
    /// The arguments, the override file, the patch or the settings file alone, with the rest on standard error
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
    arguments.save_settings.iter().try_for_each(|path| check_new(path, target.kind()))?;
    let (order, progress) = (arguments.probing.load()?, Progress::start());
    let verify = arguments.verify.as_ref().map(|Words(words)| words.as_slice());
    let hardened = probing::audit(order, target.clone(), own, |notice| progress.show(notice))?
        .proxy_image(&arguments.proxy_image)
        .harden(verify)?;
    drop(progress);

    let (text, summary) = (hardened.settings_text(), hardened.summary);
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
    match (&arguments.save_settings, text) {
        (Some(path), Some(text)) => save(path, &text)?,
        _ if !summary.fix().contains("[hidden]") => {}
        (_, Some(_)) => outcome::warn(
            "values that could be secrets are shown as [hidden]: --save-settings FILE writes them as they are",
        ),
        _ => outcome::warn("values that could be secrets are shown as [hidden]: put them back"),
    }
    Ok(summary.after.verdict.into())
}

fn check_new(path: &Path, kind: TargetKind) -> Result<()> {
    let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(".".as_ref());
    let why = match kind {
        _ if path.symlink_metadata().is_ok() => {
            "it exists: name a new file, and move that into place"
        }
        _ if !dir.is_dir() => "its directory does not exist",
        TargetKind::Codex | TargetKind::Srt | TargetKind::DevContainer => return Ok(()),
        _ => "only codex, srt and devcontainer have a settings file; use --format fix",
    };
    Err(Failure::usage(format!("--save-settings {}: {why}", path.display())))
}

/// It may hold secrets, so only this user can read it.
fn save(path: &Path, text: &str) -> Result<()> {
    let file = File::options().write(true).create_new(true).mode(0o600).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| {
        Failure::could_not_run(format!("could not write {}: {error}", path.display()))
    })
}
