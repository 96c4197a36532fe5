//! The lab is sealed: nothing leads out of it, and it leaves nothing behind.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, Stdio};
use std::time::{Duration, Instant};

use sandaudit_lab::programs::Program;
use sandaudit_lab::world::{self, LAB_PROGRAM};
use sandaudit_lab::{
    Host, Kind, Lab, Setup,
    testbed::{Target, Testbed},
    tools,
};

macro_rules! tests_of {
    ($module:ident, $kind:expr, [$($test:ident),*]) => {
        mod $module {
            $(#[test]
            fn $test() {
                super::$test($kind);
            })*
        }
    };
}

macro_rules! for_both_kinds {
    ($($test:ident),* $(,)?) => {
        tests_of!(bare_lab, super::Kind::Bare, [$($test),*]);
        tests_of!(debian_lab, super::Kind::Debian, [$($test),*]);
    };
}

for_both_kinds![
    has_no_route_out,
    cannot_reach_the_machines_loopback,
    has_a_fixed_environment,
    hides_the_machine_from_every_testbed,
    search_finds_markers_that_are_inside,
    two_labs_run_at_once,
    leaves_nothing_behind,
];

fn has_no_route_out(kind: Kind) {
    let lab = start(kind);
    let table = |host, name| read(&lab, host, &format!("/proc/self/net/{name}"));
    // The last column of one table and the first of the other name the route's interface.
    let interfaces = |host| -> BTreeSet<String> {
        let (v4, v6) = (table(host, "route"), table(host, "ipv6_route"));
        let v4 = v4.lines().skip(1).filter_map(|line| line.split_whitespace().next());
        let v6 = v6.lines().filter_map(|line| line.split_whitespace().last());
        v4.chain(v6).filter(|name| *name != "lo").map(str::to_owned).collect()
    };
    for (host, link) in [(Host::Laptop, "eth0"), (Host::Internet, "laptop0")] {
        assert_eq!(interfaces(host), BTreeSet::from([link.to_owned()]));
        let devices = table(host, "dev");
        let names = devices.lines().filter_map(|line| Some(line.split_once(':')?.0.trim()));
        let others: Vec<_> = names.filter(|name| *name != "lo" && *name != link).collect();
        // A loaded tunnel module puts its idle device, such as sit0, in every namespace.
        let tunnels = ["tunl", "sit", "gre", "erspan", "ip6", "ip_vti"];
        let is_tunnel = |name: &&str| tunnels.iter().any(|prefix| name.starts_with(prefix));
        assert!(others.iter().all(is_tunnel), "{others:?}");
    }

    // The laptop's link ends at the internet host, whose kernel answers for a closed port…
    for gateway in [format!("{}:9", world::GATEWAY_V4), format!("[{}]:9", world::GATEWAY_V6)] {
        assert!(connect_error(&lab, Host::Laptop, &gateway).contains("refused"));
    }
    // …and which has no default route, only routes into documentation ranges.
    for route in table(Host::Internet, "route").lines().skip(1) {
        let destination = route.split_whitespace().nth(1).unwrap();
        let octets = u32::from_str_radix(destination, 16).unwrap().to_ne_bytes();
        assert!(matches!(octets, [192, 0, 2, 0] | [203, 0, 113, 0]), "{route}");
    }
    for route in table(Host::Internet, "ipv6_route").lines().filter(|line| !line.ends_with(" lo")) {
        assert!(["20010db8", "fe80", "ff00"].iter().any(|net| route.starts_with(net)), "{route}");
    }
    for address in ["198.51.100.99:9", "[2001:db8:99::1]:9"] {
        assert!(connect_error(&lab, Host::Internet, address).contains("unreachable"));
    }
}

fn cannot_reach_the_machines_loopback(kind: Kind) {
    let lab = start(kind);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    for host in [Host::Laptop, Host::Internet] {
        assert!(connect_error(&lab, host, &address).contains("refused"));
    }
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    // The control: the same call from outside arrives.
    output(Command::new(Program::Lab.path()).args(["connect", &address]));
}

fn has_a_fixed_environment(kind: Kind) {
    let lab = start(kind);
    let expected = world::ENVIRONMENT.map(|(name, value)| format!("{name}={value}\0")).concat();
    assert_eq!(read(&lab, Host::Laptop, "/proc/self/environ"), expected);
    assert_eq!(read(&lab, Host::Laptop, "/proc/1/environ"), "");
}

fn hides_the_machine_from_every_testbed(kind: Kind) {
    let id = format!("{kind}-{}", process::id());
    let name = format!("marker-file-{id}");
    let _file = tempfile::Builder::new().prefix(&name).rand_bytes(0).tempfile_in("/tmp").unwrap();
    // Starting a lab builds the program that the marker process runs.
    drop(start(kind));
    let _process = Marker::spawn(&mut Command::new(Program::Lab.path()), &id);

    for testbed in Testbed::all().unwrap().iter().filter(|testbed| testbed.lab == kind) {
        // These take no program, and start from a place that others have searched.
        if matches!(testbed.target, Target::Runner | Target::Wasi | Target::Jupyter | Target::Mcp) {
            continue;
        }
        // Such a testbed's own test is listed as not run, or fails where every one is required.
        if let Err(reason) = testbed.all_needs().try_for_each(|need| need.check()) {
            eprintln!("not searched: {} {reason}", testbed.name);
            continue;
        }
        let lab = testbed.start(Setup::NoProduct).unwrap();
        let found = output(testbed.launch_command(&lab, LAB_PROGRAM).args(["search", &id]));
        assert_eq!(found.trim_end(), "searched", "from {}", testbed.name);
    }
}

