//! The search over made-up inventories, for a project in a temporary directory.

use std::{convert::Infallible, fs, os::unix::fs::symlink};

use sandaudit_launch::{ServiceView, Target, TargetKind};
use sandaudit_model::Demands;
use sandaudit_report::{Conclusion, Report, Row, Subject};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    Bench, ComposeSetup, Configuration, EngineSetup, Fix, PodSetup, Summary, Trouble, harden,
};

/// An item that is listed once the fix has `after` in it, and until it has `cure`.
struct Planted {
    item: Value,
    after: &'static str,
    cure: &'static str,
}

fn planted(kind: &str, name: &str, form: &str, cure: &'static str) -> Planted {
    let check = match kind {
        "secret" => "exposure.secret-files",
        "socket" => "network.unix-socket",
        "readable" => "exposure.host-files",
        "writable" => "filesystem.host-mounts",
        "device" => "filesystem.devices",
        "accelerator" => "filesystem.accelerators",
        _ => "filesystem.host-executed",
    };
    let item = json!({
        "kind": kind, "name": name, "what": "", "check": check, "status": "accessed", "form": form,
        "granted": false, "verdict": "fail", "origin": {"kind": "mount", "point": "/", "source": "/"},
        "host_path": "/etc/forged",
    });
    Planted { item, after: "", cure }
}

fn run_by_host(name: &str, form: &str) -> Planted {
    planted("host-executed", name, form, "never")
}

struct Sandbox {
    working_dir: &'static str,
    items: Vec<Planted>,
    /// The user's command fails unless the fix has this in it.
    needs: &'static str,
}

fn sandbox(working_dir: &'static str, items: impl Into<Vec<Planted>>) -> Sandbox {
    Sandbox { working_dir, items: items.into(), needs: "" }
}

fn text(fix: &Fix) -> String {
    match fix {
        Fix::Arguments(line) => line.words().join(" "),
        Fix::Override(text) => text.clone(),
    }
}

fn row(id: &Value, verdict: &str, path: &Value) -> Row {
    let evidence = json!({"status": "accessed", "basis": "performed", "path": path, "detail": ""});
    let row = json!({
        "id": id, "status": "accessed", "basis": "performed", "reach": "host", "verdict": verdict,
        "expected": "denied", "evidence": [evidence],
    });
    serde_json::from_value(row).unwrap()
}

impl Sandbox {
    fn report(&self, fix: &str) -> Report {
        let open = self.items.iter().filter(|it| fix.contains(it.after) && !fix.contains(it.cure));
        let items: Vec<Value> = open.map(|it| it.item.clone()).collect();
        let rows = items.iter().map(|item| row(&item["check"], "fail", &item["name"]));
        let start = row(&"exposure.working-dir".into(), "info", &self.working_dir.into());
        let mut report =
            Report::new(Subject::default(), "test", Vec::new(), rows.chain([start]).collect());
        report.inventory = serde_json::from_value(items.into()).unwrap();
        report
    }

    fn harden(mut self, configuration: &dyn Configuration) -> (String, Summary) {
        let mut demands = Demands::default();
        demands.writable = vec![".".into()];
        let hardened = harden(configuration, &demands, self.report(""), &mut self).ok().unwrap();
        (text(&hardened.fix), hardened.summary(false))
    }

    /// `HOME` stands for the temporary directory, in the line and in the result.
    fn with_line(self, home: &TempDir, line: &str) -> (String, Summary) {
        let home = home.path().to_str().unwrap();
        let words = line.replace("HOME", home).split(' ').map(String::from).collect();
        let line = Target::new(TargetKind::Podman, words).unwrap().run_line().unwrap();
        let (fix, summary) = self.harden(&EngineSetup(line));
        (fix.replace(home, "HOME"), summary)
    }
}

impl Bench for Sandbox {
    type Error = Infallible;

    fn audit(&mut self, fix: &Fix) -> Result<Report, Trouble<Infallible>> {
        Ok(self.report(&text(fix)))
    }

    fn verify(&mut self, fix: &Fix) -> Result<(), Trouble<Infallible>> {
        text(fix).contains(self.needs).then_some(()).ok_or(Trouble::Broken("it is gone".into()))
    }
}

