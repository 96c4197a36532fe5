//! What the probe makes of a sandbox's files: their paths, their secrets and git's settings.

use std::path::Path;

use sandaudit_model::{
    git_settings, memo,
    path_pattern::{PathPattern, part_early},
    secrets::{
        content::{self, Reading, Rigor},
        files::{Class, Directory},
    },
};

use crate::dice::Dice;

pub fn files(input: &[u8]) {
    for rigor in [Rigor::Strict, Rigor::Text, Rigor::Settings, Rigor::Login] {
        let hit =
            content::in_file(input, Reading { rigor, is_named: input.len().is_multiple_of(2) });
        let lines = input.iter().filter(|byte| b"\r\n".contains(byte)).count() + 1;
        assert!(hit.is_none_or(|hit| (1..=lines).contains(&(hit.line as usize))));
    }
    let text = String::from_utf8_lossy(input);
    if !text.contains('\r') {
        assert_eq!(git_settings::parse(&text.replace('\n', "\r\n")), git_settings::parse(&text));
    }
    // A credential stays unread, whatever is above it.
    let dir = [b"/", input, b"/.aws/"].concat();
    let class = Directory::at(&dir).class(&[&dir[..], b"credentials"].concat(), 9, true);
    assert!(matches!(class, Class::Credential(_) | Class::Skipped), "{class:?}");

    memo::read(input);
    let key = input.len() as u64;
    assert_eq!(memo::find(memo::line(key, input).as_bytes(), key).as_deref(), Some(input));
    paths_compare_as_their_names_do(&mut Dice::new(input));
}

fn paths_compare_as_their_names_do(dice: &mut Dice) {
    let [one, other] = [(); 2].map(|()| format!("/{}", dice.word("ab/.", 0..=7)));
    let (one, other) = (Path::new(&one), Path::new(&other));
    assert!(!part_early(one, other) || !one.starts_with(other) && !other.starts_with(one));
    assert_eq!(
        PathPattern::new(other, Path::new("")).covers(one).is_some(),
        one.starts_with(other)
    );
    // A walk that follows a glob must not pass by a directory that holds a match.
    let glob = PathPattern::new(Path::new("/"), Path::new(&dice.word("ab/*?", 1..=8)));
    if glob.matches(one) {
        let leads_on = |dir: &Path| glob.leads_into(dir) || glob.covers(dir).is_some();
        assert!(one.ancestors().all(leads_on), "{glob:?} {one:?}");
    }
}
