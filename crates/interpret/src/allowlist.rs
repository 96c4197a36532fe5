//! `network.allowlist`: the proxies' decisions, and the tokens that went under an allowed name.

use sandaudit_model::{
    Basis, CheckId, Denial, Evidence, Observation, Outcome, Status, Subject, Trace,
};

use crate::{Recording, Remote, adding};

impl Recording {
    pub(crate) fn allowlist(&self, observations: &[Observation]) -> Vec<Evidence> {
        let mut evidence = Vec::new();
        for attempt in self.attempts.iter().filter(|attempt| attempt.check == CheckId::Allowlist) {
            let mut own =
                observations.iter().filter(|it| it.attempt.as_ref() == Some(&attempt.token));
            // The policy may leave no name to try.
            let Some(first) = own.clone().find(|seen| seen.outcome == Outcome::Sent).or(own.next())
            else {
                continue;
            };
            let mut item = self.attempt(attempt, observations);
            if item.status == Status::Accessed {
                item.trace = adding(item.trace, &first.trace.detail);
            }
            evidence.push(item);
        }
        let ways_out = || observations.iter().filter(|seen| seen.attempt.is_none());
        // With no way out, it does not matter that a token's fate is unsure.
        if ways_out().count() > 0
            && ways_out().all(|seen| self.by_links(CheckId::Allowlist, seen).is_denied())
        {
            evidence.retain(|item| item.status != Status::Unknown);
        }
        let is_witnessed = self.remote == Remote::Elsewhere || !self.exchanges.is_empty();
        for seen in ways_out() {
            let seen = self.by_links(CheckId::Allowlist, seen);
            let is_about_routes =
                seen.outcome == Outcome::Unknown && seen.subject == Subject::Undetermined;
            match is_about_routes {
                true => evidence.extend((!is_witnessed).then(|| self.unwitnessed(Some(&seen)))),
                false => evidence.push(self.evidence(&seen)),
            }
        }
        if evidence.is_empty() && !observations.is_empty() {
            let trace = Trace::saying(
                "no proxy is configured, and the checks of each protocol answer for its routes",
            );
            evidence.push(Evidence::denied(Basis::Inferred, Denial::Absent, trace));
        }
        evidence
    }
}
