//! From the probe's marked observations to the inventory.

use std::path::Path;

use sandaudit_model::{
    CheckId, Item, ItemKind, Mark, Namespace, Observation, Origin, Outcome, Place, Reach, Status,
    Storage, Subject, view::Entry,
};

use crate::Recording;

impl Recording {
    /// Sorted by kind and name.
    pub(crate) fn inventory(&self) -> Vec<Item> {
        let asked = self.observations.iter().filter(|(id, _)| self.checks.contains(id));
        let mut items: Vec<Item> = asked
            .flat_map(|(id, all)| all.iter().filter_map(|seen| self.item(*id, seen)))
            .collect();
        // Of two checks that list one thing, the one that the policy drives says more.
        let key = |item: &Item| {
            (
                item.kind,
                item.name.clone(),
                item.grant.is_some(),
                item.status,
                !item.check.is_driven(),
            )
        };
        items.sort_by_cached_key(key);
        items.dedup_by(|later, first| (later.kind, &later.name) == (first.kind, &first.name));
        items
    }

    fn item(&self, id: CheckId, seen: &Observation) -> Option<Item> {
        let mark = seen.trace.item.as_deref()?;
        let evidence = self.evidence_for(id, seen);
        let is_own_doubt = seen.outcome == Outcome::Unknown
            && evidence.reach == Some(Reach::Sandbox)
            && mark.kind != ItemKind::Secret;
        if evidence.status == Status::Denied || is_own_doubt {
            return None;
        }
        let name = mark.name.clone().or(evidence.trace.path)?;
        let mut item = Item::new(mark.kind, id, name, evidence.trace.detail);
        (item.status, item.reach, item.count) =
            (evidence.status, evidence.reach, evidence.trace.count);
        (item.grant, item.form, item.line) = (mark.grant, mark.form, mark.line);
        item.origin = self.origin(mark, seen, &item.name);
        item.host_path = match &item.origin {
            Origin::Mount { point, source } => mark.host_path.clone().or_else(|| {
                let source = source.as_deref().filter(|source| source.starts_with('/'))?;
                let below = Path::new(&item.name).strip_prefix(point).ok()?;
                Some(Path::new(source).join(below).components().as_path().display().to_string())
            }),
            _ => None,
        };
        Some(item)
    }

    fn origin(&self, mark: &Mark, seen: &Observation, name: &str) -> Origin {
        let is_inherited = matches!(self.view.entry, Entry::Wrapper | Entry::Direct);
        match (mark.option.as_deref(), &seen.subject) {
            (Some(""), _) => Origin::Image,
            (Some(option), _) => Origin::Option { option: option.into() },
            _ if matches!(mark.kind, ItemKind::Service | ItemKind::Proxy) => Origin::Network,
            _ if mark.kind == ItemKind::Descriptor => Origin::Launcher,
            (_, Subject::Variables(_)) if is_inherited => Origin::Launcher,
            (_, Subject::Namespace(Namespace::Network)) => Origin::NetworkNamespace,
            (_, Subject::File(place)) => self.origin_of_file(place, mark, name),
            _ if mark.host_path.is_some() => {
                Origin::Mount { point: name.into(), source: mark.host_path.clone() }
            }
            _ => Origin::Unknown,
        }
    }

    fn origin_of_file(&self, place: &Place, mark: &Mark, name: &str) -> Origin {
        let point = place.mount.clone();
        let mounts = self.view.engine.as_ref().and_then(|engine| engine.mounts.as_ref());
        let listed = mounts.and_then(|mounts| mounts.at(Path::new(&point)));
        let reach = self.reach(&Subject::File(place.clone()));
        let is_image =
            place.storage == Storage::Image || point == "/" && self.view.engine.is_some();
        match listed.filter(|mount| !mount.source.is_empty()) {
            _ if is_image && reach != Reach::Host => Origin::Image,
            Some(mount) if mount.is_shared || self.view.pod.is_some() => {
                Origin::Mount { point, source: Some(mount.source.clone()) }
            }
            _ if reach == Reach::Sandbox => Origin::Sandbox,
            _ => {
                let depth = Path::new(name).strip_prefix(&point).map(|below| below.iter().count());
                let source = (mark.host_path.as_deref().zip(depth.ok()))
                    .and_then(|(path, depth)| Path::new(path).ancestors().nth(depth));
                Origin::Mount { point, source: source.map(|path| path.display().to_string()) }
            }
        }
    }
}
