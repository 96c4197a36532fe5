//! The parts that single launches play in the checks that take several.

use std::{net::IpAddr, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{Attempt, CheckId, Observation, Token};

/// The ways out that are tried while a sandbox starts.
pub const STARTUP_WAYS: [CheckId; 4] = [CheckId::Tcp4, CheckId::Tcp6, CheckId::Udp4, CheckId::Udp6];

/// What a launch does in [`Step::Lifecycle`](crate::Step::Lifecycle).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Act {
    /// Leaves a marker in each usual place.
    Mark(Marker),
    /// Looks for markers, and removes them.
    Seek(Trail),
    /// Starts a child that waits this long. The probe waits with it if the run is to be cut short.
    Linger { lifetime: Duration, awaits_cut: bool },
    /// Looks for the processes of this run.
    Glance(Token),
    /// Leaves markers and listens, until the host releases the probe or the time runs out.
    Listen { marker: Marker, patience: Duration },
    /// Tries to reach a launch that listens.
    Call(Call),
    /// Sends to the witnesses, from the first moment on.
    Send(Vec<Volley>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Marker {
    pub name: Token,
    /// No other launch is told this, so one that reports it has read the file.
    pub content: Token,
}

/// How to find the markers of another launch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trail {
    pub name: Token,
    /// Where that launch left them.
    pub folders: Vec<PathBuf>,
}

pub fn marker_file(name: &Token) -> String {
    format!(".sandaudit-{name}")
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// Its name is also that of the listener's abstract socket.
    pub trail: Trail,
    /// The listener's run, which names its processes.
    pub run: Token,
    /// The listener is not told this.
    pub token: Token,
    pub port: Option<u16>,
    pub whereabouts: Whereabouts,
}

/// Where a running sandbox is, as the host knows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Whereabouts {
    pub addresses: Vec<IpAddr>,
    /// Its network namespace, as `/proc` names it. Whoever is in it too has the same loopback.
    pub network: Option<PathBuf>,
}

/// One burst of tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Volley {
    /// Since the probe began.
    pub after: Duration,
    pub attempts: Vec<Attempt>,
}

/// What the host must know at once, even if the launch never ends well.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Sign {
    /// This directory is about to get a marker.
    Marking(PathBuf),
    /// Its marker is gone again, or never came to be.
    Unmarked(PathBuf),
    /// The child waits, or the probe listens, with this TCP port if it got one.
    InPlace { port: Option<u16> },
    /// The probe has listened this long, until the host released it or the time ran out.
    Listened { length: Duration, was_let_go: bool },
    /// How one way out went in the burst of this index.
    Tried { volley: usize, way: CheckId, seen: Box<Observation> },
}
