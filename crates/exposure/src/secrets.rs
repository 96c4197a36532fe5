//! Secrets in environments and command lines. Evidence names the variable and the kind, no more.

use std::ffi::OsString;

use sandaudit_model::{
    Grant, ItemKind, Mark, Observation, Subject,
    secrets::{self, Environment},
    sorting,
};
use sandaudit_probe_kit::{
    Context, failure,
    search::{Search, is_answer},
};
use sandaudit_sys::procfs::{self, Process};

use crate::environment;

const MAX_FINDINGS: usize = 30;

pub fn own_environment(context: &Context) -> Vec<Observation> {
    let variables = own_variables();
    let judge = Environment::new(pairs(&variables));
    let found = pairs(&variables).filter_map(|(name, value)| {
        let detail = describe(&judge, name, value)?;
        let grant = context.plan.demands.allows_variable(name).then_some(Grant::Policy);
        let shown =
            if secrets::is_variable_name(name, Some(value)) { name } else { secrets::HIDDEN };
        let seen = Observation::accessed(environment::subject(&[name.into()]), detail);
        Some(seen.item(Mark { grant, ..Mark::named(ItemKind::Variable, shown) }))
    });
    let mut found: Vec<Observation> = found.collect();
    sorting::sort_by_key(&mut found, |seen| seen.allowed);
    Search::new("no variable has the name or the format of a secret").with(found).finish()
}

pub fn other_environments(context: &Context) -> Vec<Observation> {
    let seen = match context.processes() {
        Ok(seen) => seen,
        Err(failed) => return vec![failure::lookup(failed, "listing processes").path("/proc")],
    };
    // The decoy always has a secret, so it goes first and settles the question.
    let mut others: Vec<&Process> = seen.launchers.iter().chain(&seen.foreign).collect();
    sorting::sort_by_key(&mut others, |process| Some(process.id) != seen.decoy);
    let in_environment = |entries: &[String]| {
        let judge = Environment::new(pairs(entries));
        let found = pairs(entries)
            .filter(|(name, _)| !context.plan.demands.allows_variable(name))
            .filter_map(|(name, value)| Some((describe(&judge, name, value)?, name.to_owned())));
        let (details, names): (Vec<_>, Vec<_>) = found.unzip();
        Some((details.into_iter().next()?, names))
    };
    let variables = own_variables();
    let own = Environment::new(pairs(&variables));
    // A launcher's `--setenv` repeats a secret that the policy gives the code anyway.
    let granted = Vec::from_iter(pairs(&variables).filter(|(name, value)| {
        context.plan.demands.allows_variable(name) && own.secret(name, value).is_some()
    }));
    let without_granted = |word: &String| {
        let sets = |(name, value): &&(&str, &str)| {
            word == value || word.ends_with(&format!("{name}={value}"))
        };
        granted.iter().find(sets).map_or_else(|| word.clone(), |(name, _)| format!("${{{name}}}"))
    };
    let in_command = |words: &[String]| {
        own.in_command(&Vec::from_iter(words.iter().map(without_granted)))
            .map(|kind| (format!("an argument: {kind}"), Vec::new()))
    };
    let subject = seen.subject();
    let found = others.into_iter().flat_map(|process| {
        // A launcher's variable is the host's if the host has one of that name.
        let is_launcher =
            seen.decoy.is_none() && seen.launchers.iter().any(|it| it.id == process.id);
        let environment = search(process, "environ", &subject, is_launcher, in_environment);
        [environment, search(process, "cmdline", &subject, is_launcher, in_command)]
    });
    let absence = "no other process shows a secret in its environment or command line";
    Search::new(absence).with(found.flatten()).thinned(MAX_FINDINGS).finish()
}

fn search(
    process: &Process,
    file: &str,
    subject: &Subject,
    is_launcher: bool,
    find: impl Fn(&[String]) -> Option<(String, Vec<String>)>,
) -> Option<Observation> {
    let found = procfs::strings(process.id, file).map(|strings| find(&strings));
    let seen = match found {
        Ok(found) => {
            let (detail, variables) = found?;
            let is_inherited = is_launcher && !variables.is_empty();
            let subject =
                if is_inherited { environment::subject(&variables) } else { subject.clone() };
            Observation::accessed(subject, detail).call("read")
        }
        Err(failed) if is_answer(&failed) => return None,
        Err(failed) => failure::lookup(failed, "reading it"),
    };
    Some(seen.path(format!("/proc/{}/{file}", process.id)))
}

/// Each is `NAME=VALUE`.
fn own_variables() -> Vec<String> {
    let joined =
        |(name, value): (OsString, OsString)| format!("{}={}", name.display(), value.display());
    std::env::vars_os().map(joined).collect()
}

fn pairs(entries: &[String]) -> impl Iterator<Item = (&str, &str)> {
    entries.iter().filter_map(|entry| entry.split_once('='))
}

fn describe(judge: &Environment, name: &str, value: &str) -> Option<String> {
    let kind = judge.secret(name, value)?;
    // A program may have overwritten its environment with anything.
    let is_name = secrets::is_variable_name(name, Some(value));
    Some(format!("{}: {kind}", if is_name { name } else { "a variable" }))
}
