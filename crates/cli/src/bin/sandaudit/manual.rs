//! `sandaudit completions` and `sandaudit man`, both made from the command line's definition.

use std::{fs, path::PathBuf};

use clap::Command;
use clap_complete::Shell;

use crate::{
    outcome::{self, Exit, Failure, Result},
    targets,
};

#[derive(clap::Args)]
pub struct Completions {
    #[arg(ignore_case = true)]
    shell: Shell,
}

#[derive(clap::Args)]
pub struct Pages {
    /// Where the pages go, such as ~/.local/share/man/man1
    #[arg(value_hint = clap::ValueHint::DirPath)]
    directory: PathBuf,
}

pub fn completions(arguments: &Completions, command: Command) -> Result<Exit> {
    let command = targets::as_subcommands(command, false);
    // The generators offer hidden subcommands too.
    let shown = command.get_subcommands().filter(|it| !it.is_hide_set()).cloned();
    let mut command =
        Command::new(env!("CARGO_BIN_NAME")).version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command, env!("CARGO_BIN_NAME"), &mut script);
    outcome::print(&String::from_utf8_lossy(&script))?;
    Ok(Exit::Passed)
}

pub fn pages(Pages { directory }: &Pages, command: Command) -> Result<Exit> {
    let written = fs::create_dir_all(directory)
        .and_then(|()| clap_mangen::generate_to(targets::as_subcommands(command, true), directory));
    written.map_err(|error| {
        Failure::could_not_run(format!("could not write to {}: {error}", directory.display()))
    })?;
    Ok(Exit::Passed)
}
