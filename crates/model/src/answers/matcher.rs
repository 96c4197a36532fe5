//! The probe's half: finds the fingerprints in texts of any length, given part by part.

use std::collections::VecDeque;

use super::{Answer, BASE, Fingerprint, Likeness, WINDOW, anchor, significant::Filter, step};

const WINDOW_POWER: u64 = BASE.wrapping_pow(WINDOW as u32);

pub struct Matcher<'a> {
    wanted: Vec<Wanted<'a>>,
    /// For the top half of each anchor, whether any fingerprint has it.
    anchors: Vec<bool>,
    filter: Filter,
    kept: Vec<u8>,
    /// Of the significant bytes so far: their number, their hash, and the last few such hashes.
    length: u64,
    hash: u64,
    earlier: [u64; WINDOW],
    next_due: u64,
    found: Option<(Likeness, &'a Answer)>,
}

struct Wanted<'a> {
    answer: &'a Answer,
    form: Fingerprint,
    /// For each place where it seemed to start: the length at its end, and the hash before it.
    started: VecDeque<(u64, u64)>,
}

impl<'a> Matcher<'a> {
    pub fn new(answers: &'a [Answer]) -> Self {
        let (mut wanted, mut anchors) = (Vec::new(), vec![false; 1 << 16]);
        for answer in answers {
            for &form in &answer.prints {
                anchors[form.1 as usize >> 16] = true;
                wanted.push(Wanted { answer, form, started: VecDeque::new() });
            }
        }
        Self {
            wanted,
            anchors,
            filter: Filter::default(),
            kept: Vec::new(),
            length: 0,
            hash: 0,
            earlier: [0; WINDOW],
            next_due: u64::MAX,
            found: None,
        }
    }

    /// Searches the next part of the text.
    pub fn add(&mut self, part: &[u8]) {
        let mut kept = std::mem::take(&mut self.kept);
        kept.clear();
        self.filter.add(part, &mut kept);
        for &byte in &kept {
            self.earlier[self.length as usize % WINDOW] = self.hash;
            (self.length, self.hash) = (self.length + 1, step(self.hash, byte));
            let before = self.earlier[self.length as usize % WINDOW];
            let start = anchor(self.hash.wrapping_sub(before.wrapping_mul(WINDOW_POWER)));
            if self.anchors[start as usize >> 16] || self.length == self.next_due {
                self.attend(start, before);
            }
        }
        self.kept = kept;
    }

    /// Notes each form that starts with the last window, and tests each that would end here.
    fn attend(&mut self, start: u32, before: u64) {
        self.next_due = u64::MAX;
        for Wanted { answer, form, started } in &mut self.wanted {
            let Fingerprint(likeness, anchor, length, hash) = *form;
            if anchor == start && self.length.min(length.into()) >= WINDOW as u64 {
                started.push_back((self.length + u64::from(length) - WINDOW as u64, before));
            }
            if let Some((_, before)) = started.pop_front_if(|(due, _)| *due == self.length)
                && self.hash.wrapping_sub(before.wrapping_mul(BASE.wrapping_pow(length))) == hash
                && self.found.is_none_or(|(best, _)| likeness < best)
            {
                self.found = Some((likeness, answer));
            }
            self.next_due = started.front().map_or(self.next_due, |it| it.0.min(self.next_due));
        }
    }

    /// Ends the text, so that the next part starts another.
    pub fn end(&mut self) {
        for Wanted { answer, form, started } in &mut self.wanted {
            started.clear();
            if (u64::from(form.2), form.3) == (self.length, self.hash) {
                self.found = self.found.or(Some((form.0, answer)));
            }
        }
        (self.filter, self.length, self.hash) = (Filter::default(), 0, 0);
        (self.earlier, self.next_due) = ([0; WINDOW], u64::MAX);
    }

    /// Takes the closest likeness in the texts since the last call.
    pub fn take(&mut self) -> Option<(Likeness, &'a Answer)> {
        if self.length > 0 {
            self.end();
        }
        self.filter = Filter::default();
        self.found.take()
    }
}
