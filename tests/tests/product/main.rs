//! Tests of the real `sandaudit`, each in a lab of its own.

mod command_line;
mod files;
mod formats;
mod hosted;
mod hostile;
mod load;
mod oracle;
mod snapshots;
mod testbeds;

/// These need root.
mod debian_lab {
    mod aarch64;
    mod action;
    mod agents;
    mod allowlist;
    mod batch;
    mod cache;
    mod calibration;
    mod compose;
    mod container;
    mod decisions;
    mod delivery;
    mod doubts;
    mod eval;
    mod examples;
    mod failures;
    mod floods;
    mod harden;
    mod harden_workspace;
    mod harmless;
    mod hosted;
    mod hostile;
    mod identity;
    mod install;
    mod internet;
    mod interpreters;
    mod inventory;
    mod k8s;
    mod kernel_surface;
    mod library;
    mod lifecycle;
    mod limit_tests;
    mod lookalikes;
    mod mutations;
    mod oversize;
    mod policies;
    mod previous;
    mod reach;
    mod readme;
    mod recordings;
    mod samples;
    mod scenarios;
    mod selinux;
    mod signals;
    mod ssh;
    mod sweep;
    mod trees;
    mod unprivileged;
    mod witness;

    /// Publicly reported failures, each reduced to a configuration. A test first finds the truth
    /// with an ordinary tool in the same sandbox, then holds the audit to it.
    mod field {
        mod egress;
        mod files;
        mod host_view;
        mod inputs;
        mod kernel;
        mod launching;
        mod leaks;
        mod lifecycle;
        mod limits;
        mod network;
        mod redaction;
        mod searches;
        mod secrets;
    }
}
