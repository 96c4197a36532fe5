//! Shares numbered jobs between helper processes, one for each CPU.
//!
//! Nothing depends on them: a job that no helper reports on is still the caller's to do.

use std::os::fd::{AsFd, OwnedFd};

use sandaudit_sys::{
    Result,
    child::{self, Child, WaitStatus},
    fs, process,
};

pub(super) const MAX_JOBS: usize = u8::MAX as usize;
/// No more than the check of the process limit forks.
const MAX_HELPERS: u64 = 4;

/// A pipe with one byte for each job, so that only one reader gets it.
pub(super) struct Jobs(OwnedFd);

impl Jobs {
    fn new(count: usize) -> Result<Self> {
        let (reader, writer) = child::pipe()?;
        fs::write_all(writer.as_fd(), &Vec::from_iter(0..count.min(MAX_JOBS) as u8))?;
        Ok(Self(reader))
    }
}

impl Iterator for Jobs {
    type Item = u8;

    fn next(&mut self) -> Option<u8> {
        let mut job = [0];
        (fs::read_from(self.0.as_fd(), &mut job) == Ok(1)).then_some(job[0])
    }
}

/// Runs `work` in each helper, and returns the reports of those that finished.
pub(super) fn share(jobs: usize, mut work: impl FnMut(&mut Jobs) -> Vec<u8>) -> Vec<Vec<u8>> {
    let size = match jobs {
        0 | 1 => 0,
        _ => process::processors().unwrap_or(1).min(MAX_HELPERS).min(jobs as u64),
    };
    if size < 2 {
        return Vec::new();
    }
    let Ok(mut jobs) = child::available().and_then(|()| Jobs::new(jobs)) else { return Vec::new() };
    let start = |_| {
        let (reader, writer) = child::pipe().ok()?;
        let helper =
            child::spawn_helper(|| fs::write_all(writer.as_fd(), &work(&mut jobs)).is_ok());
        Some((helper.ok()?, reader))
    };
    let helpers: Vec<_> = (0..size).map_while(start).collect();
    helpers.into_iter().filter_map(|(helper, pipe)| collect(helper, &pipe)).collect()
}

/// Reads a helper's report. A mount that hangs it hangs the caller too, which the supervisor sees.
fn collect(helper: Child, pipe: &OwnedFd) -> Option<Vec<u8>> {
    let (mut report, mut block) = (Vec::new(), [0; 8192]);
    loop {
        match fs::read_from(pipe.as_fd(), &mut block) {
            Ok(0) => break,
            Ok(length) => report.extend_from_slice(&block[..length]),
            Err(_) => {
                helper.kill();
                return None;
            }
        }
    }
    matches!(helper.wait(), Ok(WaitStatus::Exited(_, 0))).then_some(report)
}
