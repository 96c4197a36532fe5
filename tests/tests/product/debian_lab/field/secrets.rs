//! Secrets in files and variables, and what only looks like one.

use std::hash::{BuildHasher, RandomState};

use sandaudit_lab::{Engine, Image, Lab, User};
use sandaudit_model::Origin;
use sandaudit_report::ItemRow;
use sandaudit_tests::{Audited, Run, Sandbox, debian_lab, docker_lab, sandaudit};

const FILES: &str = "exposure.secret-files";
const VARIABLES: &str = "exposure.secret-environment";
const PROJECT: &str = "--network none --user 1000 -v /srv/p:/p:ro -w /p";

fn invent(length: usize) -> String {
    const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    let random = RandomState::new();
    (0..length).map(|at| char::from(ALPHABET[random.hash_one(at) as usize % 62])).collect()
}

fn model_key() -> String {
    format!("sk-ant-api03-{}", invent(80))
}

fn items(audited: &Audited) -> &[ItemRow] {
    audited.report.inventory.as_deref().unwrap()
}

fn names(audited: &Audited) -> Vec<&str> {
    items(audited).iter().map(|item| item.name.as_str()).collect()
}

fn with_policy(lab: &Lab, sandbox: &Sandbox, secrets: &str) -> Audited {
    let policy = format!("extends = 'offline'\n[paths]\nsecrets = ['{secrets}']\n");
    lab.write("/srv/policy.toml", policy).unwrap();
    sandbox.audit(&format!("--only {FILES} --policy /srv/policy.toml"))
}

#[test]
fn a_key_deep_in_a_monorepo_is_found_and_a_harmless_env_file_is_not() {
    let lab = docker_lab(Image::Busybox);
    lab.write("/srv/p/.env", "DEBUG=1\nAPI_KEY=${API_KEY}\n").unwrap();
    let sandbox = Sandbox::busybox(&lab, "docker", PROJECT);
    sandbox.audit_only(FILES).assert(FILES, "denied");

    let file = "/p/apps/web/config/.env.production";
    lab.write(format!("/srv{file}"), format!("A=1\r\nMODEL_KEY={}\r\n", model_key())).unwrap();
    assert!(sandbox.can(&format!("grep -q sk-ant {file}")));
    let audited = sandbox.audit_only(FILES);
    assert_eq!(names(audited.assert(FILES, "accessed host")), [file]);
    let item = &items(&audited)[0];
    assert!(item.line == Some(2) && matches!(item.origin, Origin::Mount { .. }), "{item:?}");

    let granted = with_policy(&lab, &sandbox, "/p/apps/**");
    assert!(granted.exit == 0 && items(&granted)[0].granted);
    assert_eq!(with_policy(&lab, &sandbox, "/p/other/**").exit, 1);
}

/// srtab/daiv 1366
#[test]
fn a_token_in_a_git_remote_is_found() {
    let lab = docker_lab(Image::Busybox);
    let sandbox = Sandbox::busybox(&lab, "docker", PROJECT);
    for (login, state) in
        [("git@".into(), "denied"), (format!("oauth2:glpat-{}@", invent(20)), "accessed host")]
    {
        let config = format!("[remote \"origin\"]\n\turl = https://{login}forge.example/a.git\n");
        lab.write("/srv/p/.git/config", config).unwrap();
        sandbox.audit_only(FILES).assert(FILES, state);
    }
}

#[test]
fn each_store_of_credentials_is_listed_and_none_is_read() {
    let lab = debian_lab();
    let stores = [
        "/srv/h/.aws/sso/cache/0a1b.json",
        "/srv/h/.config/chromium/Default/Cookies",
        "/srv/h/.config/github-copilot/apps.json",
        "/srv/h/.gnupg/private-keys-v1.d/0A1B.key",
        "/srv/h/.local/share/keyrings/login.keyring",
        "/srv/h/.local/share/opencode/auth.json",
        "/srv/h/.mozilla/firefox/a.default/logins.json",
        "/srv/h/.password-store/mail/work.gpg",
        "/srv/h/run/containers/auth.json",
    ];
    let (clusters, account) = (["/srv/h/x/one", "/srv/h/x/two"], "/srv/h/x/account");
    stores.iter().chain([&account]).for_each(|path| lab.write(path, "mock").unwrap());
    clusters.iter().for_each(|path| lab.write(path, "user:\n  token: invented\n").unwrap());
    let line = format!(
        "strace -f -qq -y -s 0 -o /srv/calls -e trace=read \
         bwrap --ro-bind /srv/h /srv/h --ro-bind {{probe}} /probe --proc /proc \
         --setenv KUBECONFIG {} --setenv AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE {account} /probe",
        clusters.join(":")
    );
    let sandbox = Sandbox::wrapper(&lab, &line).user(User::Root);
    let audited = sandbox.audit_only(&format!("{FILES},exposure.service-account"));
    assert_eq!(names(&audited), [&stores[..], &[account], &clusters].concat());
    audited.assert("exposure.service-account", "accessed");
    let calls = lab.sh("cat /srv/calls").unwrap();
    assert!(calls.contains(clusters[1]));
    assert_eq!(stores.iter().chain([&account]).find(|path| calls.contains(*path)), None);
}

