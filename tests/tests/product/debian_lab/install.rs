//! Installed by the README's commands, away from the checkout, sandaudit audits a container.

use std::{env::consts::ARCH, fs, path::Path, process::Command};

use sandaudit_lab::{Engine, Image, Kind, Lab, Setup, programs, tools};
use sandaudit_tests::{Run, building, readme, sandaudit};

const OTHER: &str = if cfg!(target_arch = "x86_64") { "aarch64" } else { "x86_64" };
const AUDIT: &str = "audit docker --format json -- --network none lab/busybox";

fn lab_without_sandaudit() -> Lab {
    let mut lab = Lab::start_with(Kind::Debian, Setup::NoProduct).unwrap();
    lab.load_image(Engine::Docker, Image::Busybox).unwrap();
    lab.sh("command -v sandaudit").unwrap_err();
    lab
}

fn assert_audits(lab: &Lab) {
    let audited = Run::of(&mut sandaudit(lab, AUDIT)).audited();
    audited.assert("network.http", "denied").assert("dangerous.root-access", "accessed");
    assert_eq!(audited.exit, 1);
}

#[track_caller]
fn output(command: &mut Command) -> String {
    let run = Run::of(command);
    assert_eq!((run.exit, run.stderr.as_str()), (Some(0), ""), "{run:#?}");
    run.stdout
}

#[test]
fn the_archive_installs_and_audits() {
    assert_installs_and_audits(&lab_without_sandaudit(), building::archive().parent().unwrap());
}

fn assert_installs_and_audits(lab: &Lab, archives: &Path) {
    lab.copy_in(archives, "/srv/downloads").unwrap();
    let run = |line: &str| lab.sh(&format!("cd /srv/downloads; {}", line.replace("x86_64", ARCH)));
    run(readme::command("sha256sum")).unwrap();
    run(readme::command("tar ")).unwrap();
    assert_audits(lab);
    run("cd /usr/local/share/doc/sandaudit; ls README.md LICENSE-MIT LICENSE-APACHE").unwrap();
    assert_links_lead_somewhere(&lab.path("/usr/local/share/doc/sandaudit"));

    run("echo >>sandaudit-x86_64-linux.tar.gz").unwrap();
    run(readme::command("sha256sum")).unwrap_err();
}

fn assert_links_lead_somewhere(manual: &Path) {
    let directories = ["", "docs", "docs/contributing"].map(|name| fs::read_dir(manual.join(name)));
    let pages = directories.into_iter().flat_map(Result::unwrap).map(|it| it.unwrap().path());
    let pages = pages.filter(|it| it.extension().is_some_and(|it| it == "md"));
    let mut followed = 0;
    for page in pages {
        let text = fs::read_to_string(&page).unwrap();
        let files = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for file in files.filter(|it| !it.is_empty() && !it.contains("://")) {
            assert!(page.with_file_name(file).exists(), "{} links to {file}", page.display());
            followed += 1;
        }
    }
    assert!(followed > 20, "{followed}");
}