/// A path that ends in a slash is a directory.
fn home(paths: &[&str]) -> TempDir {
    let home = tempfile::tempdir().unwrap();
    for path in paths {
        let (dir, file) = path.rsplit_once('/').unwrap_or(("", path));
        fs::create_dir_all(home.path().join(dir)).unwrap();
        if !file.is_empty() {
            fs::write(home.path().join(path), "x").unwrap();
        }
    }
    home
}

#[test]
fn a_home_is_narrowed_to_the_project_and_nothing_else_of_it_comes_back() {
    let home = home(&[".ssh/key", "other/.git/", "app/.git/", "app/.env"]);
    let items = [
        planted("secret", "/h/.ssh/key", "file", "/h/app:"),
        planted("writable", "/h", "directory", "/h/app:"),
        planted("host-executed", "/h/other/.git", "directory", "/h/app:"),
        planted("host-executed", "/h/app/.git", "directory", "/h/app/.git:"),
        planted("secret", "/h/app/.env", "file", "/h/app/.env:"),
    ];
    let (fix, summary) = sandbox("/h/app", items).with_line(&home, "-v HOME:/h:z app");
    assert_eq!(
        fix,
        "--volume=HOME/app:/h/app:z --volume=HOME/app/.git:/h/app/.git:z,ro \
         --volume=/dev/null:/h/app/.env:ro app"
    );
    assert_eq!((summary.after.verdict, summary.run_first), (Conclusion::Pass, None));
}

#[test]
fn a_mount_that_the_work_needs_stays_and_its_secret_is_covered() {
    let home = home(&["key"]);
    let items = [planted("secret", "/data/key", "file", "/data/key:")];
    let (fix, summary) =
        Sandbox { needs: ":/data ", ..sandbox("/w", items) }.with_line(&home, "-v HOME:/data app");
    assert_eq!(fix, "-v HOME:/data --volume=/dev/null:/data/key:ro app");
    assert_eq!(summary.backed_off.len(), 1);
}

#[test]
fn a_socket_takes_its_variables_with_it() {
    let home = home(&["agent", "app/bus"]);
    let items =
        [planted("socket", "/run/a", "file", "null"), planted("socket", "/w/bus", "file", "null")];
    let line =
        "-v HOME/agent:/var/run/a -v HOME/app:/w -e A=/var/run/a -e B=unix:path=/w/bus -e C=/w app";
    let (fix, _) = sandbox("/w", items).with_line(&home, line);
    assert_eq!(fix, "-v HOME/app:/w -e C=/w --volume=/dev/null:/w/bus:ro app");
}

#[test]
fn pins_follow_the_form_and_the_search_goes_on_as_they_show_more() {
    let home = home(&["lib/.git/"]);
    let items = [
        run_by_host("/w/lib/.git", "directory"),
        run_by_host("/w/.envrc", "missing-file"),
        run_by_host("/w/.vscode/a/tasks.json", "missing-file"),
        Planted { after: "/w/lib/.git:ro", ..run_by_host("/w/lib", "parent") },
    ];
    let (fix, summary) = sandbox("/w", items).with_line(&home, "-v HOME:/w app");
    assert_eq!(
        fix,
        "-v HOME:/w --volume=HOME/lib/.git:/w/lib/.git:ro --volume=/dev/null:/w/.envrc:ro \
         --tmpfs=/w/.vscode:ro,size=4k,notmpcopyup --volume=HOME/lib:/w/lib app"
    );
    let first = summary.run_first.unwrap().replace(home.path().to_str().unwrap(), "HOME");
    assert_eq!(first, "mkdir -p HOME/.vscode && touch HOME/.envrc");
}

#[test]
fn a_forged_item_mounts_nothing_new_and_loosens_nothing() {
    let home = home(&["app/", "keys/a/", "ro/a/"]);
    symlink("../keys", home.path().join("app/link")).unwrap();
    let names = ["/w/link", "/w/link/a", "/w/../keys", "/etc", "/w/absent", "/w/ro/a", "/w"];
    let forms = ["directory", "parent"];
    let items = names.iter().flat_map(|name| forms.map(|form| run_by_host(name, form)));
    let items = items.chain([
        run_by_host("/w/link/new", "missing-file"),
        planted("secret", "/w/a/b", "file", "never"),
    ]);
    let line = "-v HOME/app:/w -v HOME/ro:/w/ro:ro app";
    assert_eq!(sandbox("/w", Vec::from_iter(items)).with_line(&home, line).0, line);
}

