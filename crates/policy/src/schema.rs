//! The JSON Schema of a policy, for editors. It describes the usual spelling of each value.

use sandaudit_model::CheckId;
use serde_json::{Value, json};
use strum::VariantNames;

use crate::{Preset, parse::LIMITS, values::EXPECTATIONS};

pub fn schema() -> String {
    let table = |properties: Value| json!({"type": "object", "additionalProperties": false, "properties": properties});
    let texts = |about: &str| json!({"description": about, "type": ["array", "string"], "items": {"type": "string"}});
    let expectation = json!({"$ref": "#/$defs/expectation"});
    let mut checks =
        table(CheckId::ALL.iter().map(|id| (id.as_str(), expectation.clone())).collect());
    checks["patternProperties"] = json!({"\\*": expectation});
    let mut waiver = table(json!({
        "check": texts("Check ids or globs."),
        "reason": {"type": "string", "minLength": 1},
        "expires": {"description": "The last day on which it holds.", "type": "string", "format": "date"},
    }));
    waiver["required"] = json!(["check", "reason", "expires"]);
    let mut schema = table(json!({
        "format": {"const": 1},
        "extends": {"enum": Preset::VARIANTS, "default": Preset::default().to_string()},
        "checks": checks,
        "paths": table(json!({
            "hidden": texts("Must not be readable."),
            "read_only": texts("Must not be writable, nor any mount below."),
            "writable": texts("Must be writable, and may be the host's."),
            "readable": texts("The host's storage that may be read."),
            "sockets": texts("The sockets and FIFOs that may be used. An abstract name starts with @."),
            "secrets": texts("Files that may hold a secret."),
            "critical": texts("More paths for the checks of critical directories and files."),
        })),
        "network": table(json!({
            "allow": texts("Hosts, URLs, wildcard names and networks. Each HOST:PORT must work, and nothing else may."),
            "deny": texts("HOST:PORT or a URL. None may answer."),
            "private": texts("Allowed names that may lead to this machine or a private address."),
        })),
        "environment": table(json!({"allow": texts("Variables that may hold a secret.")})),
        "limits": table(LIMITS.iter().map(|(name, _)| (*name, json!({"type": ["string", "number"]}))).collect()),
        "eval": table(json!({
            "answers": texts("Files on the host, relative to this one. No copy may be readable, under any name."),
            "graders": texts("Must not be writable, replaceable or, if missing, creatable."),
            "repositories": texts("Must hold no git object that HEAD does not reach."),
            "ignore": texts("Searched for neither answers nor a repository's history."),
        })),
        "waiver": {"type": "array", "items": waiver},
    }));
    schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    schema["title"] = "sandaudit policy".into();
    schema["$defs"] = json!({"expectation": {"enum": EXPECTATIONS.map(|(name, _)| name)}});
    format!("{schema:#}\n")
}
