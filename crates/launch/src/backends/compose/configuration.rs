//! A service's configuration, as Compose resolves it. The project's name is no part of it.

use serde_json::{Map, Value, json};

use super::{client::Compose, project::literal};
use crate::{
    EngineView, Error, Result,
    configuration::{Configuration, scrubbed, without_prefix},
};

const STEP: &str = "read the compose file";

impl Compose<'_> {
    pub(super) fn identify(&self, seen: Option<&EngineView>, own: Value) -> Result<Configuration> {
        let (client, name) = (self.client, &self.arguments.service);
        // Preparing has explained any mistake in the files. Compose's own words may quote a secret.
        let unquoted = |error| match error {
            Error::Engine { step, .. } => {
                Error::Engine { engine: "Compose", step, output: String::new() }
            }
            other => other,
        };
        let mut command = self.command();
        let json = client
            .output(STEP, command.args(["config", "--format=json", name]))
            .map_err(unquoted)?;
        let file: Value = client.read(STEP, &json)?;
        let (project, service) =
            (file["name"].as_str().unwrap_or_default(), &file["services"][name]);

        let mut service = service.as_object().cloned().unwrap_or_default();
        let program = service.remove("entrypoint").map(|words| words[0].clone());
        let external = file["networks"].as_object().into_iter().flat_map(Map::values);
        let external = external.filter(|network| network["external"] == true);
        let external = Vec::from_iter(external.filter_map(|it| it["name"].as_str()).map(literal));
        let mut settings = scrubbed(&json!({
            "service": service, "program": program,
            "networks": file["networks"], "volumes": file["volumes"],
        }));
        without_prefix(&mut settings, project);
        let settings = json!([settings, client.properties("network", external.iter())?, own]);

        let built = || format!("{project}-{name}");
        let image = service.get("image").and_then(Value::as_str).map_or_else(built, literal);
        let digest = match seen {
            Some(view) => view.image_id.clone(),
            None => client.image_id(&image)?,
        };
        Ok(Configuration { image: Some(image), digest, settings })
    }
}
