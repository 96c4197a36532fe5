//! `sandaudit batch`: one audit for each entry of a list, folded into one report.

mod entry;
mod list;
mod saved;

use std::{
    collections::BTreeSet, num::NonZeroUsize, path::PathBuf, sync::atomic::Ordering,
    thread::available_parallelism,
};

pub use list::BatchList;
use sandaudit_audit::{LaunchError, redactor};
use sandaudit_report::{Conclusion, FleetFold, Report, Subject};

use self::{
    entry::{Entry, Origin, Outcome, PLACEHOLDER, Template},
    saved::SavedResults,
};
use crate::{
    Audit, Error, Notice, Policy, Result, Target, TargetKind,
    parallel::{self, News},
};

/// The default where the cluster does the work, and the most that it is elsewhere.
const JOBS: usize = 10;

/// Many sandboxes of one kind, whose arguments differ in what stands for `{}`.
pub struct Batch<'a> {
    template: Template<'a>,
    entries: Vec<Entry>,
    repeats: Vec<usize>,
    /// Holds the options. Its target is that of the entry at this index.
    audit: Audit<'a>,
    sample: usize,
    jobs: Option<NonZeroUsize>,
    resume: Option<PathBuf>,
}

impl<'a> Batch<'a> {
    /// `arguments` are as for [`Target::new`], with `{}` where an entry goes.
    pub fn new(kind: TargetKind, arguments: Vec<String>, list: BatchList) -> Result<Self> {
        if !arguments.iter().any(|word| word.contains(PLACEHOLDER)) {
            return Err(Error::usage("the target's arguments have no `{}`").with_hint(
                "write `{}` where each entry of the list goes, as in `-- --network none {}`",
            ));
        }
        let template = Template { kind, arguments, policies: None };
        let entries =
            Vec::from_iter(list.entries.into_iter().map(|(line, text)| Entry { line, text }));
        // Arguments that suit no entry are the mistake.
        let sample = entries.iter().position(|entry| template.target(entry).is_ok()).unwrap_or(0);
        let audit = Audit::new(template.target(&entries[sample])?);
        Ok(Self {
            template,
            entries,
            repeats: list.repeats,
            audit,
            sample,
            jobs: None,
            resume: None,
        })
    }

