//! The ways to hand the probe to a command on this machine, each tried when the last has failed.

use std::{
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    process::Command,
    sync::{Mutex, MutexGuard, PoisonError},
};

use sandaudit_model::{Token, carried};
use tempfile::TempPath;

use super::session::Session;
use crate::{
    Error, Launched, Offspring, Result, Stage,
    backend::{Instance, NoStart, Start, Started},
    stage,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    /// The staged file's path, with the plan as its argument.
    Staged,
    /// The path of a copy that carries the plan, for a command that limits an argument's length.
    Carried,
    /// That copy as standard input, for a sandbox that hides the directory.
    Input,
    /// The same as standard error, which leaves the caller's input to be audited.
    Errors,
}

#[derive(Debug)]
pub(crate) struct Routes {
    order: &'static [Route],
    progress: Mutex<Progress>,
}

#[derive(Debug, Default)]
struct Progress {
    at: usize,
    has_worked: bool,
    /// The exit status and the output of the first try, which say the most.
    first_failure: Option<(String, String)>,
}

impl Routes {
    pub fn new(order: &'static [Route]) -> Self {
        Self { order, progress: Mutex::default() }
    }

    /// `command` is given the probe's path and its argument, and `spawn` starts it.
    pub fn start<'a>(
        &'a self,
        start: &Start<'a>,
        command: impl FnOnce(&str, &str) -> Command,
        spawn: fn(&mut Command) -> Result<Session>,
    ) -> Result<Started<'a>> {
        let (stage, route) = (start.context.stage, self.order[self.progress().at]);
        let copy = (route != Route::Staged).then(|| carrier(start)).transpose();
        let copy = copy.map_err(Error::Stage)?;
        let path = copy.as_ref().map_or_else(|| stage.probe(), |copy| copy.to_path_buf());
        let argument = match stage::stamp_of(&path).filter(|_| copy.is_some()) {
            Some(stamp) => carried::argument(&start.plan.run, stamp),
            None => start.argument(),
        };
        let open = || File::open(&path).map_err(Error::Stage);
        let mut command = match route {
            Route::Staged | Route::Carried => command(&path.to_string_lossy(), &argument),
            Route::Input => command("/proc/self/fd/0", &argument),
            Route::Errors => command("/proc/self/fd/2", &argument),
        };
        match route {
            Route::Staged | Route::Carried => &mut command,
            Route::Input => command.stdin(open()?),
            Route::Errors => command.stderr(open()?),
        };
        let (session, redactor) = (spawn(&mut command)?, start.context.executor.redactor);
        Ok(Started::running(session, Wrapped { routes: self, stage, copy, argument, redactor }))
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Linux ignores what follows a program's last segment.
fn carrier(start: &Start) -> io::Result<TempPath> {
    let stage = start.context.stage;
    let mut file = stage.private_file(&fs::read(stage.probe())?)?;
    write!(file, "\n{}", start.plan.to_argument())?;
    file.as_file().set_permissions(Permissions::from_mode(0o555))?;
    Ok(file.into_temp_path())
}

struct Wrapped<'a> {
    routes: &'a Routes,
    stage: &'a Stage,
    copy: Option<TempPath>,
    argument: String,
    redactor: &'a sandaudit_model::secrets::Redactor,
}

impl Instance for Wrapped<'_> {
    fn look(&mut self, run: &Token, state: &mut Launched) -> Result<()> {
        self.routes.progress().has_worked = true;
        state.outside.look_at_probe(run);
        Ok(())
    }

    fn release(&self, _: &Session) -> Result<()> {
        stage::restamp(self.copy.as_deref().unwrap_or(&self.stage.probe()));
        Ok(())
    }

    fn diagnose(&mut self, failure: &NoStart, session: &Session, _: &mut Launched) -> Result<bool> {
        let mut progress = self.routes.progress();
        // A command that succeeds without the probe would do so by any route.
        let NoStart::Exited { code: Some(code), status } = failure else { return Ok(false) };
        if progress.has_worked || *code == 0 && progress.at == 0 {
            return Ok(false);
        }
        let own = || (status.clone(), session.remarks(self.redactor));
        let (status, output) = progress.first_failure.get_or_insert_with(own).clone();
        progress.at += 1;
        // A descriptor would get round `noexec`, which is the owner's to lift.
        let is_forbidden = *code == 126
            || ["ermission denied", "not permitted"].iter().any(|it| session.has_said(it));
        if self
            .routes
            .order
            .get(progress.at)
            .is_some_and(|next| *next != Route::Errors || !is_forbidden)
        {
            return Ok(true);
        }
        *progress = Progress::default();
        Err(Error::NeverStarted { status, output })
    }

    /// A wrapper that a signal ended may have left a copy of itself, which is no longer its child.
    fn failed(&self) {
        Offspring::given(&self.argument).end();
    }
}
