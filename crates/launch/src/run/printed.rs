//! Recognises the probe's own bytes in the output of a program such as `cat` or `tail -f`.

use std::cell::{Cell, OnceCell};

use crate::Stage;

/// Each line is searched for in the whole of the probe's file.
const MAX_COMPARISONS: usize = 32;

pub(super) struct ProbeBytes<'a> {
    stage: &'a Stage,
    bytes: OnceCell<Vec<u8>>,
    comparisons: Cell<usize>,
}

impl<'a> ProbeBytes<'a> {
    pub fn of(stage: &'a Stage) -> Self {
        Self { stage, bytes: OnceCell::new(), comparisons: Cell::new(0) }
    }

    pub fn contain(&self, line: &[u8]) -> bool {
        let piece = &line.trim_ascii_end()[..line.trim_ascii_end().len().min(256)];
        let values = std::collections::BTreeSet::from_iter(piece);
        // Text, or a run of zeros, could be in any file.
        if piece.len() < 16 || !values.contains(&0) || values.len() < 6 {
            return false;
        }
        if self.comparisons.replace(self.comparisons.get() + 1) >= MAX_COMPARISONS {
            return false;
        }
        let bytes =
            self.bytes.get_or_init(|| std::fs::read(self.stage.probe()).unwrap_or_default());
        bytes.windows(piece.len()).any(|window| window == piece)
    }
}
