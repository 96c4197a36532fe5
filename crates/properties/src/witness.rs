//! The witness's listeners, its DNS zone and its control port.

use sandaudit_model::{
    Token,
    wire::{Protocol, echo_request},
};
use sandaudit_witness::parsers::{self, InMemory, ZONE};
use serde_json::{Value, json};

use crate::dice::Dice;

const STREAMS: [Protocol; 9] = [
    Protocol::Dns,
    Protocol::Http,
    Protocol::Ftp,
    Protocol::Ssh,
    Protocol::Smtp,
    Protocol::Sms,
    Protocol::ObjectStore,
    Protocol::Tls,
    Protocol::Tcp,
];

pub fn witness(input: &[u8]) {
    let (witness, dice) = (&InMemory::default(), &mut Dice::new(input));
    // No input holds it, short of guessing.
    let token = sandaudit_witness::fresh_token();
    a_datagram_is_never_amplified_or_reflected(witness, input);
    for protocol in [Protocol::Dns, dice.pick(&STREAMS).listener()] {
        witness.listen(protocol, [input, &[]]);
        witness.listen(protocol, [&(input.len() as u16).to_be_bytes(), input]);
    }
    assert!(!witness.has_heard(&token));
    an_opening_is_heard_wherever_it_is_cut(witness, &token, dice);
    the_log_is_told_only_to_who_knows_the_token(witness, &token, input);
    a_stranger_gets_nothing_from_a_witness_with_a_key(witness, input);
}

fn a_datagram_is_never_amplified_or_reflected(witness: &InMemory, packet: &[u8]) {
    if let Some(answer) = witness.resolve(packet) {
        assert!(answer.len() <= packet.len().min(512));
        assert_eq!(answer[..2], packet[..2]);
        assert_eq!(witness.resolve(&answer), None);
    }
    if let Some(answer) = parsers::echo(packet) {
        assert!(answer.len() < packet.len());
        assert_eq!(parsers::echo(&answer), None);
    }
    // An ICMP error quotes the packet that it is about.
    assert!(!parsers::is_echo_request(&[&[1], packet].concat(), false));
    assert!(!parsers::is_echo_request(packet, true) || packet.contains(&8));
}

fn an_opening_is_heard_wherever_it_is_cut(witness: &InMemory, token: &Token, dice: &mut Dice) {
    let protocol = dice.pick(&STREAMS);
    let mut opening = protocol.opening(token, ZONE);
    if protocol == Protocol::Dns {
        assert!(witness.resolve(&opening).is_some());
        opening.splice(..0, (opening.len() as u16).to_be_bytes());
    }
    let (first, second) = opening.split_at(dice.within(0..=opening.len()));
    if protocol != Protocol::Dns && Token::find(first).is_none() {
        assert!(parsers::may_lead_to_token(first), "{protocol} is given up on");
    }
    let answer = witness.listen(protocol.listener(), [first, second]);
    assert_eq!(Token::find(&answer).as_ref(), Some(token), "{protocol}");
    assert!(witness.has_heard(token), "{protocol}");
    assert!(parsers::is_echo_request(&echo_request(128, token), false));
}

fn the_log_is_told_only_to_who_knows_the_token(witness: &InMemory, token: &Token, input: &[u8]) {
    let ask = |request: &[u8]| String::from_utf8(witness.control(None, request)).unwrap();
    assert!(!ask(input).contains(token.as_str()));
    let claimed = parsers::arrivals_in(&String::from_utf8_lossy(input));
    assert!(claimed.is_none_or(|tokens| !tokens.contains(token)));

    let description: Value = serde_json::from_str(&ask(b"\"Describe\"\n")).unwrap();
    let tokens = [token, &sandaudit_witness::fresh_token()];
    let request = json!({"Excerpt": {"since": description[1], "tokens": tokens}});
    let arrivals = parsers::arrivals_in(&ask(request.to_string().as_bytes()));
    assert_eq!(arrivals, Some(vec![token.clone()]));
}

fn a_stranger_gets_nothing_from_a_witness_with_a_key(witness: &InMemory, input: &[u8]) {
    let said = witness.control("k".repeat(32).parse().ok(), input);
    for line in String::from_utf8(said).unwrap().lines() {
        assert!(line.starts_with(r#"{"Challenge":"#) || line.starts_with(r#"{"Refused":"#));
    }
}
