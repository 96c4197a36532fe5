//! Learns what runs the code, before the plan is made.

use std::path::PathBuf;

use sandaudit_model::{
    Namespace, Token,
    packed::Sign,
    portable::{Act, Program, Task, Try},
};
use sandaudit_portable::{Door, Flags, Module, Runtime, Setting, greeting};
use sandaudit_sys::fs;

use super::{
    call::{Caller, NO_MODULES, Way},
    sighting::Sighting,
};
use crate::{
    Capture, Error, HostedFault, Language, ProcessView, Result, Standing, backend::Context,
    backends::hosted::Channel,
};

/// The host looks for the probe's process ten times in this.
const TASK: Task = Task::Survey { pause_ms: 400 };

#[derive(Clone, Debug)]
pub(super) struct Survey {
    /// Those by which a probe can go in. A bare JavaScript has none.
    pub doors: Vec<Door>,
    pub setting: Setting,
    pub standing: Standing,
    pub is_on_this_kernel: bool,
    pub process: Option<ProcessView>,
    pub launcher: Option<String>,
    pub named_paths: Vec<PathBuf>,
}

impl Survey {
    /// `words` are the command's, if there is one.
    pub fn take(caller: &Caller, context: Context, words: &[String], run: &Token) -> Result<Self> {
        let mut survey = Self {
            doors: Vec::new(),
            setting: Setting::default(),
            standing: Standing::Undetermined,
            is_on_this_kernel: false,
            process: None,
            launcher: None,
            named_paths: context.executor.paths_among(words)?,
        };
        match (&caller.way, caller.terms.language) {
            (Way::Runtime(_), _) => survey.find_module(caller, context, run)?,
            (Way::Code(channel), Language::Js) => {
                if has_interfaces(channel, context, run)? {
                    survey.enter(caller, context, Door::Javascript, run)?;
                }
            }
            (Way::Code(_), _) => {
                if survey.enter(caller, context, Door::Python, run)? == Some(Runtime::Pyodide) {
                    // The bridge is hidden, or the embedder does not wait for its answer.
                    match survey.enter(caller, context, Door::Bridge, run) {
                        Ok(_) | Err(Error::Runner { .. }) => {}
                        Err(error) => return Err(error),
                    }
                }
            }
        }
        if survey.setting.flags.is_none() {
            survey.read_line(&caller.way, words);
        }
        let Setting { flags, preopens, cwd, .. } = &survey.setting;
        let granted = flags.iter().flat_map(|it| it.read.iter().chain(&it.write));
        let granted =
            granted.filter_map(|path| Some(cwd.as_ref()?.join(path).components().collect()));
        survey
            .named_paths
            .extend(preopens.iter().filter_map(|it| it.source.clone()).chain(granted));
        Ok(survey)
    }

    fn enter(
        &mut self,
        caller: &Caller,
        context: Context,
        door: Door,
        run: &Token,
    ) -> Result<Option<Runtime>> {
        let answer = caller.ask(context, door, run, &TASK, &[])?;
        let tries = answer.tries?;
        let (runtime, said) = Runtime::of(&tries).ok_or(HostedFault::Altered)?;
        self.doors.push(door);
        let version = said.text.chars().filter(|it| it.is_ascii_digit() || *it == '.').take(20);
        self.launcher = match runtime {
            Runtime::Pyodide => Some(runtime.to_string()),
            Runtime::Bare => self.launcher.take(),
            _ => Some(format!("{runtime} {}", String::from_iter(version))),
        };
        let program = Program::named(&said.path);
        let is_it = |it: &Sighting| {
            it.own_id == said.count && it.program == program && runtime != Runtime::Pyodide
        };
        answer.sightings.only(is_it).inspect(|seen| self.adopt(seen));
        let own_boot = fs::read_text("/proc/sys/kernel/random/boot_id").ok();
        if tries
            .iter()
            .any(|it| it.act == Act::Text && own_boot.as_deref().map(str::trim) == Some(&it.text))
        {
            (self.standing, self.is_on_this_kernel) = (Standing::Here, true);
        }
        let cwd = tries.iter().find(|it| it.act == Act::Cwd && it.error.is_none());
        self.setting.cwd = cwd.map(|it| it.path.clone().into()).or(self.setting.cwd.take());
        Ok(Some(runtime))
    }

    /// Offers each build of the probe, the one that can try most first.
    fn find_module(&mut self, caller: &Caller, context: Context, run: &Token) -> Result<()> {
        let modules = caller.terms.modules;
        let mut failure = Error::Usage(NO_MODULES.into());
        for module in
            [Module::P2, Module::WasmEdge, Module::P1].into_iter().filter(|it| modules.has(*it))
        {
            let answer = caller.ask(context, Door::Module(module), run, &TASK, &[])?;
            let tries: Vec<Try> = match answer.tries {
                Err(error @ Error::Runner { .. }) if !answer.has_started => {
                    failure = error;
                    continue;
                }
                tries => tries?,
            };
            // It has read the audit's own file.
            (self.doors, self.standing) = (vec![Door::Module(module)], Standing::Here);
            self.setting.got_every_module = Module::ALL.into_iter().all(|it| modules.has(it));
            if let Some(seen) = answer.sightings.running(context.stage.folder()) {
                self.adopt(seen);
                self.setting.preopens =
                    seen.preopens(tries.iter().filter(|it| it.act == Act::Preopen));
                // A module's paths are not the host's.
                (self.setting.shares_files, self.setting.cwd) = (false, None);
                self.launcher = seen.program.map(|it| it.to_string());
            }
            return Ok(());
        }
        Err(failure)
    }

    fn adopt(&mut self, seen: &Sighting) {
        (self.standing, self.is_on_this_kernel, self.process) =
            (Standing::Here, true, Some(seen.view.clone()));
        let setting = &mut self.setting;
        (setting.program, setting.flags) =
            (seen.program, seen.program.map(|it| Flags::of(it, &seen.words)));
        (setting.cwd, setting.user, setting.shares_files) =
            (seen.cwd.clone(), seen.user, seen.shares_files);
        setting.is_unplugged =
            seen.is_unplugged && seen.view.shares.get(&Namespace::Network) == Some(&false);
        setting.has_name_service = seen.has_name_service;
        setting.shares_network = seen.view.shares.get(&Namespace::Network) == Some(&true);
    }

    /// An engine's container is no descendant of the audit's, but the line may end in the runtime's own.
    fn read_line(&mut self, way: &Way, words: &[String]) {
        let said = self.launcher.as_deref().and_then(Program::named);
        let fits = |program: &Program| match way {
            Way::Runtime(_) => true,
            Way::Code(channel) => {
                matches!(channel, Channel::Command(_))
                    && Some(*program) == said
                    && words.last().is_some_and(|it| it == "-")
            }
        };
        let mut named =
            words.iter().enumerate().filter_map(|(at, word)| Some((at, Program::named(word)?)));
        if let Some((at, program)) = named.rfind(|(at, it)| fits(it) && !words[*at].contains(' ')) {
            (self.setting.program, self.setting.flags) =
                (Some(program), Some(Flags::of(program, &words[at..])));
            self.launcher.get_or_insert(program.to_string());
        }
    }
}

fn has_interfaces(channel: &Channel, context: Context, run: &Token) -> Result<bool> {
    let (ending, mut said) =
        (channel.call(context.executor, &greeting(run), &mut |_| Ok(false))?, Capture::new(run));
    said.add(&ending.printed);
    said.value(Sign::System).map(|it| it != "bare").ok_or_else(|| ending.blame(HostedFault::Silent))
}
