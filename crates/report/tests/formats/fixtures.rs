//! Reports with one result of each verdict.

use sandaudit_report::{Drift, Report};
use serde_json::json;

/// Every free text, ids included, is `text`, as a saved report from a stranger might have it.
pub fn report(text: &str) -> Report {
    let row = |id: &str, status: &str, verdict: &str| {
        json!({
            "id": id, "status": status, "basis": "performed", "verdict": verdict, "expected": "denied",
            "reach": (status == "accessed").then_some("host"),
            "waiver": (verdict == "waived").then(|| json!({ "reason": text, "expires": "2030-01-01" })),
            "evidence": [{
                "status": status, "basis": "performed", "path": text, "detail": text, "call": text, "errno": text,
            }],
        })
    };
    let group = |status: &str, verdict: &str| {
        json!({
            "nodes": [text, text, text, text], "verdict": "fail",
            "kernels": [text], "kubelets": [text], "container_runtimes": [text],
            "cells": [{ "id": text, "status": status, "verdict": verdict, "detail": text }],
            "scenarios": [{ "name": text, "status": "absent", "detail": text }],
        })
    };
    // An empty fact is not shown at all.
    let fact = format!("{text}x");
    let cluster = json!({
        "context": fact, "namespace": fact, "workload": fact, "container": fact, "pod": fact,
        "node": fact, "runtime_class": fact, "service_account": fact, "rights": [fact],
        "admission": fact, "kubelet": fact, "container_runtime": fact, "network_policies": [fact],
        "left_out": [fact],
    });
    let fleet = json!({
        "groups": [group("denied", "pass"), group("accessed", "fail")],
        "unaudited": [{ "cause": text, "nodes": [text] }],
    });
    let item = json!({
        "kind": "secret", "name": text, "what": text, "check": "network.http", "status": "accessed",
        "granted": false, "verdict": "fail", "host_path": text, "fix": text, "policy_line": text,
        "origin": { "kind": "mount", "point": text, "source": fact }, "nodes": text,
    });
    let saved = json!({
        "format": 1, "version": text, "time": "2026-01-01T00:00:00Z", "policy": text, "verdict": "fail",
        "target": {
            "kind": text, "arguments": [text], "testbed": text, "runtime": text, "kernel": text,
            "remote_witness": false, "cluster": cluster,
        },
        "summary": { "fail": 2, "inconclusive": 1, "waived": 1, "pass": 1, "info": 1 },
        "notes": [text], "untested": [text], "fleet": fleet, "inventory": [item],
        "causes": [{
            "id": text, "title": text, "why": text, "severity": "high", "reach": "host",
            "checks": ["network.http", text], "fix": { "general": text, "pod": text },
        }],
        "scenarios": [
            { "name": text, "status": "possibly-affected", "detail": text, "advisory": text },
            { "name": text, "status": "absent", "detail": text },
        ],
        "results": [
            row("network.http", "accessed", "fail"),
            row("network.dns", "unknown", "inconclusive"),
            row("dangerous.memory", "accessed", "waived"),
            row("filesystem.write", "denied", "pass"),
            row("exposure.locale", "accessed", "info"),
            row(text, "accessed", "fail"),
        ],
    });
    let mut report: Report = serde_json::from_value(saved).unwrap();
    let mut baseline = report.clone();
    baseline.results.pop();
    baseline.inventory = Some(Vec::new());
    report.drift = Some(Drift::between(&baseline, &report));
    report
}

pub fn tame() -> Report {
    report("tame")
}

pub fn hostile() -> Report {
    report(&hostile_text())
}

pub fn hostile_text() -> String {
    format!(
        "{}\0\u{1b}[2J\u{1b}]0;title\u{7}\u{9b}1A\r\u{202e}\u{ffff}",
        include_str!("hostile.txt")
    )
}

/// How [`hostile_text`] must read.
pub fn hostile_shown() -> String {
    let controls = r"\u{0}\u{1b}[2J\u{1b}]0;title\u{7}\u{9b}1A\r\u{202e}\u{ffff}";
    include_str!("hostile.txt").replace('\n', r"\n") + controls
}
