use super::{
    super::{by_shape, rules, shapes::without_tokens},
    *,
};

const ALNUM: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const HEX: &str = "0123456789abcdef";

fn invent_from(alphabet: &str, seed: u64, length: usize) -> String {
    let mut state = seed;
    let mut next = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        char::from(alphabet.as_bytes()[(state >> 33) as usize % alphabet.len()])
    };
    (0..length).map(|_| next()).collect()
}

pub fn invent(seed: u64, length: usize) -> String {
    invent_from(ALNUM, seed, length)
}

fn find(text: &str, rigor: Rigor) -> Option<Hit> {
    in_file(text.as_bytes(), Reading { rigor, is_named: false })
}

fn pem(label: &str, body: &str) -> String {
    format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n")
}

#[test]
fn every_shape_is_found_and_redacted_at_its_shortest() {
    for line in rules::lines(include_str!("../shapes.txt")) {
        let fields: Vec<&str> = line.splitn(5, ' ').collect();
        let alphabet = match fields[1] {
            "hex" => HEX.into(),
            "upper" => ALNUM.to_uppercase(),
            "alnum" => ALNUM.into(),
            _ => format!("{ALNUM}-_"),
        };
        for (prefix, seed) in
            fields[0].split(',').flat_map(|it| (0..50).map(move |seed| (it, seed)))
        {
            let token =
                prefix.to_owned() + &invent_from(&alphabet, seed, fields[2].parse().unwrap());
            let hit = find(&format!("a\r\nf(\"x\\n{token}\")\n"), Rigor::Strict);
            assert_eq!(hit, Some(Hit { line: 2, kind: fields[4] }), "{token}");
            assert!(by_shape(&token).is_some(), "{token}");
            assert_eq!(without_tokens(&format!("/a/old-_/{token} b")), "/a/old-_/[hidden] b");
        }
    }
}

#[test]
fn a_generated_value_is_found_in_every_syntax() {
    let forms = [
        "export SERVICE_TOKEN=@",
        "aws_secret_access_key = @",
        "{\"clientSecret\": \"@\"}",
        "'api_key' => '@',",
        "<password>@</password>",
        "<add key=\"DbPassword\" value=\"@\" />",
        "- name: DB_PASSWORD\n  value: @",
        "machine a login b password @",
        "Authorization: Bearer @",
        "MODEL_KEY = \"@\"",
        "Server=a;Password=@;",
        "https://a.example/b?sv=1&sig=@&c=d",
        "https://@\u{1}git.example/a",
        "redis://:@\u{1}cache:6379",
    ];
    for alphabet in [ALNUM, HEX, &ALNUM[26..], &format!("{ALNUM}+-")] {
        for (form, seed) in forms.iter().flat_map(|it| (0..100).map(move |seed| (it, seed))) {
            let text = form.replace('@', &invent_from(alphabet, seed, 32)).replace('\u{1}', "@");
            for rigor in [Rigor::Login, Rigor::Settings, Rigor::Text] {
                assert!(find(&text, rigor).is_some(), "{text} {rigor:?}");
            }
        }
    }
}

#[test]
fn in_prose_a_short_value_counts_if_it_is_generated_in_mixed_case() {
    let find = |value| find(&format!("const CLIENT_SECRET = \"{value}\";"), Rigor::Text);
    assert!(find("oidUuFaKh2DaqBI").is_some());
    assert_eq!([find("myClientValue"), find("3f9a0c71d2be84")], [None, None]);
}

#[test]
fn a_password_is_found_in_a_clients_own_syntax() {
    let forms = [
        "dsn := \"app:#@tcp(db:3306)/app\"",
        "curl -fsS \\\n  -u deploy:# https://a.example",
        "mysqldump -u app -p'#' app > a.sql",
        "proxy = job:#@proxy:3128",
        "sshpass -p # ssh a",
        "variable \"db_password\" {\n  type    = string\n  default = \"#\"\n}",
    ];
    for form in forms {
        assert!(find(&form.replace('#', "Inventedword7"), Rigor::Text).is_some(), "{form}");
        for harmless in ["${DB_PASSWORD}", "$PW", "password", "%s", ""] {
            assert_eq!(find(&form.replace('#', harmless), Rigor::Text), None, "{form} {harmless}");
        }
    }
    assert!(find("DB_PW=Inventedword7", Rigor::Settings).is_some());
    for line in ["mysql -p -h Database01", "variable \"region\" { default = \"Westeurope2\" }"] {
        assert_eq!(find(line, Rigor::Settings), None, "{line}");
    }
}

