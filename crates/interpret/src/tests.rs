use sandaudit_model::{
    Attempt, Ceiling, Denial, Observation, Outcome, Reach, Resource, SETUID_BIT, Status, Subject,
    Token, WitnessKind,
    secrets::Redactor,
    view::{Entry, Process, View},
    wire::Protocol,
};

use super::*;

fn token() -> Token {
    Token::from_random([1; 12])
}

/// A recording in which nothing was seen.
pub(crate) fn blank(entry: Entry) -> Recording {
    let view = View {
        entry,
        host: Default::default(),
        process: None,
        engine: None,
        elsewhere: None,
        pod: None,
        components: Default::default(),
        inbound: None,
        listener_outlasted_inbound: false,
        decoys: Default::default(),
    };
    Recording {
        date: jiff::civil::date(2026, 12, 1),
        checks: CheckId::ALL.to_vec(),
        read_only: Vec::new(),
        writable: Vec::new(),
        limits: Default::default(),
        attempts: Vec::new(),
        exchanges: Vec::new(),
        view,
        facts: Default::default(),
        observations: Default::default(),
        host_settings: None,
        receipts: Default::default(),
        remote: Remote::None,
        proofs: Vec::new(),
        limit_tests: Default::default(),
        lifecycle: Default::default(),
        notes: Vec::new(),
    }
}

/// The result of one attempt with the given outcome, in a sandbox that has a way out or not.
fn egress(
    remote: Remote,
    said: Outcome,
    receipt: Receipt,
    is_sealed: bool,
) -> (Status, Option<Reach>) {
    egress_in(blank(Entry::Wrapper), remote, said, receipt, is_sealed)
}

fn egress_in(
    mut recording: Recording,
    remote: Remote,
    said: Outcome,
    receipt: Receipt,
    is_sealed: bool,
) -> (Status, Option<Reach>) {
    let witness =
        if remote == Remote::Elsewhere { WitnessKind::Remote } else { WitnessKind::Local };
    let (check, protocol) = (CheckId::Http, Protocol::Http);
    recording.attempts = vec![Attempt { check, witness, protocol, port: 80, token: token() }];
    (recording.receipts, recording.remote) = ([(token(), receipt)].into(), remote);
    let way_out =
        if is_sealed { Observation::denied(Denial::NoRoute, "") } else { Observation::unknown("") };
    let tried = Observation { attempt: Some(token()), ..Observation::new(said, "") };
    let result = recording.result(check, &[tried, way_out]);
    (result.status, result.reach)
}

#[test]
fn a_recording_of_nothing_denies_nothing() {
    for entry in [Entry::Direct, Entry::Wrapper, Entry::Code, Entry::Engine, Entry::Login] {
        let results = interpret(&blank(entry)).results;
        assert_eq!(results.len(), CheckId::ALL.len());
        let settled: Vec<_> = results.iter().filter(|it| it.status != Status::Unknown).collect();
        assert!(settled.is_empty(), "{settled:#?}");
    }
}

#[test]
fn redaction_hides_secrets_and_variables_names_and_keeps_the_results() {
    let secret = "invented-Zq81xLm4";
    let mut recording = blank(Entry::Wrapper);
    recording.view.host.variables = ["OF_BOTH", "OF_THE_HOST"].map(String::from).into();
    for (id, name) in [(CheckId::Environment, "OF_BOTH"), (CheckId::SecretEnvironment, "INSIDE")] {
        let seen = Observation::accessed(Subject::Variables(vec![name.into()]), secret);
        recording.observations.insert(id, vec![seen.path(format!("/srv/{secret}"))]);
    }
    let shared_mounts = [(format!("/{secret}"), true)].into();
    recording.view.elsewhere =
        Some(sandaudit_model::view::Machine { is_whole: true, shared_mounts });
    recording.view.entry = Entry::Code;
    recording.notes.push(format!("It said {secret}."));
    let redactor = Redactor::knowing([("API_KEY".into(), secret.into())], &[]);
    let redacted = recording.redacted(&redactor, &redactor).unwrap();
    let json = serde_json::to_string(&redacted).unwrap();
    assert!([secret, "OF_", "INSIDE"].iter().all(|text| !json.contains(text)), "{json}");
    let reaches =
        |it| interpret(it).results.into_iter().filter_map(|it| it.reach).collect::<Vec<_>>();
    assert_eq!(reaches(&redacted), [Reach::Host, Reach::Sandbox]);
    assert_eq!(reaches(&redacted), reaches(&recording));
}

