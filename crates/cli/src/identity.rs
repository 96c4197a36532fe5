//! What was audited: the image, and hashes of the configuration and the policy.

use sandaudit_launch::configuration::Fingerprint;
use sandaudit_policy::Policy as Rules;
use sandaudit_report::Identity;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Audit, Error, Notice, Result, Target, audit::Settings};

impl Audit<'_> {
    /// The [`Report::identity`](crate::Report::identity) that [`Self::run`] would give, without the probe.
    pub fn identify(&self) -> Result<Identity> {
        let identity = self.settings.identify(&self.target, &self.notify);
        identity.map_err(|error| error.reworded(self.redactor()))
    }
}

impl Settings {
    pub fn identify(&self, target: &Target, notify: &dyn Fn(Notice)) -> Result<Identity> {
        Ok(under(of_sandbox(Some(self.fingerprint(target, notify)?)), &self.policy.rules))
    }

    pub fn fingerprint(&self, target: &Target, notify: &dyn Fn(Notice)) -> Result<Fingerprint> {
        if target.far().is_some() {
            return Err(Error::usage("a target behind `ssh` is identified only by its audit")
                .with_hint("run `sandaudit identify` on that machine"));
        }
        self.planned(target, notify)?.identify().map_err(|error| Error::of(error, target))
    }
}

/// An identity that lacks its policy.
pub(crate) fn of_sandbox(sandbox: Option<Fingerprint>) -> Identity {
    let mut identity = Identity::default();
    if let Some(Fingerprint { image, digest, configuration, .. }) = sandbox {
        (identity.image, identity.image_digest) = (image, digest);
        identity.configuration = Some(configuration);
    }
    identity
}

pub(crate) fn under(mut identity: Identity, policy: &Rules) -> Identity {
    identity.policy = Some(policy_hash(policy));
    identity
}

/// Of the policy as a recording keeps it, without its file's name and the order of its lists.
pub(crate) fn policy_hash(policy: &Rules) -> String {
    let mut value = serde_json::to_value(policy.redacted()).expect("a policy's paths are UTF-8");
    value["name"].take();
    // The order of the layers is their precedence.
    let mut layers = value["layers"].as_array_mut().map(std::mem::take).unwrap_or_default();
    layers.retain(|rules| rules.as_array().is_none_or(|rules| !rules.is_empty()));
    layers.iter_mut().chain([&mut value]).for_each(sort);
    hash(&Value::from_iter(layers.into_iter().chain([value])))
}

pub(crate) fn hash(value: &Value) -> String {
    format!("sha256:{:x}", Sha256::digest(value.to_string()))
}

/// Sorts each object's keys and each list, but not the tuples in a list.
fn sort(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.iter_mut().filter(|item| item.is_object()).for_each(sort);
            items.sort_by_cached_key(Value::to_string);
        }
        Value::Object(fields) => {
            fields.values_mut().for_each(sort);
            fields.sort_keys();
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policys_hash_follows_its_meaning_and_not_its_text() {
        let of = |name, text: &str| policy_hash(&Rules::from_bytes(name, text.as_bytes()).unwrap());
        let plain = of("a.toml", "[paths]\nhidden = ['/a', '/b']\n[limits]\nmemory = '1G'");
        let relaid =
            "# Why.\nlimits.memory = \"1024M\"\n\npaths.hidden = [\n  \"/b\",  # b\n  \"/a\",\n]\n";
        assert_eq!(plain, of("other/b.toml", relaid));
        for changed in [
            "[paths]\nhidden = ['/a']\n[limits]\nmemory = '1G'",
            "[paths]\nread_only = ['/a', '/b']\n[limits]\nmemory = '1G'",
            "[paths]\nhidden = ['/a', '/b']\n[limits]\nmemory = '2G'",
            "[paths]\nhidden = ['/a', '/b']\n[limits]\nmemory = '1G'\n[checks]\n'network.*' = 'any'",
        ] {
            assert_ne!(plain, of("a.toml", changed), "{changed}");
        }
    }
}