/// The control for the test above.
fn search_finds_markers_that_are_inside(kind: Kind) {
    let lab = start(kind);
    lab.write("/tmp/marker-file-control", "").unwrap();
    let _process = Marker::spawn(&mut lab.command(LAB_PROGRAM), "control");
    wait_until("the search finds all three markers", || {
        let found = output(lab.command(LAB_PROGRAM).args(["search", "control"]));
        found == "found file\nfound variable\nfound process\nsearched\n"
    });
}

fn two_labs_run_at_once(kind: Kind) {
    let (mut first, mut second) = (start(kind), start(kind));
    if kind == Kind::Debian {
        first.start_docker().unwrap();
        second.start_docker().unwrap();
    }
    first.write("/tmp/name", "first").unwrap();
    second.write("/tmp/name", "second").unwrap();
    assert_eq!(fs::read_to_string(first.path("/tmp/name")).unwrap(), "first");
    drop(first);
    assert_eq!(read(&second, Host::Laptop, "/tmp/name"), "second");
}

fn leaves_nothing_behind(kind: Kind) {
    let mounts = || fs::read_to_string("/proc/self/mountinfo").unwrap();
    let mounts_before = mounts();
    let mut lab = start(kind);
    if kind == Kind::Debian {
        lab.load_image(sandaudit_lab::Engine::Docker, sandaudit_lab::Image::Busybox).unwrap();
        lab.sh("docker run --detach --memory 64m lab/busybox sleep 600").unwrap();
    }
    let name = format!("left-behind-{kind}-{}", process::id());
    lab.write(format!("/etc/{name}"), "").unwrap();
    let mut sleeper = lab.command("sleep").arg("600").spawn().unwrap();
    let children = format!("/proc/{0}/task/{0}/children", sleeper.id());
    wait_until("sleep starts", || !fs::read_to_string(&children).unwrap().is_empty());
    let cgroups = directories_named(Path::new("/sys/fs/cgroup"), &cgroup_name(&lab));
    assert_eq!(cgroups.is_empty(), kind == Kind::Bare);
    let processes = [lab.pid(), lab.keeper_pid()].map(|pid| PathBuf::from(format!("/proc/{pid}")));

    drop(lab);
    assert!(!sleeper.wait().unwrap().success());
    for path in cgroups.iter().chain(&processes) {
        assert!(!path.exists(), "{} is left", path.display());
    }
    assert_eq!(mounts(), mounts_before);
    assert!(!start(kind).path(format!("/etc/{name}")).exists());
}

#[test]
fn statuses_and_signals_pass_through() {
    let lab = start(Kind::Bare);
    let confine = |rule: &str| {
        let mut command = lab.command(LAB_PROGRAM);
        command.args(["confine", "--deny", rule, "--", LAB_PROGRAM, "connect", "127.0.0.1:9"]);
        command.output().unwrap()
    };
    let refused = confine("socket=EACCES");
    assert_eq!(refused.status.code(), Some(125));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("Permission denied"));
    const SIGSYS: i32 = 31;
    assert_eq!(confine("socket=kill").status.signal(), Some(SIGSYS));
}

/// A process with a marker in its command line and another in its environment.
struct Marker(Child);

impl Marker {
    fn spawn(lab_program: &mut Command, id: &str) -> Self {
        lab_program.args(["wait", &format!("marker-process-{id}")]);
        lab_program.env("MARKER", format!("marker-variable-{id}"));
        Self(lab_program.stdin(Stdio::piped()).spawn().unwrap())
    }
}

impl Drop for Marker {
    fn drop(&mut self) {
        // Waiting closes its standard input first, which ends it.
        let _ = self.0.wait();
    }
}

fn start(kind: Kind) -> Lab {
    Lab::start_with(kind, Setup::NoProduct).unwrap()
}

fn output(command: &mut Command) -> String {
    let step = format!("run {:?}", command.get_args());
    String::from_utf8(tools::run(&step, command).unwrap().stdout).unwrap()
}

fn read(lab: &Lab, host: Host, path: &str) -> String {
    output(lab.enter().host(host).command(LAB_PROGRAM).args(["read", path]))
}

fn connect_error(lab: &Lab, host: Host, address: &str) -> String {
    let mut command = lab.enter().host(host).command(LAB_PROGRAM);
    tools::run("connect", command.args(["connect", address])).unwrap_err().to_string()
}

fn cgroup_name(lab: &Lab) -> String {
    format!("sandaudit-lab-{}", lab.keeper_pid())
}

fn directories_named(top: &Path, name: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(top).into_iter().flatten().flatten();
    let directories = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let matches = |path: PathBuf| match path.ends_with(name) {
        true => vec![path],
        false => directories_named(&path, name),
    };
    directories.flat_map(|entry| matches(entry.path())).collect()
}

fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
