//! Gets the probe into a new container: by a bind mount, or else in a volume.

use std::process::Stdio;

use serde_json::{Value, json};
use tar::{Builder, EntryType, Header};

pub(crate) use super::arguments::PROBE_INSIDE;
use super::client::Client;
use crate::{
    Error, Result, Stage,
    backend::Context,
    cleanup::journal::Object,
    process::{
        executor::{self, Executor},
        session::Session,
    },
};

const PROBE_IN_VOLUME: &str = "/.sandaudit-probe/probe";
/// The probe waits for as long as this file beside it can be found.
const HOLD: &str = "hold";

/// Read-only either way. Drop the container first.
pub(crate) enum ProbeMount<'a> {
    Bind(&'a Stage),
    Volume(Box<ProbeVolume<'a>>),
}

impl<'a> ProbeMount<'a> {
    /// The probe's path in the container.
    pub fn program(&self) -> &'static str {
        match self {
            Self::Bind(_) => PROBE_INSIDE,
            Self::Volume(_) => PROBE_IN_VOLUME,
        }
    }

    pub fn run_option(&self) -> String {
        let (kind, source) = self.source();
        format!("--mount=type={kind},source={source},target={PROBE_INSIDE},readonly")
    }

    /// An entry of `HostConfig.Mounts` in Docker's API.
    pub fn api_entry(&self) -> Value {
        let (kind, source) = self.source();
        json!({"Type": kind, "Source": source, "Target": PROBE_INSIDE, "ReadOnly": true})
    }

    /// An entry of a service's `volumes`.
    pub fn compose_entry(&self) -> Value {
        let (kind, source) = self.source();
        let source = source.replace('$', "$$");
        let mut entry =
            json!({"type": kind, "source": source, "target": PROBE_INSIDE, "read_only": true});
        // An engine that cannot see the file must say so, and not make a directory of its name.
        if let Self::Bind(_) = self {
            entry["bind"] = json!({"create_host_path": false});
        }
        entry
    }

    pub fn volume(&self) -> Option<&str> {
        match self {
            Self::Bind(_) => None,
            Self::Volume(volume) => Some(&volume.name),
        }
    }

    fn source(&self) -> (&'static str, String) {
        match self {
            Self::Bind(stage) => ("bind", stage.probe().to_string_lossy().into_owned()),
            Self::Volume(volume) => ("volume", volume.name.clone()),
        }
    }

    /// Lets a held probe go on.
    pub fn release(&self) -> Result<()> {
        match self {
            Self::Bind(stage) => stage.release(),
            Self::Volume(volume) => volume.release()?,
        }
        Ok(())
    }
}

/// A volume, and a container that has it writable for `cp` and is never started. Both are removed
/// when this is dropped.
pub(crate) struct ProbeVolume<'a> {
    client: Client<'a>,
    context: Context<'a>,
    name: String,
    loader: String,
}

impl<'a> ProbeVolume<'a> {
    /// `image` is the words by which `create` finds the container's image, and `container` its name.
    pub fn fill(
        context: Context<'a>,
        client: Client<'a>,
        image: &[String],
        container: &str,
    ) -> Result<Self> {
        let (engine, stage) = (client.engine, context.stage);
        let probe = stage.probe_for(|| client.architecture())?;
        let (name, loader) = (format!("{container}-probe"), format!("{container}-loader"));
        stage.journal.enter(Object::Volume, engine, &name);
        stage.journal.enter(Object::Container, engine, &loader);
        let volume = Self { client, context, name, loader };
        let create = ["volume", "create", "--label=sandaudit=", &volume.name];
        client.lingering().ask("create a volume for the probe", create)?;

        let mut command = executor::command(engine.program());
        command.args(["create", "--pull=never", "--label=sandaudit", "--network=none"]);
        command.arg(format!("--name={}", volume.loader));
        command.arg(format!("--entrypoint={PROBE_IN_VOLUME}"));
        command.arg(format!("--mount=type=volume,source={},target={PROBE_INSIDE}", volume.name));
        client.lingering().output("create a container to copy the probe", command.args(image))?;

        volume.copy("copy the probe into a volume", |archive| {
            for (name, mode, content) in [("probe", 0o555, &probe[..]), (HOLD, 0o444, &[])] {
                let mut header = header(EntryType::Regular, mode, content.len());
                archive.append_data(&mut header, name, content)?;
            }
            Ok(())
        })?;
        Ok(volume)
    }

    /// `cp` cannot remove a file, but it can put a dangling symbolic link in its place.
    fn release(&self) -> Result<()> {
        self.copy("release the probe", |archive| {
            archive.append_link(&mut header(EntryType::Symlink, 0o777, 0), HOLD, "released")
        })
    }

    /// The archive goes by standard input, as a confined client cannot see the stage either.
    fn copy(
        &self,
        step: &'static str,
        fill: impl FnOnce(&mut Builder<Vec<u8>>) -> std::io::Result<()>,
    ) -> Result<()> {
        let mut archive = Builder::new(Vec::new());
        let bytes = fill(&mut archive).and_then(|()| archive.into_inner()).map_err(Error::Stage)?;
        let mut command = executor::command(self.client.engine.program());
        command.args(["cp", "-", &format!("{}:{PROBE_INSIDE}", self.loader)]);
        let mut session = Session::start(command.stdin(Stdio::piped()))?;
        session.send(bytes);
        session.end_input();
        // A long search may have used up the launch's time.
        let executor = Executor::new(self.client.redactor, self.client.timeout, self.client.cancel);
        Client::new(self.client.engine, executor).finish(step, &mut session).map(drop)
    }
}

fn header(kind: EntryType, mode: u32, size: usize) -> Header {
    let mut header = Header::new_ustar();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size as u64);
    header.set_uid(0);
    header.set_gid(0);
    header
}

impl Drop for ProbeVolume<'_> {
    fn drop(&mut self) {
        let objects = [(Object::Container, &*self.loader), (Object::Volume, &*self.name)];
        self.client.remove_all(objects, self.context);
    }
}
