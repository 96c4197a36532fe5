//! What users write: patterns, quantities and run arguments, with the secrets in them.

use sandaudit_launch::{Target, TargetKind, parse_quantity};
use sandaudit_model::{Resource, glob, parse_bytes, secrets::Redactor};
use serde_json::json;

use crate::dice::Dice;

pub fn settings(input: &[u8]) {
    let words = String::from_utf8_lossy(input).split(' ').map(str::to_owned).collect();
    run_arguments_keep_their_meaning_when_respelt(words);
    for property in
        [a_glob_matches_as_a_search_would, quantities_round_trip, a_known_secret_never_survives]
    {
        property(&mut Dice::new(input));
    }
}

fn a_glob_matches_as_a_search_would(dice: &mut Dice) {
    fn search(pattern: &[u8], text: &[u8]) -> bool {
        match pattern {
            [] => text.is_empty(),
            [b'*', rest @ ..] => (0..=text.len()).any(|at| search(rest, &text[at..])),
            [first, rest @ ..] => text.first() == Some(first) && search(rest, &text[1..]),
        }
    }
    let (pattern, text) = (dice.word("ab*", 0..=6), dice.word("ab", 0..=8));
    assert_eq!(glob(&pattern, &text), search(pattern.as_bytes(), text.as_bytes()), "{pattern}");
}

fn quantities_round_trip(dice: &mut Dice) {
    let (number, power) = (u64::from(dice.any::<u16>()), dice.within(0..=3));
    let read = |resource, unit: &str| parse_quantity(resource, &json!(format!("{number}{unit}")));
    let (binary, decimal) = (["", "Ki", "Mi", "Gi"][power], ["", "k", "M", "G"][power]);
    assert_eq!(read(Resource::Memory, binary), Some(number << (10 * power)));
    assert_eq!(read(Resource::Memory, decimal), Some(number * 1000_u64.pow(power as u32)));
    assert_eq!(read(Resource::Cpu, "m"), Some(number));
    assert_eq!(parse_bytes(&format!("{number}{decimal}")), Some(number << (10 * power)));
    // A size is shown to a tenth of its unit.
    let size = dice.any::<u64>() >> 15;
    assert!(parse_bytes(&sandaudit_model::bytes(size)).unwrap().abs_diff(size) <= size / 19);
    let text = dice.text();
    let readings = [parse_bytes(&text), parse_quantity(Resource::Memory, &json!(text))];
    assert!(readings == [None; 2] || text.contains(|c: char| c.is_ascii_digit()), "{text:?}");
}

fn run_arguments_keep_their_meaning_when_respelt(words: Vec<String>) {
    let read = |words| Target::new(TargetKind::Docker, words).ok()?.run_line();
    let Some(mut line) = read(words) else { return };
    line.has_command = false;
    assert_eq!(read(line.words()), Some(line));
}

/// The secrets may hold or overlap each other, and are in letters that nothing else here has.
fn a_known_secret_never_survives(dice: &mut Dice) {
    let secrets = dice.several(1..=3, |dice| dice.word("QZQZ= ", 6..=12));
    let variables = secrets.iter().map(|secret| ("API_TOKEN".to_owned(), secret.clone()));
    let redactor = Redactor::knowing(variables, &[]);
    let pieces = dice.several(1..=4, |dice| {
        let noise = dice.text().replace(['Q', 'Z'], "");
        format!(
            "{}{noise}.{}",
            dice.pick(&["", "-e", "--label=", "x://", "'"]),
            dice.pick(&secrets)
        )
    });
    for shown in [redactor.text(&pieces.join(" ")), redactor.command(&pieces).join(" ")] {
        assert!(!shown.contains(['Q', 'Z']), "{secrets:?} in {shown:?}");
    }
    // Whatever its name, a variable's value is not shown, although nothing knows it.
    let assignment = format!("{}={}", dice.word("aB_", 1..=6), secrets[0].replace(' ', "-"));
    let spellings = ["-e ", "-e", "--env ", "--env="];
    let line = format!("{}{assignment} image", dice.pick(&spellings));
    let words: Vec<String> = line.split(' ').map(str::to_owned).collect();
    let shown = Redactor::default().command(&words).join(" ");
    assert!(!shown.contains(['Q', 'Z']), "{shown:?}");
}
