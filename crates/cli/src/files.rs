//! Reading the user's files, and writing reports so that no half of one is ever left.

use std::{
    fs::{self, File, Permissions},
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use clap::ValueEnum;
use sandaudit_report::{Report, html, junit, markdown, sarif, terminal};

use crate::outcome::{self, Failure};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Terminal,
    Json,
    #[value(alias = "md")]
    Markdown,
    Html,
    #[value(alias = "xml")]
    Junit,
    Sarif,
}

#[derive(clap::Args)]
pub struct Output {
    /// [default: by the extension of --output, or else terminal]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Write to this file, not to standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Show every check with all its evidence
    #[arg(long, short)]
    verbose: bool,
}

impl Output {
    pub fn format(&self) -> Format {
        let extension = self.output.as_ref().and_then(|path| path.extension()?.to_str());
        self.format.or_else(|| Format::from_str(extension?, true).ok()).unwrap_or(Format::Terminal)
    }

    pub fn options(&self) -> terminal::Options {
        let mut options = terminal::Options::for_stdout();
        options.verbose = self.verbose;
        options
    }

    pub fn write_report(&self, report: &Report) -> Result<(), Failure> {
        self.write(&match self.format() {
            Format::Terminal => terminal::render(report, &self.options()),
            Format::Json => report.to_json(),
            Format::Markdown => markdown::render(report),
            Format::Html => html::render(report),
            Format::Junit => junit::render(report),
            // Code scanning wants each result in a file, and the policy is the one that there is.
            Format::Sarif => {
                let is_file = report.policy.parse::<sandaudit_policy::Preset>().is_err();
                sarif::render(report, if is_file { &report.policy } else { "sandaudit.toml" })
            }
        })
    }

    pub fn write(&self, text: &str) -> Result<(), Failure> {
        match self.format() {
            Format::Terminal if self.output.is_some() => {
                write(self.output.as_deref(), &anstream::adapter::strip_str(text).to_string())
            }
            _ => write(self.output.as_deref(), text),
        }
    }

    /// For the commands that have no page, test case or alert to give.
    pub fn unsupported(command: &str) -> Failure {
        Failure::usage(format!("`{command}` writes terminal, json or markdown"))
    }
}

/// To standard output if there is no path, or it is `-`.
pub fn write(path: Option<&Path>, text: &str) -> Result<(), Failure> {
    let Some(path) = path.filter(|path| *path != Path::new("-")) else {
        return outcome::print(text);
    };
    replace(path, text).map_err(|error| {
        Failure::could_not_run(format!("could not write {}: {error}", path.display()))
    })
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    // Audited code may have planted a link here, so a link is replaced and never followed.
    let existing = fs::symlink_metadata(path).ok();
    let is_stream = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"]
        .iter()
        .any(|it| path.starts_with(it));
    if is_stream || existing.as_ref().is_some_and(|it| !it.is_file() && !it.is_symlink()) {
        return File::options().append(true).open(path)?.write_all(text.as_bytes());
    }
    let real = std::path::absolute(path)?;
    let mode = existing
        .filter(fs::Metadata::is_file)
        .map_or(Permissions::from_mode(0o666), |it| it.permissions());
    sandaudit_sys::process::uninterrupted(|| draft_and_rename(&real, mode, text))
}

fn draft_and_rename(real: &Path, mode: Permissions, text: &str) -> io::Result<()> {
    let mut draft = tempfile::Builder::new()
        .prefix(".sandaudit-")
        .permissions(mode)
        .tempfile_in(real.parent().unwrap_or(real))
        .map_err(|error| io::Error::from(error.kind()))?;
    draft.as_file_mut().write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(real).map(drop).map_err(|error| error.error)
}

/// `-` is standard input. `most` is a whole number of MiB.
pub fn read(path: &Path, most: u64) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    let mut take = |source: &mut dyn Read| source.take(most + 1).read_to_end(&mut bytes);
    let read = if path == Path::new("-") {
        take(&mut io::stdin())
    } else {
        File::open(path).and_then(|mut file| take(&mut file))
    };
    match read {
        Ok(size) if size as u64 <= most => Ok(bytes),
        Ok(_) => Err(Failure::usage(format!(
            "{} is larger than the limit of {} MiB",
            path.display(),
            most >> 20
        ))),
        Err(error) => Err(Failure::usage(format!("could not read {}: {error}", path.display()))),
    }
}

pub fn read_report(path: &Path) -> Result<Report, Failure> {
    Report::from_bytes(&read(path, sandaudit_report::LARGEST_FILE)?)
        .map_err(|error| Failure::usage(format!("{}: {error}", path.display())))
}
