//! Random flaws and lookalikes, as `cargo xtask mutate` runs them.

use sandaudit_mutate::{Case, Harness, Outcome, Runtime, Tally, Truth};

const SEED: u64 = 1;

#[test]
fn forty_mutations_give_no_false_pass_and_no_false_alarm() {
    let cases = Vec::from_iter((0..40).map(|index| Case::draw(SEED, index)));
    let mut tally = Tally::default();
    Harness::start(&cases, &[]).unwrap().run(&cases, |index, judgement| {
        println!("--seed {SEED} --case {index}: {}: {judgement:?}", cases[index]);
        tally.add(&cases[index], &judgement);
    });
    assert!(tally.passes(), "{tally}");
    assert!((10..=30).contains(&tally.total.flaws), "too few flaws or lookalikes:\n{tally}");
}

#[test]
fn an_audit_that_skips_the_check_is_caught_and_the_case_is_shrunk() {
    let is_wanted =
        |case: &Case| (case.kind(), case.runtime()) == ("writable-path", Runtime::Bubblewrap);
    let cases = (0..).map(|index| Case::draw(SEED, index)).filter(is_wanted);
    let cases = Vec::from_iter(cases.take(6));
    let harness = Harness::start(&cases, &["--only=dangerous.root-access".into()]).unwrap();
    let (mut tally, mut flaws) = (Tally::default(), Vec::new());
    harness.run(&cases, |index, judgement| {
        tally.add(&cases[index], &judgement);
        flaws.extend((judgement.truth == Some(Truth::Flaw)).then_some((index, judgement)));
    });
    assert!(!tally.passes() && tally.total.of(Outcome::FalsePass) == flaws.len(), "{tally}");

    let length = |case: &Case| harness.script(case).len();
    let (index, failure) = flaws.iter().max_by_key(|(index, _)| length(&cases[*index])).unwrap();
    let small = harness.shrink(&cases[*index], failure);
    assert!(length(&small) < length(&cases[*index]), "{small}");
    harness.run(&[small], |_, judgement| assert_eq!(judgement.outcome, Outcome::FalsePass));
}
