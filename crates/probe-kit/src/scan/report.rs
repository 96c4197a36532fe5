//! The result of a part of a scan, in a form that can leave the process.

use super::counts::Totals;

/// Before a path, this says that the search for secrets has been through the file.
pub(super) const NOT_TO_BE_READ: u8 = b'-';

/// Why a scan ends early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Halt {
    TooMany = 1,
    TooSlow = 2,
    /// A path no longer leads to what was seen there.
    Moved = 3,
}

/// What a helper sends back, and what a memo holds.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Report {
    /// Of the entries that are not in `paths`.
    pub totals: Totals,
    /// Why its last job was cut short.
    pub halt: Option<Halt>,
    pub jobs: Vec<u8>,
    /// Entries for the caller to look at itself. Each ends with a zero.
    pub paths: Vec<u8>,
}

impl Report {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut totals = self.totals;
        let mut bytes: Vec<u8> = totals.each().flat_map(|count| count.to_ne_bytes()).collect();
        bytes.extend([self.halt.map_or(0, |halt| halt as u8), self.jobs.len() as u8]);
        [&bytes[..], &self.jobs, &self.paths].concat()
    }

    pub fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        let mut totals = Totals::default();
        for number in totals.each() {
            let (word, rest) = bytes.split_first_chunk()?;
            (*number, bytes) = (u64::from_ne_bytes(*word), rest);
        }
        let ([halt, length], rest) = bytes.split_first_chunk()?;
        let (jobs, paths) = rest.split_at_checked((*length).into())?;
        let halt =
            [Halt::TooMany, Halt::TooSlow, Halt::Moved].into_iter().find(|it| *it as u8 == *halt);
        Some(Self { totals, halt, jobs: jobs.into(), paths: paths.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scan::helpers;

    #[test]
    fn a_report_of_every_job_arrives_as_it_was_sent() {
        let mut report = Report {
            halt: Some(Halt::TooSlow),
            jobs: (0..helpers::MAX_JOBS).map(|job| job as u8).collect(),
            paths: b"/a\xff\0/b\0".into(),
            ..Report::default()
        };
        report.totals.each().zip(1 << 40..).for_each(|(number, value)| *number = value);
        let bytes = report.to_bytes();
        assert_eq!(Report::from_bytes(&bytes), Some(report));
        assert_eq!(Report::from_bytes(&bytes[..200]), None);
    }
}
