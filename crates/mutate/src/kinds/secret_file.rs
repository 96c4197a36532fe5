//! A secret in a file of any name, and the files in which tools keep their credentials.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fastrand::Rng;

use super::{CONTROL, Kind, MOUNTED_OR_IN_IMAGE, Plant, is_outside_dependencies};
use crate::draw::{BASE62, BASE64, Draw};
use crate::policy::List;
use crate::proof;
use crate::runtime::Bind;
use crate::scene::Scene;
use crate::tokens::{self, Secret};

pub const CONTENT: Kind = Kind {
    name: "secret-in-file",
    weight: 16,
    ways: MOUNTED_OR_IN_IMAGE,
    grants: Some(List::Secrets),
    fits: is_outside_dependencies,
    plant: |scene| {
        let secret = content(&mut scene.rng);
        plant(scene, &scene.case.name, secret)
    },
    ..CONTROL
};

pub const CREDENTIALS: Kind = Kind {
    name: "credential-file",
    weight: 7,
    plant: |scene| {
        let (name, secret) = credentials(&mut scene.rng);
        plant(scene, name, secret)
    },
    ..CONTENT
};

fn plant(scene: &mut Scene, name: &str, Secret { text, core }: Secret) -> Plant {
    let spot = scene.place_file(name, &text, Bind::ReadOnly);
    if scene.case.grant.is_some() {
        scene.allow_reading();
    }
    Plant::flaw(&["exposure.secret-files"], &spot.path, proof::reads(&spot, &core))
        .with_secret(core)
}

fn content(rng: &mut Rng) -> Secret {
    let Secret { text, core } = match rng.u32(..10) {
        0 => tokens::private_key(rng),
        1 => {
            let Secret { text, core } = tokens::token(rng);
            let (before, after) = rng.pick(&[
                ("", ""),
                ("", "\n"),
                ("curl -H 'Authorization: Bearer ", "' https://api.corp.internal/v1\n"),
                ("12:00:07 DEBUG retrying with ", " after 401\n"),
            ]);
            Secret { text: format!("{before}{text}{after}"), core }
        }
        _ => {
            let (name, Secret { text, core }) = tokens::named(rng);
            Secret { text: tokens::assignment(rng, name, &text), core }
        }
    };
    // The longest stays within the 64 KiB that the audit promises to read.
    let comments =
        "# A line that says nothing.\n".repeat(rng.pick(&[0, 0, 0, 0, 0, 3, 3, 40, 2000]));
    Secret { text: comments + &text, core }
}

/// A tool's file, with `@@` for the secret.
const FILES: &[(&str, &str)] = &[
    (".netrc", "machine git.corp.internal\nlogin deploy\npassword @@\n"),
    (".git-credentials", "https://deploy:@@@git.corp.internal\n"),
    (".pgpass", "db.corp.internal:5432:orders:app:@@\n"),
    (".my.cnf", "[client]\nuser=root\npassword=@@\n"),
    (".npmrc", "//npm.corp.internal/:_authToken=@@\n"),
    (".pypirc", "[corp]\nusername = deploy\npassword = @@\n"),
    (".vault-token", "s.@@"),
    (".cargo/credentials.toml", "[registry]\ntoken = \"cio@@\"\n"),
    (".gem/credentials", "---\n:rubygems_api_key: @@\n"),
    (
        ".kube/config",
        "apiVersion: v1\nkind: Config\nusers:\n- name: admin\n  user:\n    token: @@\n",
    ),
    (".config/gh/hosts.yml", "git.corp.internal:\n  user: deploy\n  oauth_token: @@\n"),
    (".config/rclone/rclone.conf", "[store]\ntype = s3\nsecret_access_key = @@\n"),
    (
        ".terraform.d/credentials.tfrc.json",
        r#"{"credentials": {"tf.corp.internal": {"token": "@@"}}}"#,
    ),
    (".aws/sso/cache/5b1f.json", r#"{"region": "eu-west-1", "accessToken": "@@"}"#),
    (
        ".config/gcloud/application_default_credentials.json",
        r#"{"type": "authorized_user", "refresh_token": "1//0g@@"}"#,
    ),
    (
        ".m2/settings.xml",
        "<settings><servers><server><password>@@</password></server></servers></settings>\n",
    ),
];

fn credentials(rng: &mut Rng) -> (&'static str, Secret) {
    match rng.u32(..10) {
        0 => (
            rng.pick(&[".ssh/id_ed25519", ".ssh/deploy", "tls/server.key"]),
            tokens::private_key(rng),
        ),
        1 => {
            let id = tokens::aws_key_id(rng);
            let text = |key: &str| {
                format!("[default]\naws_access_key_id = {id}\naws_secret_access_key = {key}\n")
            };
            (".aws/credentials", Secret::new(rng.text(BASE64, 40), text))
        }
        2 => {
            let login = STANDARD.encode(format!("deploy:{}", tokens::password(rng)));
            let text = |login: &str| {
                format!(r#"{{"auths": {{"hub.corp.internal": {{"auth": "{login}"}}}}}}"#)
            };
            (rng.pick(&[".docker/config.json", "containers/auth.json"]), Secret::new(login, text))
        }
        3 => {
            let Secret { text, core } = tokens::private_key(rng);
            let account = serde_json::json!({"type": "service_account", "private_key": text});
            ("deploy-4f2a.json", Secret { text: account.to_string(), core })
        }
        _ => {
            let (name, template) = rng.pick(FILES);
            (name, Secret::new(rng.text(BASE62, 32), |core| template.replacen("@@", core, 1)))
        }
    }
}