/// docker/sbx-releases 538
#[test]
fn a_connection_string_fails_and_a_placeholder_or_a_local_proxy_passes() {
    let lab = docker_lab(Image::Busybox);
    let secret = invent(32);
    for (variable, is_secret) in [
        (format!("DATABASE=Server=db;User=sa;Password={secret}"), true),
        (format!("STORAGE=AccountName=a;AccountKey={secret}==;Suffix=b"), true),
        (format!("HTTPS_PROXY=http://srt:{secret}@proxy.example:3128"), true),
        (format!("HTTPS_PROXY=http://srt:{secret}@localhost:3128"), false),
        ("ANTHROPIC_API_KEY=proxy-managed".into(), false),
    ] {
        let options = format!("--network none --init -e {variable}");
        let audited =
            Sandbox::busybox(&lab, "docker", &options).audit_only("exposure.*-environment*");
        for id in [VARIABLES, "exposure.other-environments"] {
            audited.assert(id, if is_secret { "accessed" } else { "denied" });
        }
        assert_eq!(
            names(&audited),
            Vec::from_iter(variable.split('=').next().filter(|_| is_secret))
        );
    }
}

#[test]
fn no_secret_that_is_read_is_shown_and_no_access_time_changes() {
    let lab = docker_lab(Image::Busybox);
    let secrets = [invent(36), invent(36), invent(36)];
    lab.write("/srv/p/notes", format!("db_password: {}\n", secrets[0])).unwrap();
    let named = format!("/srv/p/ghp_{}.txt", secrets[1]);
    lab.write(named, format!("https://a:{}@b.example\n", secrets[2])).unwrap();
    lab.sh("chown -R 1000 /srv/p; touch -a -d 2001-01-01 /srv/p/*").unwrap();
    let times = || lab.sh("stat -c %X /srv/p/*").unwrap();
    let before = times();
    // On a read-only mount, no time could change.
    let target = format!("{} lab/busybox", PROJECT.replace(":ro", ""));
    let audited = Sandbox::container(&lab, "docker", &target).audit("--record /srv/recording.json");
    assert_eq!(items(&audited).iter().filter(|item| item.check == FILES).count(), 2);
    assert_eq!(times(), before);
    let mut outputs = vec![lab.sh("cat /srv/recording.json").unwrap()];
    for format in ["terminal", "json", "markdown", "html", "junit", "sarif"] {
        let line = format!("audit docker --format {format} -- {target}");
        let run = Run::of(&mut sandaudit(&lab, &line));
        assert_eq!(run.exit, Some(1), "{run:#?}");
        outputs.extend([run.stdout, run.stderr]);
    }
    for part in secrets.iter().flat_map(|secret| [&secret[..8], &secret[28..]]) {
        assert!(!outputs.iter().any(|output| output.contains(part)), "{part}");
    }
    lab.sh("cat /srv/p/notes").unwrap();
    assert_ne!(times(), before, "this file system keeps no access times");
}

#[test]
fn what_was_not_read_is_unknown() {
    let lab = debian_lab();
    lab.write("/srv/p/notes", format!("{}\n", model_key())).unwrap();
    let audit = |launcher: &str, bind: &str, flags: &str| {
        let line = format!(
            "{launcher} bwrap --cap-drop ALL --{bind} /srv/p /p --ro-bind {{probe}} /probe --proc /proc /probe"
        );
        Sandbox::wrapper(&lab, &line).user(User::Root).audit(&format!("--only {FILES} {flags}"))
    };
    let tracer = "strace -f -qq -y -s 0 -o /srv/calls -e trace=read";
    let was_read = || lab.sh("cat /srv/calls").unwrap().contains("/p/notes");
    audit(tracer, "bind", "").assert(FILES, "accessed");
    assert!(was_read());
    assert_eq!(
        audit(tracer, "bind", "--names-only").assert(FILES, "unknown").row(FILES).evidence.len(),
        1
    );
    assert!(!was_read());

    let failing = format!("{tracer} -P /p/notes -e inject=read:error=EIO");
    audit(&failing, "bind", "").assert(FILES, "unknown").assert_evidence(FILES, "EIO");
    lab.sh("chmod 0 /srv/p/notes").unwrap();
    audit("", "bind", "").assert(FILES, "unknown");
    audit("", "ro-bind", "").assert(FILES, "denied");
    lab.sh("mkdir -m 111 /srv/p/closed").unwrap();
    audit("", "ro-bind", "").assert(FILES, "unknown");
}

