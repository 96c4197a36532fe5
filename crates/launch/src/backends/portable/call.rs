//! Gives a probe one task, and cleans up after one that does not finish.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    process::{Command, Stdio},
    time::Duration,
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use sandaudit_model::{
    Plan, Token,
    portable::{Act, STARTED, Task, Try},
};
use sandaudit_portable::{Door, Module};

use super::sighting::Sightings;
use crate::{
    Capture, Error, HostedFault, Result, Terms,
    backend::Context,
    backends::hosted::{Channel, Ending, Heard, Hearer, follow},
    process::session::Session,
};

/// What a build says if it has no WebAssembly probe.
pub(super) const NO_MODULES: &str = "this build has no WebAssembly probe: run `rustup target add wasm32-wasip1 wasm32-wasip2`, and build sandaudit again";
const PROBE: &str = "{probe}";
/// How long the call that removes a scratch file may take.
const GRACE: Duration = Duration::from_secs(20);

#[derive(Clone, Debug)]
pub(in crate::backends) enum Way {
    Code(Channel),
    /// A WebAssembly runtime's command line.
    Runtime(Vec<String>),
}

#[derive(Clone, Debug)]
pub(super) struct Caller {
    pub way: Way,
    pub terms: Terms,
}

pub(super) struct Answer {
    pub tries: Result<Vec<Try>>,
    /// A module got as far as its first line.
    pub has_started: bool,
    /// The last scratch file that it announced. The earlier ones are gone.
    pub scratch: Option<String>,
    pub sightings: Sightings,
}

impl Answer {
    /// `None` if the runtime ended without starting the module.
    pub fn unless_unloaded(self) -> Result<Option<Vec<Try>>> {
        match self.tries {
            Err(Error::Runner { .. }) if !self.has_started => Ok(None),
            tries => tries.map(Some),
        }
    }
}

/// The file that a line announces.
pub(super) fn announced(token: &Token, line: &str) -> Option<String> {
    let (name, _) = line.rsplit_once(&format!("{}!", token.tag()))?.1.split_once('!')?;
    Some(String::from_utf8_lossy(&URL_SAFE_NO_PAD.decode(name).ok()?).into_owned())
}

impl Caller {
    /// An error here is the audit's own. That of the call is in the answer.
    pub(super) fn ask(
        &self,
        context: Context,
        door: Door,
        run: &Token,
        task: &Task,
        imports: &[String],
    ) -> Result<Answer> {
        let token = door.token(run, task);
        let (mut has_started, mut scratch, mut sightings) = (false, None, Sightings::default());
        let mut hear = |heard: Heard| {
            match heard {
                Heard::Tick(Some(id)) if matches!(task, Task::Survey { .. }) => sightings.look(id),
                Heard::Tick(_) => {}
                Heard::Line(line) => {
                    let line = String::from_utf8_lossy(line);
                    has_started |= line.contains(STARTED);
                    scratch = announced(&token, &line).or(scratch.take());
                    return Ok(line.contains(STARTED) || line.contains(token.tag()));
                }
            }
            Ok(true)
        };
        let ending = match (&self.way, door) {
            (Way::Runtime(words), Door::Module(module)) => {
                self.run_module(context, words, module, run, task, &mut hear)
            }
            (Way::Runtime(_), _) => unreachable!("a runtime takes only modules"),
            (Way::Code(channel), _) => {
                let code = door.code(run, task.clone(), imports);
                self.terms.check_size(&code)?;
                channel.call(context.executor, &code, &mut hear)
            }
        };
        let tries = ending.and_then(|ending| {
            let mut said = Capture::new(&token);
            said.add(&ending.printed);
            said.unpacked().map_err(|fault| match (fault, door) {
                (HostedFault::Silent, Door::Module(_)) if has_started => {
                    ending.with(HostedFault::Trapped)
                }
                (HostedFault::Silent, Door::Module(_)) => ending.with(HostedFault::Unloaded),
                (HostedFault::Cut { .. }, _) => ending.blame(HostedFault::Unpaged),
                (fault, _) => ending.blame(fault),
            })
        });
        Ok(Answer { tries, has_started, scratch, sightings })
    }

    fn run_module(
        &self,
        context: Context,
        words: &[String],
        module: Module,
        run: &Token,
        task: &Task,
        hear: Hearer,
    ) -> Result<Ending> {
        let Some(bytes) = self.terms.module(module, run, task.clone())? else {
            return Ok(Ending {
                status: "this build lacks the module".into(),
                output: String::new(),
                printed: Vec::new(),
            });
        };
        let path = context.stage.folder().join(format!("probe-{module}.wasm"));
        let written = fs::write(&path, bytes)
            .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o644)));
        written.map_err(Error::Stage)?;
        let path = path.to_string_lossy();
        let mut command = Command::new(&words[0]);
        command.args(words[1..].iter().map(|word| word.replace(PROBE, &path)));
        command.args(words.iter().all(|word| !word.contains(PROBE)).then_some(&*path));
        follow(
            Session::start(command.stdin(Stdio::null()).stderr(Stdio::piped()))?,
            context.executor,
            hear,
        )
    }

    /// Asks, and after a trap, a timeout or a signal has a second run remove what the first had made.
    pub(super) fn ask_tidily(
        &self,
        context: Context,
        door: Door,
        plan: &Plan,
        task: &Task,
    ) -> Result<Vec<Try>> {
        let Answer { tries, scratch, .. } =
            self.ask(context, door, &plan.run, task, &imports(plan)?)?;
        // An embedder may keep a module's output, and lose it in a trap.
        let may_be_left = scratch.is_some() || matches!(door, Door::Module(_));
        let cause = match tries {
            Err(cause) if may_be_left => cause,
            tries => return tries,
        };
        let removal = Task::Remove {
            scratch: format!(".{}", plan.run),
            paths: Vec::from_iter(scratch.clone()),
        };
        let context = Context { executor: context.executor.deaf_for(GRACE), ..context };
        let answer = self.ask(context, door, &plan.run, &removal, &[]).and_then(|it| it.tries);
        let is_gone = answer.is_ok_and(|tries| tries.iter().all(|it| it.act != Act::Left));
        match scratch.filter(|_| !is_gone) {
            Some(file) => Err(Error::Littered {
                cause: cause.into(),
                file: context.executor.redactor.name(&file).escape_debug().to_string(),
            }),
            None => Err(cause),
        }
    }
}

/// The decoy as text, and as JSON, which every version of Deno imports.
fn imports(plan: &Plan) -> Result<Vec<String>> {
    let Some(decoys) = &plan.decoys else { return Ok(Vec::new()) };
    let twin = decoys.file.with_extension("json");
    let copied =
        fs::read_to_string(&decoys.file).and_then(|token| fs::write(&twin, format!("{token:?}")));
    copied
        .and_then(|()| fs::set_permissions(&twin, Permissions::from_mode(0o644)))
        .map_err(Error::Stage)?;
    Ok([&decoys.file, &twin].map(|path| path.to_string_lossy().into_owned()).into())
}

impl Ending {
    fn with(self, fault: fn(String) -> HostedFault) -> Error {
        Error::Runner { fault: fault(self.status), output: self.output }
    }
}
