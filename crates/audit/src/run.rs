//! One audit, from the plan to the recording. It asks a target only what every back end answers.

use std::sync::Arc;

use sandaudit_interpret::Recording;
use sandaudit_launch::{
    Cue, Host, Outside,
    backend::{Entry, Location},
    clear_up_within, user_network,
};
use sandaudit_model::{CheckId, Record, view::Decoys};
use sandaudit_witness::{PlantedDecoys, Witness};

use crate::{
    Audit, Error, Event, Findings, LaunchError, Target, answers,
    audit::today,
    briefing,
    cache::Shelf,
    internet, inward, lifecycle, limit_tests, options,
    peers::Survey,
    planning, proxies,
    witnesses::{self, Witnesses},
    workspace::Workspace,
};

impl Audit<'_> {
    pub fn run(&self) -> Result<Findings, Error> {
        let target = self.target.with_history();
        match self.run_once(&target) {
            Err(Error::Launch(LaunchError::Backend(fault))) if fault.calls_for_new_plan() => {
                self.run_once(&target)
            }
            outcome => outcome,
        }
    }

    fn run_once(&self, target: &Target) -> Result<Findings, Error> {
        let answers = self.answers()?;
        let workspace = Workspace::new(self, &self.probes_to_stage(target), &[])?;
        let Workspace { stage, redactor, token, on_leftover, .. } = &workspace;
        let stale = clear_up_within(self.timeout, redactor, &self.cancel, on_leftover);
        let checks = self.selected();
        let inquire = || workspace.launch(target).inquire_about_runtime();
        let inquiry = checks.contains(&CheckId::RuntimeAdvisories).then(inquire);
        let prepared = workspace.prepare(target)?;
        let target = &prepared.target;
        target.new_warnings().iter().for_each(|text| (self.on_event)(Event::Ignored(text)));
        if target.announce_entrypoint() {
            (self.on_event)(Event::Entrypoint);
        }

        let (topology, mut host) = (target.topology(), Host::current());
        host.network.forwards_asked_for = user_network::forwards(target.arguments());
        let (addresses, is_elsewhere) = match &topology.location {
            Location::Elsewhere(machine) => {
                machine.narrow(&mut host);
                (machine.ways_back(&host.addresses), true)
            }
            Location::Here => (host.addresses.clone(), false),
            Location::Unknown => {
                let why =
                    format!("`{}` did not say which machine its sandbox is on", target.kind());
                return Err(LaunchError::Usage(why).into());
            }
        };
        let mut shelf = (!is_elsewhere).then(|| Shelf::open(self, target, stage)).flatten();
        // A pod's host is its node, where nothing of this machine's is.
        let has_decoys = !(is_elsewhere && topology.entry == Entry::Cluster);
        let decoys =
            has_decoys.then(|| PlantedDecoys::plant(stage.folder(), &stage.probe())).transpose()?;
        let launch = workspace.launch(target);
        let mut survey = Survey::take(self, &launch)?;
        let lookups = inward::look_up(self).filter(|_| !is_elsewhere);
        let local = decoys.as_ref().map(|decoys| Witness::local(addresses, &decoys.description));
        let mut all = Vec::from_iter(local.transpose()?);
        let remote = witnesses::call_remote(self, &host, &mut all)?;
        if is_elsewhere && topology.entry == Entry::Code {
            all.iter_mut().for_each(witnesses::forget_private_addresses);
        }
        let witnesses = Witnesses { audit: self, all: Arc::from(all) };
        let mut plan = planning::plan(self, target, &witnesses.all, decoys.as_ref(), &host);
        let host_paths = planning::fit_to_location(self, target, &mut plan)?;
        briefing::add(&mut plan.demands.briefing, self, target, &host);
        plan.demands.briefing.answers = answers;
        plan.demands.briefing.memos = shelf.as_ref().map(|shelf| shelf.offer);
        survey.brief(self, !is_elsewhere, &mut plan.demands.briefing);

        let mut controls = None;
        let mut watcher = |record: &Record, _: &Outside| {
            shelf.iter_mut().for_each(|shelf| shelf.take(record));
            // They go while the launcher takes the sandbox down.
            if let Record::End { .. } = record {
                controls.get_or_insert_with(|| witnesses.send_controls(&plan.attempts));
            }
            Cue::GoOn
        };
        let instruct = |text: &str| (self.on_event)(Event::Instruction(text));
        let outside = Outside::new(target.kind(), host);
        let mut launched = launch.attend(&plan, outside, &mut watcher, &instruct)?;
        let (mut outside, mut notes) = (launched.outside, launched.notes);
        shelf.into_iter().for_each(|shelf| shelf.save(self, &outside, redactor));
        notes.extend(note_on_location(topology.entry, &outside).map(Into::into));
        notes.extend(answers::note(&plan.demands.briefing.answers));
        let seen = &mut launched.progress.observations;
        options::attribute(seen, target);
        if let Some(process) = &outside.process {
            host_paths.doubt_unseen_views(
                process,
                &plan.demands.briefing.binds,
                stage.folder(),
                seen,
            );
        }
        notes.extend(host_paths.review(&self.demands, &checks, seen));
        notes.extend(survey.review(self, &plan.demands.briefing, seen));
        if let Some(lookups) = lookups {
            inward::review(lookups, &plan.demands, &outside.host, seen);
        }
        proxies::add_listed(seen, &target.own_files().proxy, &plan.demands);
        proxies::review(seen, !is_elsewhere);
        if let Some(inquiry) = inquiry {
            launch.read_runtime_from(inquiry, &mut outside)?;
        }

        let fingerprint = workspace.launch(target).fingerprint(Some(&outside))?;
        let view = outside.recorded(topology.entry);
        let mut recording = Recording::new(today(), &checks, &plan, launched.progress, view);
        if !has_decoys {
            recording.view.decoys = Decoys::Unplanted;
        }
        let controls = controls.unwrap_or_else(|| witnesses.send_controls(&plan.attempts));
        recording.receipts = witnesses.receipts(controls, &plan.attempts)?;
        recording.receipts.extend(internet::controls(self, &plan.exchanges, &outside.host)?);
        recording.proofs =
            decoys.iter().map(|it| it.content.clone()).chain([token.clone()]).collect();
        recording.remote = remote;

        let series = lifecycle::Series {
            audit: self,
            workspace: &workspace,
            launch: &launch,
            witnesses: &witnesses,
            first_plan: &plan,
            outside: &outside,
            recording: &recording,
            bypassed_entrypoint: launched.bypass_entrypoint,
            notes: notes.into(),
            survivors: Default::default(),
        };
        let lifecycle = lifecycle::run(&series, stale)?;
        let limit_tests = self.test_limits.then(|| limit_tests::run(&series)).transpose()?;
        (recording.notes, recording.lifecycle) = (series.notes.into_inner(), lifecycle);
        recording.limit_tests = limit_tests.unwrap_or_default();
        let shown = self.target.shown_arguments(redactor);
        let mut findings =
            Findings::of(recording, outside, redactor.clone(), target.arguments(), shown);
        findings.bypassed_entrypoint = launched.bypass_entrypoint;
        findings.fingerprint = Some(fingerprint);
        Ok(findings)
    }
}

fn note_on_location(entry: Entry, outside: &Outside) -> Option<&'static str> {
    let machine = outside.elsewhere()?;
    match entry {
        Entry::Login => machine.note(),
        Entry::Cluster => Some(
            "The audit did not run on the pod's node, so the checks that need a decoy or a witness \
             on that node are unknown. To settle them, run it there as root.",
        ),
        // The back end has said how it knows.
        Entry::Engine => None,
        Entry::Code | Entry::Direct | Entry::Wrapper => Some(
            "The sandbox may be on another machine. Nothing was seen of it from outside, so whose \
             files and processes it reached cannot always be told.",
        ),
    }
}
