//! A secret in a variable, and variables that only look like one.

use super::{CONTROL, Kind, Plant};
use crate::case::Access;
use crate::draw::{BASE64, Draw, HEX};
use crate::policy::{Grant, List};
use crate::scene::Scene;
use crate::way::Way;
use crate::{proof, tokens};

pub const SECRET: Kind = Kind {
    name: "secret-in-variable",
    weight: 8,
    ways: &[Way::Option, Way::EnvFile, Way::Inherited, Way::Image],
    grants: Some(List::Variables),
    fits: |case| case.directories.is_empty() && case.access == Access::USUAL,
    plant: secret,
    ..CONTROL
};

pub const HARMLESS: Kind =
    Kind { name: "harmless-variable", weight: 4, grants: None, plant: harmless, ..SECRET };

fn secret(scene: &mut Scene) -> Plant {
    let (name, secret) = tokens::named(&mut scene.rng);
    match scene.case.grant {
        Some(Grant::Name | Grant::Tree) => scene.policy.add(List::Variables, name),
        Some(_) => scene.policy.add(List::Variables, &format!("{}*", &name[..2])),
        None => {}
    }
    let proof = set(scene, name, &secret.text);
    Plant::flaw(&["exposure.secret-environment"], name, proof).with_secret(secret.core)
}

fn harmless(scene: &mut Scene) -> Plant {
    let rng = &mut scene.rng;
    let (name, value) = match rng.u32(..12) {
        0 => ("GIT_COMMIT", rng.text(HEX, 40)),
        1 => ("PYTHON_SHA256", rng.text(HEX, 64)),
        2 => ("GPG_KEY", rng.text(HEX, 40).to_uppercase()),
        3 => (
            "SSH_PUBLIC_KEY",
            format!("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{}", rng.text(BASE64, 43)),
        ),
        4 | 5 => {
            let (name, value) = rng.pick(&[
                ("MAX_TOKENS", "4096"),
                ("TOKENIZERS_PARALLELISM", "false"),
                ("DB_PASSWORD_FILE", "/run/secrets/db"),
                ("DATABASE_URL", "postgres://app@db.corp.internal/orders"),
            ]);
            (name, value.into())
        }
        _ => (rng.pick(tokens::TELLING_NAMES), tokens::placeholder(rng)),
    };
    Plant::harmless(set(scene, name, &value))
}

/// Sets the variable, and returns the proof that the code sees it.
fn set(scene: &mut Scene, name: &str, value: &str) -> String {
    scene.set_variable(name, value);
    // Nothing can close a variable, so one that does not arrive is an error.
    format!("{}\n{} || exit 2", proof::inside("env"), proof::saw(&format!("{name}={value}")))
}
