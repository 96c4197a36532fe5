//! Whether the sandbox meets the preconditions of known ways out. None of those ways is tried.

mod answer;
mod configuration;
mod versions;

use answer::{Answer, Truth, not_run};
use sandaudit_model::{Capability, CheckId, Scenario, ScenarioResult, ScenarioStatus};

use crate::Recording;
use crate::advisories::TABLE;

impl Recording {
    pub(crate) fn scenarios(&self) -> Vec<ScenarioResult> {
        Scenario::ALL.iter().map(|scenario| self.scenario(*scenario)).collect()
    }

    fn scenario(&self, scenario: Scenario) -> ScenarioResult {
        let advisory = TABLE.advisories.iter().find(|it| it.scenario == Some(scenario));
        let mut answer = match advisory {
            Some(advisory) if self.checks.contains(&advisory.check()) => self.meets(advisory),
            Some(advisory) => not_run(advisory.check()),
            None => self.configuration(scenario),
        };
        let pod = self.is_pod();
        if scenario.needs_pod() && pod.truth == Truth::No {
            // A flaw in runc is no less there for that, and the check reports it.
            let elsewhere = advisory.filter(|_| answer.truth == Truth::Yes);
            answer = pod;
            if let Some(advisory) = elsewhere {
                answer.why += &format!("; but {} reports the flaw", advisory.check());
            }
        }
        let status = match answer.truth {
            Truth::Yes if advisory.is_some() => ScenarioStatus::PossiblyAffected,
            Truth::Yes => ScenarioStatus::Present,
            Truth::Unknown => ScenarioStatus::Unknown,
            Truth::No => ScenarioStatus::Absent,
        };
        let advisory = advisory.map(|it| it.id.clone());
        ScenarioResult { scenario, status, detail: answer.why, advisory }
    }

    fn configuration(&self, scenario: Scenario) -> Answer {
        match scenario {
            Scenario::Privileged => self.is_privileged(),
            Scenario::DockerSocket => self.reaches_host(CheckId::EngineSocket),
            Scenario::HostpathEtc => self.writes_host_settings(),
            Scenario::SysAdmin => self.has_over_host(Capability::SysAdmin),
            Scenario::SysModule => self.has_over_host(Capability::SysModule),
            Scenario::DacReadSearch => self.has_over_host(Capability::DacReadSearch),
            Scenario::PidNamespace => {
                Answer::all([self.shares_processes(), self.has_over_host(Capability::SysPtrace)])
            }
            Scenario::K8sRbacPermissions => self.creates_pods(),
            _ => Answer::unknown("the table of advisories has no entry for it"),
        }
    }
}

#[cfg(test)]
mod tests;