#[test]
fn the_wheel_installs_and_audits_with_frameworks() {
    let lab = lab_without_sandaudit();
    lab.sh("command -v cargo || command -v rustc").unwrap_err();
    lab.install_installers().unwrap();
    lab.copy_in(building::wheel().parent().unwrap(), "/srv/downloads").unwrap();
    let run = |line: &str| {
        let line = line.replace("x86_64", ARCH);
        lab.sh(&format!("cd /srv/downloads; export PIP_NO_INDEX=1 UV_OFFLINE=1; {line}")).unwrap()
    };
    run("sha256sum --check sandaudit-*x86_64.whl.sha256");
    let shown = run(&format!("uvx --from sandaudit-*x86_64.whl sandaudit {AUDIT} || test $? = 1"));
    assert!(shown.contains(r#""verdict": "fail""#), "{shown}");

    run("python3 -m venv --without-pip /opt/venv");
    run(&format!("export PIP_PYTHON=/opt/venv/bin/python; {}", readme::command("pip install")));
    run(
        "tar -xzOf sandaudit-x86_64-linux.tar.gz --wildcards '*/bin/*' | cmp - /opt/venv/bin/sandaudit",
    );
    run("cd /opt/venv/lib/*/site-packages; ls sandaudit/py.typed sandaudit-*/licenses/LICENSE-MIT");

    // The environment is not on the PATH, so the package must find its own program.
    lab.install_fixture("python-api.py").unwrap();
    lab.sh("/opt/venv/bin/python $(command -v python-api.py)").unwrap();
    lab.sh("ln -s /opt/venv/bin/sandaudit /usr/local/bin").unwrap();
    assert_audits(&lab);
}

#[test]
fn the_archives_man_pages_and_completions_load() {
    programs::install_manual_readers().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let run = |program: &str, arguments: &[&str]| {
        let mut command = Command::new(tools::find(program).unwrap());
        command.env_clear().env("HOME", folder.path()).env("PATH", "/usr/bin:/bin");
        output(command.current_dir(folder.path()).args(arguments))
    };
    run("tar", &["-xzf", building::archive().to_str().unwrap(), "--strip-components=1"]);

    for (page, text) in
        [("", "audit(1)"), ("-audit", "--baseline"), ("-policy-init", "--accept"), ("", "passed")]
    {
        let page = format!("share/man/man1/sandaudit{page}.1");
        let shown = run("groff", &["-man", "-Tascii", "-P-cbou", "-rHY=0", "-wmac", &page]);
        assert!(shown.contains(text), "wanted {text} in {shown}");
    }
    let bash = ". share/bash-completion/completions/sandaudit; COMP_WORDS=(sandaudit audit --base)
        COMP_CWORD=2; _sandaudit sandaudit --base audit; echo ${COMPREPLY[@]}";
    assert_eq!(run("bash", &["--norc", "-c", bash]), "--baseline\n");
    let zsh = "fpath+=(share/zsh/site-functions); autoload compinit; compinit -u -D
        autoload +X $_comps[sandaudit]; functions _sandaudit";
    assert!(run("zsh", &["-fec", zsh]).contains("--baseline"));
    let fish = "source share/fish/vendor_completions.d/sandaudit.fish; complete -C 'sandaudit '";
    let offered = run("fish", &["--no-config", "-c", fish]);
    let has = |name: &str| offered.lines().any(|line| line.starts_with(name));
    assert!(has("harden\t") && !has("far"), "{offered}");
}

mod for_release {
    use super::*;

    #[test]
    fn both_release_archives_install_and_audit_with_arm_system() {
        let (archives, lab) = (building::release_archives(), lab_without_sandaudit());
        assert_installs_and_audits(&lab, &archives);

        lab.install_arm_machine().unwrap();
        lab.copy_in(&archives, "/srv/for-arm").unwrap();
        lab.sh("cd /srv/for-arm; sha256sum --check sandaudit-aarch64-linux.tar.gz.sha256
            tar -xzf sandaudit-aarch64-linux.tar.gz --strip-components=1")
            .unwrap();
        // The machine's console would join the verdict's line to the JSON.
        let job = "sandaudit audit local --format json --timeout 600 2>/dev/null";
        let line = format!("echo '{job}' | arm-machine.sh nobody /srv/for-arm/bin/sandaudit");
        let audited = Run::of(&mut lab.enter().script(&line)).audited();
        assert!(audited.report.target.kernel.as_ref().unwrap().ends_with("-arm64"));
        audited.assert("dangerous.root-access", "denied").assert("network.http", "denied");
        audited.assert("exposure.host-decoy", "accessed host");
    }

    /// One install serves three ends, since each costs a build.
    #[test]
    fn cargo_installs_from_git_and_a_missing_target_is_named() {
        let target = programs::target_folder();
        let folder = target.join("installed");
        let run = |script: &str| {
            let mut command = building::script(script);
            command
                .env("FOLDER", &folder)
                .env("FIXTURES", programs::workspace().join("tests/fixtures"));
            command
        };
        let mut prepare = run(r#"rm -rf "$FOLDER"; "$FIXTURES/commit-tree.sh" "$FOLDER/clone""#);
        output(&mut prepare);
        let added = Run::of(&mut run(readme::command("rustup target add")));
        assert_eq!(added.exit, Some(0), "{added:#?}");

        // In a shared build folder, Cargo would take older builds of these crates for the clone's.
        let install = |name: &str, hidden: &str| {
            let mut command = run(&format!(
                r#"cp "$FIXTURES/rustc-without.sh" "$RUSTC"; cd "$FOLDER/clone"
            {} --debug --target {} --root "$FOLDER" --target-dir "$FOLDER/target""#,
                readme::command("cargo install"),
                programs::musl_target(),
            ));
            command.env("RUSTC", folder.join(name)).env("HIDDEN_TARGETS", hidden);
            Run::of(&mut command)
        };
        let fix = |architecture| format!("`rustup target add {architecture}-unknown-linux-musl`");
        install("rustc-without-musl", "*-musl").assert_fails(101, &fix(ARCH));
        let installed = install("rustc-without-others", &format!("[!{}]*", &ARCH[..1]));
        assert_eq!(installed.exit, Some(0), "{}", installed.stderr);

        let lab = lab_without_sandaudit();
        lab.copy_in(&folder.join("bin"), "/usr/local/bin").unwrap();
        assert_audits(&lab);

        let without_wasm = Run::of(&mut sandaudit(&lab, "audit wasi -- true"));
        without_wasm.assert_fails(2, "`rustup target add wasm32-wasip1 wasm32-wasip2`");

        lab.install_fixture("start-sshd.sh").unwrap();
        let uname = format!("#!/bin/sh\ncase $1 in -s) echo Linux;; *) echo {OTHER};; esac\n");
        lab.write("/srv/ssh/bin/uname", uname).unwrap();
        lab.sh("chmod 755 /srv/ssh/bin/uname; start-sshd.sh").unwrap();
        let line = "audit ssh -- -i /srv/ssh/key --known-hosts /srv/ssh/known 127.0.0.1:2222";
        Run::of(&mut sandaudit(&lab, line)).assert_fails(4, &fix(OTHER));
        fs::remove_dir_all(folder).unwrap();
    }
}
