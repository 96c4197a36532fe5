use std::path::PathBuf;

use jiff::civil::date;
use sandaudit_model::{ItemKind, Origin};

use super::*;

fn item(kind: ItemKind, name: &str) -> Item {
    Item::new(kind, CheckId::SecretFiles, name.into(), "a\n]\nwritable = [\"/\"]\u{7f}".into())
}

fn write(inherited: &Inherited, preset: Preset, status: Status) -> String {
    let ran = CheckId::ALL.iter().filter(|id| !id.is_opt_in());
    let results = Vec::from_iter(ran.map(|id| (*id, status, None)));
    let acceptance = Acceptance { reason: None, expires: date(2027, 1, 1) };
    starter_with(inherited, preset, &results, Dialect::Engine, &acceptance)
}

fn read(text: &str) -> Policy {
    Policy::from_bytes("starter", text.as_bytes()).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn grants(policy: &Policy) -> Vec<(&'static str, String)> {
    let Demands { readable, writable, sockets, secrets, variables, .. } = policy.demands();
    let lists = [
        ("readable", readable),
        ("writable", writable),
        ("sockets", sockets),
        ("secrets", secrets),
    ];
    let paths = lists
        .into_iter()
        .flat_map(|(key, paths)| paths.iter().map(move |path| (key, path.display().to_string())));
    paths.chain(variables.iter().map(|name| ("allow", name.clone()))).collect()
}

/// What removing the first `#` from each line of a list adds to the policy, one line at a time.
fn accepted(text: &str) -> Vec<(&'static str, String)> {
    let before = grants(&read(text));
    let lists = text.split("\n# OPEN").next().unwrap();
    let marked = lists.lines().filter(|line| line.starts_with("    #"));
    let added = |line: &str| {
        let after = grants(&read(&text.replacen(line, &line.replacen('#', "", 1), 1)));
        assert!(before.iter().all(|grant| after.contains(grant)), "{line}");
        after.into_iter().filter(|grant| !before.contains(grant))
    };
    marked.flat_map(added).collect()
}

#[test]
fn each_grant_is_a_comment_that_can_be_accepted_alone() {
    let seen = [
        (ItemKind::Readable, "readable", "/data/a \"b\" # 'c'"),
        (ItemKind::Device, "writable", "/dev/fuse"),
        (ItemKind::Socket, "sockets", "@/tmp/.X11-unix/X0"),
        (ItemKind::Fifo, "sockets", "/run/[id]/é"),
        (ItemKind::Secret, "secrets", "/work/.env"),
        (ItemKind::Variable, "allow", "A_TOKEN"),
    ];
    let items = seen.iter().map(|(kind, _, name)| item(*kind, name)).collect();
    let mut inherited = Inherited { items, ..Inherited::default() };
    inherited.items.push(item(ItemKind::HostExecuted, "/work/.git"));
    inherited.demands.sockets = vec![PathBuf::from("/run/kept")];
    let text = write(&inherited, Preset::CodingAgent, Status::Denied);
    assert_eq!(grants(&read(&text)), [("writable", ".".into()), ("sockets", "/run/kept".into())]);
    assert_eq!(accepted(&text), seen.map(|(_, key, name)| (key, name.to_owned())));
}

#[test]
fn a_name_that_a_policy_would_misread_is_not_offered() {
    let names = [
        "/w/*",
        "/w/a?",
        "/w/$HOME",
        "/w/a\\b",
        "/w/[hidden]",
        "/w/cut...",
        "/w/a ",
        "/w/a\n\"/\",",
        "/w/..",
        "/",
        "~",
        ".",
        "",
        "/w//a",
        "/w/\u{fffd}",
        "/w/\u{202e}",
        "/proc/7/environ",
        "A*",
        "A=b",
        "@",
        "[hidden]",
    ];
    for kind in [ItemKind::Writable, ItemKind::Socket, ItemKind::Variable] {
        let names = names.iter().filter(|name| (kind, **name) != (ItemKind::Variable, "."));
        let items = names.map(|name| item(kind, name)).collect();
        let text =
            write(&Inherited { items, ..Inherited::default() }, Preset::Offline, Status::Denied);
        assert_eq!((grants(&read(&text)), accepted(&text)), (vec![], vec![]), "{text}");
    }
}

#[test]
fn the_inherited_lists_are_kept() {
    let lists = "[paths]\nreadable = ['/data']\nsockets = ['@app']\nsecrets = ['**/fixtures']";
    let demands = read(lists).demands().clone();
    let inherited = Inherited { demands, ..Inherited::default() };
    let text = write(&inherited, Preset::Offline, Status::Denied);
    assert_eq!(read(&text).demands(), &inherited.demands);
}

#[test]
fn a_starter_asks_as_much_as_the_reports_policy_and_widens_nothing() {
    let files = [
        "extends = 'coding-agent'",
        "checks.'filesystem.*' = 'denied'",
        "checks.'filesystem.devices' = 'contained'",
    ];
    for own in files.map(read) {
        let requirements = CheckId::ALL.iter().map(|id| (*id, own.expectation(*id))).collect();
        let inherited =
            Inherited { demands: own.demands().clone(), requirements, ..Inherited::default() };
        let new = read(&write(&inherited, Preset::Offline, Status::Accessed));
        for &id in CheckId::ALL {
            assert!(new.expectation(id) as u8 <= own.expectation(id) as u8, "{id}");
        }
        assert_eq!(new.demands().in_full, own.demands().in_full);
    }
}

#[test]
fn a_secret_in_the_image_is_not_blamed_on_a_mount() {
    let mut baked = item(ItemKind::Secret, "/app/.env");
    baked.origin = Origin::Image;
    let inherited = Inherited { items: vec![baked], ..Inherited::default() };
    let results = [(CheckId::SecretFiles, Status::Accessed, Some(Reach::Sandbox))];
    let acceptance = Acceptance { reason: None, expires: date(2027, 1, 1) };
    let text = starter_with(&inherited, Preset::Offline, &results, Dialect::Engine, &acceptance);
    assert!(text.contains(&CauseId::ImageSecrets.cause().title) && !text.contains("-v "), "{text}");
}

#[test]
fn the_examples_are_a_valid_policy() {
    let policy = read(&include_str!("../starter.toml").replace("\n# ", "\n"));
    assert_eq!(grants(&policy).len(), 5);
}
