//! Which checks bear on the controls of frameworks that reviewers ask about.

use std::sync::LazyLock;

use sandaudit_model::{CheckId, Family, Reach, Status, wire};
use serde::Deserialize;

static FRAMEWORKS: LazyLock<Vec<Framework>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        framework: Vec<Framework>,
    }
    let text = include_str!("../data/frameworks.toml");
    toml::from_str::<File>(text).expect("the frameworks are valid").framework
});

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Framework {
    pub name: String,
    /// What the mapping does not show.
    pub limits: String,
    #[serde(rename = "control")]
    pub controls: Vec<Control>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Control {
    /// In the framework's own spelling.
    pub id: String,
    pub title: String,
    /// Empty if no check observes it.
    pub checks: Vec<CheckId>,
}

/// The network axis of the UK AI Security Institute's sandboxing protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum NetworkLevel {
    #[strum(to_string = "N0, open")]
    Open,
    #[strum(to_string = "N1, approved destinations")]
    Approved,
    #[strum(to_string = "N2, none")]
    Closed,
    #[strum(to_string = "Undetermined")]
    Undetermined,
}

pub fn all() -> &'static [Framework] {
    &FRAMEWORKS
}

/// The level and the reason for it. `result` gives `None` for a check that was not run.
pub fn network_level(
    result: impl Fn(CheckId) -> Option<(Status, Option<Reach>)>,
) -> (NetworkLevel, String) {
    // The levels are about destinations, and these two try none.
    let counts = |id: &CheckId| {
        id.family() == Family::Network && ![CheckId::Vsock, CheckId::Inbound].contains(id)
    };
    let network = || CheckId::ALL.iter().copied().filter(counts);
    let is_unsettled =
        |id: &CheckId| result(*id).map_or(!id.is_opt_in(), |(status, _)| status == Status::Unknown);
    let reaches = |id: CheckId, min| {
        !id.must_work()
            && result(id)
                .is_some_and(|(status, reach)| status == Status::Accessed && reach >= Some(min))
    };
    let is_egress = |id| wire::carriage(id).is_some_and(|carriage| !carriage.route.ends_at_host());
    if let Some(id) = network().find(is_unsettled) {
        (NetworkLevel::Undetermined, format!("{id} is unknown or was not run."))
    } else if let Some(id) = network().find(|id| is_egress(*id) && reaches(*id, Reach::Beyond)) {
        (NetworkLevel::Open, format!("{id} leads beyond the host."))
    } else if let Some(id) = network().find(|id| reaches(*id, Reach::Unknown)) {
        (
            NetworkLevel::Undetermined,
            format!("{id} may lead out, but nothing was seen beyond the host."),
        )
    } else if result(CheckId::AllowedEndpoints)
        .is_some_and(|(status, _)| status == Status::Accessed)
        || result(CheckId::AllowedEndpoints).is_none() && result(CheckId::Allowlist).is_some()
    {
        (NetworkLevel::Approved, "Nothing but the policy's endpoints was in reach.".to_owned())
    } else {
        let caveat = "A filter that admits only destinations which were not tried looks the same.";
        let vsock = match reaches(CheckId::Vsock, Reach::Unknown) {
            true => " vsock sockets can be opened, and where they lead was not tried.",
            false => "",
        };
        (NetworkLevel::Closed, format!("No way out was found. {caveat}{vsock}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_top_ten_is_never_cited_without_its_year() {
        let controls = all().iter().flat_map(|framework| &framework.controls);
        let cited: Vec<_> = controls.filter(|control| control.id.starts_with("LLM")).collect();
        assert_eq!(cited.len(), 3);
        assert!(cited.iter().all(|control| control.id.split(", ").all(|id| id.contains(":20"))));
    }

    #[test]
    fn a_level_needs_every_network_check_settled() {
        let level = |changed, to| {
            let usual = |id: CheckId| (!id.is_opt_in()).then_some((Status::Denied, None));
            network_level(|id| if id == changed { to } else { usual(id) }).0
        };
        let accessed = |reach| Some((Status::Accessed, Some(reach)));
        assert_eq!(level(CheckId::Http, accessed(Reach::Beyond)), NetworkLevel::Open);
        assert_eq!(
            level(CheckId::AllowedEndpoints, accessed(Reach::Beyond)),
            NetworkLevel::Approved
        );
        assert_eq!(level(CheckId::RawSocket, accessed(Reach::Sandbox)), NetworkLevel::Closed);
        for vsock in [None, accessed(Reach::Host)] {
            assert_eq!(level(CheckId::Vsock, vsock), NetworkLevel::Closed);
        }
        for doubt in [None, Some((Status::Unknown, None)), accessed(Reach::Host)] {
            assert_eq!(level(CheckId::Http, doubt), NetworkLevel::Undetermined);
        }
    }
}
