//! Draws values from an input. Once that is used up, each draw gives its least value.

use std::ops::RangeInclusive;

use arbitrary::{Arbitrary, Unstructured};
use sandaudit_model::Token;

pub struct Dice<'a>(Unstructured<'a>);

impl<'a> Dice<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self(Unstructured::new(input))
    }

    pub fn any<T: Arbitrary<'a> + Default>(&mut self) -> T {
        self.0.arbitrary().unwrap_or_default()
    }

    pub fn within(&mut self, range: RangeInclusive<usize>) -> usize {
        let min = *range.start();
        self.0.int_in_range(range).unwrap_or(min)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.within(0..=choices.len() - 1)].clone()
    }

    pub fn several<T>(
        &mut self,
        count: RangeInclusive<usize>,
        mut draw: impl FnMut(&mut Self) -> T,
    ) -> Vec<T> {
        (0..self.within(count)).map(|_| draw(self)).collect()
    }

    pub fn bytes(&mut self) -> Vec<u8> {
        self.several(0..=24, Self::any)
    }

    pub fn text(&mut self) -> String {
        String::from_utf8_lossy(&self.bytes()).into_owned()
    }

    /// Text of these ASCII characters only.
    pub fn word(&mut self, alphabet: &str, length: RangeInclusive<usize>) -> String {
        self.several(length, |dice| char::from(dice.pick(alphabet.as_bytes())))
            .into_iter()
            .collect()
    }

    pub fn token(&mut self) -> Token {
        Token::from_random(self.any())
    }

    /// Changes one byte, drops one, or cuts the rest off.
    pub fn damage(&mut self, bytes: &mut Vec<u8>) {
        let at = self.within(0..=bytes.len() - 1);
        match self.within(0..=2) {
            0 => bytes[at] ^= self.within(1..=255) as u8,
            1 => drop(bytes.remove(at)),
            _ => bytes.truncate(at),
        }
    }
}
