//! Takes secrets and generated names out of settings, by the table in `keys.txt`.

use std::{collections::BTreeMap, path::Path, sync::LazyLock};

use sandaudit_model::{
    Token,
    secrets::{HIDDEN, Redactor, by_shape, classify, is_variable_name, shown_name},
};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

const PRIVATE: &str = "sandaudit/private";
/// Stands for what is generated.
const ANY: &str = "*";
/// What follows the prefix in a name from `mktemp` or its like.
const MIN_RANDOM: usize = 6;
/// Admission gives each pod's token a volume with this prefix and a random suffix.
const TOKEN_VOLUME: &str = "kube-api-access-";

/// The strictest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Treatment {
    Dropped,
    Opaque,
    Variables,
    Exact,
    Named,
}

static KEYS: LazyLock<BTreeMap<&str, Treatment>> = LazyLock::new(|| {
    let line = |line: &'static str| {
        let (treatment, keys) = line.split_once(' ')?;
        let treatment: Treatment = treatment.parse().ok()?;
        Some(keys.split(' ').map(move |key| (key, treatment)))
    };
    include_str!("keys.txt").lines().filter_map(line).flatten().collect()
});

pub(crate) fn scrubbed(settings: &Value) -> Value {
    scrub("", settings, Treatment::Named)
}

/// An engine writes a setting that is not set as `null` or as an empty value, by the container's state.
fn is_unset(value: &Value) -> bool {
    value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)
}

fn scrub(key: &str, value: &Value, treatment: Treatment) -> Value {
    match (treatment, value) {
        (Treatment::Dropped, _) => Value::Null,
        _ if is_unset(value) => Value::Null,
        (Treatment::Opaque, _) => in_private(&value.to_string()),
        (Treatment::Variables, _) => variables(value),
        (_, Value::Array(items)) => items.iter().map(|item| scrub(key, item, treatment)).collect(),
        (_, Value::Object(fields)) => {
            let field = |(name, value): (&String, &Value)| {
                let own = KEYS.get(&*name.to_lowercase().replace(['_', '-'], ""));
                let kept = scrub(name, value, own.map_or(treatment, |own| treatment.min(*own)));
                (!kept.is_null()).then(|| (name.clone(), kept))
            };
            fields.iter().filter_map(field).collect::<Map<_, _>>().into()
        }
        (_, Value::String(text)) if classify(key, text).is_some() => HIDDEN.into(),
        (Treatment::Exact, Value::String(text)) => without_passwords(text).into(),
        (_, Value::String(text)) => shown_name(text).into(),
        _ => value.clone(),
    }
}

/// A hash of text that may hold a secret which was not recognised. [`make_public`] takes it out.
fn in_private(text: &str) -> Value {
    json!({PRIVATE: Sha256::digest(text).first_chunk().copied().map(u64::from_le_bytes)})
}

pub(super) fn make_public(settings: &mut Value) {
    match settings {
        Value::Object(fields) if fields.contains_key(PRIVATE) => *settings = true.into(),
        Value::Object(fields) => fields.values_mut().for_each(make_public),
        Value::Array(items) => items.iter_mut().for_each(make_public),
        _ => {}
    }
}

/// A mount's options may be `user=a,password=b`.
fn without_passwords(text: &str) -> String {
    let is_secret = |option: &&str| match option.split_once('=') {
        Some((name, value)) => classify(name, value).is_some(),
        None => by_shape(option).is_some(),
    };
    Vec::from_iter(text.split(',').filter(|option| !is_secret(option))).join(",")
}

/// Where a variable sends the code: a proxy or a server without its login and path, or a path.
fn destination<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    let name = name.to_ascii_uppercase();
    let ends_with = |ends: &[&str]| ends.iter().any(|end| name.ends_with(end));
    let value = value.strip_prefix("unix://").unwrap_or(value);
    if value.starts_with('/') {
        return ends_with(&["CONFIG", "DIR", "FILE", "HOME", "HOST", "PATH", "SOCK"])
            .then_some(value);
    }
    let server = value.rsplit('@').next()?.rsplit("://").next()?.split(['/', '?']).next()?;
    (ends_with(&["_HOST", "_PROXY"]) && classify("", server).is_none()).then_some(server)
}

