//! Policy files.

use sandaudit_model::Resource;
use sandaudit_policy::Policy;

use crate::dice::Dice;

pub fn policy(input: &[u8]) {
    a_policy_means_the_same_with_any_line_ending(input);
    policy_values_round_trip(&mut Dice::new(input));
}

fn a_policy_means_the_same_with_any_line_ending(input: &[u8]) {
    let read = |bytes: &[u8]| Policy::from_bytes("p", bytes).map(|policy| policy.demands().clone());
    let outcome = read(input);
    if let Err(error) = &outcome {
        assert!(error.place.is_none_or(|(line, _)| line <= input.len() + 1));
    }
    if let Ok(text) = str::from_utf8(input)
        && !text.contains(['\r', '\0'])
    {
        assert_eq!(read(text.replace('\n', "\r\n").as_bytes()), outcome);
    }
}

fn policy_values_round_trip(dice: &mut Dice) {
    let (mebibytes, thousandths) = (dice.within(1..=1 << 20), dice.within(1..=99_999));
    let memory = format!("{mebibytes}{}", dice.pick(&["m", " MiB", "Mi", "mb"]));
    let cores = [format!("'{thousandths}m'"), format!("{:?}", thousandths as f64 / 1000.0)];
    let (cores, port) = (dice.pick(&cores), dice.within(1..=65535));
    let host = dice.pick(&["a.example", "192.0.2.1", "[2001:db8::1]"]);
    let (scheme, path) = (dice.pick(&["", "https://"]), dice.word("ab -", 1..=9));
    let text = format!(
        "limits = {{ memory = '{memory}', cpu = {cores} }}\n\
         network.allow = '{scheme}{host}:{port}'\npaths.hidden = '/{path}x'"
    );
    let policy = Policy::from_bytes("p", text.as_bytes()).unwrap();
    let demands = policy.demands();
    assert_eq!(demands.limits[&Resource::Memory], (mebibytes as u64) << 20);
    assert_eq!(demands.limits[&Resource::Cpu], thousandths as u64);
    assert_eq!(demands.endpoints[0].to_string(), format!("{host}:{port}"));
    assert_eq!(demands.hidden[0].to_str().unwrap(), format!("/{path}x"));
}
