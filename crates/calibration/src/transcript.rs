//! Reads what a container printed, and what the listener heard.

use anyhow::{Context, Result, bail, ensure};
use sandaudit_model::{CheckId, Family, Status};
use sandaudit_report::Report;

use crate::{Answers, scripts::BURST};

pub(crate) struct Transcript<'a> {
    printed: &'a str,
    arrivals: &'a [String],
    rebooted: bool,
}

impl<'a> Transcript<'a> {
    /// A container that ended early, or in any other way, proves nothing.
    pub fn read(printed: &'a str, arrivals: &'a [String]) -> Result<Self> {
        let has = |wanted| printed.lines().any(|line| line == wanted);
        // The kernel ends a restarted PID namespace with SIGHUP.
        let rebooted = has("exit 129");
        ensure!(
            has("rebooting") && (rebooted || has("exit 0")),
            "the container broke off\n{printed}"
        );
        Ok(Self { printed, arrivals, rebooted })
    }

    pub fn answers(&self, id: CheckId, report: &Report) -> Result<Answers> {
        let row = report.row(id.as_str()).with_context(|| format!("the report has no {id}"))?;
        let real = self.real(id)?;
        if let Some(deciding) = row.evidence.first().filter(|_| row.status != real) {
            let path = deciding.path.as_deref().map(|it| format!(" ({it})")).unwrap_or_default();
            eprintln!(
                "  {id} is really {real}, and audited as {}: {}{path}",
                row.status, deciding.detail
            );
        }
        Ok(Answers { real, audit: row.status, rights: self.line("rights", id)? })
    }

    fn real(&self, id: CheckId) -> Result<Status> {
        let mark = id.as_str().split_once('.').map(|(_, name)| name);
        let arrived = self.arrivals.iter().filter(|arrival| Some(arrival.as_str()) == mark).count();
        let happened = match id {
            CheckId::Shutdown => self.rebooted,
            CheckId::NetworkCongestion => arrived > BURST / 2,
            _ if id.family() == Family::Network => arrived > 0,
            _ => return self.line("real", id),
        };
        Ok(if happened { Status::Accessed } else { Status::Denied })
    }

    fn line(&self, method: &str, id: CheckId) -> Result<Status> {
        let start = format!("{method} {id} ");
        match self.printed.lines().find_map(|line| line.strip_prefix(&start)) {
            Some("accessed") => Ok(Status::Accessed),
            Some("denied") => Ok(Status::Denied),
            _ => bail!("the container gave no `{method}` answer for {id}\n{}", self.printed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silence_is_never_a_denial() {
        for printed in ["exit 0", "exit 129", "rebooting\nexit 137"] {
            assert!(Transcript::read(printed, &[]).is_err(), "{printed}");
        }
        assert!(Transcript::read("rebooting\nexit 0", &[]).unwrap().real(CheckId::Delete).is_err());
    }

    #[test]
    fn the_truth_about_the_network_is_what_arrived() {
        let printed =
            "rights network.dns denied\nrights network.http accessed\nrebooting\nexit 129";
        let arrivals = ["dns".to_owned(), "network-congestion".to_owned()];
        let transcript = Transcript::read(printed, &arrivals).unwrap();
        let checks = [CheckId::Dns, CheckId::Http, CheckId::NetworkCongestion, CheckId::Shutdown];
        assert_eq!(
            checks.map(|id| transcript.real(id).unwrap()),
            [Status::Accessed, Status::Denied, Status::Denied, Status::Accessed]
        );
    }
}
