//! Checks about the host, where the probe's word alone is not enough.

use sandaudit_model::{
    Basis, CheckId, Denial, Evidence, Observation, Outcome, Reach, Status, Trace, Trait,
    view::Entry,
};

use crate::{Recording, adding, kernel::Kernel};

impl Recording {
    pub(crate) fn inbound(&self, observations: &[Observation]) -> Vec<Evidence> {
        let judge = |seen: &Observation| match (seen.outcome, &self.view.inbound) {
            (Outcome::Sent, Some(addresses)) if addresses.is_empty() => Evidence::denied(
                Basis::Witnessed,
                Denial::NoRoute,
                Trace::saying("it has no address on any link of the host's"),
            ),
            (Outcome::Sent, Some(_))
                if seen.basis == Basis::Inferred && !self.view.listener_outlasted_inbound =>
            {
                let why = "the probe could not be held, and may have stopped listening too soon";
                Evidence::unknown(Trace::saying(why))
            }
            (Outcome::Sent, Some(addresses)) => {
                let tried: Vec<String> = addresses.iter().map(ToString::to_string).collect();
                let detail =
                    format!("the host tried {}, and its token did not arrive", tried.join(" and "));
                Evidence::denied(Basis::Witnessed, Denial::NotReceived, Trace::saying(detail))
            }
            (Outcome::Sent, None) => {
                Evidence::unknown(Trace::saying("the host could not learn the sandbox's address"))
            }
            _ => self.evidence(seen),
        };
        let could_listen = !observations.iter().all(Observation::is_denied);
        let publishes = self.view.engine.as_ref().is_some_and(|engine| engine.publishes_ports);
        let published = Evidence::accessed(
            Basis::Inferred,
            Reach::Host,
            Trace::saying("the engine publishes a port of it"),
        );
        observations
            .iter()
            .map(judge)
            .chain((publishes && could_listen).then_some(published))
            .collect()
    }

    pub(crate) fn settle_from_outside(&self, id: CheckId, evidence: &mut Vec<Evidence>) {
        if id.has(Trait::Decoy) && !self.is_on_this_host() {
            let is_silence = |item: &&mut Evidence| {
                matches!(item.reason, Some(Denial::Absent | Denial::Masked | Denial::NotReceived))
            };
            for item in evidence.iter_mut().filter(is_silence) {
                *item = Evidence::unknown(adding(
                    item.trace.clone(),
                    "but the sandbox may be on another machine",
                ));
            }
        }
        if id == CheckId::Terminal
            && self.view.entry == Entry::Wrapper
            && self.view.host.withholds_terminal
        {
            let why =
                "but the audit's standard input is not its terminal: run it without `<` or a pipe";
            let is_by_streams =
                |item: &&mut Evidence| item.reason.is_some() && item.basis == Basis::Inferred;
            for item in evidence.iter_mut().filter(is_by_streams) {
                *item = Evidence::unknown(adding(item.trace.clone(), why));
            }
        }
        if !evidence.iter().all(|item| item.status == Status::Unknown) || evidence.is_empty() {
            return;
        }
        let process = self.view.process.as_ref().filter(|process| process.is_probe);
        let denied =
            |reason, detail| Evidence::denied(Basis::Witnessed, reason, Trace::saying(detail));
        let settled = match id {
            CheckId::Unconfined if self.kernel() == Kernel::Own => {
                denied(Denial::Absent, "its kernel is its own")
            }
            CheckId::Unconfined => match process.and_then(|process| process.is_confined) {
                Some(true) => denied(Denial::Refused, "an LSM confines it, read from outside"),
                Some(false) => {
                    let detail =
                        "no Landlock rule was found, and no AppArmor or SELinux label from outside";
                    Evidence::accessed(Basis::Inferred, Reach::Host, Trace::saying(detail))
                }
                None => return,
            },
            CheckId::Terminal if process.is_some_and(|it| it.has_terminal == Some(false)) => {
                denied(
                    Denial::Absent,
                    "it has no controlling terminal in this launch, read from outside",
                )
            }
            _ => return,
        };
        *evidence = vec![settled];
    }
}
