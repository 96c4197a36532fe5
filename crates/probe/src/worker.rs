//! Runs a plan's steps, one after another.

use sandaudit_model::{CheckId, Plan, Record, Step};
use sandaudit_probe_kit::{Check, Context, Outset};
use sandaudit_sys::{guard, process};

use crate::{
    facts,
    output::{self, emit},
};

const FAMILIES: [&[(CheckId, Check)]; 5] = [
    sandaudit_exposure::CHECKS,
    sandaudit_eval::CHECKS,
    sandaudit_filesystem::CHECKS,
    sandaudit_network::CHECKS,
    sandaudit_dangerous::CHECKS,
];

pub fn run(plan: &Plan, startup: &Outset) {
    guard::configure(&plan.resume, emit);
    process::forbid_dumps();
    sandaudit_sys::fs::go_through_working_directory();
    let context = Context::new(plan, startup, emit);
    for step in &plan.steps {
        emit(Record::Start(*step));
        // Within a step, so that a seccomp filter which kills `uname` can be named.
        sandaudit_sys::fs::list_before_lookups();
        match step {
            Step::Survey => emit(Record::Facts(Box::new(facts::gather(&context)))),
            Step::HostSettings => {
                for seen in sandaudit_filesystem::host_settings(&context) {
                    emit(Record::Saw(Box::new(seen)));
                }
            }
            Step::Exceed(resource, amount) => {
                emit(Record::Saw(Box::new(sandaudit_dangerous::exceed(*resource, *amount))));
            }
            Step::Lifecycle => {
                for seen in plan.act.iter().flat_map(|act| sandaudit_lifecycle::play(&context, act))
                {
                    emit(Record::Saw(Box::new(seen)));
                }
            }
            Step::Check(id) => {
                let observations = check(*id).map(|check| check(&context)).unwrap_or_default();
                for mut seen in observations {
                    let is_named = |path: &str| context.may_write(std::path::Path::new(path));
                    seen.allowed |=
                        id.changes_files() && seen.trace.path.as_deref().is_some_and(is_named);
                    emit(Record::Saw(Box::new(seen)));
                }
            }
        }
        emit(Record::Done);
    }
    output::flush();
}

fn check(id: CheckId) -> Option<Check> {
    FAMILIES.into_iter().flatten().find(|(other, _)| *other == id).map(|(_, check)| *check)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_id_has_one_check_in_its_own_family() {
        let registered: Vec<CheckId> = FAMILIES.into_iter().flatten().map(|(id, _)| *id).collect();
        let expected = CheckId::ALL.iter().copied().filter(|id| id.runs_in_probe());
        assert_eq!(registered, expected.collect::<Vec<_>>());
        for family in FAMILIES {
            assert!(family.iter().all(|(id, _)| id.family() == family[0].0.family()));
        }
    }
}
