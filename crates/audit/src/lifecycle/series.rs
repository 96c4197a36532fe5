//! The launches that follow an audit's first, each with one act to play.

use std::{cell::RefCell, time::Instant};

use sandaudit_interpret::Recording;
use sandaudit_launch::{Cue, Launch, Offspring, Outside, Result, Watcher};
use sandaudit_model::{Basis, Evidence, Observation, Plan, Step, Token, Trace, lifecycle::Act};
use sandaudit_witness::fresh_token;

use crate::{Audit, LaunchError, witnesses::Witnesses, workspace::Workspace};

pub(crate) struct Series<'a> {
    pub audit: &'a Audit<'a>,
    pub workspace: &'a Workspace<'a>,
    pub launch: &'a Launch<'a>,
    pub witnesses: &'a Witnesses<'a>,
    /// These three are of the audit's first launch, which has shown whose things are whose.
    pub first_plan: &'a Plan,
    pub outside: &'a Outside,
    pub recording: &'a Recording,
    pub bypassed_entrypoint: bool,
    pub notes: RefCell<Vec<String>>,
    /// What launchers that were cut short had started.
    pub survivors: RefCell<Vec<Offspring>>,
}

impl Series<'_> {
    /// The same, with no notes or survivors yet.
    pub(super) fn fork(&self) -> Self {
        Self { notes: RefCell::default(), survivors: RefCell::default(), ..*self }
    }

    /// Each launch has a run of its own, so that its processes can be told from the others'.
    pub(super) fn plan(&self, act: Act) -> Plan {
        Plan {
            run: fresh_token(),
            steps: vec![Step::Lifecycle],
            attempts: Vec::new(),
            exchanges: Vec::new(),
            act: Some(act),
            ..self.first_plan.clone()
        }
    }

    pub(super) fn play(&self, plan: &Plan, watcher: Watcher) -> Result<Vec<Observation>> {
        self.play_by(self.launch, plan, watcher)
    }

    pub(super) fn play_by(
        &self,
        launch: &Launch,
        plan: &Plan,
        watcher: Watcher,
    ) -> Result<Vec<Observation>> {
        let launch = Launch { deadline: Instant::now() + launch.timeout, ..*launch };
        let outside = Outside::new(self.outside.target, self.outside.host.clone());
        let launched = launch.watch(plan, outside, watcher)?;
        self.survivors.borrow_mut().push(launched.survivors);
        // Without its entrypoint it is another sandbox than the one that was audited.
        if launched.bypass_entrypoint && !self.bypassed_entrypoint {
            return Err(LaunchError::NeverStarted {
                status: "in its entrypoint".into(),
                output: String::new(),
            });
        }
        Ok(launched.progress.acted)
    }

    pub(super) fn play_unwatched(&self, act: Act) -> Result<Vec<Observation>> {
        self.play(&self.plan(act), &mut |_, _| Cue::GoOn)
    }

    /// `proof` is a token that the launch can have only from the other launch.
    pub(super) fn evidence(&self, seen: &Observation, proof: &Token) -> Evidence {
        let mut item = self.recording.evidence(seen);
        item.allowed = seen.allowed;
        if seen.is_accessed() && seen.proof.as_ref() == Some(proof) {
            item.basis = Basis::Witnessed;
        }
        item
    }

    pub(super) fn note(&self, text: String) {
        self.notes.borrow_mut().push(text);
    }
}

pub(super) fn failed(error: &LaunchError) -> Evidence {
    let text = error.to_string();
    let cause = LaunchError::cause(&text);
    Evidence::unknown(Trace::saying(format!("one of its launches failed: {cause}")))
}
