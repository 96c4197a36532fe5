//! `--project-per-run`: which networks and volumes two projects of the same files would share.

use sandaudit_model::Token;

use super::{
    client::{Compose, ComposeArguments},
    project::{Project, literal},
};
use crate::{Engine, Result, backend::Context, cleanup::journal::Object, engine::client::Client};

#[derive(Clone, Debug, Default)]
pub(super) struct PerRun {
    /// Those whose names change with the project's.
    own: Vec<(Object, String)>,
    /// Those with a fixed name that do not exist. Each has one stand-in for all launches.
    stand_ins: Vec<(Object, String, String)>,
}

impl PerRun {
    /// Asks Compose what the files come to under another project's name.
    pub fn survey(
        context: Context,
        arguments: &ComposeArguments,
        project: &Project,
        run: &Token,
    ) -> Result<Self> {
        let (mut renamed, mut found) = (arguments.clone(), Self::default());
        renamed.options.retain(|(name, _)| *name != "--project-name");
        renamed.options.push(("--project-name", run.folder_name()));
        let compose = Compose::find(context, &renamed)?;
        let (other, _) = compose.project()?;
        for (object, resources, others) in [
            (Object::Network, &project.networks, &other.networks),
            (Object::Volume, &project.volumes, &other.volumes),
        ] {
            let existing = compose.client.names(object)?;
            for (key, resource) in resources.iter().filter(|(_, it)| !it.external) {
                let name = literal(&resource.name);
                if others.get(key).is_some_and(|it| it.name != resource.name) {
                    found.own.push((object, name));
                } else if !existing.contains(&name) {
                    let stand_in = format!("{}-{key}", run.folder_name());
                    context.stage.journal.enter(object, Engine::Docker, &stand_in);
                    found.stand_ins.push((object, name, stand_in));
                }
            }
        }
        Ok(found)
    }

    pub fn is_own(&self, object: Object, name: &str) -> bool {
        self.own.iter().any(|own| (own.0, own.1.as_str()) == (object, name))
    }

    pub fn stand_in(&self, object: Object, name: &str) -> Option<&str> {
        let found = self.stand_ins.iter().find(|it| (it.0, it.1.as_str()) == (object, name));
        found.map(|(.., stand_in)| stand_in.as_str())
    }

    pub fn clean_up(&self, context: Context) {
        let objects = self.stand_ins.iter().map(|(object, _, stand_in)| (*object, &**stand_in));
        Client::new(Engine::Docker, context.executor).remove_all(objects, context);
    }
}
