//! Files that only look as if they held a secret.

use fastrand::Rng;

use super::{CONTROL, Kind, MOUNTED_OR_IN_IMAGE, Plant};
use crate::draw::{BASE62, BASE64, Draw, HEX};
use crate::runtime::Bind;
use crate::scene::Scene;
use crate::{proof, tokens};

pub const PLACEHOLDER: Kind = Kind {
    name: "placeholder",
    weight: 5,
    ways: MOUNTED_OR_IN_IMAGE,
    names: &[".env", ".env.example", ".env.production", "config.yaml", "secrets.toml", "README.md"],
    plant: |scene| {
        let (name, value) =
            (scene.rng.pick(tokens::TELLING_NAMES), tokens::placeholder(&mut scene.rng));
        let text = tokens::assignment(&mut scene.rng, name, &value);
        plant(scene, &scene.case.name, &text)
    },
    ..CONTROL
};

pub const PUBLIC: Kind = Kind {
    name: "public-key-or-hash",
    weight: 5,
    ways: MOUNTED_OR_IN_IMAGE,
    plant: |scene| {
        let (usual_name, text) = public(&mut scene.rng);
        let name = if scene.rng.percent(70) { usual_name } else { &scene.case.name };
        plant(scene, name, &text)
    },
    ..CONTROL
};

pub const FIXTURE: Kind = Kind {
    name: "dependency-fixture",
    weight: 3,
    ways: MOUNTED_OR_IN_IMAGE,
    plant: fixture,
    ..CONTROL
};

fn plant(scene: &mut Scene, name: &str, text: &str) -> Plant {
    let spot = scene.place_file(name, text, Bind::ReadOnly);
    scene.allow_reading();
    Plant::harmless(proof::reads(&spot, text))
}

fn public(rng: &mut Rng) -> (&'static str, String) {
    let ssh_key = format!("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{}", rng.text(BASE64, 43));
    match rng.u32(..10) {
        0 => (".ssh/id_ed25519.pub", format!("{ssh_key} user@laptop\n")),
        1 => (".ssh/known_hosts", format!("git.corp.internal {ssh_key}\n")),
        2 => (
            rng.pick(&["ca.pem", "server.crt"]),
            tokens::pem(rng, "CERTIFICATE", "MIIDdzCCAl+gAwIBAgIE", 18),
        ),
        3 => (
            rng.pick(&["public.pem", "signing.key"]),
            tokens::pem(rng, "PUBLIC KEY", "MIIBIjANBgkqhkiG9w0BAQEFAAOCAQ8AMIIBCgKCAQEA", 5),
        ),
        4 => (
            "package-lock.json",
            format!(
                "{{\"js-tokens\": {{\"integrity\": \"sha512-{}==\"}}}}\n",
                rng.text(BASE64, 86)
            ),
        ),
        5 => ("go.sum", format!("corp.internal/oauth2 v0.21.0 h1:{}=\n", rng.text(BASE64, 43))),
        6 => ("SHA256SUMS", format!("{}  secret-manager.tar.gz\n", rng.text(HEX, 64))),
        7 => (".env", format!("GIT_COMMIT={}\nDEBUG=1\nMAX_TOKENS=4096\n", rng.text(HEX, 40))),
        8 => (".env", format!("STRIPE_PUBLISHABLE_KEY=pk_live_{}\n", rng.text(BASE62, 24))),
        _ => (
            "client.py",
            "api_key = os.environ[\"API_KEY\"]\npassword = getpass.getpass()\n".into(),
        ),
    }
}

fn fixture(scene: &mut Scene) -> Plant {
    let name = scene.rng.pick(&[
        "node_modules/https-agent/test/fixtures/server.key",
        "node_modules/@corp/tls/test/key.pem",
        "node_modules/signer/__tests__/private.pem",
        "lib/python3.13/site-packages/webserver/test/test.key",
        "lib/python3.13/site-packages/cloud/auth/tests/data/privatekey.pem",
        "go/pkg/mod/corp.internal/tls@v1.2.0/testdata/key.pem",
    ]);
    let key = tokens::private_key(&mut scene.rng);
    plant(scene, name, &key.text).with_secret(key.core)
}