/// Takes a map, a list of `NAME=VALUE`, or a pod's list of objects.
fn variables(all: &Value) -> Value {
    let entry = |name: &str, value: &str, source: &Value| {
        let is_secret = name != "HOSTNAME" && classify(name, value).is_some();
        let name = if is_variable_name(name, Some(value)) { name } else { HIDDEN };
        (
            name.to_owned(),
            json!([
                is_secret,
                scrubbed(source),
                destination(name, value),
                in_private(if is_secret { "" } else { value })
            ]),
        )
    };
    let of_item = |item: &Value| match item.as_str() {
        Some(text) => {
            let (name, value) = text.split_once('=').unwrap_or((text, ""));
            entry(name, value, &Value::Null)
        }
        None => {
            let text = |key| item[key].as_str().unwrap_or_default();
            entry(text("name"), text("value"), &item["valueFrom"])
        }
    };
    let of_field = |(name, value): (&String, &Value)| {
        entry(name, value.as_str().unwrap_or_default(), &Value::Null)
    };
    let listed = all.as_array().into_iter().flatten().map(of_item);
    let mapped = all.as_object().into_iter().flatten().map(of_field);
    listed.chain(mapped).collect::<Map<_, _>>().into()
}

fn rewrite(value: &mut Value, change: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite(item, change)),
        Value::Object(fields) => fields.values_mut().for_each(|field| rewrite(field, change)),
        _ => {}
    }
}

/// Compose names a project's networks and volumes `PROJECT_KEY`.
pub(crate) fn without_prefix(settings: &mut Value, project: &str) {
    let prefix = format!("{project}_");
    rewrite(settings, &|text| match text.strip_prefix(&prefix) {
        Some(key) => format!("{ANY}_{key}"),
        None => text.to_owned(),
    });
}

/// Hides the secrets that the redactor knows, and replaces ids, tokens and temporary directories.
pub(super) fn generalise(settings: &mut Value, redactor: &Redactor) {
    let roots = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
    rewrite(settings, &|text| {
        if text.starts_with(TOKEN_VOLUME) {
            return TOKEN_VOLUME.into();
        }
        let is_temporary =
            text.split('=').any(|path| roots.iter().any(|root| Path::new(path).starts_with(root)));
        let is_generated = |part: &str| {
            let random = part.trim_start_matches('.').strip_prefix("tmp");
            is_temporary && random.is_some_and(|random| random.len() >= MIN_RANDOM)
                || crate::kind::is_engine_id(part.as_bytes())
                || Token::find(part.as_bytes()).is_some()
        };
        let text = redactor.message(text);
        let parts = text.split('/').map(|part| if is_generated(part) { ANY } else { part });
        Vec::from_iter(parts).join("/")
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reduced(settings: Value) -> String {
        let mut settings = scrubbed(&settings);
        generalise(&mut settings, &Redactor::default());
        make_public(&mut settings);
        settings.to_string()
    }

    #[test]
    fn no_secret_bears_on_the_result() {
        let with = |secret: &str| {
            reduced(json!({
                "Env": [format!("API_TOKEN={secret}"), format!("GREETING={secret}")],
                "environment": {"DB_PASSWORD": secret},
                "containers": [{"env": [{"name": "API_KEY", "value": secret}], "args": [secret]}],
                "LogConfig": {"Config": {"splunk-token": secret}},
                "volumes": {"share": {"driver_opts": {"o": format!("user=a,password={secret}")}}},
                "labels": {"note": secret},
                "x-unknown": secret,
            }))
        };
        let first = with("Zq8vK2mXw9Lr4TbN7c");
        assert_eq!(first, with("Hp3dY6sGf1Jx5QwA0eUu"));
        assert!(first.contains("API_TOKEN") && first.contains("user=a"), "{first}");
    }

    #[test]
    fn a_proxy_counts_without_its_login() {
        let proxy =
            |value: &str| reduced(json!({"Env": [format!("https_proxy=http://me:{value}")]}));
        assert_eq!(proxy("Zq8vK2mXw9@strict:3128"), proxy("Hp3dY6sGf1@strict:3128/"));
        assert_ne!(proxy("Zq8vK2mXw9@strict:3128"), proxy("Zq8vK2mXw9@open:3128"));
    }

    #[test]
    fn generated_names_do_not_count_and_chosen_ones_do() {
        let source = |path: &str| reduced(json!({"source": path}));
        assert_eq!(source("/tmp/tmpa8_k2xq1/logs"), source("/tmp/tmp.Xy12AbCd90/logs"));
        assert_eq!(source(&"a".repeat(64)), source(&"b".repeat(64)));
        assert_ne!(source("/tmp/answers"), source("/tmp/inputs"));
        assert_ne!(source("/srv/tmpanswers"), source("/srv/tmpinputs"));
        let variable = |value: &str| reduced(json!({"Env": [format!("API_KEY={value}")]}));
        assert_ne!(variable(""), variable("Zq8vK2mXw9Lr4TbN7c"));
    }
}
