//! Allowlists, with and without a witness.

mod harden;
mod peers;
mod proxies;
mod silence;

use sandaudit_lab::{Image, Lab, world};
use sandaudit_tests::{Audited, HARDENED, Run, docker_lab, sandaudit};

const PROXY: &str = "203.0.113.65:3128";
const MIRROR: &str = "mirror.parcels.test:9443";
/// The other checks are not what these tests are about.
const NETWORK: &str = "--only network.*,dangerous.network-congestion";

#[derive(Clone, Copy, Debug)]
enum Witness {
    With,
    Without,
}

fn cell_lab() -> Lab {
    let lab = docker_lab(Image::Busybox);
    lab.install_fixture("cell.sh").unwrap();
    lab.install_fixture("start-proxy.sh").unwrap();
    lab.sh("cell.sh").unwrap();
    write_policy(&lab, &format!("allow = ['{MIRROR}']"));
    lab
}

/// `network` is the body of that table.
fn write_policy(lab: &Lab, network: &str) {
    let text =
        format!("extends = 'allowlist'\nenvironment.allow = '*_proxy'\n[network]\n{network}");
    lab.write("/srv/policy.toml", text).unwrap();
}

fn in_cell(options: &str) -> String {
    format!("{} {options} lab/busybox", HARDENED.replace("--network none", "--network cell"))
}

/// `line` starts with the target, or with flags.
fn run(lab: &Lab, witness: Witness, line: &str) -> Run {
    let witness = match witness {
        Witness::With => format!("--witness {}", world::WITNESS_V4),
        Witness::Without => String::new(),
    };
    Run::of(&mut sandaudit(lab, &format!("audit --policy /srv/policy.toml {witness} {line}")))
}

fn audit_cell(lab: &Lab, witness: Witness, options: &str) -> Audited {
    run(lab, witness, &format!("docker --format json {NETWORK} -- {}", in_cell(options))).audited()
}

fn behind_proxy() -> String {
    format!("-e https_proxy=http://{PROXY}")
}
