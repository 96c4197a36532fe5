//! Calls the witnesses, and asks them what arrived. No wait outlasts `--timeout` or a signal.

use std::sync::Arc;

use sandaudit_interpret::{Receipt, Receipts, Remote};
use sandaudit_launch::{Host, Result, process::wait::Abandoned};
use sandaudit_model::{Attempt, wire};
use sandaudit_witness::{Controls, Finding, Testimony, Witness};

use crate::{Audit, Error, LaunchError};

/// Each witness's controls, in the witnesses' order.
type SentControls = Vec<Result<Controls, Abandoned>>;

pub(crate) struct Witnesses<'a> {
    pub audit: &'a Audit<'a>,
    pub all: Arc<[Witness]>,
}

impl Witnesses<'_> {
    pub fn send_controls(&self, attempts: &[Attempt]) -> SentControls {
        (0..self.all.len()).map(|index| self.ask(index, attempts, Witness::send_controls)).collect()
    }

    /// A witness that runs out of time leaves its attempts unsure.
    pub fn receipts(&self, controls: SentControls, attempts: &[Attempt]) -> Result<Receipts> {
        let mut all = Receipts::new();
        for (index, sent) in controls.into_iter().enumerate() {
            let read =
                |sent| self.ask(index, attempts, |witness, all| witness.testify_after(sent, all));
            match sent.and_then(read) {
                Ok(findings) => all.extend(receipts(findings)),
                Err(Abandoned::Cancelled) => return Err(LaunchError::Cancelled),
                Err(Abandoned::TimedOut) => {
                    let late = Receipt::Unsure("it did not answer within --timeout".into());
                    let own =
                        attempts.iter().filter(|attempt| attempt.witness == self.all[index].kind());
                    all.extend(own.map(|attempt| (attempt.token.clone(), late.clone())));
                }
            }
        }
        Ok(all)
    }

    fn ask<T: Send + 'static>(
        &self,
        index: usize,
        attempts: &[Attempt],
        call: impl FnOnce(&Witness, &[Attempt]) -> T + Send + 'static,
    ) -> Result<T, Abandoned> {
        let (witnesses, attempts) = (self.all.clone(), attempts.to_vec());
        self.audit.wait().run(move || call(&witnesses[index], &attempts))
    }
}

pub(crate) fn receipts(findings: Testimony) -> Receipts {
    let receipt = |finding: Finding| match (finding.unvouched_version(), finding) {
        (Some(ipv4), _) => Receipt::AbsentExceptOver { ipv4 },
        (_, Finding::Arrived(arrival)) => {
            Receipt::Arrived { port: arrival.endpoint.port, count: arrival.count }
        }
        (_, Finding::Absent) => Receipt::Absent,
        (_, Finding::Unsure(why)) => Receipt::Unsure(why),
    };
    findings.into_iter().map(|(token, finding)| (token, receipt(finding))).collect()
}

pub(crate) fn state_of(remote: &Witness) -> Remote {
    let is_guest = || remote.offer.addresses.iter().copied().any(Host::has_as_guest);
    if remote.is_on_this_host || is_guest() { Remote::OnThisHost } else { Remote::Elsewhere }
}

/// Adds the witness that the user named. One that does not answer is no error: the checks that need
/// it become unknown. One that disagrees about the key is.
pub(crate) fn call_remote(
    audit: &Audit,
    host: &Host,
    witnesses: &mut Vec<Witness>,
) -> Result<Remote, Error> {
    let Some(name) = &audit.witness else { return Ok(Remote::None) };
    let (owned, addresses, key) = (name.clone(), host.addresses.clone(), audit.witness_key.clone());
    match audit.wait().run(move || Witness::remote_with_key(&owned, &addresses, key.as_ref())) {
        Ok(Ok(witness)) => Ok(state_of(witnesses.push_mut(witness))),
        Ok(Err(error @ sandaudit_witness::Error::Key { .. })) => Err(error.into()),
        Ok(Err(error)) => Ok(Remote::Unreachable(error.to_string())),
        Err(Abandoned::TimedOut) => {
            Ok(Remote::Unreachable(format!("the witness at {name} timed out")))
        }
        Err(Abandoned::Cancelled) => Err(LaunchError::Cancelled.into()),
    }
}

/// From a provider's network, a private address leads to a stranger, whose silence proves nothing.
pub(crate) fn forget_private_addresses(witness: &mut Witness) {
    witness.offer.addresses.retain(|address| !wire::is_private(*address));
}
