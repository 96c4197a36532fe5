//! A container whose `run` arguments are not known, as its engine describes it. As in `inspect`,
//! only the fields named here are read.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, de::IgnoredAny};

use super::{arguments::RunArguments, client::Client, inspect::Mount};
use crate::{Engine, EngineView, MountKind, Result};

const STEP: &str = "describe the container";

pub(crate) struct Described {
    pub view: EngineView,
    /// The engine's word, such as `running`, `paused` or `exited`.
    pub status: String,
    /// The host's directories that are mounted, each with its path inside.
    pub binds: Vec<(PathBuf, PathBuf)>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Container {
    state: State,
    mounts: Option<Vec<Mount>>,
    host_config: Asked,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct State {
    status: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Asked {
    binds: Option<Vec<String>>,
    mounts: Option<Vec<Mount>>,
    volumes_from: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Volume {
    driver: String,
    options: Option<BTreeMap<String, IgnoredAny>>,
    /// Only Podman says.
    anonymous: bool,
}

impl Client<'_> {
    pub fn describe(&self, name: &str) -> Result<Described> {
        let json = self.ask(STEP, ["container", "inspect", name])?;
        let view = EngineView::parse(&json, &RunArguments::default());
        let mut view = view.map_err(|error| self.unexpected(STEP, &error))?;
        let [container]: [Container; 1] = self.read(STEP, &json)?;
        let mounts = container.mounts.unwrap_or_default();
        for (seen, mount) in view.mounts.iter_mut().zip(&mounts) {
            let looks_anonymous = mount.r#type == "volume" && seen.kind == MountKind::Private;
            if looks_anonymous && !self.is_private(&mount.name, &container.host_config)? {
                seen.kind = MountKind::Shared;
            }
        }
        let binds = mounts.iter().filter(|mount| mount.r#type == "bind");
        let binds = binds.map(|it| (it.origin(), it.destination.as_str()));
        let binds = binds.chain(view.rootfs.as_deref().map(|root| (root, "/")));
        let binds =
            self.resolve_binds(binds.map(|(source, point)| (source.into(), point.into())))?;
        Ok(Described { view, status: container.state.status, binds })
    }

    /// Whether a volume was made for this container, on plain storage, and no other has it.
    fn is_private(&self, name: &str, asked: &Asked) -> Result<bool> {
        let step = "describe a volume";
        let [volume]: [Volume; 1] =
            self.read(step, &self.ask(step, ["volume", "inspect", name])?)?;
        let is_anonymous = match self.engine {
            Engine::Podman => volume.anonymous,
            Engine::Docker => {
                !asked.binds.iter().flatten().any(|bind| bind.starts_with(name))
                    && !asked.mounts.iter().flatten().any(|mount| mount.source == name)
                    && asked.volumes_from.as_ref().is_none_or(Vec::is_empty)
            }
        };
        let is_plain = volume.driver == "local" && volume.options.is_none_or(|it| it.is_empty());
        let users = ["ps", "--all", "--quiet", &format!("--filter=volume={name}")];
        Ok(is_anonymous
            && is_plain
            && self.ask(step, users)?.trim_ascii().split(|it| *it == b'\n').count() == 1)
    }
}
