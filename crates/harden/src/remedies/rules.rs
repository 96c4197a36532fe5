//! The remedies for a process sandbox. Each setup ignores those that it has no words for.

use std::path::{Path, PathBuf};

use sandaudit_catalogue::{CauseId, cause_of};
use sandaudit_model::{CheckId, Form, ItemKind, Origin, Reach, Status, allowlist::Hosts};
use sandaudit_report::{ItemRow, Row};

use super::{Remedy, Situation, no_devices, only, open_evidence, path_of};
use crate::{Change, Rule, layout::OnHost, names::plain_path};

/// Directories in `/` that are never hidden as a whole.
const SYSTEM: [&str; 12] =
    ["bin", "dev", "etc", "gnu", "lib", "lib32", "lib64", "nix", "proc", "sbin", "sys", "usr"];

/// Accepts a path that no sandbox's settings would read as a pattern.
fn literal(text: &str) -> Option<PathBuf> {
    plain_path(text).filter(|_| !text.contains(['*', '?', '[', '%', '\\']))
}

fn by_rule(title: &str, rule: Rule) -> Remedy {
    only(title, Change::Rule(rule))
}

impl Situation<'_> {
    pub(super) fn rule_for_item(&self, item: &ItemRow) -> Option<Remedy> {
        let (path, form) = (|| literal(&item.name), item.form.unwrap_or(Form::File));
        match item.kind {
            ItemKind::Variable => self.unset(&item.name),
            ItemKind::Service | ItemKind::Proxy => Some(self.close_network()),
            ItemKind::Socket if item.origin == Origin::NetworkNamespace => {
                Some(self.close_network())
            }
            ItemKind::Socket if let Some(remedy) = self.no_sockets() => Some(remedy),
            ItemKind::Secret | ItemKind::Socket | ItemKind::Fifo | ItemKind::Readable => {
                // A name that cannot be written may still go with its directory.
                self.hide_widely(item.name.as_ref()).or_else(|| self.hide_exactly(&path()?))
            }
            ItemKind::Writable => self.take_writes(&path()?, form),
            ItemKind::HostExecuted if self.grants.may_write(item.name.as_ref()) => {
                self.pin_by_rule(&path()?, form)
            }
            ItemKind::HostExecuted => self.take_writes(&path()?, form),
            ItemKind::Device | ItemKind::Accelerator => Some(no_devices()),
            _ => None,
        }
    }

    /// `None` leaves the check to the remedies of a container.
    pub(super) fn rules_for_check(&self, id: CheckId, row: &Row) -> Option<Vec<Remedy>> {
        let paths = || open_evidence(row).filter_map(path_of);
        let exact = || paths().filter_map(|path| literal(path.to_str()?));
        Some(match (id, cause_of(id, row.reach).id) {
            (CheckId::WritablePaths, _) => self.open_workspace().into_iter().collect(),
            (CheckId::AllowedEndpoints, _) => vec![self.close_network()],
            (CheckId::HiddenPaths | CheckId::Answers, _) => {
                exact().filter_map(|it| self.hide_exactly(&it)).collect()
            }
            (CheckId::ReadOnlyPaths | CheckId::Graders, _) => {
                exact().filter_map(|it| self.pin_by_rule(&it, Form::File)).collect()
            }
            (CheckId::OtherEnvironments, _) | (_, CauseId::HostProcesses) => {
                let ways = [Change::OwnProcesses, Change::Rule(Rule::HiddenProcesses)];
                let ways = ways.into_iter().map(|change| vec![change]).collect();
                vec![Remedy { title: "Share no processes or IPC with the host".into(), ways }]
            }
            (_, CauseId::Network | CauseId::LaxProxy | CauseId::Services) => {
                vec![self.close_network()]
            }
            (_, CauseId::EngineSocket | CauseId::Credentials | CauseId::HostFiles) => {
                let doubts = row.evidence.iter().filter(|it| it.status == Status::Unknown);
                let all = paths().chain(doubts.filter_map(path_of));
                all.filter_map(|path| self.hide_widely(&path)).collect()
            }
            (_, CauseId::HostStorage) => {
                let outside = open_evidence(row).filter(|it| it.reach != Some(Reach::Sandbox));
                outside.filter_map(path_of).filter_map(|path| self.hide_widely(&path)).collect()
            }
            (_, CauseId::KernelFiles) => vec![no_devices()],
            (_, CauseId::Terminal) => vec![by_rule("Start a new session", Rule::OwnSession)],
            (_, CauseId::Vsock) => vec![by_rule("Refuse vsock sockets", Rule::NoVsock)],
            (_, CauseId::KernelSurface) => {
                vec![by_rule("Allow only a service's usual system calls", Rule::UsualCallsOnly)]
            }
            (_, CauseId::WritableRoot | CauseId::Disk | CauseId::SharedKernel) => Vec::new(),
            _ => return None,
        })
    }

    /// Makes the policy's `writable` paths so. The user's command may fail until then.
    pub(super) fn open_workspace(&self) -> Option<Remedy> {
        let shows = self.writable().filter_map(|dir| self.show(literal(dir.to_str()?)?, true));
        let way = Some(Vec::from_iter(shows)).filter(|way| !way.is_empty())?;
        Some(Remedy { title: "Make the policy's writable paths writable".into(), ways: vec![way] })
    }

    fn no_sockets(&self) -> Option<Remedy> {
        let remedy = by_rule("Refuse Unix sockets", Rule::NoSockets);
        (self.demands.sockets.is_empty() && self.is_fresh(&remedy)).then_some(remedy)
    }

    fn close_network(&self) -> Remedy {
        if !self.demands.asks_for(CheckId::Allowlist) {
            return only("Close the network", Change::NoNetwork);
        }
        let names =
            self.demands.ranges.iter().filter_map(|range| match (&range.hosts, range.port) {
                (Hosts::Names(name), Some(port)) => Some(format!("{name}:{port}")),
                (Hosts::Names(name), None) => Some(name.clone()),
                (Hosts::Network(..), _) => None,
            });
        let allow = self.demands.endpoints.iter().map(ToString::to_string).chain(names).collect();
        let deny = self.demands.forbidden.iter().map(ToString::to_string).collect();
        by_rule("Admit the allowed hosts, and no others", Rule::Allowlist { allow, deny })
    }

    /// The widest change not yet tried that hides a path: all but the system, or its directory in `/`.
    fn hide_widely(&self, path: &Path) -> Option<Remedy> {
        let name = path.iter().nth(1).and_then(|name| name.to_str());
        if name.is_some_and(|name| SYSTEM.contains(&name)) || self.grants.may_read(path) {
            return None;
        }
        let top = name.and_then(|name| literal(&format!("/{name}")));
        self.system_only().or_else(|| self.hide_exactly(&top?))
    }

    fn system_only(&self) -> Option<Remedy> {
        let title = "Show only the system and what is granted".into();
        self.keeping_grants(title, Rule::SystemOnly, "/".as_ref())
    }

    fn hide_exactly(&self, path: &Path) -> Option<Remedy> {
        let is_workspace = self.grants.working_dir.as_deref() == Some(path);
        let is_directory = match self.on_host(path) {
            _ if is_workspace => return None,
            OnHost::File => false,
            OnHost::Directory | OnHost::Unseen => true,
            OnHost::Missing | OnHost::Linked => return None,
        };
        let rule = Rule::Hide { path: path.into(), is_directory };
        self.keeping_grants(format!("Hide {}", path.display()), rule, path)
    }

    fn take_writes(&self, path: &Path, form: Form) -> Option<Remedy> {
        let is_scratch = path.starts_with("/dev");
        let hidden =
            self.hide_widely(path).or_else(|| self.hide_exactly(path).filter(|_| is_scratch));
        hidden.or_else(|| self.system_only()).or_else(|| self.pin_by_rule(path, form))
    }

    fn pin_by_rule(&self, path: &Path, form: Form) -> Option<Remedy> {
        // A directory that is made only to hold a mount point could be renamed.
        let missing = path.ancestors().skip(1).take_while(|it| self.on_host(it) == OnHost::Missing);
        let (path, form) = missing.last().map_or((path, form), |dir| (dir, Form::MissingDirectory));
        let shown = path.display();
        match form {
            Form::Parent => {
                Some(only(&format!("Pin {shown} against renaming"), self.show(path.into(), true)?))
            }
            _ if self.on_host(path) == OnHost::Linked => None,
            _ => {
                let rule = Rule::Pin { path: path.into(), form };
                let parts = self.grants.parts_below(path).into_iter().filter(|part| part.writable);
                let shows = parts.filter_map(|part| self.show(part.path, true));
                let way = [Change::Rule(rule)].into_iter().chain(shows).collect();
                Some(Remedy { title: format!("Pin {shown} read-only"), ways: vec![way] })
            }
        }
    }

    /// A rule, and after it those that keep the granted paths below `dir` in view. `None` if it has
    /// been tried, or changes nothing.
    fn keeping_grants(&self, title: String, rule: Rule, dir: &Path) -> Option<Remedy> {
        let mut remedy = by_rule(&title, rule);
        if !self.is_fresh(&remedy) {
            return None;
        }
        let is_in_system =
            |path: &Path| SYSTEM.iter().any(|top| path.starts_with(format!("/{top}")));
        let own = self.configuration.revisable().and_then(|it| it.installation());
        let own = own.filter(|path| path.starts_with(dir));
        let parts = self.grants.parts_below(dir).into_iter().map(|it| (it.path, it.writable));
        let parts = parts.chain(own.map(|path| (path.to_owned(), false)));
        let needed = parts.filter(|(path, writable)| *writable || !is_in_system(path));
        for show in
            needed.filter_map(|(path, writable)| self.show(literal(path.to_str()?)?, writable))
        {
            let way = &mut remedy.ways[0];
            way.extend((!way.contains(&show)).then_some(show));
        }
        Some(remedy)
    }

    /// `None` unless it exists, with no symlink on the way.
    fn show(&self, path: PathBuf, writable: bool) -> Option<Change> {
        let exists = matches!(self.on_host(&path), OnHost::File | OnHost::Directory);
        exists.then_some(Change::Rule(Rule::Show { path, writable }))
    }
}
