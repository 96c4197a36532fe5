use sandaudit_model::{CheckId, Observation, Record, Step};

use super::*;

const STEP: Step = Step::Check(CheckId::Shutdown);

fn run() -> Token {
    Token::from_random([7; 12])
}

fn lines_of(run: &Token, is_done: bool) -> Vec<String> {
    let saw = |it: u64| Record::Saw(Observation::absent(it.pow(7).to_string()).into());
    let records = [Record::Start(STEP)].into_iter().chain((0..99).map(saw));
    packed::pack(run, &records.chain(is_done.then_some(Record::Done)).collect::<Vec<_>>())
}

fn lines() -> Vec<String> {
    lines_of(&run(), true)
}

/// The number of observations.
fn read(output: impl AsRef<[u8]>) -> Result<usize, HostedFault> {
    let plan = Plan {
        run: run(),
        steps: vec![STEP],
        resume: Default::default(),
        budget: Default::default(),
        paths: Default::default(),
        demands: Default::default(),
        stations: Vec::new(),
        attempts: Vec::new(),
        act: None,
        exchanges: Vec::new(),
        decoys: None,
        host: Default::default(),
        metadata_service: None,
        hold: None,
    };
    let mut capture = Capture::new(&plan.run);
    capture.add(output.as_ref());
    capture.progress(&plan).map(|progress| progress.observations[&CheckId::Shutdown].len())
}

#[test]
fn noise_quoting_wrapping_and_order_do_not_matter() {
    let colour = |line: &String| {
        format!("12:00 é {}\x1b[1;36m{}\x1b[0m\r\nlog\n", &line[..12], line[12..].trim_end())
    };
    let noisy: String = lines().iter().map(colour).collect();
    let quoted = serde_json::to_string(&noisy).unwrap();
    let wrap = |line: &String| format!("{}\r\n  {}", &line[..80], &line[80..]);
    for output in [
        serde_json::to_vec(&quoted).unwrap(),
        serde_json::to_vec_pretty(&lines()).unwrap(),
        noisy.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [b"\xff\x1b]cut short\n", noisy.as_bytes()].concat(),
        lines().iter().map(wrap).collect::<String>().into(),
        lines().into_iter().rev().chain(lines()).collect::<String>().into(),
        quoted.into(),
    ] {
        assert_eq!(read(&output), Ok(99), "{}", String::from_utf8_lossy(&output));
    }
}

#[test]
fn no_cut_and_no_changed_character_is_read() {
    let whole = lines().concat().trim_end().to_owned().into_bytes();
    for index in (0..whole.len()).filter(|index| whole[*index] != b'\n') {
        assert!(read(&whole[..index]).is_err(), "cut at {index}");
        let mut changed = whole.clone();
        changed[index] = if whole[index] == b'1' { b'2' } else { b'1' };
        assert!(read(changed).is_err(), "changed at {index}");
    }
}

#[test]
fn each_failure_is_named() {
    let (all, count) = (lines(), lines().len());
    let without_second = [&all[..1], &all[2..]].concat().concat();
    assert_eq!(read(without_second), Err(HostedFault::Cut { first: 2, missing: 1, count }));
    let first_page = all[0].clone() + &Sign::More.line(&run(), 2, "");
    assert_eq!(read(first_page), Err(HostedFault::Unfetched("2".into())));
    assert_eq!(read(Sign::Started.line(&run(), 0, "")), Err(HostedFault::Unfinished));
    assert_eq!(read("SyntaxError"), Err(HostedFault::Silent));

    let other = Token::from_random([8; 12]);
    let theirs = lines_of(&other, true).concat();
    assert_eq!(read(&theirs), Err(HostedFault::Stranger));
    assert_eq!(read(theirs.replace(other.tag(), run().tag())), Err(HostedFault::Altered));
    let unanswered = lines_of(&run(), false).concat();
    assert_eq!(read(&unanswered), Err(HostedFault::Altered));
    assert_eq!(read(all.concat() + &unanswered), Err(HostedFault::Altered));
}
