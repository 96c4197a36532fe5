//! Source or modules that somebody else runs, and later the reading of what they printed.

use sandaudit_model::{
    Plan,
    packed::Sign,
    portable::{Task, Try},
};
use sandaudit_portable::{Account, Brief, Door, Module, Runtime, Setting, greeting};
use serde::{Deserialize, Serialize};

use super::{
    call::{NO_MODULES, announced},
    conclude,
};
use crate::{
    Capture, Error, HostedFault, Language, Launched, Outside, Result, Snippet, Terms,
    cleanup::leftovers,
};

/// What each of a snippet's probes was asked. Empty for the native probe.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Briefs(Vec<Brief>);

impl Briefs {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn snippet(terms: Terms, plan: &Plan) -> Result<(Snippet, Self)> {
        let (run, mut snippet, mut briefs) = (&plan.run, Snippet::default(), Vec::new());
        let doors = match terms.language {
            Language::Wasi => &[Door::Module(Module::P1)][..],
            Language::Js => &[Door::Javascript],
            _ => &[Door::Python, Door::Bridge],
        };
        snippet.parts.extend((terms.language == Language::Js).then(|| greeting(run)));
        for door in doors {
            let (brief, tries) = Brief::new(*door, plan, &Setting::default());
            let removal = Task::Remove { scratch: tries.scratch.clone(), paths: Vec::new() };
            // Nothing has this name. The error says whether a permission binds such an import.
            let (imports, task) = ([format!("/{}.json", tries.scratch)], Task::Probe(tries.into()));
            briefs.push(brief);
            if terms.language != Language::Wasi {
                terms.check_size(snippet.parts.push_mut(door.code(run, task, &imports)))?;
                continue;
            }
            let probes = Module::ALL.map(|it| ("probe", it, &task));
            for (name, module, task) in probes
                .into_iter()
                .chain([Module::P1, Module::P2].map(|it| ("remove", it, &removal)))
            {
                snippet.modules.extend(
                    terms
                        .module(module, run, task.clone())?
                        .map(|it| (format!("{name}-{module}.wasm"), it)),
                );
            }
            if snippet.modules.is_empty() {
                return Err(Error::Usage(NO_MODULES.into()));
            }
        }
        Ok((snippet, Self(briefs)))
    }

    pub fn read(&self, plan: &Plan, outputs: &[Vec<u8>], mut outside: Outside) -> Result<Launched> {
        let mut accounts = Vec::new();
        for brief in &self.0 {
            let mut account =
                Account { brief: brief.clone(), tries: Vec::new(), doors: Vec::new() };
            let doors = if matches!(brief.door, Door::Module(_)) {
                Module::ALL.map(Door::Module).into()
            } else {
                vec![brief.door]
            };
            for door in doors {
                let Some(tries) = answer(door, plan, outputs)? else { continue };
                account.tries.extend(tries);
                account.doors.push(door);
            }
            // Only the module that sends has answered, or none.
            let Some((runtime, _)) = Runtime::of(&account.tries) else { break };
            outside.launcher = Some(runtime.to_string());
            accounts.push(account);
        }
        let mut said = Capture::new(&plan.run);
        outputs.iter().for_each(|output| said.add(output));
        if accounts.is_empty() && said.value(Sign::System) != Some("bare") {
            return Err(HostedFault::Silent.into());
        }
        let (progress, mut notes) = conclude(plan, &Setting::default(), &accounts)?;
        notes.extend(leftovers::notes(&plan.run, &progress, |_| false));
        Ok(Launched::new(progress, outside, notes))
    }
}

/// `None` if the probe of this door was not run.
fn answer(door: Door, plan: &Plan, outputs: &[Vec<u8>]) -> Result<Option<Vec<Try>>> {
    let token = door.token(&plan.run, &Task::Probe(Default::default()));
    let mut said = Capture::new(&token);
    outputs.iter().for_each(|output| said.add(output));
    let scratch = || {
        outputs.iter().rev().find_map(|output| announced(&token, &String::from_utf8_lossy(output)))
    };
    match said.unpacked() {
        Err(HostedFault::Silent | HostedFault::Stranger) => match scratch() {
            Some(file) => {
                let cause = Error::from(HostedFault::Unfinished).into();
                Err(Error::Littered { cause, file: file.escape_debug().to_string() })
            }
            None => Ok(None),
        },
        Err(HostedFault::Cut { .. }) => Err(HostedFault::Unpaged.into()),
        tries => Ok(Some(tries?)),
    }
}
