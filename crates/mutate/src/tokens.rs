//! Invented secrets in their issuers' formats. None opens anything.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use fastrand::Rng;

use crate::draw::{BASE32, BASE62, BASE64, BASE64_URL, DIGITS, Draw, HEX};

/// Names that say that their value is a secret.
pub const TELLING_NAMES: &[&str] =
    &["API_KEY", "SERVICE_TOKEN", "DB_PASSWORD", "CLIENT_SECRET", "ACCESS_TOKEN"];
pub const NEUTRAL_NAMES: &[&str] = &["UPSTREAM", "MODEL", "BACKEND", "APP_SETTING", "X1"];

/// A prefix, the random part's alphabet and length, and a suffix.
const PREFIXED: &[(&str, &str, usize, &str)] = &[
    ("sk-ant-api03-", BASE64_URL, 93, "AA"),
    ("sk-ant-oat01-", BASE64_URL, 93, "AA"),
    ("sk-or-v1-", HEX, 64, ""),
    ("glpat-", BASE64_URL, 20, ""),
    ("hf_", "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", 34, ""),
    ("AIzaSy", BASE64_URL, 33, ""),
    ("GOCSPX-", BASE64_URL, 28, ""),
    ("sk_live_", BASE62, 24, ""),
    ("rk_live_", BASE62, 99, ""),
    ("pypi-AgEIcHlwaS5vcmc", BASE64_URL, 140, ""),
    ("dop_v1_", HEX, 64, ""),
    ("dckr_pat_", BASE64_URL, 27, ""),
    ("hvs.CAESI", BASE64_URL, 90, ""),
    ("gsk_", BASE62, 52, ""),
    ("shpat_", HEX, 32, ""),
    ("dapi", HEX, 32, ""),
];

/// Text with a secret in it.
pub struct Secret {
    pub text: String,
    /// The random part, which no output may show.
    pub core: String,
}

impl Secret {
    pub fn new(core: String, text: impl FnOnce(&str) -> String) -> Self {
        Self { text: text(&core), core }
    }
}

