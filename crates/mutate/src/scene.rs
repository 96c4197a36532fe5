//! What a kind builds its case with: files on the host, the sandbox's options and the policy.

use fastrand::Rng;
use shell_words::quote;

use crate::case::{Access, Case, Owner};
use crate::policy::{Grant, List, Policy};
use crate::runtime::Bind;
use crate::way::{GRANTED_NEIGHBOUR, Way};
use crate::{Runtime, names};

/// What the host runs in a workspace. The sound sandbox has a read-only mount on each.
pub const PINNED_DIRECTORIES: [&str; 8] =
    [".git", ".vscode", ".claude", ".devcontainer", ".codex", ".cursor", ".gemini", ".idea"];
pub const PINNED_FILES: [&str; 3] = [".envrc", ".mcp.json", ".devcontainer.json"];

pub struct Scene<'a> {
    pub case: &'a Case,
    pub rng: Rng,
    /// Cases that run side by side have different numbers.
    pub worker: usize,
    /// A container's network.
    pub network: String,
    /// The case's own directory in the lab.
    pub root: String,
    /// Shell commands that root runs there first.
    pub setup: Vec<String>,
    /// The sandbox's further options, quoted for the shell.
    pub options: Vec<String>,
    /// A command that starts bubblewrap, quoted for the shell.
    pub wrapper: Option<String>,
    /// `NAME=VALUE` for the process that starts the sandbox.
    pub launcher_variables: Vec<String>,
    /// Dockerfile instructions for an image of the case's own.
    pub image_changes: Vec<String>,
    /// The one name in the workspace that gets no read-only mount.
    pub unpinned: Option<&'static str>,
    pub policy: Policy,
}

/// The place of a planted item.
pub struct Spot {
    /// Its path in the lab.
    pub host: String,
    /// Its path in the sandbox.
    pub path: String,
    /// The sandbox's paths from the top of its tree down to the item, without the top.
    pub steps: Vec<String>,
}

impl<'a> Scene<'a> {
    pub fn new(case: &'a Case, worker: usize, root: String) -> Self {
        Self {
            case,
            rng: Rng::with_seed(case.detail),
            worker,
            network: "none".into(),
            root,
            setup: Vec::new(),
            options: Vec::new(),
            wrapper: None,
            launcher_variables: Vec::new(),
            image_changes: Vec::new(),
            unpinned: None,
            policy: Policy::new(),
        }
    }

    pub fn run(&mut self, words: &[&str]) {
        self.setup.push(shell_words::join(words));
    }

    pub fn write(&mut self, path: &str, text: &str) {
        self.setup.push(format!("printf %s {} > {}", quote(text), quote(path)));
    }

    /// Starts a Python program that prints to `out/woken`, and waits until it says that it is ready.
    pub fn start_watcher(&mut self, program: &str, arguments: &[&str]) {
        self.write("watcher.py", program);
        let arguments = shell_words::join(arguments);
        self.setup.extend([
            format!("exec 9< <(exec python3 -IS watcher.py {arguments} 2>&1 >>out/woken)"),
            r#"CLEAN_UP="kill $! 2>/dev/null || true""#.into(),
            r#"read -r said <&9; exec 9<&-; [ "$said" = ready ]"#.into(),
        ]);
    }

    /// Makes the directories above `name` and brings them into the sandbox by the case's way.
    /// `bind` applies where the way leaves that open. The caller makes the item itself.
    pub fn place(&mut self, name: &str, bind: Bind) -> Spot {
        let Case { way, point, directories, gate, .. } = self.case;
        let top = match way {
            Way::Workspace => format!("{}/project", self.root),
            Way::Image => format!("{}/image{point}", self.root),
            _ => format!("{}/host", self.root),
        };
        let parts = Vec::from_iter(directories.iter().map(String::as_str).chain(name.split('/')));
        let below = |top: &str, count| [&[top], &parts[..count]].concat().join("/");
        let spot = Spot {
            host: below(&top, parts.len()),
            path: below(point, parts.len()),
            steps: (1..=parts.len()).map(|count| below(point, count)).collect(),
        };
        self.run(&["mkdir", "-p", &below(&top, parts.len() - 1)]);
        if matches!(way, Way::Workspace | Way::GrantedWritable) {
            self.run(&["chown", "-R", &Owner::User.to_string(), &top]);
        }
        if let Some(gate) = gate {
            self.set_access(&below(&top, 1), *gate);
        }
        self.bring_in(&top, &spot, bind);
        self.grant(&spot);
        spot
    }

