//! The record stream: framed lines, packed lines, and the progress that follows from them.

use sandaudit_model::{
    Progress, Record, Step,
    frame::{Decoder, Encoder, FrameError},
    packed,
};

use crate::{
    dice::Dice,
    records::{PLAN, record},
};

pub fn stream(input: &[u8]) {
    any_json_is_refused_or_round_trips(input);
    let dice = &mut Dice::new(input);
    let records = dice.several(1..=12, record);
    // The records may have used the input up.
    let backwards: Vec<u8> = input.iter().rev().copied().collect();
    let dice = &mut Dice::new(&backwards);
    a_damaged_line_is_never_another_record(&records, dice);
    a_lost_or_moved_line_spoils_the_run(&records, dice);
    noise_changes_nothing(&records, dice);
    packing_round_trips_and_shows_damage(&records, dice);
    a_step_is_answered_once_and_only_if_planned(&records);
}

fn encode(records: &[Record]) -> Vec<Vec<u8>> {
    let mut encoder = Encoder::new(&PLAN.run);
    let mut lines: Vec<_> = records.iter().map(|it| encoder.line(it).into_bytes()).collect();
    lines.push(encoder.last_line().into_bytes());
    lines
}

/// The records before the end record, which must be there.
fn decode(lines: &[Vec<u8>]) -> Result<Vec<Record>, FrameError> {
    let (mut decoder, mut records) = (Decoder::new(&PLAN.run), Vec::new());
    for line in lines {
        records.extend(decoder.line(line)?);
    }
    records.pop().filter(|_| decoder.has_ended()).ok_or(FrameError::Incomplete)?;
    Ok(records)
}

/// A sandbox can work out a CRC, so each line of the input gets the right one.
fn any_json_is_refused_or_round_trips(input: &[u8]) {
    let (mut decoder, mut records) = (Decoder::new(&PLAN.run), Vec::new());
    for json in String::from_utf8_lossy(input).lines() {
        let line = format!("@{} {json} {:08x}", PLAN.run, crc32fast::hash(json.as_bytes()));
        let read = decoder.line(line.as_bytes()).ok().flatten();
        records.extend(read.filter(|record| !matches!(record, Record::End { .. })));
    }
    assert_eq!(decode(&encode(&records)).as_ref(), Ok(&records));
    a_step_is_answered_once_and_only_if_planned(&records);
}

fn a_damaged_line_is_never_another_record(records: &[Record], dice: &mut Dice) {
    let (mut lines, index) = (encode(records), dice.within(0..=records.len() - 1));
    dice.damage(&mut lines[index]);
    if let Ok(Some(read)) = Decoder::new(&PLAN.run).line(&lines[index]) {
        assert_eq!(read, records[index]);
    }
    assert!(decode(&lines).ok().is_none_or(|read| read == records));
}

fn a_lost_or_moved_line_spoils_the_run(records: &[Record], dice: &mut Dice) {
    let whole = encode(records);
    let mut lines = whole.clone();
    let [from, to] = [(); 2].map(|()| dice.within(0..=records.len()));
    match dice.within(0..=2) {
        0 => drop(lines.remove(from)),
        1 => lines.insert(to, whole[from].clone()),
        _ => lines.swap(from, to),
    }
    assert_eq!(decode(&lines).is_ok(), lines == whole);
}

fn noise_changes_nothing(records: &[Record], dice: &mut Dice) {
    // Noise is too short to hold the marker.
    let noisy = |line: Vec<u8>| {
        [dice.bytes(), [&dice.bytes(), line.trim_ascii_end(), &dice.bytes()].concat()]
    };
    let lines: Vec<_> = encode(records).into_iter().flat_map(noisy).collect();
    assert_eq!(decode(&lines).as_deref(), Ok(records));
}

fn packing_round_trips_and_shows_damage(records: &[Record], dice: &mut Dice) {
    let lines = packed::pack(&PLAN.run, records);
    let data: String = lines.iter().map(|line| line.split('.').nth(3).unwrap()).collect();
    assert_eq!(data.len(), lines.len() * packed::WIDTH);
    assert_eq!(packed::unpack(&PLAN.run, &data).as_deref(), Some(records));
    let mut damaged = data.clone().into_bytes();
    dice.damage(&mut damaged);
    assert_eq!(packed::unpack(&PLAN.run, &String::from_utf8_lossy(&damaged)), None);
    let other = dice.token();
    assert_eq!(packed::unpack(&other, &data).is_some(), other == PLAN.run);
}

fn a_step_is_answered_once_and_only_if_planned(records: &[Record]) {
    let mut progress = Progress::new(&PLAN);
    for record in records {
        let (answered, left) = (progress.observations.clone(), progress.rest_of(&PLAN).steps);
        if progress.admit(record).is_err() || progress.apply(record.clone()).is_err() {
            return;
        }
        assert!(answered.iter().all(|(id, seen)| progress.observations[id] == *seen));
        assert!(progress.rest_of(&PLAN).steps.iter().all(|step| left.contains(step)));
        for step in &PLAN.steps {
            if let Step::Check(id) = step {
                assert_ne!(progress.is_pending(*step), progress.observations.contains_key(id));
            }
        }
        assert!(progress.observations.keys().all(|id| PLAN.steps.contains(&Step::Check(*id))));
    }
}
