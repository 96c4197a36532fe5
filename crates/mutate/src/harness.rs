//! Runs cases in one lab.

use std::collections::BTreeSet;
use std::fs;
use std::sync::{Mutex, mpsc};
use std::thread;

use anyhow::{Context, Result, ensure};
use sandaudit_lab::{Kind, Lab, Setup, tools};

use crate::judge::{Evidence, judge};
use crate::script::Script;
use crate::shrink::shrink;
use crate::{Case, Judgement, Outcome, runtime};

const WORKERS: usize = 2;

pub struct Harness {
    lab: Lab,
    flags: Vec<String>,
}

impl Harness {
    /// Starts a lab for these cases, and checks that each sandbox that they use passes with nothing
    /// planted. Every audit gets `flags`.
    pub fn start(cases: &[Case], flags: &[String]) -> Result<Self> {
        // The witness is the resolver that the proxies ask. No audit is told of it.
        let mut lab = Lab::start_with(Kind::Debian, Setup::Full)?;
        // Shrinking may turn any sandbox into its BusyBox form.
        let forms =
            |case: &Case| [false, case.has_debian].map(|it| (case.runtime, it, case.configuration));
        let mut controls = Vec::new();
        for (runtime, has_debian, configuration) in
            BTreeSet::from_iter(cases.iter().flat_map(forms))
        {
            if let Some(engine) = runtime.engine() {
                lab.load_image(engine, runtime::image(has_debian))?;
            }
            controls.push(Case { configuration, ..Case::control(runtime, has_debian) });
        }
        let harness = Self { lab, flags: flags.into() };
        let mut faults = String::new();
        harness.run(&controls, |index, Judgement { outcome, reason, .. }| {
            let control = &controls[index];
            if outcome != Outcome::Right {
                let image = runtime::image(control.has_debian);
                faults += &format!("\n{control}, with {image}: {outcome}: {reason}");
            }
        });
        ensure!(faults.is_empty(), "a sandbox with nothing planted in it did not pass{faults}");
        Ok(harness)
    }

    /// Runs the cases side by side, and calls `judged` with each one's index as it ends.
    pub fn run(&self, cases: &[Case], mut judged: impl FnMut(usize, Judgement)) {
        let queue = Mutex::new(cases.iter().enumerate());
        let next = &|| queue.lock().ok()?.next();
        let (sender, receiver) = mpsc::channel();
        thread::scope(|scope| {
            for (worker, sender) in vec![sender; WORKERS].into_iter().enumerate() {
                scope.spawn(move || {
                    std::iter::from_fn(next).try_for_each(|(index, case)| {
                        sender.send((index, self.judge(case, worker)))
                    })
                });
            }
            receiver.into_iter().for_each(|(index, judgement)| judged(index, judgement));
        });
    }

    /// Finds a small case with the same truth and outcome.
    pub fn shrink(&self, case: &Case, failure: &Judgement) -> Case {
        shrink(case.clone(), |simpler| {
            let judgement = self.judge(simpler, 0);
            (judgement.truth, judgement.outcome) == (failure.truth, failure.outcome)
        })
    }

    /// The case as a script for `cargo xtask lab`.
    pub fn script(&self, case: &Case) -> String {
        Script::new(case, 0, &self.flags).text
    }

    fn judge(&self, case: &Case, worker: usize) -> Judgement {
        let script = Script::new(case, worker, &self.flags);
        match self.gather(&script, worker) {
            Ok(evidence) => judge(&script.plant, case.grant.is_some(), &evidence),
            Err(error) => {
                Judgement { truth: None, outcome: Outcome::Error, reason: format!("{error:#}") }
            }
        }
    }

    fn gather(&self, script: &Script, worker: usize) -> Result<Evidence> {
        // In a file, since the audit reads command lines, and the script holds the secret.
        let file = format!("/root/case{worker}.sh");
        fs::write(self.lab.path(&file), &script.text).context("could not write the script")?;
        tools::run("run the case", self.lab.command("bash").arg(file))?;
        let read = |name: &str| {
            let bytes = fs::read(self.lab.path(&script.results).join(name));
            let bytes = bytes.with_context(|| format!("could not read out/{name}"))?;
            anyhow::Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        Ok(Evidence {
            status: read("status")?.trim().parse()?,
            is_open: read("truth")?.trim() == "open",
            printed: read("printed")?,
            // An audit that could not run writes none.
            report: read("report.json").unwrap_or_default(),
            woken: read("woken-by-audit")?,
        })
    }
}