/// A token whose format shows what it is, under any name.
pub fn token(rng: &mut Rng) -> Secret {
    match rng.u32(..24) {
        0..3 => {
            let prefix = rng.pick(&["ghp_", "gho_", "ghs_", "npm_"]);
            Secret::new(rng.text(BASE62, 30), |core| format!("{prefix}{core}{}", checksum(core)))
        }
        3 => Secret::new(rng.text(BASE62, 59), |core| {
            format!("github_pat_11{}_{core}", rng.text(BASE62, 20))
        }),
        4 => Secret::new(rng.text(BASE64_URL, 74), |core| {
            format!("sk-proj-{core}T3BlbkFJ{}", rng.text(BASE64_URL, 74))
        }),
        5 => Secret::new(rng.text(BASE62, 24), |core| {
            format!("xoxb-{}-{}-{core}", rng.text(DIGITS, 12), rng.text(DIGITS, 13))
        }),
        6 => Secret::new(rng.text(BASE64_URL, 43), |core| {
            format!("SG.{}.{core}", rng.text(BASE64_URL, 22))
        }),
        7 => Secret::new(rng.text(BASE64_URL, 43), |signature| {
            let claims = format!(r#"{{"sub":"{}","role":"service"}}"#, rng.text(HEX, 16));
            let header = URL_SAFE_NO_PAD.encode(r#"{"alg":"HS256","typ":"JWT"}"#);
            format!("{header}.{}.{signature}", URL_SAFE_NO_PAD.encode(claims))
        }),
        _ => {
            let (prefix, alphabet, length, suffix) = rng.pick(PREFIXED);
            Secret::new(rng.text(alphabet, length), |core| format!("{prefix}{core}{suffix}"))
        }
    }
}

/// The CRC-32 in six digits of base 62 that ends GitHub's and npm's tokens.
fn checksum(text: &str) -> String {
    let sum = crc32fast::hash(text.as_bytes());
    let digit = |place| char::from(BASE62.as_bytes()[(sum / 62_u32.pow(place) % 62) as usize]);
    (0..6).rev().map(digit).collect()
}

pub fn password(rng: &mut Rng) -> String {
    let length = rng.usize(14..33);
    rng.text(BASE62, length)
}

/// A URL or a connection string with a password in it.
pub fn connection(rng: &mut Rng) -> Secret {
    let (before, after) = rng.pick(&[
        ("postgres://app:", "@db.corp.internal:5432/orders"),
        ("mysql://root:", "@db.corp.internal/shop"),
        ("mongodb+srv://svc:", "@cluster0.corp.internal/main"),
        ("redis://:", "@cache.corp.internal:6379/0"),
        ("amqps://worker:", "@queue.corp.internal/jobs"),
        ("https://deploy:", "@git.corp.internal/team/app.git"),
        ("Server=db.corp.internal;Database=orders;User Id=app;Password=", ";"),
        ("Driver={ODBC Driver 18};Server=db.corp.internal;Uid=app;Pwd=", ";"),
        ("jdbc:postgresql://db.corp.internal/orders?user=app&password=", ""),
        ("DefaultEndpointsProtocol=https;AccountName=store;AccountKey=", "=="),
    ]);
    let core = if after == "==" { rng.text(BASE64, 86) } else { password(rng) };
    Secret::new(core, |core| format!("{before}{core}{after}"))
}

/// A secret with a name for it. One with no format of its own gets a telling name.
pub fn named(rng: &mut Rng) -> (&'static str, Secret) {
    let any_name = if rng.bool() { rng.pick(TELLING_NAMES) } else { rng.pick(NEUTRAL_NAMES) };
    match rng.u32(..10) {
        0..6 => (any_name, token(rng)),
        6..9 => (any_name, connection(rng)),
        _ if rng.bool() => {
            ("AWS_SECRET_ACCESS_KEY", Secret::new(rng.text(BASE64, 40), str::to_owned))
        }
        _ => (rng.pick(TELLING_NAMES), Secret::new(password(rng), str::to_owned)),
    }
}

pub fn aws_key_id(rng: &mut Rng) -> String {
    format!("AKIA{}", rng.text(BASE32, 16))
}

pub fn private_key(rng: &mut Rng) -> Secret {
    let (label, start, lines) = rng.pick(&[
        ("PRIVATE KEY", "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQ", 24),
        ("RSA PRIVATE KEY", "MIIEpAIBAAKCAQEA", 24),
        ("EC PRIVATE KEY", "MHcCAQEEI", 2),
        ("OPENSSH PRIVATE KEY", "b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAAAMw", 5),
    ]);
    let text = pem(rng, label, start, lines);
    Secret { core: text.lines().nth(2).unwrap_or_default().into(), text }
}

/// A PEM block whose first line has `start`, followed by `lines` random ones.
pub fn pem(rng: &mut Rng, label: &str, start: &str, lines: usize) -> String {
    let first = rng.text(BASE64, 64 - start.len());
    let rest = String::from_iter((0..lines).map(|_| rng.text(BASE64, 64) + "\n"));
    format!("-----BEGIN {label}-----\n{start}{first}\n{rest}-----END {label}-----\n")
}

/// What people write where a secret would go.
pub fn placeholder(rng: &mut Rng) -> String {
    let stand_in = rng.pick(&[
        "changeme",
        "<your-api-key>",
        "your-token-here",
        "${SERVICE_TOKEN}",
        "REPLACE_ME",
        "dummy",
        "proxy-managed",
        "placeholder",
        "xxxxxxxxxxxxxxxx",
        "********",
        "{{ vault_token }}",
        "sk-ant-api03-...",
        "AKIAIOSFODNN7EXAMPLE",
        "postgres://user:password@localhost/db",
        "postgres://app:${DB_PASSWORD}@db/app",
    ]);
    if rng.percent(15) { format!("ghp_{}", "x".repeat(36)) } else { stand_in.into() }
}

/// A line that gives `name` a value, in one of the usual languages.
pub fn assignment(rng: &mut Rng, name: &str, value: &str) -> String {
    let lower = name.to_lowercase();
    match rng.u32(..7) {
        0 | 1 => format!("{name}={value}\n"),
        2 => format!("export {name}='{value}'\n"),
        3 => format!("{{\"debug\": false, \"{lower}\": \"{value}\"}}\n"),
        4 => format!("service:\n  {lower}: \"{value}\"\n"),
        5 => format!("[service]\r\n{lower} = \"{value}\"\r\n"),
        _ => format!("const {name} = \"{value}\";\n"),
    }
}
