//! From a line of the sandbox's to a record that is within the limits.

use sandaudit_model::{
    Progress, Record,
    frame::{Decoder, FrameError},
    quota::{Excess, LONGEST_RECORD},
};

use crate::Error;

/// `None` if the line is somebody else's.
pub(crate) fn record(
    line: &[u8],
    decoder: &mut Decoder,
    progress: &mut Progress,
) -> Result<Option<Record>, Error> {
    match decoder.line(line) {
        // The session cuts a line that does not end.
        Err(FrameError::Damaged) if line.len() > LONGEST_RECORD => Err(Excess::Length.into()),
        Err(error) => Err(error.into()),
        Ok(None) => Ok(None),
        Ok(Some(record)) => {
            progress.admit(&record)?;
            Ok(Some(record))
        }
    }
}
