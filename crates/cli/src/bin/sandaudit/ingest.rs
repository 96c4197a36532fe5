//! `sandaudit ingest`

use std::path::PathBuf;

use sandaudit::Ticket;

use crate::{
    conclusion, files, key,
    outcome::{self, Exit, Failure, Result},
    policy,
    snippet::TICKET,
};

const MAX_TICKET: u64 = 1 << 20;
const MAX_OUTPUT: u64 = 16 << 20;

#[derive(clap::Args)]
#[command(after_help = format!("{}\n{}", include_str!("hosted-examples.txt"), outcome::STATUSES))]
pub struct Arguments {
    /// The directory that `sandaudit snippet` wrote, or the ticket.json in it
    ticket: PathBuf,
    /// What the sandbox printed, with any noise around it; `-` is standard input
    #[arg(value_name = "OUTPUT", default_value = "-")]
    captured: Vec<PathBuf>,
    /// It must list the paths, endpoints and variables of the snippet's [default: the snippet's]
    #[arg(long, value_name = "FILE|PRESET")]
    policy: Option<String>,
    /// The file with the key of the snippet's witness [default: the variable SANDAUDIT_WITNESS_KEY]
    #[arg(long, value_name = "FILE")]
    witness_key_file: Option<PathBuf>,
    #[command(flatten)]
    conclusion: conclusion::Arguments,
}

pub fn run(arguments: &Arguments) -> Result<Exit> {
    let path = &arguments.ticket;
    let path = if path.is_dir() { path.join(TICKET) } else { path.clone() };
    let ticket = files::parse(&path, MAX_TICKET, Ticket::from_bytes)?;
    let named = arguments.policy.as_deref().or(ticket.policy());
    let policy = policy::load(named).map_err(|failure| match arguments.policy {
        Some(_) => failure,
        None => failure.with_hint("the snippet was made with it; say where it is with --policy"),
    })?;
    let pending = arguments.conclusion.prepare(named.is_some())?;
    let key = key::find("--witness-key-file", arguments.witness_key_file.as_deref())?;
    let captured = read_all(&arguments.captured)?;
    let record = arguments.conclusion.record.is_some();
    let (report, recording) = ticket.read(&captured, &policy, key.as_ref(), record)?;
    pending.conclude(report, recording)
}

fn read_all(paths: &[PathBuf]) -> Result<Vec<Vec<u8>>> {
    let mut size = 0;
    let read = |path: &PathBuf| {
        let bytes = files::read(path, MAX_OUTPUT)?;
        size += bytes.len() as u64;
        if size > MAX_OUTPUT {
            let most = MAX_OUTPUT >> 20;
            return Err(Failure::usage(format!(
                "the outputs together are larger than the limit of {most} MiB"
            )));
        }
        Ok(bytes)
    };
    paths.iter().map(read).collect()
}
