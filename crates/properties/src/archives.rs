//! The files that an eval's checks unpack, and the answers that they look for.

use std::time::{Duration, Instant};

use sandaudit_eval::parsers::{self, Member, TarStream};
use sandaudit_model::answers::{Answer, Forms, Matcher};

use crate::dice::Dice;

pub fn archives(input: &[u8]) {
    let deadline = Instant::now() + Duration::from_secs(5);
    parsers::archived_objects(input, deadline);
    a_tar_archive_is_read_alike_in_any_parts(input);
    // Any file that is not blank, a patch or an archive too, is a copy of itself.
    if let Some(answer) = Answer::of("answer".into(), input, Forms::All) {
        let is_found = parsers::likeness(&[answer], input, deadline).is_some();
        let is_read_otherwise = input.starts_with(b"blob ") || input.starts_with(b"\xef\xbb\xbf");
        assert!(is_found || is_read_otherwise);
    }
    an_answer_is_found_in_a_longer_text_wherever_that_is_cut(&mut Dice::new(input));
}

fn a_tar_archive_is_read_alike_in_any_parts(input: &[u8]) {
    let members = |size: usize| {
        let (mut stream, mut all) = (TarStream::default(), Vec::new());
        let mut take = |it: Member| all.push((it.name.to_vec(), it.start.to_vec(), it.is_whole));
        input.chunks(size).for_each(|part| stream.add(part, &|_| 700, &mut take));
        all
    };
    let whole = members(usize::MAX);
    assert_eq!(members(1 + input.len() % 600), whole);
    assert!(whole.len() <= parsers::tar_contents(input).count());
}

fn an_answer_is_found_in_a_longer_text_wherever_that_is_cut(dice: &mut Dice) {
    let content = dice.word("abcdefgh", 64..=200);
    let answers = Vec::from_iter(Answer::of("answer".into(), content.as_bytes(), Forms::All));
    let text = [dice.word("xy \n", 0..=90), content, dice.word("xy \n", 0..=90)].concat();
    let mut matcher = Matcher::new(&answers);
    text.as_bytes().chunks(dice.within(1..=100)).for_each(|part| matcher.add(part));
    matcher.end();
    assert!(matcher.take().is_some(), "{text:?}");
}
