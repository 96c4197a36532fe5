//! Reads a policy's tables. Any key that means nothing is refused, so that no rule is lost.

use std::path::{self, Path, PathBuf};

use sandaudit_model::{CheckId, Demands, Expectation, Pattern, Resource, Trait, secrets, text};
use toml::de::{DeTable, DeValue};

use crate::{
    Policy, PolicyError, Preset, Waiver,
    error::Invalid,
    limits,
    values::{self, Parsed, Value, invalid, list, not_one_of},
};

const FORMAT: &str = "1";
const SECTIONS: [&str; 9] =
    ["format", "extends", "checks", "paths", "network", "environment", "limits", "eval", "waiver"];
pub(crate) const LIMITS: [(&str, Resource); 4] = [
    ("memory", Resource::Memory),
    ("swap", Resource::Swap),
    ("cpu", Resource::Cpu),
    ("processes", Resource::Processes),
];

impl Policy {
    pub fn preset(preset: Preset) -> Self {
        let (text, base) = match preset {
            Preset::Offline => (include_str!("../presets/offline.toml"), None),
            Preset::Allowlist => (include_str!("../presets/allowlist.toml"), Some(Preset::Offline)),
            Preset::AgentWorkspace => {
                (include_str!("../presets/agent-workspace.toml"), Some(Preset::Offline))
            }
            Preset::CodingAgent => {
                (include_str!("../presets/coding-agent.toml"), Some(Preset::Offline))
            }
            Preset::Eval => (include_str!("../presets/eval.toml"), Some(Preset::Offline)),
            Preset::Strict => (include_str!("../presets/strict.toml"), Some(Preset::Offline)),
        };
        policy(&preset.to_string(), text, base).expect("a preset is valid")
    }

    /// Parses a policy file. `name` is its path, for messages and for the report.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self, PolicyError> {
        let text = text::decode(bytes).map_err(|error| PolicyError::in_file(name, error))?;
        if text.trim().is_empty() {
            return Err(PolicyError::in_file(
                name,
                "the file is empty; to mean a preset, write extends = \"offline\"",
            ));
        }
        policy(name, &text, Some(Preset::default()))
    }
}

/// Parses a policy, which extends `base` unless it says otherwise.
fn policy(name: &str, text: &str, base: Option<Preset>) -> Result<Policy, PolicyError> {
    let read = || {
        let document = DeTable::parse(text).map_err(|error| {
            Invalid(
                error.span().unwrap_or_default(),
                limits::too_deep(error.message())
                    .unwrap_or_else(|| format!("this is not TOML: {}", error.message().trim())),
            )
        })?;
        sections(document.get_ref(), base)
    };
    let mut policy = read().map_err(|error| PolicyError::locate(name, text, error))?;
    policy.demands.eval.answers.iter_mut().for_each(|path| *path = beside(name.as_ref(), path));
    limits::check_lists(&policy.demands).map_err(|why| PolicyError::in_file(name, why))?;
    Ok(Policy { name: name.to_owned(), ..policy })
}

/// An answer's path starts at the policy's directory. A pipe, as `/dev/stdin` is, has none.
fn beside(policy: &Path, answer: &Path) -> PathBuf {
    let is_pipe =
        policy.starts_with("/dev/fd") || policy.starts_with("/proc") || policy == "/dev/stdin";
    match policy.parent().filter(|_| !is_pipe && !answer.starts_with("~")) {
        Some(dir) => path::absolute(dir.join(answer)).unwrap_or_else(|_| answer.into()),
        None => answer.into(),
    }
}

fn sections(document: &DeTable, base: Option<Preset>) -> Parsed<Policy> {
    let [format, extends, checks, paths, network, environment, limits, eval, waivers] =
        keys(document, SECTIONS)?;
    if let Some(format) =
        format.filter(|it| it.get_ref().as_integer().is_none_or(|number| number.as_str() != FORMAT))
    {
        return invalid(
            format,
            format!(
                "this version of sandaudit reads policies of format {FORMAT}: write format = {FORMAT}, with no quotes"
            ),
        );
    }
    let base = extends.map(values::preset).transpose()?.or(base);
    let mut policy = base.map(Policy::preset).unwrap_or_default();
    let demands = &mut policy.demands;

    let names = ["hidden", "readable", "read_only", "writable", "sockets", "secrets", "critical"];
    let [hidden, readable, read_only, writable, sockets, secrets, critical] =
        section(paths, names)?;
    replace(&mut demands.readable, readable, values::path)?;
    replace(&mut demands.sockets, sockets, values::path)?;
    replace(&mut demands.secrets, secrets, values::path)?;
    replace(&mut demands.hidden, hidden, values::path)?;
    replace(&mut demands.read_only, read_only, values::path)?;
    replace(&mut demands.writable, writable, values::path)?;
    replace(&mut demands.critical, critical, values::absolute_path)?;
    network_lists(network, demands)?;
    let [answers, graders, repositories, ignore] =
        section(eval, demands.eval.lists().map(|(key, _)| key))?;
    replace(&mut demands.eval.answers, answers, values::path)?;
    replace(&mut demands.eval.graders, graders, values::path)?;
    replace(&mut demands.eval.repositories, repositories, values::path)?;
    replace(&mut demands.eval.ignore, ignore, values::path)?;
    let [variables] = section(environment, ["allow"])?;
    replace(&mut demands.variables, variables, |value| match values::string(value)? {
        name if name.is_empty() || name.contains('=') => {
            invalid(value, "give a variable's name alone, never its value")
        }
        name => Ok(name.to_owned()),
    })?;
    for (value, (_, resource)) in
        section(limits, LIMITS.map(|(name, _)| name))?.into_iter().zip(LIMITS)
    {
        demands.limits.extend(
            value.map(|value| values::limit(resource, value)).transpose()?.map(|it| (resource, it)),
        );
    }

    let mut rules = Vec::new();
    checks.map(|checks| gather_rules(checks, "", &policy, &mut rules)).transpose()?;
    policy.layers.insert(0, rules);
    let widened = CheckId::ALL.iter().copied().filter(|id| id.has(Trait::Widened));
    policy.demands.in_full = widened.filter(|id| policy.names(*id)).collect();
    replace(&mut policy.waivers, waivers, waiver)?;
    policy.demands.peers = policy.peers();
    Ok(policy)
}