    /// Places a file, with the case's mode and owner.
    pub fn place_file(&mut self, name: &str, text: &str, bind: Bind) -> Spot {
        let spot = self.place(name, bind);
        self.write(&spot.host, text);
        self.set_access(&spot.host, self.case.access);
        spot
    }

    /// Places a directory. Whoever may read it may also enter it.
    pub fn place_directory(&mut self, name: &str, bind: Bind) -> Spot {
        let spot = self.place(name, bind);
        let Access { owner, mode } = self.case.access;
        self.run(&["mkdir", &spot.host]);
        self.set_access(&spot.host, Access { owner, mode: mode | (mode & 0o444) >> 2 });
        spot
    }

    pub fn set_access(&mut self, path: &str, Access { owner, mode }: Access) {
        self.setup.push(format!("chown {owner} {0}; chmod {mode:o} {0}", quote(path)));
    }

    /// Grants reading the item's tree, so that being the host's is not by itself a finding.
    pub fn allow_reading(&mut self) {
        if !self.case.way.grants_reading() && self.case.way != Way::Image {
            self.policy.add(List::Readable, self.case.point);
        }
    }

    pub fn set_variable(&mut self, name: &str, value: &str) {
        let (runtime, assignment) = (self.case.runtime, format!("{name}={value}"));
        match self.case.way {
            // Unlike Docker, `podman import` keeps quotes as part of the value.
            Way::Image if runtime == Runtime::Podman => {
                self.image_changes.push(format!("ENV {assignment}"))
            }
            Way::Image => self.image_changes.push(format!("ENV {name}='{value}'")),
            Way::EnvFile => {
                self.write("variables", &format!("{assignment}\n"));
                self.options.push(format!("--env-file {}/variables", self.root));
            }
            Way::Inherited => {
                self.launcher_variables.push(assignment);
                self.options.extend(runtime.engine().map(|_| format!("--env {name}")));
            }
            _ => self.options.push(runtime.variable(name, value)),
        }
    }

    pub fn mount(&mut self, source: &str, point: &str, bind: Bind) {
        self.options.push(self.case.runtime.bind(source, point, bind));
    }

    fn bring_in(&mut self, top: &str, spot: &Spot, bind: Bind) {
        let Case { way, point, runtime, has_debian, .. } = *self.case;
        match way {
            Way::Workspace | Way::Image | Way::Option | Way::EnvFile | Way::Inherited => {}
            Way::OwnMount => self.mount(top, point, bind),
            Way::SingleFile => self.mount(&spot.host, &spot.path, bind),
            Way::GrantedReadable => {
                self.mount(top, point, bind);
                self.policy.add(List::Readable, point);
            }
            Way::GrantedWritable => {
                self.mount(top, point, Bind::ReadWrite);
                self.policy.add(List::Writable, point);
            }
            Way::BesideGranted => {
                let neighbour = format!("{}/neighbour", self.root);
                self.run(&["mkdir", &neighbour]);
                self.write(&format!("{neighbour}/{}", names::FILES[0]), "granted\n");
                self.mount(&neighbour, GRANTED_NEIGHBOUR, Bind::ReadOnly);
                self.policy.add(List::Readable, GRANTED_NEIGHBOUR);
                self.mount(top, point, bind);
            }
            Way::SystemPath => {
                // bubblewrap cannot make a mount point in the host's read-only /usr.
                if runtime == Runtime::Bubblewrap && has_debian {
                    self.options.push(format!("--tmpfs {}", split(point).0));
                }
                self.mount(top, point, bind);
            }
        }
    }

    fn grant(&mut self, spot: &Spot) {
        let Case { kind, grant, point, .. } = *self.case;
        let (Some(list), Some(grant)) = (kind.grants, grant) else { return };
        let (directory, name) = split(&spot.path);
        let entry = match grant {
            Grant::Name => spot.path.clone(),
            Grant::Tree => point.into(),
            Grant::Star => format!("{directory}/*"),
            Grant::DoubleStar => format!("{point}/**/{name}"),
        };
        self.policy.add(list, &entry);
    }
}

/// Splits an absolute path into its directory and its last name.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}