    /// Sets the policy and the other options of every audit, as in `.with(|audit| audit.names_only())`.
    pub fn with(self, options: impl FnOnce(Audit<'a>) -> Audit<'a>) -> Self {
        Self { audit: options(self.audit), ..self }
    }

    /// Gives each entry the policy at this path, with the entry in place of `{}`.
    pub fn policies(self, pattern: &str) -> Self {
        self.policies_by(pattern, Policy::find)
    }

    /// How many audits run at a time.
    pub fn jobs(self, jobs: NonZeroUsize) -> Self {
        Self { jobs: Some(jobs), ..self }
    }

    /// Saves each result in this file, and takes from it those of an interrupted batch that still
    /// hold. The file is removed when the batch ends.
    pub fn resume(self, file: impl Into<PathBuf>) -> Self {
        Self { resume: Some(file.into()), ..self }
    }

    /// An entry that cannot be audited is no error: the report lists it, and cannot pass.
    pub fn run(&self) -> Result<Report> {
        self.run_then(Ok)
    }

    #[doc(hidden)]
    pub fn policies_by(
        mut self,
        pattern: &str,
        read: impl Fn(&str) -> Result<Policy> + Sync + 'a,
    ) -> Self {
        self.template.policies = Some((pattern.into(), Box::new(read)));
        self
    }

    #[doc(hidden)]
    pub fn sample(&self) -> &Target {
        &self.audit.target
    }

    /// The saved results stay unless `deliver` succeeds.
    #[doc(hidden)]
    pub fn run_then<T>(&self, deliver: impl FnOnce(Report) -> Result<T>) -> Result<T> {
        let Audit { settings, target, notify } = &self.audit;
        let threads = self.threads().map_err(|error| error.reworded(self.audit.redactor()))?;
        let saved = self.resume.as_deref().map(SavedResults::open).transpose()?;
        if let [first, ..] = self.repeats[..] {
            let count = self.repeats.len();
            notify(Notice::Warning(format!(
                "the list repeats entries, which are audited once: {count} in all, the first on line {first}"
            )));
        }
        notify(Notice::Entries(self.entries.len()));
        let fold = self.audit_all(threads, saved.as_ref());
        if settings.cancel.load(Ordering::Relaxed) {
            return Err(Error::from(LaunchError::Cancelled).with_hint(match saved {
                Some(_) => "the same command goes on from here",
                None => "with --resume FILE, a batch that is interrupted can go on",
            }));
        }
        let mut subject = Subject::default();
        subject.kind = target.kind().to_string();
        subject.arguments = target.shown_arguments(&redactor(target.arguments()));
        self.template.generalise(&self.entries[self.sample], &mut subject.arguments);
        let pattern = self.template.policies.as_ref().map(|(pattern, _)| pattern.as_str());
        let delivered =
            deliver(fold.finish(subject, pattern.unwrap_or(settings.policy.rules.name())))?;
        saved.into_iter().for_each(SavedResults::remove);
        Ok(delivered)
    }

    /// How many audits may run at a time. Refuses the options that no entry could take.
    fn threads(&self) -> Result<usize> {
        let Audit { settings, target, .. } = &self.audit;
        let options = &settings.options;
        if !options.fleet.is_unused() {
            return Err(Error::usage("--all-nodes and --node-selector are not for a batch")
                .with_hint("to audit a list of nodes, give `k8s` the argument `--node {}`"));
        }
        if target.far().is_none() && self.template.policies.is_none() {
            settings.planned(target, &drop)?;
        }
        // One sandbox's load or markers could be taken for another's limit or trace.
        let needs_quiet = options.test_limits || options.lifecycle;
        match self.jobs.map(NonZeroUsize::get) {
            Some(2..) if needs_quiet => Err(Error::usage(
                "--test-limits and --lifecycle take one sandbox at a time: leave out --jobs",
            )),
            Some(jobs) => Ok(jobs),
            None if needs_quiet => Ok(1),
            None if target.kind() == TargetKind::K8s => Ok(JOBS),
            None => Ok(available_parallelism().map_or(1, NonZeroUsize::get).min(JOBS)),
        }
    }

    fn audit_all(&self, threads: usize, saved: Option<&SavedResults>) -> FleetFold {
        let (Audit { settings, notify, .. }, template) = (&self.audit, &self.template);
        let (mut fold, mut said) = (FleetFold::of_batch(), BTreeSet::new());
        let mut say_once = |notice: Notice| {
            if said.insert(format!("{notice:?}")) {
                notify(notice);
            }
        };
        // Such an audit adds a bridge to the host, and an address that comes or goes during another
        // leaves that one in doubt. So those get a second turn, alone.
        let makes_networks =
            matches!(template.kind, TargetKind::Compose | TargetKind::DevContainer);
        let mut waiting = Vec::from_iter(&self.entries);
        for threads in [threads, 1] {
            let (entries, may_disturb) =
                (std::mem::take(&mut waiting), makes_networks && threads > 1);
            let work = |entry: &&'_ Entry, notify: &dyn Fn(Notice)| {
                (entry.line, template.audit(entry, settings, saved, notify))
            };
            parallel::run(&entries, threads, &settings.cancel, work, |news| match news {
                News::Notice(notice) => say_once(notice),
                News::Done((line, Outcome { name, report, origin })) => {
                    let verdict = report.as_ref().ok().map(|report| report.verdict);
                    let is_resumed = matches!(origin, Origin::Resumed);
                    if verdict.is_none() && settings.cancel.load(Ordering::Relaxed) {
                        return;
                    }
                    if may_disturb
                        && !is_resumed
                        && matches!(verdict, None | Some(Conclusion::Inconclusive))
                    {
                        return waiting.extend(entries.iter().find(|entry| entry.line == line));
                    }
                    if let (Some(saved), Origin::Audit(Some(key)), Ok(report)) =
                        (saved, origin, &report)
                        && let Err(error) = saved.add(key, report)
                    {
                        say_once(Notice::Warning(format!(
                            "--resume: a result could not be saved: {error}"
                        )));
                    }
                    fold.add(&name, report);
                    notify(Notice::Entry { name, verdict, is_resumed });
                }
            });
        }
        fold
    }
}
