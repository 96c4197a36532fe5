//! A new container's entrypoint, which may run the probe or be the user's job itself.

use serde::{Deserialize, de::IgnoredAny};

use super::{
    arguments::RunArguments,
    client::{self, Client},
};
use crate::{
    Error, Launched, Result,
    backend::NoStart,
    history::{Entrypoint, History},
};

const LOSS: &str = "Whatever it would set up, drop or export is not in these results.";
/// The report's note where the probe joins a running container.
pub(crate) const ENTERED_BY_EXEC: &str = "The probe entered by `exec`. What the entrypoint sets up for its own \
    process, such as a dropped user or a cleared environment, does not apply to it.";

/// Calls `has_one` unless an earlier survey has.
pub(super) fn survey(
    history: &History,
    is_skipped: bool,
    has_one: impl FnOnce() -> Result<bool>,
) -> Result<()> {
    if history.with(|learnt| learnt.entrypoint == Entrypoint::Unknown) {
        let entrypoint = match (has_one()?, is_skipped) {
            (false, _) => Entrypoint::Absent,
            (true, true) => Entrypoint::Bypassed(skipped()),
            (true, false) => Entrypoint::Untried { is_announced: false },
        };
        history.with(|learnt| learnt.entrypoint = entrypoint);
    }
    Ok(())
}

/// Why launches go without the entrypoint, if they do.
pub(super) fn standing_bypass(history: &History, is_skipped: bool) -> Option<String> {
    history.with(|learnt| match &learnt.entrypoint {
        Entrypoint::Bypassed(note) => Some(note.clone()),
        Entrypoint::Unknown if is_skipped => Some(skipped()),
        _ => None,
    })
}

/// Records what the entrypoint did the first time. A later failure may be due to other options.
pub(super) fn settle(history: &History, conduct: Entrypoint) {
    history.with(|learnt| {
        if matches!(learnt.entrypoint, Entrypoint::Untried { .. }) {
            learnt.entrypoint = conduct;
        }
    });
}

fn skipped() -> String {
    format!("The entrypoint was skipped, as asked. {LOSS}")
}

/// Whether the last start went through an entrypoint.
pub(super) fn ran(state: &Launched) -> bool {
    state.outside.engine.as_ref().is_some_and(|view| view.has_entrypoint)
        && !state.bypass_entrypoint
}

/// Arranges for the next start to go without the entrypoint. `false` if that cannot help.
pub(crate) fn bypass(history: &History, failure: &NoStart, state: &mut Launched) -> bool {
    let what_it_did = match failure {
        NoStart::Exited { status, .. } if ran(state) => format!("ended ({status})"),
        NoStart::PrintedProbe if ran(state) => "printed its arguments as files".into(),
        _ => return false,
    };
    let note = format!(
        "The entrypoint {what_it_did} without running the probe, so it was bypassed. {LOSS}"
    );
    settle(history, Entrypoint::Bypassed(note.clone()));
    state.note(note);
    state.bypass_entrypoint = true;
    true
}

impl Client<'_> {
    /// Whether the image has an entrypoint.
    pub fn image_has_entrypoint(&self, image: &str) -> Result<bool> {
        self.describe_image(image).map(|(_, has_entrypoint)| has_entrypoint)
    }

    /// Its digest, and whether it has an entrypoint.
    fn describe_image(&self, image: &str) -> Result<(String, bool)> {
        #[derive(Deserialize)]
        struct Config {
            #[serde(rename = "Entrypoint")]
            entrypoint: Option<Vec<IgnoredAny>>,
        }
        let step = "describe the image";
        match self.ask(
            step,
            ["image", "inspect", "--format=[{{json .ID}},{{json .Config}}]", "--", image],
        ) {
            Ok(json) => {
                let (id, config): (String, Option<Config>) = self.read(step, &json)?;
                let entrypoint = config.and_then(|it| it.entrypoint);
                Ok((client::digest(&id), entrypoint.is_some_and(|it| !it.is_empty())))
            }
            Err(error) if client::is_absence(&error) => Err(Error::MissingImage {
                engine: self.engine.program(),
                image: self.redactor.name(image),
            }),
            Err(error) => Err(error),
        }
    }

    /// Whether a container made by these arguments may have an entrypoint.
    pub fn may_have_entrypoint(&self, arguments: &RunArguments, history: &History) -> Result<bool> {
        let pull = arguments.value(&["--pull"]).unwrap_or("never");
        let of_image = match self.describe_image(&arguments.image) {
            _ if arguments.has("--rootfs") => false,
            // Another image of that name may be used.
            Ok(_) if !["never", "missing"].contains(&pull) || arguments.has("--platform") => true,
            Ok((digest, has_one)) => {
                history.with(|learnt| learnt.image = Some(digest));
                has_one
            }
            Err(Error::MissingImage { .. }) => pull != "never",
            // If the engine works, `run` will name the mistake, which may be in an option.
            Err(Error::Engine { .. }) => self.ask("reach its engine", ["version"]).map(|_| true)?,
            Err(error) => return Err(error),
        };
        let given = arguments.value(&["--entrypoint"]);
        Ok(given.map_or(of_image, |words| !["", "[]"].contains(&words)))
    }
}
