//! The back end for the probes that are no native program: `wasi`, and the source probes of
//! `runner`, `jupyter` and `mcp`.

mod by_hand;
mod call;
mod limit_tests;
mod sighting;
mod survey;

use std::{path::Path, sync::Arc};

use sandaudit_model::{Plan, Progress, Step, Token, portable::Task, secrets::Redactor};
use sandaudit_portable::{Account, Brief, Door, Module, Setting};
use sha2::{Digest, Sha256};

pub use self::by_hand::Briefs;
pub(super) use self::call::Way;
use self::{call::Caller, survey::Survey};
use super::hosted::{progress_of, words::shown_arguments};
use crate::{
    Error, HostedFault, Language, Launched, MachineView, Outside, Programs, Result, Terms,
    backend::{
        Backend, Change, Context, Entry, Feature, Lifetime, Location, Ready, Start, Started,
        Topology,
    },
};

#[derive(Clone, Debug)]
pub(super) struct Portable {
    caller: Caller,
    /// Known once it has been prepared.
    survey: Option<Survey>,
}

pub(super) fn parse_wasi(words: &[String]) -> Result<Arc<dyn Backend>> {
    if words.is_empty() {
        return Err(Error::Usage(
            "`wasi` needs a runtime's command line after `--`, such as `wasmtime run {probe}`"
                .into(),
        ));
    }
    Ok(Arc::new(Portable::new(Way::Runtime(words.to_vec()), Terms::new(Language::Wasi))))
}

impl Portable {
    pub fn new(way: Way, terms: Terms) -> Self {
        Self { caller: Caller { way, terms }, survey: None }
    }

    pub fn surveyed(&self, context: Context, words: &[String], run: &Token) -> Result<Ready> {
        let survey = Some(Survey::take(&self.caller, context, words, run)?);
        Ok(Ready::new(Self { survey, ..self.clone() }))
    }

    /// Runs the probe through one door, and for a module also the one that only sends.
    fn account(
        &self,
        context: Context,
        door: Door,
        plan: &Plan,
        setting: &Setting,
    ) -> Result<Account> {
        let (brief, tries) = Brief::new(door, plan, setting);
        let task = Task::Probe(tries.into());
        let tries = self.caller.ask_tidily(context, door, plan, &task)?;
        let mut account = Account { brief, tries, doors: vec![door] };
        let http = Door::Module(Module::Http);
        if matches!(door, Door::Module(_))
            && let Some(sent) =
                self.caller.ask(context, http, &plan.run, &task, &[])?.unless_unloaded()?
        {
            account.tries.extend(sent);
            account.doors.push(http);
        }
        Ok(account)
    }
}

/// The progress of a run that gave these accounts, and the notes on it.
fn conclude(
    plan: &Plan,
    setting: &Setting,
    accounts: &[Account],
) -> Result<(Progress, Vec<String>), HostedFault> {
    let progress = progress_of(plan, sandaudit_portable::records(plan, setting, accounts))?;
    Ok((progress, sandaudit_portable::notes(plan, setting, accounts)))
}

impl Backend for Portable {
    fn topology(&self) -> Topology {
        let survey = self.survey.as_ref();
        Topology {
            location: survey.map_or(Location::Unknown, |it| MachineView::new(it.standing).into()),
            entry: Entry::Code,
            lifetime: Lifetime::Launchers,
            mounts: Vec::new(),
            named_paths: survey.map(|it| it.named_paths.clone()).unwrap_or_default(),
        }
    }

    fn supports(&self, feature: Feature) -> bool {
        feature == Feature::LimitTests && matches!(self.caller.way, Way::Runtime(_))
    }

    fn prepare(&self, context: Context, _: Programs, run: &Token) -> Result<Option<Ready>> {
        match &self.caller.way {
            Way::Runtime(words) => self.surveyed(context, words, run).map(Some),
            Way::Code(_) => Ok(None),
        }
    }

    fn changed(&self, change: Change) -> Option<Arc<dyn Backend>> {
        let Change::Terms(Some(terms)) = change else { return None };
        Some(Arc::new(Self::new(self.caller.way.clone(), terms)))
    }

    fn start<'a>(&'a self, start: &Start<'a>, state: &mut Launched) -> Result<Started<'a>> {
        let survey = self
            .survey
            .as_ref()
            .ok_or_else(|| Error::Usage("the target was not prepared".into()))?;
        let (context, plan, mut setting) = (start.context, &start.plan, survey.setting.clone());
        // A cgroup's limits are tested only by the native probe.
        if !plan.steps.contains(&Step::Survey) {
            return Ok(Started::Finished(Progress::new(plan).into()));
        }
        state.outside.look_at(survey.process.clone());
        state.outside.launcher = survey.launcher.clone();
        setting.kernel = survey.is_on_this_kernel.then(|| state.outside.host.kernel.clone());
        let accounts = survey.doors.iter().map(|door| self.account(context, *door, plan, &setting));
        let accounts: Vec<Account> = accounts.collect::<Result<_>>()?;
        if let (true, [door]) = (self.caller.terms.tests_limits, &survey.doors[..]) {
            setting.limit_tests =
                self.caller.test_limits(context, *door, plan, &setting, &state.outside.host)?;
        }
        let (progress, notes) = conclude(plan, &setting, &accounts)?;
        state.notes.extend(notes);
        Ok(Started::Finished(progress.into()))
    }

    fn remove_file(&self, _: Context, _: &Path, _: &Outside) -> bool {
        false
    }

    fn grants(&self) -> Option<String> {
        let Setting { flags, preopens, .. } = &self.survey.as_ref()?.setting;
        let preopens = Vec::from_iter(preopens.iter().map(|it| (&it.guest, &it.source)));
        // A whole hash would be taken for a container's id, and left out.
        Some(format!("{:.16x}", Sha256::digest(format!("{flags:?} {preopens:?}"))))
    }

    fn shown_arguments(&self, words: &[String], redactor: &Redactor) -> Vec<String> {
        shown_arguments(words, redactor)
    }

    fn hint(&self, error: &Error) -> Option<String> {
        let (Error::Hosted(fault) | Error::Runner { fault, .. }) = error else { return None };
        fault.hint().map(Into::into)
    }
}
