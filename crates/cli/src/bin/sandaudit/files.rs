//! Reading the user's files, and writing reports so that no half of one is ever left.

use std::{
    fmt::Display,
    fs::{self, File, Permissions},
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use sandaudit::{Recording, Report};

use crate::{
    outcome::{self, Failure, Result},
    waiting,
};

/// To standard output if there is no path, or it is `-`.
pub fn write(path: Option<&Path>, text: &str) -> Result<()> {
    let Some(path) = path.filter(|path| *path != Path::new("-")) else {
        return outcome::print(text);
    };
    replace(path, text).map_err(|error| {
        Failure::could_not_run(format!("could not write {}: {error}", path.display()))
    })
}

/// Whether a path names a descriptor that is open already.
pub fn is_stream(path: &Path) -> bool {
    let streams = ["-", "/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
    streams.iter().any(|stream| path.starts_with(stream))
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    waiting::reach(path)?;
    // Audited code may have planted a link here, so a link is replaced and never followed.
    let existing = fs::symlink_metadata(path).ok();
    if is_stream(path) || existing.as_ref().is_some_and(|it| !it.is_file() && !it.is_symlink()) {
        let text = text.to_owned();
        let append =
            move |path: &Path| File::options().append(true).open(path)?.write_all(text.as_bytes());
        return waiting::on_path(path, append)?;
    }
    let real = std::path::absolute(path)?;
    // What a link led to says how private the report is meant to be.
    let before = fs::metadata(path).ok().filter(fs::Metadata::is_file);
    let mode =
        Permissions::from_mode(before.map_or(0o666, |file| file.permissions().mode() & 0o666));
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
pub fn read(path: &Path, most: u64) -> Result<Vec<u8>> {
    match waiting::on_path(path, move |path| read_start(path, most + 1)).flatten() {
        Ok(bytes) if bytes.len() as u64 <= most => Ok(bytes),
        Ok(_) => Err(Failure::usage(format!(
            "{} is larger than the limit of {} MiB",
            path.display(),
            most >> 20
        ))),
        Err(error) => {
            let message = format!("could not read {}: {error}", path.display());
            Err(match waiting::is_abandoned(&error) {
                true => Failure::could_not_run(message),
                false => Failure::usage(message),
            })
        }
    }
}

fn read_start(path: &Path, length: u64) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn read_report(path: &Path) -> Result<Report> {
    parse(path, sandaudit_report::LARGEST_FILE, |bytes| {
        Report::from_bytes(bytes).map_err(|error| match Recording::from_bytes(bytes) {
            Ok(_) => Failure::usage("this is a recording")
                .with_hint("`sandaudit replay FILE -o report.json` makes its report"),
            Err(_) => Failure::usage(error),
        })
    })
}

/// Calls `read` on the file that a flag names.
pub fn read_for<T: Send + 'static, E: Display + Send + 'static>(
    flag: &str,
    path: &Path,
    read: fn(&Path) -> Result<T, E>,
) -> Result<T> {
    let named = |cause: &dyn Display| format!("{flag} {}: {cause}", path.display());
    let outcome =
        waiting::on_path(path, read).map_err(|error| Failure::could_not_run(named(&error)))?;
    outcome.map_err(|error| Failure::usage(named(&error)))
}

/// Reads one of sandaudit's own files, and names it in an error.
pub fn parse<T>(path: &Path, most: u64, parse: fn(&[u8]) -> Result<T>) -> Result<T> {
    parse(&read(path, most)?).map_err(|error| {
        let named = Failure::usage(format!("{}: {error}", path.display()));
        error.hint().into_iter().fold(named, Failure::with_hint)
    })
}
