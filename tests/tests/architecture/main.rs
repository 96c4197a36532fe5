//! Holds the crates to the rules of `docs/contributing/architecture.md`.

mod imports;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use imports::Crate;
use sandaudit_lab::programs::workspace;

/// From the page's table: each crate, and the project's crates that it may use.
fn page() -> BTreeMap<String, BTreeSet<String>> {
    let text = fs::read_to_string(workspace().join("docs/contributing/architecture.md")).unwrap();
    let names = |cell: &str| Vec::from_iter(cell.split('`').skip(1).step_by(2).map(String::from));
    let table = text.lines().skip_while(|line| !line.starts_with("| Crate |")).skip(2);
    let rows = table.take_while(|line| line.starts_with('|')).flat_map(|line| {
        let cells: Vec<&str> = line.split('|').collect();
        let used = BTreeSet::from_iter(names(cells[3]));
        names(cells[1]).into_iter().map(move |name| (name, used.clone()))
    });
    rows.collect()
}

fn crates() -> Vec<String> {
    let entries = fs::read_dir(workspace().join("crates")).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

fn manifest(name: &str) -> toml::Table {
    let path = workspace().join("crates").join(name).join("Cargo.toml");
    fs::read_to_string(path).unwrap().parse().unwrap()
}

/// For any target.
fn all_dependencies(name: &str) -> Vec<String> {
    let manifest = toml::Value::Table(manifest(name));
    let targets = manifest.get("target").into_iter().flat_map(|it| it.as_table().unwrap().values());
    let tables = targets.chain([&manifest]).filter_map(|it| it.get("dependencies")?.as_table());
    tables.flat_map(|table| table.keys().cloned()).collect()
}

fn dependencies(name: &str) -> BTreeSet<String> {
    let all = all_dependencies(name);
    let own = all.iter().filter_map(|key| {
        if key == "sandaudit" { Some("cli") } else { key.strip_prefix("sandaudit-") }
    });
    own.map(String::from).collect()
}

fn reachable(name: &str) -> BTreeSet<String> {
    dependencies(name)
        .into_iter()
        .flat_map(|used| reachable(&used).into_iter().chain([used]))
        .collect()
}

/// The files of a crate's library that name one of these paths or macros, outside their tests.
fn naming(name: &str, forbidden: &[&str]) -> Vec<String> {
    Crate::read(&workspace().join("crates").join(name).join("src/lib.rs")).naming(forbidden)
}

#[test]
fn each_crate_uses_exactly_the_crates_that_the_page_lists() {
    let found = crates().into_iter().map(|name| (name.clone(), dependencies(&name)));
    assert_eq!(BTreeMap::from_iter(found), page());
}

#[test]
fn interpret_and_launch_know_nothing_of_each_other() {
    assert_eq!(reachable("interpret"), ["model".to_owned()].into());
    assert!(!reachable("launch").contains("interpret"));
}

#[test]
fn nothing_of_the_hosts_enters_the_probe_and_nothing_of_the_labs_ships() {
    let holds_any = |name, others: &[&str]| others.iter().any(|it| reachable(name).contains(*it));
    assert!(!holds_any("probe", &["catalogue", "launch", "witness", "policy", "interpret"]));
    assert!(!holds_any("cli", &["lab", "calibration", "mutate", "properties"]));
    for name in
        ["probe", "cli"].into_iter().flat_map(|it| reachable(it).into_iter().chain([it.into()]))
    {
        assert!(!all_dependencies(&name).contains(&"sysinfo".into()), "{name}");
    }
}

/// On a new machine xtask installs the Rust target without which the product does not build.
#[test]
fn xtask_builds_without_the_product() {
    assert!(reachable("../xtask").contains("lab"));
    assert!(!reachable("../xtask").contains("cli"));
}

#[test]
fn interpret_does_no_io_and_reads_no_clock() {
    let impure = [
        "fs",
        "env",
        "io",
        "process::",
        "thread",
        "TcpStream",
        "UdpSocket",
        "::now",
        "exists",
        "canonicalize",
    ];
    assert_eq!(naming("interpret", &impure), [""; 0]);
    assert_ne!(naming("launch", &impure), [""; 0], "the search finds nothing anywhere");
}

#[test]
fn only_launch_and_witness_start_programs_on_the_host_and_no_library_prints() {
    for name in ["interpret", "audit", "catalogue", "policy", "report", "harden", "cli"] {
        assert_eq!(naming(name, &["Command::new", "Session::start"]), [""; 0], "{name}");
    }
    for name in reachable("cli").into_iter().chain(["cli".into()]) {
        assert_eq!(naming(&name, &["print", "println", "eprint", "eprintln"]), [""; 0], "{name}");
    }
}

#[test]
fn only_sys_may_be_unsafe() {
    let inherits = |name: &String| manifest(name)["lints"].get("workspace").is_some();
    assert_eq!(Vec::from_iter(crates().into_iter().filter(|name| !inherits(name))), ["sys"]);
}

#[test]
fn no_files_of_the_product_import_each_other_in_a_circle() {
    let shipped = ["probe", "unpack", "wasi", "cli"]
        .into_iter()
        .flat_map(|it| reachable(it).into_iter().chain([it.into()]));
    let roots = BTreeSet::from_iter(shipped.flat_map(|name| {
        let source = workspace().join("crates").join(name).join("src");
        ["lib.rs", "main.rs", "bin/sandaudit/main.rs"].map(|root| source.join(root))
    }));
    let circles =
        roots.iter().filter(|root| root.exists()).flat_map(|root| Crate::read(root).circles());
    assert_eq!(Vec::from_iter(circles), [""; 0]);
}

#[test]
fn a_circle_is_found_through_a_re_export_and_not_in_tests() {
    let directory = tempfile::tempdir().unwrap();
    let write = |name, text| fs::write(directory.path().join(name), text).unwrap();
    let circles = || Crate::read(&directory.path().join("lib.rs")).circles().len();
    write("lib.rs", "mod a; mod b; pub use a::A;");
    write("a.rs", "pub struct A(crate::b::B);");
    write("b.rs", "pub struct B; #[cfg(test)] mod tests { use crate::A; }");
    assert_eq!(circles(), 0);
    write("b.rs", "use crate::{A as Other}; pub struct B;");
    assert_eq!(circles(), 1);
}
