//! How much a sandbox may report in one launch, over all starts of its probe.

use crate::{Record, Resume, Subject};

pub const LONGEST_RECORD: usize = 64 << 10;
pub(crate) const MAX_BYTES: usize = 16 << 20;
const MAX_RECORDS: usize = 100_000;
/// Each can cost a new start of the sandbox.
const MAX_RETRIES: usize = 1000;
/// Each makes the host connect to a port that the sandbox chose.
const MAX_LISTENERS: usize = 100;

/// A limit that no probe comes near.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Excess {
    #[error("a record from the sandbox is longer than the limit of {} KiB", LONGEST_RECORD >> 10)]
    Length,
    #[error("the sandbox's records are larger than the limit of {} MiB", MAX_BYTES >> 20)]
    Size,
    #[error("the sandbox sent more than the limit of {MAX_RECORDS} records")]
    Count,
    #[error("the sandbox asked for more than the limit of {MAX_RETRIES} retries")]
    Retries,
    #[error("the sandbox announced more than the limit of {MAX_LISTENERS} listeners")]
    Listeners,
}

#[derive(Debug, Default)]
pub(crate) struct Usage {
    bytes: usize,
    records: usize,
    listeners: usize,
}

impl Usage {
    pub fn add(&mut self, record: &Record, resume: &Resume) -> Result<(), Excess> {
        let length = serde_json::to_vec(record).map_or(0, |json| json.len());
        self.bytes += length;
        self.records += 1 + names_in(record);
        self.listeners += usize::from(matches!(record, Record::Listening(_)));
        let limits = [
            (length, LONGEST_RECORD, Excess::Length),
            (self.bytes, MAX_BYTES, Excess::Size),
            (self.records, MAX_RECORDS, Excess::Count),
            (resume.lethal.len() + resume.stalled.len(), MAX_RETRIES, Excess::Retries),
            (self.listeners, MAX_LISTENERS, Excess::Listeners),
        ];
        limits
            .into_iter()
            .find(|(amount, max, _)| amount > max)
            .map_or(Ok(()), |(_, _, excess)| Err(excess))
    }
}

/// Counts a record's variable names. Each takes many times its length in memory.
fn names_in(record: &Record) -> usize {
    let (Record::Saw(seen) | Record::Lifecycle(crate::lifecycle::Sign::Tried { seen, .. })) =
        record
    else {
        return 0;
    };
    if let Subject::Variables(names) = &seen.subject { names.len() } else { 0 }
}
