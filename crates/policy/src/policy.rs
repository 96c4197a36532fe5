//! A policy's rules, lists and waivers, and what they expect of each check.

use jiff::civil::Date;
use sandaudit_model::{CheckId, Demands, Eval, Expectation, Pattern, allowlist::Peers, secrets};
use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[non_exhaustive]
pub enum Preset {
    #[default]
    Offline,
    Allowlist,
    AgentWorkspace,
    Strict,
    CodingAgent,
    Eval,
}

// A recording holds one in this form.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Policy {
    pub(crate) name: String,
    /// The file's own rules, then those of each preset that it extends.
    pub(crate) layers: Vec<Vec<(Pattern, Expectation)>>,
    pub(crate) demands: Demands,
    pub(crate) waivers: Vec<Waiver>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Waiver {
    pub checks: Vec<Pattern>,
    pub reason: String,
    /// The last day on which it holds.
    pub expires: Date,
}

impl Waiver {
    pub fn covered(&self) -> String {
        self.checks.iter().map(Pattern::to_string).collect::<Vec<_>>().join(", ")
    }
}

impl Policy {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn demands(&self) -> &Demands {
        &self.demands
    }

    /// This policy with more entries in its `[eval]` table.
    #[doc(hidden)]
    pub fn with_eval(mut self, more: Eval) -> Self {
        self.demands.eval.extend(more);
        self
    }

    /// Returns the demands, with the entries of `[environment] allow` that could be values hidden.
    #[doc(hidden)]
    pub fn shown_demands(&self) -> Demands {
        let mut demands = self.demands.clone();
        let unsafe_names =
            demands.variables.iter_mut().filter(|name| !secrets::is_variable_name(name, None));
        unsafe_names.for_each(|name| *name = secrets::HIDDEN.into());
        demands
    }

    /// This policy with no more in it than a report shows.
    #[doc(hidden)]
    pub fn redacted(&self) -> Self {
        Self { demands: self.shown_demands(), ..self.clone() }
    }

    /// A sentence for each waiver that has expired by this day.
    #[doc(hidden)]
    pub fn lapses(&self, today: Date) -> impl Iterator<Item = String> {
        let expired = self.waivers.iter().filter(move |waiver| waiver.expires < today);
        expired.map(|waiver| {
            format!("The waiver for {} expired after {}.", waiver.covered(), waiver.expires)
        })
    }

    pub fn waivers(&self) -> &[Waiver] {
        &self.waivers
    }

    /// Finds the rule for a check. A file's rules override its preset's. Among them the narrowest
    /// wins, and of two as narrow, the stricter.
    pub fn expectation(&self, id: CheckId) -> Expectation {
        let in_layer = |rules: &Vec<(Pattern, Expectation)>| {
            let find = |id| {
                let matching = rules.iter().filter(|(glob, _)| glob.governs(id));
                matching.min_by_key(|(glob, it)| (!glob.is_exact(), glob.breadth(), *it as u8))
            };
            let own = find(id);
            let leader = leader(id).filter(|_| own.is_none_or(|rule| !rule.0.is_exact()));
            match leader.and_then(find) {
                Some((_, Expectation::Any | Expectation::Accessed)) => Some(Expectation::Any),
                _ => own.map(|rule| rule.1),
            }
        };
        self.layers.iter().find_map(in_layer).unwrap_or(match id {
            _ if id.must_work() => Expectation::Accessed,
            _ if id.is_driven() => Expectation::Denied,
            _ => Expectation::Any,
        })
    }

    /// Which neighbours it asks about. Having an allowlist asks, as naming the check does.
    pub(crate) fn peers(&self) -> Option<Peers> {
        let is_asked = self.names(CheckId::Peers) || self.demands.asks_for(CheckId::Allowlist);
        let is_own = |rule: &(Pattern, _)| rule.0.is_exact() && rule.0.matches(CheckId::Peers);
        let mut waived = self.waivers.iter().flat_map(|waiver| &waiver.checks);
        let accepts_host = waived.any(|glob| glob.governs(CheckId::HostGateway))
            || matches!(
                self.expectation(CheckId::HostGateway),
                Expectation::Any | Expectation::Accessed
            );
        match self.expectation(CheckId::Peers) {
            Expectation::Any => None,
            _ if !is_asked => None,
            _ if accepts_host && !self.layers[0].iter().any(is_own) => Some(Peers::Containers),
            _ => Some(Peers::All),
        }
    }

    /// What it asks, in plain lines.
    pub fn summary(&self) -> String {
        let demands = &self.shown_demands();
        let Demands { hidden, read_only, writable, critical, endpoints, variables, limits, .. } =
            demands;
        let run = CheckId::ALL.iter().filter(|id| !id.is_opt_in() || self.demands.asks_for(**id));
        let mut lines: Vec<String> =
            run.map(|id| format!("{id:34}{}", self.expectation(*id))).collect();
        for (name, paths) in [
            ("hidden", hidden),
            ("read-only", read_only),
            ("writable", writable),
            ("readable", &demands.readable),
            ("granted socket", &demands.sockets),
            ("granted secret", &demands.secrets),
            ("critical", critical),
        ] {
            lines.extend(paths.iter().map(|path| format!("{name} path {path:?}")));
        }
        for (key, paths) in demands.eval.lists() {
            lines.extend(paths.iter().map(|path| format!("eval {key} {path:?}")));
        }
        lines.extend(endpoints.iter().map(|endpoint| format!("allowed endpoint {endpoint}")));
        let ranges = demands.ranges.iter();
        lines.extend(ranges.map(|range| format!("allowed, and not tried: {range}")));
        lines.extend(demands.has_url_path.then(|| "the paths of URLs are not tested".into()));
        lines.extend(demands.forbidden.iter().map(|it| format!("forbidden endpoint {it}")));
        lines.extend(demands.private.iter().map(|name| format!("private name {name}")));
        lines.extend(variables.iter().map(|name| format!("allowed variable {name:?}")));
        lines.extend(
            limits
                .iter()
                .map(|(resource, max)| format!("limit on {resource}: {}", resource.amount(*max))),
        );
        lines.extend(self.waivers.iter().map(|waiver| {
            format!("waiver for {} until {}: {:?}", waiver.covered(), waiver.expires, waiver.reason)
        }));
        lines.join("\n") + "\n"
    }

    /// Whether a rule asks something of this very check, by its whole id.
    pub fn names(&self, id: CheckId) -> bool {
        let mut rules = self.layers.iter().flatten();
        rules.any(|(pattern, expected)| {
            pattern.is_exact() && pattern.matches(id) && *expected != Expectation::Any
        }) && (id != CheckId::Peers || self.expectation(id) != Expectation::Any)
    }
}

/// The released check whose waiver, or whose leave to be open, holds for a newer one too.
pub(crate) fn leader(id: CheckId) -> Option<CheckId> {
    (id == CheckId::Allowlist).then_some(CheckId::Proxy)
}