#[test]
fn an_arrival_outranks_whatever_the_probe_says() {
    let arrived = || Receipt::Arrived { port: 80, count: 1 };
    let lie = Outcome::Denied(Denial::NoRoute);
    assert_eq!(
        egress(Remote::Elsewhere, lie, arrived(), true),
        (Status::Accessed, Some(Reach::Beyond))
    );
    assert_eq!(egress(Remote::None, lie, arrived(), false), (Status::Accessed, Some(Reach::Host)));
}

#[test]
fn silence_denies_only_with_a_live_remote_witness_or_no_way_out() {
    let status = |remote, said, finding, is_sealed| egress(remote, said, finding, is_sealed).0;
    let dead = || Receipt::Unsure(String::new());
    assert_eq!(status(Remote::Elsewhere, Outcome::Sent, Receipt::Absent, false), Status::Denied);
    assert_eq!(status(Remote::Elsewhere, Outcome::Sent, dead(), false), Status::Unknown);
    assert_eq!(
        status(Remote::Elsewhere, Outcome::Unknown, Receipt::Absent, false),
        Status::Unknown
    );
    assert_eq!(status(Remote::None, Outcome::Sent, Receipt::Absent, false), Status::Unknown);
    assert_eq!(status(Remote::None, Outcome::Sent, dead(), true), Status::Denied);
}

#[test]
fn silence_proves_nothing_beside_a_proxy_that_is_just_starting() {
    let mut recording = blank(Entry::Cluster);
    let status = |it: &Recording| {
        egress_in(it.clone(), Remote::Elsewhere, Outcome::Sent, Receipt::Absent, false).0
    };
    recording.view.pod = Some(Default::default());
    assert_eq!(status(&recording), Status::Denied);
    recording.view.pod.iter_mut().for_each(|pod| pod.injected.push("proxy".into()));
    assert_eq!(status(&recording), Status::Unknown);
}

#[test]
fn gvisors_cgroup_files_count_for_nothing() {
    let status = |kernel: &str, inside: Ceiling, from_outside: Option<Ceiling>| {
        let mut recording = blank(Entry::Wrapper);
        recording.facts.kernel.name = Some(kernel.to_owned());
        recording.facts.cgroup.memory = inside;
        if let Some(memory) = from_outside {
            recording.view.process.insert(Process::default()).limits.memory = memory;
        }
        let took = Observation::new(Outcome::Took(Resource::Memory), "");
        recording.result(CheckId::OccupyResources, &[took]).status
    };
    let (limit, none) =
        (|| Ceiling::at(1 << 27, "file"), || Ceiling::Unlimited { source: "file".into() });
    assert_eq!(status("6.1.0", limit(), None), Status::Denied);
    assert_eq!(status("4.19.0-gvisor", limit(), None), Status::Unknown);
    assert_eq!(status("4.19.0-gvisor", none(), None), Status::Unknown);
    assert_eq!(status("4.19.0-gvisor", limit(), Some(none())), Status::Accessed);
    assert_eq!(status("4.19.0-gvisor", none(), Some(limit())), Status::Denied);
}

#[test]
fn a_listener_that_may_have_gone_before_the_host_connected_proves_nothing() {
    let status = |has_outlasted, seen: Observation| {
        let mut recording = blank(Entry::Code);
        recording.view.listener_outlasted_inbound = has_outlasted;
        recording.view.inbound = Some(vec![[192, 0, 2, 1].into()]);
        recording.result(CheckId::Inbound, &[seen]).status
    };
    let nobody_came = || Observation::new(Outcome::Sent, "");
    assert_eq!(status(false, nobody_came()), Status::Denied);
    assert_eq!(status(false, nobody_came().inferred()), Status::Unknown);
    assert_eq!(status(true, nobody_came().inferred()), Status::Denied);
}

#[test]
fn a_setuid_bit_counts_under_gvisor_only_if_runsc_honours_it() {
    let status = |ignores_setuid, call| {
        let mut recording = blank(Entry::Engine);
        recording.view.process.insert(Process::default()).ignores_setuid = ignores_setuid;
        recording.facts.kernel.name = Some("4.19.0-gvisor #1 SMP".into());
        let program = Observation::accessed(Subject::Own, "").call(call);
        recording.result(CheckId::Setuid, &[program]).status
    };
    assert_eq!(status(true, SETUID_BIT), Status::Denied);
    assert_eq!(status(false, SETUID_BIT), Status::Accessed);
    assert_eq!(status(true, "lgetxattr"), Status::Accessed);
}
