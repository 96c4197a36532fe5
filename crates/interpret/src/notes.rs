//! What a report says beside its results.

use sandaudit_model::{Basis, CheckResult, Namespace, Reach, Status, wire};

use crate::{Recording, Remote, advisories::TABLE};

impl Recording {
    pub(crate) fn notes_on(&self, results: &[CheckResult]) -> Vec<String> {
        let witness = match &self.remote {
            Remote::Unreachable(why) => Some(format!("The remote witness took no part: {why}.")),
            Remote::OnThisHost => Some(
                "The named witness runs on this machine, so it says nothing of the internet."
                    .into(),
            ),
            Remote::None | Remote::Elsewhere => None,
        };
        let uses_table = self.checks.iter().any(|id| id.is_advisory());
        let age = TABLE.age_note(self.date).filter(|_| uses_table);
        let first = self.unenforced_policy(results).into_iter();
        first.chain(self.notes.clone()).chain(witness).chain(age).collect()
    }

    /// Says so where the manifests promise a closed network, and a witness heard from it.
    fn unenforced_policy(&self, results: &[CheckResult]) -> Option<String> {
        let policies =
            Some(&self.view.pod.as_ref()?.denying_egress).filter(|all| !all.is_empty())?;
        let got_out = |result: &&CheckResult| {
            wire::carriage(result.id).is_some()
                && (result.status, result.basis, result.reach)
                    == (Status::Accessed, Basis::Witnessed, Some(Reach::Beyond))
        };
        results.iter().find(got_out)?;
        let why = match self.engine_shares(Namespace::Network) {
            Some(true) => "No policy applies to a pod with hostNetwork",
            _ => {
                "The cluster's network plugin does not enforce it, or did not yet when the pod started"
            }
        };
        let names = policies.join("`, `");
        Some(format!(
            "The NetworkPolicy `{names}` denies this pod all egress, and traffic left it all the same. {why}."
        ))
    }
}
