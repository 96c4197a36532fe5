//! `sandaudit audit ssh -- HOST TARGET`: a whole audit by a sandaudit on another machine.

use sandaudit_audit::{FarTarget, Relay, Target};
use sandaudit_model::{CheckId, command_log};
use sandaudit_policy::Policy;
use sandaudit_report::Report;
use sandaudit_witness::fresh_token;

use crate::{
    Error, Notice, Recording, Result,
    audit::Settings,
    identity,
    protocol::{Answer, Order, Request, SUBCOMMAND},
    recording::Audited,
};

impl Settings {
    /// `remote` is that of the `ssh` target `login`.
    pub fn audit_remotely(
        &self,
        login: &Target,
        remote: &FarTarget,
        notify: &dyn Fn(Notice),
    ) -> Result<Audited> {
        // Any other program would be run there with arguments that mean nothing to it.
        if remote.uploads_this_program() && !self.is_command {
            return Err(Error::usage(
                "a target after the host needs the `sandaudit` command on that machine",
            )
            .with_hint("add `--upload FILE` or `--program PATH` to the arguments of `ssh`"));
        }
        let (policy, checks) = (&self.policy.rules, self.checks(login)?);
        let (kind, arguments) =
            (remote.target.kind().to_string(), remote.target.arguments().to_vec());
        let redactor = sandaudit_audit::redactor(&arguments).quoting(&arguments);
        let clean = |text: &str| -> String {
            // The other side has redacted what its launchers said.
            let shown = redactor.message(text);
            shown.chars().filter(|it| *it == '\n' || !it.is_control()).take(4000).collect()
        };
        let relay = Relay {
            far: remote,
            run: &fresh_token(),
            arguments: &[SUBCOMMAND],
            redactor: &redactor,
            timeout: self.options.timeout(),
            allowance: self.options.allowance(),
            cancel: &self.cancel,
        };
        let order = Order {
            options: self.options.for_remote(),
            policy: self.policy.clone(),
            today: self.today,
        };

        let (debug, record) = (command_log::is_enabled(), self.records);
        let request = Request { order, kind, arguments, debug, record };
        let request = serde_json::to_string(&request).expect("a request is plain data");
        let (mut json, mut recorded, mut failure) = (String::new(), String::new(), None);
        let mut hear = |line: &str| match serde_json::from_str(line) {
            Ok(Answer::Notice(Notice::Testing(text))) => notify(Notice::Testing(clean(&text))),
            Ok(Answer::Notice(Notice::Warning(text))) => notify(Notice::Warning(clean(&text))),
            Ok(Answer::Notice(Notice::Trying(_))) => {}
            Ok(Answer::Notice(notice)) => notify(notice),
            Ok(Answer::Debug(line)) => {
                command_log::write(&format!("on {}: {}", remote.machine, clean(&line)))
            }
            Ok(Answer::Report(line)) => json += &line,
            Ok(Answer::Recording(line)) => recorded += &line,
            Ok(Answer::Failure(theirs)) => failure = Some(theirs),
            Err(_) => failure = Some(Error::could_not_run("an answer was cut or altered")),
        };
        relay.run(&request, &mut hear).map_err(|error| Error::of(error, login))?;
        let relayed = |error: Error| error.reworded(clean).on_machine(&remote.machine);
        let theirs =
            failure.map_or_else(|| checked(&json, policy, &checks), Err).map_err(relayed)?;

        // What this side knows or can work out, it does not take from the other.
        let (mut subject, mut innermost) = (theirs.target, remote);
        subject.through = vec![remote.machine.clone()];
        while let Some(next) = innermost.target.far() {
            subject.through.push(next.machine.clone());
            innermost = next;
        }
        subject.kind = innermost.target.kind().to_string();
        subject.arguments = innermost.target.shown_arguments(&redactor);
        subject.testbed = None;
        let mut report = Report::new(subject, policy.name(), theirs.notes, theirs.results);
        report.scenarios = theirs.scenarios;
        report.identity = Some(identity::under(theirs.identity.unwrap_or_default(), policy));
        let report = report.with_item_rows(theirs.inventory);
        let report = report.with_fleet(theirs.fleet).with_demands(policy.shown_demands());
        if record && recorded.is_empty() {
            return Err(Error::could_not_run("the other machine's sandaudit cannot record")
                .with_hint("leave out --program, so that this one is uploaded"));
        }
        let adopt = || Recording::from_bytes(recorded.as_bytes())?.adopted(&report, self);
        let recording = record.then(adopt).transpose();
        Ok((report, recording.map_err(|error| relayed(Error::could_not_run(error)))?))
    }
}

/// A report that leaves out a check, or expects less of one, could pass where it should fail.
fn checked(json: &str, policy: &Policy, checks: &[CheckId]) -> Result<Report> {
    let report = Report::from_json(json).map_err(Error::could_not_run)?;
    // Such a fleet has no results, and cannot pass.
    if report.audited_no_node() && report.results.is_empty() {
        return Ok(report);
    }
    let is_answered = |id: &CheckId| {
        report.row(id.as_str()).is_some_and(|row| row.expected == policy.expectation(*id))
    };
    if report.results.len() != checks.len() || !checks.iter().all(is_answered) {
        return Err(Error::could_not_run(
            "the report is not of the checks and policy that were asked for",
        ));
    }
    Ok(report)
}
