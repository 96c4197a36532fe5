//! Readers for `/proc`. A field that is missing is `None`, never zero: gVisor leaves many out.

use std::path::Path;

use crate::{Errno, Failed, Result, fs};

/// A file of `Name: value` lines.
pub struct Fields(String);

impl Fields {
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        fs::read_text(path).map(Self)
    }

    #[doc(hidden)]
    pub fn of(text: String) -> Self {
        Self(text)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let mut fields = self.0.lines().filter_map(|line| line.split_once(':'));
        fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
    }

    /// The first number in the field.
    pub fn number(&self, name: &str) -> Option<u64> {
        self.get(name)?.split_whitespace().next()?.parse().ok()
    }
}

pub fn own_status(name: &str) -> Option<u64> {
    Fields::read("/proc/self/status").ok()?.number(name)
}

pub fn number(path: impl AsRef<Path>) -> Option<u64> {
    fs::read_text(path).ok()?.trim().parse().ok()
}

/// Lists the PIDs in `/proc`.
pub fn process_ids() -> Result<Vec<u32>> {
    Ok(fs::list("/proc")?.iter().filter_map(|name| name.to_str()?.parse().ok()).collect())
}

/// Lists the PIDs of the processes with this name, except zombies.
pub fn running_as(name: &str) -> Result<Vec<u32>> {
    let (mut found, mut missed) = (Vec::new(), None);
    for id in process_ids()? {
        match Fields::read(format!("/proc/{id}/status")) {
            Ok(status) => {
                let has_ended = status.get("State").is_some_and(|it| it.starts_with(['Z', 'X']));
                found.extend((status.get("Name") == Some(name) && !has_ended).then_some(id));
            }
            Err(failed) if is_gone_or_hidden(&failed) => {}
            Err(failed) => missed = Some(failed),
        }
    }
    missed.filter(|_| found.is_empty()).map_or(Ok(found), Err)
}

/// Whether reading a process's file failed because it has ended, or is hidden as by `hidepid`.
#[doc(hidden)]
pub fn is_gone_or_hidden(failed: &Failed) -> bool {
    failed.is_absent()
        || failed.is(Errno::ESRCH)
        || failed.is(Errno::EACCES)
        || failed.is(Errno::EPERM) && failed.call == "openat"
}

/// Reads the caller's PID from `/proc`. It differs from `getpid` if that is an outer namespace's.
pub fn own_id() -> Option<u32> {
    own_status("Pid")?.try_into().ok()
}

/// Whether a process, or `self`, has a controlling terminal.
pub fn has_terminal(process: impl std::fmt::Display) -> Option<bool> {
    terminal_in(&fs::read_text(format!("/proc/{process}/stat")).ok()?)
}

#[doc(hidden)]
pub fn terminal_in(stat: &str) -> Option<bool> {
    Some(stat.rsplit_once(')')?.1.split_whitespace().nth(4)? != "0")
}

/// Reads the NUL-separated strings of a file such as `environ` or `cmdline`.
pub fn strings(process: u32, file: &str) -> Result<Vec<String>> {
    let bytes = fs::read(format!("/proc/{process}/{file}"))?;
    let pieces = bytes.split(|byte| *byte == 0).filter(|piece| !piece.is_empty());
    Ok(pieces.map(|piece| String::from_utf8_lossy(piece).into_owned()).collect())
}

#[derive(Clone, Debug)]
pub struct Process {
    pub id: u32,
    pub name: Option<String>,
    pub parent: Option<u32>,
    pub user: Option<u32>,
}

impl Process {
    /// Reads `/proc/PID/status`. `None` if the process has ended; only a PID if it is hidden.
    pub fn read(id: u32) -> Option<Self> {
        let status = match Fields::read(format!("/proc/{id}/status")) {
            Err(failed) if failed.is_absent() || failed.is(Errno::ESRCH) => return None,
            status => status.unwrap_or(Fields(String::new())),
        };
        let number = |name| status.number(name)?.try_into().ok();
        let name = status.get("Name").map(str::to_owned);
        Some(Self { id, name, parent: number("PPid"), user: number("Uid") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_field_is_not_zero() {
        let status = Fields("Name:\ta: b\nUid:\t7\t8\t8\t8\nSeccomp_filters:\t0\n".into());
        assert_eq!(status.get("Name"), Some("a: b"));
        assert_eq!(status.number("Uid"), Some(7));
        assert_eq!(status.number("Seccomp"), None);
    }
}
