//! One entry of a batch: its target, its name in the report, and its audit.

use std::env;

use jiff::{SignedDuration, Timestamp};
use sandaudit_audit::{LaunchError, redactor};
use sandaudit_launch::configuration::Fingerprint;
use sandaudit_model::secrets::{HIDDEN, by_shape};
use sandaudit_report::{Identity, Report};
use serde_json::json;

use super::saved::SavedResults;
use crate::{
    Error, Notice, Policy, Result, Target, TargetKind, audit::Settings, identity, options::Options,
};

pub(super) const PLACEHOLDER: &str = "{}";
/// The host changes too, and no identity shows that.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(24);
/// These say which engine or cluster answers.
const ENGINE_VARIABLES: [&str; 5] =
    ["CONTAINER_CONNECTION", "CONTAINER_HOST", "DOCKER_CONTEXT", "DOCKER_HOST", "KUBECONFIG"];

pub(super) struct Entry {
    pub line: usize,
    pub text: String,
}

pub(super) type PolicyOf<'a> = dyn Fn(&str) -> Result<Policy> + Sync + 'a;

/// What all the entries share.
pub(super) struct Template<'a> {
    pub kind: TargetKind,
    pub arguments: Vec<String>,
    /// The pattern of the policies' paths, and how to read one.
    pub policies: Option<(String, Box<PolicyOf<'a>>)>,
}

pub(super) struct Outcome {
    pub name: String,
    /// Or why there is none.
    pub report: Result<Report, String>,
    pub origin: Origin,
}

pub(super) enum Origin {
    /// With the key to save it under, if it is to be saved.
    Audit(Option<String>),
    Resumed,
}

impl Template<'_> {
    fn words(&self, entry: &Entry) -> Vec<String> {
        self.arguments.iter().map(|word| word.replace(PLACEHOLDER, &entry.text)).collect()
    }

    pub fn target(&self, entry: &Entry) -> Result<Target> {
        let words = self.words(entry);
        let hide = redactor(&words).quoting(&words);
        Target::new(self.kind, words)
            .map_err(|error| Error::usage(error).reworded(|text| hide.message(text)))
    }

    /// Puts `{}` back in the words of an entry's that are shown whole.
    pub fn generalise(&self, entry: &Entry, shown: &mut [String]) {
        for (word, pattern) in self.words(entry).iter().zip(&self.arguments) {
            shown.iter_mut().filter(|it| *it == word).for_each(|it| it.clone_from(pattern));
        }
    }

    /// The entry itself, unless a report would hide it where it stands.
    fn name(&self, entry: &Entry, target: Option<&Target>) -> String {
        let (text, redactor) = (&entry.text, redactor(&self.words(entry)));
        let is_shown = match target {
            Some(target) => target.shown_arguments(&redactor).iter().any(|it| it.contains(text)),
            None => redactor.name(text) == *text,
        };
        match is_shown && !text.contains('=') {
            true => text.clone(),
            false => format!("line {}", entry.line),
        }
    }

    pub fn audit(
        &self,
        entry: &Entry,
        settings: &Settings,
        saved: Option<&SavedResults>,
        notify: &dyn Fn(Notice),
    ) -> Outcome {
        let (target, words) = (self.target(entry), self.words(entry));
        let (name, hide) =
            (self.name(entry, target.as_ref().ok()), redactor(&words).quoting(&words));
        let notify = |notice| match notice {
            Notice::Warning(text) => notify(Notice::Warning(hide.message(&text))),
            Notice::Testing(_) | Notice::Entrypoint | Notice::Instruction(_) => notify(notice),
            // The checks of many sandboxes at once would tell nothing.
            _ => {}
        };
        let mut origin = Origin::Audit(None);
        let audited = target.and_then(|target| {
            let settings = self.settings(entry, settings)?;
            if let Some(saved) = saved {
                let sandbox = settings.fingerprint(&target, &drop).ok();
                let now = sandbox.clone().map(|it| {
                    identity::under(identity::of_sandbox(Some(it)), &settings.policy.rules)
                });
                let key = key(&saved.salt, &target, &settings, sandbox);
                if let Some(report) = saved.get(&key).filter(|it| still_holds(it, now)) {
                    origin = Origin::Resumed;
                    return Ok(report);
                }
                origin = Origin::Audit(Some(key));
            }
            let (mut report, _) = settings.audit_sandbox(&target, &notify)?;
            self.generalise(entry, &mut report.target.arguments);
            Ok(report)
        });
        // The lines after the first are a launcher's own output, which is never saved.
        let cause = |error: Error| hide.message(LaunchError::cause(&error.to_string()));
        Outcome { name, report: audited.map_err(cause), origin }
    }

    fn settings(&self, entry: &Entry, shared: &Settings) -> Result<Settings> {
        let mut settings = shared.clone();
        let (mut policy, mut added) = shared.policy.split_eval()?;
        if let Some((pattern, read)) = &self.policies {
            policy = read(&pattern.replace(PLACEHOLDER, &entry.text))?;
            settings.options.policy = Some(policy.rules.name().into());
        }
        for path in
            [&mut added.answers, &mut added.graders, &mut added.repositories].into_iter().flatten()
        {
            *path = path.to_string_lossy().replace(PLACEHOLDER, &entry.text).into();
        }
        settings.policy = policy.with_eval(added);
        Ok(settings)
    }
}

/// A hash of all that the audit is asked, by which build and on which machine, but of no known secret.
fn key(salt: &str, target: &Target, settings: &Settings, sandbox: Option<Fingerprint>) -> String {
    let audit = settings.planned(target, &drop).ok();
    let hide = redactor(target.arguments());
    let plain = |word: &String| match hide.message(word) {
        word if by_shape(&word).is_some() => HIDDEN.to_owned(),
        word => word,
    };
    let rules = &settings.policy.rules;
    let machine = ["hostname", "osrelease"]
        .map(|name| std::fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok());
    identity::hash(&json!({
        "salt": salt,
        "build": crate::run::build_hash(),
        "machine": machine,
        "engine": ENGINE_VARIABLES.map(|name| env::var(name).ok().as_ref().map(plain)),
        "kind": target.kind().name(),
        "arguments": Vec::from_iter(target.arguments().iter().map(plain)),
        "options": Options { witness_key: None, no_cache: false, ..settings.options.clone() },
        "policy": identity::policy_hash(rules),
        "answers": audit.as_ref().and_then(|audit| audit.answers().ok()),
        "sandbox": sandbox.map(|it| it.private),
        "lapses": Vec::from_iter(rules.lapses(settings.today)),
    }))
}

/// Whether a saved report is recent, and the target is known to have its image and configuration.
fn still_holds(report: &Report, now: Option<Identity>) -> bool {
    let is_recent = Timestamp::now().duration_since(report.time).abs() < MAX_AGE;
    let is_it = |now: Identity| {
        (now.image.is_none() || now.image_digest.is_some()) && Some(now) == report.identity
    };
    is_recent && now.is_some_and(is_it)
}
