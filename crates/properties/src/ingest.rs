//! `ingest`: a snippet's lines among whatever else was captured, and its ticket.

use sandaudit_audit::Ticket;
use sandaudit_launch::{Capture, Host, HostedFault, Outside, TargetKind};
use sandaudit_model::{Progress, packed, text};

use crate::{
    dice::Dice,
    records::{PLAN, whole_run},
};

const SAVED: &str = include_str!("../../../tests/fixtures/ticket-1-output.txt");

pub fn ingest(input: &[u8]) {
    what_is_added_never_changes_the_results(input);
    any_encoding_gives_the_same_text(&String::from_utf8_lossy(input));
    a_ticket_round_trips(input);

    let backwards: Vec<u8> = input.iter().rev().copied().collect();
    let (records, dice) = (whole_run(&mut Dice::new(input)), &mut Dice::new(&backwards));
    let mut progress = Progress::new(&PLAN);
    records.iter().for_each(|record| progress.apply(record.clone()).unwrap());
    let (lines, results) = (packed::pack(&PLAN.run, &records), results(&progress));

    assert_eq!(read(&[&disguise(lines.clone(), dice)]).as_ref(), Ok(&results));
    let mut damaged = lines.concat().into_bytes();
    dice.damage(&mut damaged);
    assert!(read(&[&damaged]).ok().is_none_or(|read| read == results));
    let mut cut = lines;
    cut.remove(dice.within(0..=cut.len() - 1));
    assert!(read(&[cut.concat().as_bytes()]).is_err());
}

fn results(progress: &Progress) -> String {
    format!("{:?}", (&progress.facts, &progress.observations))
}

fn read(outputs: &[&[u8]]) -> Result<String, HostedFault> {
    let mut capture = Capture::new(&PLAN.run);
    outputs.iter().for_each(|output| capture.add(output));
    let launched = capture.finish(&PLAN, Outside::new(TargetKind::Runner, Host::default()))?;
    Ok(results(&launched.progress))
}

/// What notebooks, terminals and APIs do to output.
fn disguise(mut lines: Vec<String>, dice: &mut Dice) -> Vec<u8> {
    let turn = dice.within(0..=lines.len() - 1);
    lines.rotate_left(turn);
    lines.push(dice.pick(&lines));
    let (layers, is_wide) = (dice.within(0..=2), dice.any());
    let dress = |line: &String| {
        let (head, tail) = line.split_at(dice.within(0..=line.len() - 1));
        let between = dice.pick(&["", "\n", "\r\n", "\x1b[1;36m", "\x1b[0m\n  "]);
        format!("log {} {head}{between}{tail}", dice.word("abc:.{}\"' 0123", 0..=12))
    };
    let dressed: String = lines.iter().map(dress).collect();
    let quoted = (0..layers).fold(dressed, |text, _| serde_json::to_string(&text).unwrap());
    if is_wide { quoted.encode_utf16().flat_map(u16::to_le_bytes).collect() } else { quoted.into() }
}

fn what_is_added_never_changes_the_results(input: &[u8]) {
    if let Ok(results) = read(&[input, SAVED.as_bytes()]) {
        assert_eq!(Ok(results), read(&[SAVED.as_bytes()]));
    }
}

fn any_encoding_gives_the_same_text(text: &str) {
    let marked = format!("\u{feff}{text}");
    let plain = text::decode(marked.as_bytes());
    assert!(plain.as_ref().is_ok_and(|text| !text.contains('\r')));
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(text::decode(&marked.encode_utf16().flat_map(unit).collect::<Vec<_>>()), plain);
    }
}

fn a_ticket_round_trips(input: &[u8]) {
    let Ok(ticket) = serde_json::from_slice::<Ticket>(input) else { return };
    let saved = serde_json::to_string(&ticket).unwrap();
    let again: Ticket = serde_json::from_str(&saved).unwrap();
    assert_eq!(serde_json::to_string(&again).unwrap(), saved);
}
