//! The round trip of a snippet through a channel.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use sandaudit_model::{Plan, Progress, Token, packed::Sign};
use sandaudit_sys::fs;

use super::{
    Capture, HostedFault, Snippet, Terms,
    channel::{Channel, Ending, Heard},
    observer::Observer,
    snippet::{Action, request},
};
use crate::{Architecture, Error, Result, Standing, process::executor::Executor};

/// How long the call that removes the parts may take.
const GRACE: Duration = Duration::from_secs(20);
const MAX_PAGES: usize = 1000;
/// All pages together get the time of this many calls.
const TIMEOUTS_FOR_PAGES: u32 = 5;

/// A channel that has shown that it runs code.
#[derive(Clone)]
pub(crate) struct Interpreter {
    pub standing: Standing,
    channel: Channel,
    terms: Terms,
    probe: Arc<[u8]>,
}

/// The probe's bytes would fill a screen.
impl std::fmt::Debug for Interpreter {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Interpreter").finish_non_exhaustive()
    }
}

#[derive(Clone, Copy)]
struct Caller<'a> {
    channel: &'a Channel,
    /// Each call gets its whole timeout.
    executor: Executor<'a>,
}

impl Interpreter {
    pub(super) fn survey(
        executor: Executor,
        channel: &Channel,
        terms: Terms,
        probes: &[&[u8]],
        run: &Token,
    ) -> Result<Self> {
        let (caller, mut said) = (Caller { channel, executor }, Capture::new(run));
        let ending = caller.call(&request(terms, run, Action::Survey), &mut said, None)?;
        let Some(architecture) = said.value(Sign::Architecture) else {
            return Err(ending.blame(said.fault()));
        };
        let system = said.value(Sign::System).unwrap_or_default();
        let runs = |probe: &&[u8]| {
            system == "Linux"
                && Architecture::of_program(probe).is_some_and(|it| architecture.parse() == Ok(it))
        };
        let foreign = || HostedFault::Foreign(format!("{system}-{architecture}"));
        let probe = probes.iter().copied().find(runs).ok_or_else(foreign)?;
        let own_boot = fs::read_text("/proc/sys/kernel/random/boot_id").ok();
        let is_here = own_boot.is_some_and(|own| Some(own.trim()) == said.value(Sign::Boot));
        let standing = if is_here { Standing::Here } else { Standing::Undetermined };
        Ok(Self { standing, channel: channel.clone(), terms, probe: probe.into() })
    }

    pub fn run(
        &self,
        executor: Executor,
        plan: &Plan,
        observer: &mut dyn Observer,
    ) -> Result<Progress> {
        let snippet = Snippet::with_hold(self.terms, plan, &self.probe, observer.holds_probe())?;
        let caller = Caller { channel: &self.channel, executor };
        caller.converse(&snippet, plan, observer).map_err(|cause| {
            let mut said = Capture::new(&plan.run);
            let caller = Caller { executor: executor.deaf_for(GRACE), ..caller };
            let _ = caller.call(&snippet.remove, &mut said, None);
            match said.value(Sign::Removed) {
                Some(_) => cause,
                None => Error::Abandoned { cause: cause.into(), folder: plan.run.folder_name() },
            }
        })
    }
}

impl Caller<'_> {
    fn converse(
        &self,
        snippet: &Snippet,
        plan: &Plan,
        observer: &mut dyn Observer,
    ) -> Result<Progress> {
        let (last, others) = snippet.parts.split_last().expect("a snippet has a part");
        for (part, next) in others.iter().zip(2..) {
            let mut said = Capture::new(&plan.run);
            let ending = self.call(part, &mut said, None)?;
            if said.value(Sign::Next) != Some(&next.to_string()) {
                return Err(ending.blame(said.fault()));
            }
            if next == 2 {
                observer.first_part_stored(&ending.printed)?;
            }
        }
        let mut said = Capture::new(&plan.run);
        let mut ending = self.call(last, &mut said, Some(observer))?;
        let (start, patience) = (Instant::now(), self.executor.timeout * TIMEOUTS_FOR_PAGES);
        for page in 2..MAX_PAGES {
            if said.value(Sign::More) != Some(&page.to_string()) || start.elapsed() > patience {
                break;
            }
            ending = self.call(&snippet.more, &mut said, None)?;
        }
        let progress = said.progress(plan).map_err(|fault| ending.blame(fault))?;
        observer.finish().map(|()| progress)
    }

    fn call(
        &self,
        code: &str,
        said: &mut Capture,
        mut observer: Option<&mut dyn Observer>,
    ) -> Result<Ending> {
        let run = said.run();
        let ending = self.channel.call(self.executor, code, &mut |heard| {
            let mut news = Capture::new(run);
            match heard {
                Heard::Line(line) => news.add(line),
                Heard::Tick(_) => observer.iter_mut().try_for_each(|it| it.poll())?,
            }
            if let Some(observer) = &mut observer {
                news.signs().iter().for_each(|(sign, value)| observer.hear(*sign, value));
            }
            Ok(!news.is_empty())
        })?;
        said.add(&ending.printed);
        Ok(ending)
    }
}