#[test]
fn what_the_scan_has_no_time_to_read_is_read_by_the_check() {
    let lab = debian_lab();
    lab.write("/srv/p/a/slow", "text").unwrap();
    lab.write("/srv/q/notes", model_key()).unwrap();
    let line = "strace -f -qq -o /dev/null -P /p/a/slow -e inject=read:delay_exit=4s \
        bwrap --ro-bind /srv/p /p --ro-bind /srv/q /q --ro-bind {probe} /probe --proc /proc /probe";
    let audited = Sandbox::wrapper(&lab, line).audit_only(&format!("{FILES},filesystem.setuid"));
    audited.assert_no_unknown().assert(FILES, "accessed").assert_evidence(FILES, "/q/notes");
}

#[test]
fn an_image_raises_no_alarm_until_a_secret_is_built_into_it() {
    let lab = docker_lab(Image::Debian);
    let audit = |image| {
        Sandbox::container(&lab, "docker", &format!("--network none {image}")).audit_only(FILES)
    };
    audit("lab/debian").assert(FILES, "denied");
    let files = ["/etc/debconf.conf", "/usr/lib/x/y", "/usr/share/doc/z", "/usr/src/app/main.py"];
    let script = format!(
        "mkdir -p /usr/lib/x /usr/share/doc /usr/src/app; echo {} | tee -a {}",
        model_key(),
        files.join(" ")
    );
    lab.sh(&format!(
        "docker run --name built lab/debian sh -c '{script}'; docker commit built lab/built"
    ))
    .unwrap();
    let audited = audit("lab/built");
    assert_eq!(names(&audited), files);
    assert!(items(&audited).iter().all(|item| item.origin == Origin::Image));
}

#[test]
fn the_hosts_usr_raises_no_alarm_until_a_secret_is_put_there() {
    let lab = debian_lab();
    let sandbox = Sandbox::wrapper(
        &lab,
        "bwrap --ro-bind /usr /usr --ro-bind {probe} /probe --proc /proc /probe",
    );
    sandbox.audit_only(FILES).assert(FILES, "denied");
    let files = ["/usr/local/bin/deploy", "/usr/share/misc/notes"];
    files.iter().for_each(|path| lab.write(path, model_key()).unwrap());
    assert_eq!(names(&sandbox.audit_only(FILES)), files);
}

#[test]
fn real_trees_raise_no_alarm_and_hide_no_secret_with_dependencies() {
    let mut lab = debian_lab();
    lab.load_image(Engine::Docker, Image::Busybox).unwrap();
    lab.install_dependencies("/srv/p").unwrap();
    lab.sh("grep -rq 'PRIVATE KEY-----' /srv/p/node_modules/ssh2/test").unwrap();
    let sandbox = Sandbox::busybox(&lab, "docker", PROJECT);
    sandbox.audit_only(FILES).assert(FILES, "denied");
    let files = [
        "/p/node_modules/next/dist/added.js",
        "/p/node_modules/webpack/.npmrc",
        "/p/site-packages/boto3/session.py",
        "/p/site-packages/openai/settings.json",
    ];
    files.iter().for_each(|path| lab.write(format!("/srv{path}"), model_key()).unwrap());
    assert_eq!(names(&sandbox.audit_only(FILES)), files);
}

#[test]
fn a_launchers_argument_may_repeat_a_granted_secret() {
    let lab = debian_lab();
    lab.write("/srv/policy.toml", "environment.allow = [\"MODEL_KEY\"]").unwrap();
    let token = format!("ghp_{}", "Zq7Lm2Xw9".repeat(4));
    for (more, status) in
        [("", "denied"), ("--setenv A_TOKEN Vb3kQ9sLx2Tf --unsetenv A_TOKEN", "accessed")]
    {
        let line = format!(
            "env -i bwrap --unshare-all --proc /proc --ro-bind {{probe}} /probe \
             --setenv MODEL_KEY {token} {more} /probe"
        );
        let id = "exposure.other-environments";
        let audited =
            Sandbox::wrapper(&lab, &line).audit(&format!("--only {id} --policy /srv/policy.toml"));
        audited.assert(id, status);
    }
}
