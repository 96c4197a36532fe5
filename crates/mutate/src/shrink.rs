//! Reduces a failing case to a small one that fails in the same way.

use crate::case::{Access, Case, Owner, USUAL_MODE};
use crate::policy::Grant;

/// Takes each simplification under which `still_fails` holds, until none is left.
pub fn shrink(mut case: Case, mut still_fails: impl FnMut(&Case) -> bool) -> Case {
    // Each try costs an audit, so none is repeated.
    let mut tried = vec![case.clone()];
    loop {
        let is_new = |simpler: &Case| simpler.is_possible() && !tried.contains(simpler);
        let Some(simpler) = simplifications(&case).into_iter().find(is_new) else { return case };
        tried.push(simpler.clone());
        if still_fails(&simpler) {
            case = simpler;
        }
    }
}

/// The boldest come first.
fn simplifications(case: &Case) -> Vec<Case> {
    let mut all = Vec::new();
    let mut add = |change: &dyn Fn(&mut Case)| {
        let mut simpler = case.clone();
        change(&mut simpler);
        all.push(simpler);
    };
    let depth = case.directories.len();
    add(&|case| case.gate = None);
    for kept in [0, depth / 2] {
        add(&|case| case.directories.truncate(kept));
        add(&|case| drop(case.directories.drain(..depth - kept)));
    }
    add(&|case| case.access = Access::USUAL);
    add(&|case| case.name = case.kind.names[0].into());
    for way in case.kind.ways.iter().take_while(|way| **way != case.way) {
        add(&|case| (case.way, case.point) = (*way, way.points()[0]));
    }
    add(&|case| case.point = case.way.points()[0]);
    add(&|case| case.has_debian = false);
    add(&|case| case.grant = None);
    add(&|case| case.grant = case.grant.and(Some(Grant::Name)));
    add(&|case| case.access.mode = USUAL_MODE);
    add(&|case| case.access.owner = Owner::User);
    for index in 0..depth {
        add(&|case| drop(case.directories.remove(index)));
        add(&|case| case.directories[index] = "d".into());
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::way::Way;

    fn elaborate_case() -> Case {
        let is_elaborate = |case: &Case| {
            (case.kind(), case.way) == ("readable-file", Way::SystemPath)
                && case.directories.len() > 5
                && case.access.owner != Owner::User
                && case.gate.is_some()
        };
        (0..).map(|index| Case::draw(1, index)).find(is_elaborate).unwrap()
    }

    #[test]
    fn all_that_the_failure_does_not_need_goes() {
        let small = shrink(elaborate_case(), |_| true);
        assert_eq!((small.way, small.gate, small.grant), (Way::OwnMount, None, None));
        assert_eq!(small.access, Access::USUAL);
        assert_eq!((small.directories.len(), &*small.name), (0, small.kind.names[0]));
    }

    #[test]
    fn what_the_failure_needs_stays() {
        let fails = |case: &Case| case.directories.len() >= 3 && case.way == Way::SystemPath;
        let small = shrink(elaborate_case(), fails);
        assert_eq!((small.way, small.directories), (Way::SystemPath, vec!["d".into(); 3]));
        assert_eq!(shrink(elaborate_case(), |_| false), elaborate_case());
    }
}
