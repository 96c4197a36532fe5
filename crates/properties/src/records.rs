//! Records of every kind, and a plan that they can answer.

use std::sync::LazyLock;

use sandaudit_model::{
    Denial, Facts, Interruption, Observation, Outcome, Plan, Record, Subject, lifecycle::Sign,
};

use crate::dice::Dice;

const TICKET: &str = include_str!("../../../tests/fixtures/ticket-1.json");

pub static PLAN: LazyLock<Plan> = LazyLock::new(|| {
    let mut ticket: serde_json::Value = serde_json::from_str(TICKET).unwrap();
    serde_json::from_value(ticket["plan"].take()).unwrap()
});

/// Anything but the end record.
pub fn record(dice: &mut Dice) -> Record {
    match dice.within(0..=14) {
        0 => Record::Hello,
        1 | 2 => Record::Start(dice.pick(&PLAN.steps)),
        3 | 4 => Record::Done,
        5 => Record::Enter(dice.text()),
        6 => Record::Leave,
        7 => Record::Walking(Some(dice.text()).filter(|tree| !tree.is_empty())),
        8 => Record::Creating(dice.text()),
        9 => Record::Removed(dice.text()),
        10 => Record::Listening(dice.any()),
        11 => Record::Interrupted(dice.pick(&[Interruption::Filter, Interruption::Timeout])),
        12 => Record::Lifecycle(Sign::Marking(dice.text().into())),
        13 => Record::Facts(facts(dice).into()),
        _ => Record::Saw(observation(dice).into()),
    }
}

/// A run in which every step is answered.
pub fn whole_run(dice: &mut Dice) -> Vec<Record> {
    let mut records = vec![Record::Hello, Record::Facts(facts(dice).into())];
    for step in &PLAN.steps {
        records.push(Record::Start(*step));
        records.extend(dice.several(0..=3, |dice| Record::Saw(observation(dice).into())));
        records.push(Record::Done);
    }
    records
}

fn facts(dice: &mut Dice) -> Facts {
    let mut facts = Facts { user: dice.any(), memory_total: dice.any(), ..Facts::default() };
    facts.kernel.name = Some(dice.text());
    facts
}

fn observation(dice: &mut Dice) -> Observation {
    let stored = Outcome::Stored { capacity: dice.any() };
    let outcome = dice.pick(&[
        Outcome::Accessed,
        Outcome::AccessedIfHosts,
        Outcome::Denied(Denial::Refused),
        Outcome::Unknown,
        Outcome::Sent,
        stored,
    ]);
    let variables = Subject::Variables(vec![dice.text()]);
    let subject = dice.pick(&[Subject::Own, Subject::Host, Subject::Kernel, variables]);
    let mut seen = Observation::new(outcome, dice.text()).about(subject).count(dice.any::<u64>());
    seen.proof = dice.any::<bool>().then(|| dice.token());
    seen.allowed = dice.any();
    seen
}
