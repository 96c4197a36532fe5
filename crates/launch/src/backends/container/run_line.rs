//! The arguments of `docker run` or `podman run`, in a form that can be edited.

use crate::{
    Engine,
    engine::arguments::{RunArguments, option_words},
};

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunLine {
    pub engine: Engine,
    /// As the user gave them, secrets included.
    pub options: Vec<RunOption>,
    pub image: String,
    /// Whether a command followed the image.
    pub has_command: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunOption {
    /// With its dashes.
    pub name: String,
    pub value: Option<String>,
}

impl RunLine {
    pub(super) fn new(engine: Engine, arguments: &RunArguments) -> Self {
        let options =
            arguments.options.iter().cloned().map(|(name, value)| RunOption { name, value });
        let (image, has_command) = (arguments.image.clone(), !arguments.command.is_empty());
        Self { engine, options: options.collect(), image, has_command }
    }

    /// The options and the image.
    pub fn words(&self) -> Vec<String> {
        self.options.iter().flat_map(RunOption::words).chain([self.image.clone()]).collect()
    }
}

impl RunOption {
    pub fn words(&self) -> Vec<String> {
        option_words(&self.name, self.value.as_ref())
    }
}
