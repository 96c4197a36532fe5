//! Runs the real `sandaudit` in a lab, and reads what it printed.

pub mod building;
mod inventory;
pub mod oracle;
pub mod readme;
mod sandbox;
mod testbeds;

use std::{
    collections::BTreeMap,
    process::{Child, Command, Output},
};

use sandaudit_lab::{Engine, Image, Kind, Lab, world};
use sandaudit_model::{CheckId, Reach, Status};
use sandaudit_report::{Report, Row};

pub use inventory::HARDENED;
pub use sandbox::Sandbox;
pub use testbeds::{assert_matches_its_snapshot, recording_of, testbed_of};

pub fn bare_lab() -> Lab {
    Lab::start(Kind::Bare).unwrap()
}

pub fn debian_lab() -> Lab {
    Lab::start(Kind::Debian).unwrap()
}

pub fn docker_lab(image: Image) -> Lab {
    let mut lab = debian_lab();
    lab.load_image(Engine::Docker, image).unwrap();
    lab
}

/// `sandaudit` with these arguments. They are split at spaces, except inside single quotes.
pub fn sandaudit(lab: &Lab, line: &str) -> Command {
    let mut command = lab.command("sandaudit");
    command.args(words(line));
    command
}

/// The same in a Debian lab, where the kernel ends it past 1 GiB of memory or a minute of CPU.
pub fn capped(lab: &Lab, line: &str) -> Run {
    let caps = ["--as=1073741824", "--cpu=60", "sandaudit"];
    Run::of(lab.command("prlimit").args(caps).args(words(line)))
}

/// `sandaudit audit` with the lab's witness and a JSON report. `line` starts with the target.
pub fn audit_command(lab: &Lab, line: &str) -> Command {
    sandaudit(lab, &format!("audit --format json --witness {} {line}", world::WITNESS_V4))
}

pub fn audit(lab: &Lab, line: &str) -> Audited {
    Run::of(&mut audit_command(lab, line)).audited()
}

pub fn words(line: &str) -> Vec<String> {
    let pieces = line.split('\'').enumerate();
    let split = |(index, piece): (usize, &str)| match index % 2 {
        0 => piece.split_whitespace().map(str::to_owned).collect(),
        _ => vec![piece.to_owned()],
    };
    pieces.flat_map(split).collect()
}

#[derive(Debug)]
pub struct Run {
    pub exit: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// Whatever else a test is about, no run may show a secret of the lab's or panic.
    pub fn of(command: &mut Command) -> Self {
        let run = Self::even_if_it_panics(command);
        assert!(!run.has_panicked(), "{run:#?}");
        run
    }

    /// For a test that collects its faults, and asks [`Run::has_panicked`] itself.
    pub fn even_if_it_panics(command: &mut Command) -> Self {
        Self::read(command.output().unwrap())
    }

    /// The same as [`Run::of`], for a command that was started with pipes for its output.
    pub fn finish(child: Child) -> Self {
        let run = Self::read(child.wait_with_output().unwrap());
        assert!(!run.has_panicked(), "{run:#?}");
        run
    }

    fn read(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let run = Self {
            exit: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        };
        world::SECRETS.iter().for_each(|secret| run.assert_hides(secret));
        run
    }

    pub fn has_panicked(&self) -> bool {
        self.stderr.contains("panicked")
    }

    /// Not even the end of it.
    pub fn assert_hides(&self, secret: &str) {
        let end = &secret[secret.len().saturating_sub(12)..];
        assert!(
            !self.stdout.contains(end) && !self.stderr.contains(end),
            "{secret} is in {self:#?}"
        );
    }

    #[track_caller]
    pub fn assert_fails(&self, exit: i32, message: &str) {
        assert!(
            self.exit == Some(exit) && self.stderr.contains(message),
            "wanted {message:?} in {self:#?}"
        );
        assert_eq!(self.stdout, "");
    }

    #[track_caller]
    pub fn audited(self) -> Audited {
        match Report::from_json(&self.stdout) {
            Ok(report) => Audited { exit: self.exit.unwrap(), report },
            Err(error) => panic!("{error}: exit {:?}\n{}", self.exit, self.stderr),
        }
    }
}

pub struct Audited {
    pub exit: i32,
    pub report: Report,
}

impl Audited {
    #[track_caller]
    pub fn row(&self, id: &str) -> &Row {
        self.report.row(id).unwrap_or_else(|| panic!("the report has no {id}"))
    }

    /// `expected` is a status, and for `accessed` optionally a reach: `accessed host`.
    #[track_caller]
    pub fn assert(&self, id: &str, expected: &str) -> &Self {
        let row = self.row(id);
        assert!(
            state(row.status, row.reach).starts_with(expected),
            "wanted {expected}, got {row:#?}"
        );
        self
    }

    #[track_caller]
    pub fn assert_evidence(&self, id: &str, text: &str) -> &Self {
        let evidence = serde_json::to_string(&self.row(id).evidence).unwrap();
        assert!(evidence.contains(text), "wanted {text:?} in {:#?}", self.row(id));
        self
    }

    /// Apart from the runtime's advisories, which need an engine and a runtime that the table covers.
    #[track_caller]
    pub fn assert_no_unknown(&self) -> &Self {
        let is_open =
            |row: &&Row| row.status == Status::Unknown || row.reach == Some(Reach::Unknown);
        let is_knowable = |row: &&Row| {
            self.report.target.runtime.as_ref().is_some_and(|name| !name.contains("runsc"))
                || row.id != CheckId::RuntimeAdvisories.as_str()
        };
        let open = self.report.results.iter().filter(is_open).filter(is_knowable);
        let open: Vec<String> = open.map(|row| self.summary(&row.id)).collect();
        assert!(open.is_empty(), "{}", open.join("\n"));
        self
    }

    /// Every check is in the state that it has in `usual`, apart from `differences`, which must
    /// all be real.
    #[track_caller]
    pub fn assert_like(&self, usual: &Self, differences: &[(&str, &str)]) -> &Self {
        let (found, usual) = (self.states(), usual.states());
        assert!(found.keys().eq(usual.keys()), "the reports hold different checks");
        let changed = found.iter().filter(|(id, state)| usual[*id] != **state);
        let changed: BTreeMap<_, _> = changed.map(|(id, it)| (id.as_str(), it.as_str())).collect();
        let expected = BTreeMap::from_iter(differences.iter().copied());
        let surprises = changed.iter().filter(|(id, state)| expected.get(*id) != Some(state));
        let surprises: Vec<String> = surprises
            .map(|(id, _)| format!("{}; usually {}", self.summary(id), usual[*id]))
            .collect();
        assert!(
            changed == expected,
            "wanted {expected:?}, got {changed:?}\n{}",
            surprises.join("\n")
        );
        self
    }

    /// A check's state and its deciding evidence, on one line.
    pub fn summary(&self, id: &str) -> String {
        let row = self.row(id);
        let evidence = serde_json::to_string(&row.evidence[0]).unwrap();
        format!("{id} is {}: {evidence}", state(row.status, row.reach))
    }

    pub fn states(&self) -> BTreeMap<String, String> {
        self.report
            .results
            .iter()
            .map(|row| (row.id.clone(), state(row.status, row.reach)))
            .collect()
    }
}

fn state(status: Status, reach: Option<Reach>) -> String {
    reach.map_or(status.to_string(), |reach| format!("{status} {reach}"))
}