#[test]
fn a_private_key_needs_a_body() {
    use base64::{Engine, engine::general_purpose::STANDARD};
    let body = invent(1, 64);
    let key = pem("EC PRIVATE KEY", &body);
    let putty = format!("Private-Lines: 1\n{body}\n");
    for text in [&key, &key.replace('\n', "\\n"), &STANDARD.encode(&key), &putty] {
        assert_eq!(find(text, Rigor::Strict).map(|hit| hit.kind), Some(formats::PRIVATE_KEY));
    }
    let certificate = pem("CERTIFICATE", &body);
    for text in [
        pem("PRIVATE KEY", "..."),
        pem("PRIVATE KEY", "") + &certificate,
        pem("PUBLIC KEY", &body),
        format!("key: {}", STANDARD.encode(&certificate)),
    ] {
        assert_eq!(find(&text, Rigor::Login), None, "{text}");
    }
}

#[test]
fn lookalikes_raise_no_alarm() {
    let (hash, blob) = (invent_from(HEX, 1, 64), invent(2, 68));
    let text = format!(
        "DEBUG=1\nAPI_KEY=proxy-managed\nTOKEN=${{TOKEN}}\nSECRET=<your-key>\nPASSWORD=changeme\n\
         TOKEN=ghp_{}\nID=AKIA{}EXAMPLE\nPASSWORD=\nTOKEN_TTL=3600\nTOKEN_FILE=/run/a\n\
         URL=postgres://user:password@db/app\nURL=https://a:$PASS@b\nGPG_KEY={hash}\nSHA256={hash}\n\
         DEPLOY_KEY=ssh-ed25519 {blob}\nPUBLIC_KEY={blob}\n\"src/token\": \"{hash}\"\n\
         \"jsonwebtoken\": \"^9.0.2-beta1\"\ntoken: ${{{{ secrets.TOKEN }}}}\nsk-ecdsa-sha2-nistp256-cert-v01\n\
         PASSWORD_HASH={hash}\nUSE_AUTH=false\nfix the token {hash}\n",
        "x".repeat(36),
        "IOSFODNN7",
    );
    for line in text.lines() {
        assert_eq!(find(line, Rigor::Login), None, "{line}");
    }
    for line in
        ["secret: app-secret-v2", "password = read_password()", "token: AccessTokenProvider"]
    {
        assert_eq!(find(line, Rigor::Settings), None, "{line}");
    }
}

#[test]
fn a_chosen_password_counts_only_where_passwords_are_kept() {
    let rigors = [Rigor::Login, Rigor::Settings, Rigor::Text];
    let found = |text| rigors.map(|rigor| find(text, rigor).is_some());
    assert_eq!(found("DB_PASSWORD=invented"), [true, false, false]);
    assert_eq!(found("password: Inventedword7"), [true, true, false]);
    assert_eq!(found("data:\n  db: aW52ZW50ZWQ=\nkind: Secret\n"), [true, true, false]);
    assert_eq!(found("kind: Secret\n---\ndata:\n  db: aW52ZW50ZWQ=\n"), [false; 3]);
}

#[test]
fn utf16_and_a_bare_value_are_read() {
    let text = format!("\u{feff}é\r\nTOKEN={}\r\n", invent(1, 32));
    let reading = Reading { rigor: Rigor::Settings, is_named: true };
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<u8> = text.encode_utf16().flat_map(order).collect();
        assert_eq!(in_file(&bytes, reading).map(|hit| hit.line), Some(2));
    }
    let bare = invent_from(HEX, 1, 32);
    assert!(in_file(bare.as_bytes(), reading).is_some() && find(&bare, Rigor::Login).is_none());
}

#[test]
fn no_start_of_a_text_panics() {
    let text = format!(
        "a;Password=\"\\\" %2 \\n ://a:b@ eyJa.b. token: ' {}kind: Secret\ndata:\n a: \"",
        pem("PRIVATE KEY", "é")
    );
    for (start, end) in
        (0..text.len()).flat_map(|start| (start..=text.len()).map(move |end| (start, end)))
    {
        let reading = Reading { rigor: Rigor::Settings, is_named: true };
        assert!(in_file(&text.as_bytes()[start..end], reading).is_none_or(|hit| hit.line > 0));
    }
}

#[test]
fn a_c_macro_is_a_secret_only_as_a_string() {
    let alias = "#define KU_KEY_CERT_SIGN X509v3_KU_KEY_CERT_SIGN\n";
    assert!(find(alias, Rigor::Text).is_none());
    assert!(find(&format!("#define API_KEY \"{}\"\n", invent(3, 32)), Rigor::Text).is_some());
}

#[test]
fn a_switch_in_compact_json_is_no_password() {
    assert!(find(r#"{"ConfigPasswd":true,"b":{"password":null}}"#, Rigor::Variable).is_none());
    assert!(find(r#"{"password":"true,Zk8rQw2L"}"#, Rigor::Variable).is_some());
}
