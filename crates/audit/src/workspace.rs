//! What all the launches of one audit share on the host.

use std::time::Instant;

use sandaudit_launch::{Launch, Prepared, Programs, Result, Stage, process::executor::Executor};
use sandaudit_model::{Step, Token, secrets::Redactor};
use sandaudit_witness::fresh_token;

use crate::{Audit, Event, Target};

pub(crate) struct Workspace<'a> {
    audit: &'a Audit<'a>,
    pub stage: Stage,
    pub redactor: Redactor,
    /// What the host sends to a probe that listens.
    pub token: Token,
    pub on_leftover: Box<dyn Fn(&str) + 'a>,
    on_step: Box<dyn Fn(Step) + 'a>,
}

impl<'a> Workspace<'a> {
    /// `probes` are staged, the first as the file to run. `words` will be run in the sandbox.
    pub fn new(audit: &'a Audit, probes: &[&[u8]], words: &[String]) -> Result<Self> {
        let (redactor, selected) = (audit.redactor(words), audit.selected());
        // `TMPDIR` may be on a file system that does not answer.
        Executor::new(&redactor, audit.timeout, &audit.cancel)
            .canonicalize(&std::env::temp_dir())?;
        let (probe, others) =
            probes.split_first().map(|(first, rest)| (*first, rest)).unwrap_or_default();
        Ok(Self {
            audit,
            stage: Stage::new(probe)?.with_other_probes(others),
            redactor,
            token: fresh_token(),
            on_leftover: Box::new(|name| (audit.on_event)(Event::Leftover(name))),
            on_step: Box::new(move |step| match step {
                Step::Check(id) if selected.contains(&id) => (audit.on_event)(Event::Check(id)),
                _ => {}
            }),
        })
    }

    /// With the audit's timeout from now.
    pub fn launch<'b>(&'b self, target: &'b Target) -> Launch<'b> {
        Launch {
            target,
            stage: &self.stage,
            redactor: &self.redactor,
            timeout: self.audit.timeout,
            deadline: Instant::now() + self.audit.timeout,
            cancel: &self.audit.cancel,
            on_step: &self.on_step,
            on_leftover: &self.on_leftover,
            greeting: &self.token,
        }
    }

    pub fn prepare<'b>(&'b self, target: &'b Target) -> Result<Prepared<'b>> {
        let programs = Programs { probes: &self.audit.probes(), unpackers: self.audit.unpackers };
        let announcements = self.launch(target).announcements()?;
        announcements.iter().for_each(|text| (self.audit.on_event)(Event::Ignored(text)));
        self.launch(target).prepare(programs, &fresh_token())
    }
}
