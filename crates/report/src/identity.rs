//! What was audited, in a form that two reports can be compared by.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// As many digits as an engine shows of an id.
const SHORT: usize = 12;

/// Names a sandbox and its policy. Each hash is `sha256:` and 64 hexadecimal digits. A fleet or a
/// batch has only the fields on which all its members agree.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Identity {
    /// The image's name, if there is an image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// The digest by which the engine or the node knows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_digest: Option<String>,
    /// The hash of the configuration, without its image, its secrets and its generated names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub configuration: Option<String>,
    /// The hash of the policy as it was understood.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
}

impl Identity {
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("an identity is plain data") + "\n"
    }

    /// The fields that are set, each with its label.
    pub(crate) fn facts(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let labels = ["Image", "Digest", "Configuration", "Policy"];
        let values = [&self.image, &self.image_digest, &self.configuration, &self.policy];
        labels.into_iter().zip(values).filter_map(|(label, value)| Some((label, value.as_deref()?)))
    }

    /// With what a viewer would act on spelt out.
    pub(crate) fn printable(&self) -> Self {
        let [image, image_digest, configuration, policy] =
            [&self.image, &self.image_digest, &self.configuration, &self.policy]
                .map(|value| value.as_deref().map(crate::text::plain));
        Self { image, image_digest, configuration, policy }
    }

    /// The start of each hash, on one line.
    pub(crate) fn brief(&self) -> String {
        let short = |hash: &Option<String>| -> Option<String> {
            Some(hash.as_ref()?.trim_start_matches("sha256:").chars().take(SHORT).collect())
        };
        let [image, configuration, policy] =
            [&self.image_digest, &self.configuration, &self.policy].map(short);
        crate::cluster::labelled([
            ("image ", image.as_deref()),
            ("configuration ", configuration.as_deref()),
            ("policy ", policy.as_deref()),
        ])
    }

    /// The fields on which both agree.
    pub(crate) fn shared_with(self, other: &Self) -> Self {
        let agreed = |own: Option<String>, other: &Option<String>| {
            own.filter(|it| Some(it) == other.as_ref())
        };
        Self {
            image: agreed(self.image, &other.image),
            image_digest: agreed(self.image_digest, &other.image_digest),
            configuration: agreed(self.configuration, &other.configuration),
            policy: agreed(self.policy, &other.policy),
        }
    }
}