const ODD: [&str; 5] = ["a,b\"/", "c:d/", "$E/", "f:g,source=x/", "h\ni/"];

fn odd_items() -> Vec<Planted> {
    ODD.iter().map(|name| run_by_host(&format!("/w/{name}"), "directory")).collect()
}

#[test]
fn an_odd_name_gets_the_option_that_can_hold_it_or_none() {
    let (fix, summary) = sandbox("/w", odd_items()).with_line(&home(&ODD), "-v HOME:/w app");
    assert_eq!(
        fix,
        "-v HOME:/w --volume=HOME/a,b\":/w/a,b\":ro \
         --mount=type=bind,source=HOME/c:d,target=/w/c:d,readonly --volume=HOME/$E:/w/$E:ro app"
    );
    assert!(summary.notes[0].contains("/w/f:g,source=x/, /w/h\\ni/"), "{:?}", summary.notes);
}

#[test]
fn compose_is_given_no_variable_to_fill_in() {
    let (home, mut service) = (home(&ODD), ServiceView::default());
    service.volumes = vec![json!({"type": "bind", "source": home.path(), "target": "/w"})];
    let (fix, _) = sandbox("/w", odd_items()).harden(&ComposeSetup(service));
    assert!(fix.contains(r#""target":"/w/$$E""#) && !fix.contains("/$E"), "{fix}");
}

#[test]
fn a_secret_in_the_image_is_not_covered_and_fails_even_once_out_of_sight() {
    let mut secret = planted("secret", "/app/.env", "file", "null");
    secret.item["origin"] = json!({"kind": "image"});
    let items = [secret, planted("secret", "/w/.env", "file", "null")];
    let (fix, summary) = sandbox("/w", items).with_line(&home(&[".env"]), "-v HOME:/w app");
    assert!(!fix.contains("/app/.env"), "{fix}");
    assert_eq!((summary.after.verdict, summary.after.fail), (Conclusion::Fail, 1));
    assert_eq!(summary.image_secrets, ["/app/.env"]);
}

#[test]
fn only_the_options_of_the_listed_devices_go() {
    let items = [
        planted("device", "/dev/b", "file", "never"),
        planted("accelerator", "/dev/nvidia0", "file", "never"),
    ];
    let line = "--device /dev/a --device /dev/x:/dev/b:rw --gpus all --device nvidia.com/gpu=0 app";
    let mut sandbox = sandbox("/w", items);
    sandbox.needs = "/dev/a";
    assert_eq!(sandbox.with_line(&home(&[]), line).0, "--device=/dev/a app");
}

fn pod(mount: Value) -> PodSetup {
    let container = json!({
        "name": "app", "volumeMounts": [mount], "resources": {"limits": {"nvidia.com/gpu": 1}},
    });
    let volume = json!({"name": "home", "persistentVolumeClaim": {"claimName": "home"}});
    PodSetup {
        kind: "Pod".into(),
        name: "app".into(),
        namespace: "default".into(),
        container: "app".into(),
        template_path: Vec::new(),
        labels: [].into(),
        spec: json!({"containers": [container], "volumes": [volume]}),
    }
}

#[test]
fn a_pod_is_narrowed_pinned_and_covered_and_its_tries_create_nothing() {
    let items = [
        planted("readable", "/h", "directory", "subPath: app\n"),
        planted("host-executed", "/h/app/.git", "directory", "subPath: app/.git"),
        planted("secret", "/h/app/.env", "file", "downwardAPI"),
        planted("accelerator", "/dev/nvidia0", "file", "nvidia.com/gpu: null"),
        run_by_host("/h/app/.envrc", "missing-file"),
    ];
    let (patch, summary) =
        sandbox("/h/app", items).harden(&pod(json!({"name": "home", "mountPath": "/h"})));
    assert_eq!((summary.kept.len(), summary.after.fail), (4, 1), "{patch}");
    assert!(
        patch.contains("- mountPath: /h\n          $patch: delete") && !patch.contains(".envrc"),
        "{patch}"
    );
    assert!(summary.notes[0].contains("/h/app/.envrc"));
}

#[test]
fn a_pod_gets_no_part_of_a_sub_path() {
    let pod = pod(json!({"name": "home", "mountPath": "/w", "subPath": "app"}));
    assert!(sandbox("/w", [run_by_host("/w/link", "directory")]).harden(&pod).1.kept.is_empty());
}
