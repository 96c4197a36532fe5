//! The list behind `--internet`, and `sandaudit internet`, which shows it.

use std::{
    error::Error,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use sandaudit_audit::PublicEndpoints;

use crate::{
    files,
    outcome::{self, Exit, Result},
};

pub const BUILT_IN: &str = "built-in";
const MAX_BYTES: u64 = 64 << 10;

#[derive(clap::Args)]
pub struct Arguments {
    /// A list of your own to check [default: print the built-in list, as a file to start from]
    #[arg(value_name = "FILE")]
    list: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<Exit> {
    let list = arguments
        .list
        .as_deref()
        .map(|path| files::read_for("internet", path, read))
        .transpose()?;
    let lines =
        |list: PublicEndpoints| list.iter().map(|endpoint| format!("{endpoint}\n")).collect();
    outcome::print(&list.map_or(PublicEndpoints::BUILT_IN.to_owned(), lines))?;
    Ok(Exit::Passed)
}

pub fn read(path: &Path) -> Result<PublicEndpoints, Box<dyn Error + Send + Sync>> {
    if path.as_os_str() == BUILT_IN {
        return Ok(PublicEndpoints::BUILT_IN.parse()?);
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(format!("it is larger than the limit of {} KiB", MAX_BYTES >> 10).into());
    }
    Ok(String::from_utf8(bytes).map_err(|_| "it is not UTF-8 text: save it as that")?.parse()?)
}
