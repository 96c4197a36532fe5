//! Where an engine says that a container's output goes. The other options of a log may be secrets.

use sandaudit_model::{parse_bytes, view::Log};
use serde::Deserialize;

/// What Docker's `local` driver keeps unless it is told otherwise.
const LOCAL_SIZE: u64 = 20 << 20;
const LOCAL_FILES: u64 = 5;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct LogConfig {
    r#type: String,
    config: Option<Options>,
    /// Only Podman gives this.
    size: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Options {
    max_size: Option<String>,
    max_file: Option<String>,
}

impl From<LogConfig> for Log {
    fn from(LogConfig { r#type: driver, config, size }: LogConfig) -> Self {
        let Options { max_size, max_file } = config.unwrap_or_default();
        let size = max_size.or(size).and_then(|it| parse_bytes(&it)).filter(|size| *size > 0);
        let files = max_file.and_then(|count| count.parse().ok());
        let file = |size: Option<u64>, default_files| Self::File {
            max_bytes: size.map(|size| size.saturating_mul(files.unwrap_or(default_files))),
        };
        match driver.as_str() {
            "" => Self::Untold,
            "none" | "passthrough" | "passthrough-tty" => Self::None,
            "json-file" | "k8s-file" => file(size, 1),
            "local" => file(size.or(Some(LOCAL_SIZE)), LOCAL_FILES),
            _ => Self::Service { driver },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_driver_has_its_own_bound() {
        let file = |max_bytes| Log::File { max_bytes };
        for (json, log) in [
            ("{}", Log::Untold),
            (r#"{"Type":"none","Config":{}}"#, Log::None),
            (r#"{"Type":"json-file","Config":{"max-file":"3"}}"#, file(None)),
            (r#"{"Type":"json-file","Config":{"max-size":"-1"}}"#, file(None)),
            (
                r#"{"Type":"json-file","Config":{"max-size":"1m","max-file":"3"}}"#,
                file(Some(3 << 20)),
            ),
            (r#"{"Type":"local","Config":null}"#, file(Some(100 << 20))),
            (r#"{"Type":"k8s-file","Config":null,"Size":"0B"}"#, file(None)),
            (r#"{"Type":"k8s-file","Size":"-1B"}"#, file(None)),
            (r#"{"Type":"k8s-file","Size":"2MB"}"#, file(Some(2 << 20))),
            (r#"{"Type":"journald","Size":"2MB"}"#, Log::Service { driver: "journald".into() }),
        ] {
            assert_eq!(Log::from(serde_json::from_str::<LogConfig>(json).unwrap()), log, "{json}");
        }
    }
}