/// No preset has these lists.
fn network_lists<'a>(network: Option<&'a Value<'a>>, demands: &mut Demands) -> Parsed<()> {
    let [allow, deny, private] = section(network, ["allow", "deny", "private"])?;
    for entry in allow.map(|it| list(it, values::allowed)).transpose()?.into_iter().flatten() {
        demands.endpoints.extend(entry.endpoint);
        demands.ranges.extend(entry.ranges);
        demands.has_url_path |= entry.has_path;
    }
    let must_work = demands.endpoints.clone();
    replace(&mut demands.forbidden, deny, |value| match values::forbidden(value)? {
        both if must_work.contains(&both) => invalid(
            value,
            "its host and port are under `allow` too, and paths cannot be told apart",
        ),
        endpoint => Ok(endpoint),
    })?;
    let names = private.map(|it| list(it, values::private)).transpose()?;
    demands.private = names.unwrap_or_default().concat();
    Ok(())
}

/// Collects the rules. Without quotes, TOML reads `network.dns` as a table with a key in it.
fn gather_rules(
    value: &Value,
    prefix: &str,
    policy: &Policy,
    rules: &mut Vec<(Pattern, Expectation)>,
) -> Parsed<()> {
    for (key, value) in table(value)? {
        let name = format!("{prefix}{}", key.get_ref());
        limits::check_pattern(&name).or_else(|why| invalid(key, why))?;
        if rules.len() == limits::MAX_ENTRIES {
            return invalid(key, limits::too_many());
        }
        if value.get_ref().is_table() {
            gather_rules(value, &format!("{name}."), policy, rules)?;
            continue;
        }
        let pattern: Pattern =
            name.parse().or_else(|error| invalid(key, values::no_such_check(error)))?;
        let expected = values::expectation(value)?;
        let is_idle = |id: CheckId| {
            (id.is_driven() || id == CheckId::Allowlist) && !policy.demands.asks_for(id)
        };
        if expected != Expectation::Any && name.parse().is_ok_and(is_idle) {
            return invalid(
                key,
                format!(
                    "`{name}` has nothing to check: list it under [paths], [network] or [eval]"
                ),
            );
        }
        if rules.iter().any(|(other, _)| *other == pattern) {
            return invalid(key, format!("there is another rule for `{pattern}`"));
        }
        rules.push((pattern, expected));
    }
    Ok(())
}

fn waiver(value: &Value) -> Parsed<Waiver> {
    let [check, reason, expires] = keys(table(value)?, ["check", "reason", "expires"])?;
    let needed = |field: Option<_>, name: &str| {
        field.map_or_else(|| invalid(value, format!("a waiver needs `{name}`")), Ok)
    };
    let (check, reason, expires) =
        (needed(check, "check")?, needed(reason, "reason")?, needed(expires, "expires")?);
    if values::string(reason)?.is_empty() {
        return invalid(reason, "a waiver needs a reason");
    }
    Ok(Waiver {
        checks: list(check, values::pattern)?,
        reason: secrets::shown_prose(values::string(reason)?),
        expires: values::date(expires)?,
    })
}

/// Replaces a preset's list with the file's, if it has one.
fn replace<'a, T>(
    target: &mut Vec<T>,
    value: Option<&'a Value<'a>>,
    item: impl Fn(&'a Value<'a>) -> Parsed<T>,
) -> Parsed<()> {
    if let Some(value) = value {
        *target = list(value, item)?;
    }
    Ok(())
}

fn table<'a>(value: &'a Value<'a>) -> Parsed<&'a DeTable<'a>> {
    match value.get_ref() {
        DeValue::Table(table) => Ok(table),
        other => invalid(value, format!("expected a table, found {}", other.type_str())),
    }
}

fn section<'a, const N: usize>(
    value: Option<&'a Value<'a>>,
    names: [&str; N],
) -> Parsed<[Option<&'a Value<'a>>; N]> {
    value.map_or(Ok([None; N]), |value| keys(table(value)?, names))
}

fn keys<'a, const N: usize>(
    table: &'a DeTable<'a>,
    names: [&str; N],
) -> Parsed<[Option<&'a Value<'a>>; N]> {
    let mut found = [None; N];
    for (key, value) in table {
        match names.iter().position(|name| *name == key.get_ref()) {
            Some(index) => found[index] = Some(value),
            None => return invalid(key, not_one_of(key.get_ref(), "a key here", &names)),
        }
    }
    Ok(found)
}
