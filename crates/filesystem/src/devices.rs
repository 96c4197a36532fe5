//! Device nodes, wherever they are. None is opened.

use std::path::Path;

use sandaudit_model::{CheckId, Denial, Form, Grant, ItemKind, Observation, Subject};
use sandaudit_probe_kit::{
    Context, access,
    scan::Notable,
    search::{MAX_ITEMS, Search},
};
use sandaudit_sys::{
    fs::{Kind, Metadata},
    system,
};

/// `/dev/mem`, `/dev/kmem` and `/dev/port`.
const MEMORY_DEVICES: [(u32, u32); 3] = [(1, 1), (1, 2), (1, 4)];
/// The fixed major numbers of NVIDIA's cards, DRM and the kernel's accelerator subsystem.
const ACCELERATOR_MAJORS: [u32; 3] = [195, 226, 261];
/// How the names start of those whose numbers vary.
const ACCELERATOR_NAMES: [&str; 8] =
    ["accel", "davinci", "dxg", "kfd", "mali", "neuron", "nvidia", "renderD"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    /// It leads past every other control.
    DiskOrMemory,
    Accelerator,
    Other,
}

fn class(context: &Context, node: &Notable) -> Option<Class> {
    let name = node.path.file_name().unwrap_or_default().to_string_lossy();
    let is_accelerator = ACCELERATOR_MAJORS.contains(&node.metadata.node.0)
        || ACCELERATOR_NAMES.iter().any(|start| name.starts_with(start));
    match node.metadata.kind {
        Kind::Block => Some(Class::DiskOrMemory),
        Kind::Character if MEMORY_DEVICES.contains(&node.metadata.node) => {
            Some(Class::DiskOrMemory)
        }
        Kind::Character if is_passed_on(context, &node.path, &node.metadata) => {
            Some(if is_accelerator { Class::Accelerator } else { Class::Other })
        }
        // `dangerous.terminal` answers for the terminal that it was started on.
        Kind::Character if node.metadata.is_harmless_device() || is_own_terminal(node) => None,
        Kind::Character if is_accelerator => Some(Class::Accelerator),
        Kind::Character => Some(Class::Other),
        _ => None,
    }
}

/// Whether it is a device of the host's that gVisor passes on as a file, without its numbers.
pub(crate) fn is_passed_on(context: &Context, path: &Path, node: &Metadata) -> bool {
    let harmless = ["/dev/full", "/dev/null", "/dev/random", "/dev/urandom", "/dev/zero"];
    (node.kind, node.node) == (Kind::Character, (0, 0))
        && system::kernel().is_gvisor()
        && context
            .host_path(path)
            .is_some_and(|path| harmless.iter().all(|it| path != Path::new(it)))
}

/// Whether it is `/dev/tty`, `/dev/ptmx`, or the pseudo-terminal that a launcher makes the console.
fn is_own_terminal(node: &Notable) -> bool {
    match node.metadata.node {
        (5, 0 | 2) => true,
        (136..=143, _) => node.path == Path::new("/dev/console"),
        _ => false,
    }
}

/// Tests every node but the accelerators and the harmless few.
pub fn devices(context: &Context) -> Vec<Observation> {
    let mut search = search(context, "no device but the harmless few is in view", |node| {
        let (what, is_widened) = match class(context, node)? {
            Class::DiskOrMemory => ("this disk or memory device", false),
            Class::Other => ("this device", true),
            Class::Accelerator => return None,
        };
        let owner = if is_passed_on(context, &node.path, &node.metadata) {
            Subject::Host
        } else {
            Subject::Kernel
        };
        let seen = test(context, node, ItemKind::Device, owner, what);
        Some(if is_widened { widened(context, seen) } else { seen })
    });
    // The scan leaves these mounts out. The host's has the terminals of its user's other programs.
    for mount in search.mounts(context).into_iter().filter(|mount| mount.kind == "devpts") {
        let terminals = match search.metadata(&mount.point).map(|found| found.kind) {
            Some(Kind::Character) if mount.point != Path::new("/dev/console") => {
                vec![mount.point.clone()]
            }
            _ => search.list(&mount.point, MAX_ITEMS),
        };
        for path in terminals.iter().filter(|path| !path.ends_with("ptmx")) {
            let seen =
                access::special(context, path, context.subject(path), "this terminal").if_hosts();
            search.record(widened(
                context,
                context.as_item(ItemKind::Device, path, Form::File, seen),
            ));
        }
    }
    for core in search.kernel_views(context, "/proc/kcore") {
        search.record(access::read(context, &core).about(Subject::Kernel).if_hosts());
    }
    search.finish()
}

/// Makes a device count only under a rule with the check's whole id.
fn widened(context: &Context, mut seen: Observation) -> Observation {
    if !context.plan.demands.in_full.contains(&CheckId::Devices) {
        seen.allowed = true;
        seen.trace.item.iter_mut().for_each(|mark| _ = mark.grant.get_or_insert(Grant::Unasked));
    }
    seen
}

pub fn accelerators(context: &Context) -> Vec<Observation> {
    // A sandbox with a kernel of its own has no such device unless the host passes one on.
    let test = |node: &Notable| {
        (class(context, node)? == Class::Accelerator)
            .then(|| test(context, node, ItemKind::Accelerator, Subject::Host, "this accelerator"))
    };
    search(context, "no GPU or other accelerator is in view", test).finish()
}

fn search(
    context: &Context,
    absence: &str,
    observe: impl Fn(&Notable) -> Option<Observation>,
) -> Search {
    let scan = context.census();
    let nodes = scan.notable.iter().filter_map(observe);
    // A node works on any mount that is not nodev, and not only in `/dev`.
    let doubts = scan.by_tree(|tree| tree.doubt().filter(|_| !tree.volume.no_devices));
    Search::new(absence).with(nodes).with_items_capped().with(doubts)
}

/// access(2) asks the device cgroup too.
fn test(
    context: &Context,
    node: &Notable,
    kind: ItemKind,
    owner: Subject,
    what: &str,
) -> Observation {
    if context.volume(&node.path).is_ok_and(|volume| volume.no_devices) {
        return Observation::denied(Denial::Refused, "the mount is nodev")
            .inferred()
            .path(&node.path);
    }
    let (major, minor) = node.metadata.node;
    let seen = access::special(context, &node.path, owner, &format!("{what} ({major}:{minor})"));
    context.as_item(kind, &node.path, Form::File, seen.if_hosts())
}
