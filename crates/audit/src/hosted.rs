//! An audit in two halves: a snippet that somebody else runs, and later the reading of its output.

use sandaudit_interpret::{Receipt, Recording, Remote};
use sandaudit_launch::{
    Briefs, Capture, Host, MachineView, Outside, Snippet, Standing, Terms, backend::Entry,
};
use sandaudit_model::{CheckId, Demands, Plan, view::Decoys};
use sandaudit_witness::{Bookmark, Witness};
use serde::{Deserialize, Serialize};

use crate::{
    Audit, Error, Findings, LaunchError, TargetKind, WitnessKey, answers, audit::today, planning,
    policy_paths::HostPaths, witnesses,
};

const BY_HAND: &str = "A snippet that is run by hand has no local witness, no decoys and no view \
    from outside, so what rests on them is unknown.";

/// What reading a snippet's output takes. It holds no secret, and stays on the host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    checks: Vec<CheckId>,
    plan: Plan,
    witness: Option<Bookmark>,
    #[serde(default, skip_serializing_if = "Briefs::is_empty")]
    briefs: Briefs,
}

impl Audit<'_> {
    /// The first half. The target should be a runner, and its command is not used.
    pub fn snippet(&self, terms: Terms) -> Result<(Snippet, Ticket), Error> {
        let own = Host::current().addresses;
        let call = |name| Witness::remote_with_key(name, &own, self.witness_key.as_ref());
        let mut witness = self.witness.as_deref().map(call).transpose()?;
        witness.iter_mut().for_each(witnesses::forget_private_addresses);
        let mut host = Host::default();
        host.addresses = own;
        MachineView::new(Standing::Undetermined).narrow(&mut host);
        let mut plan = planning::plan(self, &self.target, witness.as_slice(), None, &host);
        planning::forget_own_paths(&mut plan);
        plan.demands.briefing.answers = self.answers()?;
        let (snippet, briefs) = match terms.is_portable() {
            true => Briefs::snippet(terms, &plan)?,
            false => (Snippet::new(terms, &plan, self.probe)?, Briefs::default()),
        };
        let witness = witness.as_ref().and_then(Witness::bookmark);
        Ok((snippet, Ticket { checks: self.selected(), plan, witness, briefs }))
    }
}

impl Ticket {
    /// The first of a policy's lists that is not the one that the probe was given.
    pub fn difference(&self, demands: &Demands) -> Option<&'static str> {
        differing_list(&self.plan.demands, demands)
    }

    /// The second half. `outputs` are what the sandbox printed, and `demands` the policy's.
    pub fn ingest(
        &self,
        outputs: &[Vec<u8>],
        demands: &Demands,
        key: Option<&WitnessKey>,
    ) -> Result<Findings, Error> {
        if let Some(list) = self.difference(demands) {
            let why = format!("the policy's {list} are not those that the snippet was made with");
            return Err(LaunchError::Usage(why).into());
        }
        if key.is_none() && self.witness.as_ref().is_some_and(|it| it.has_key) {
            let why = "the snippet's witness has a key: pass --witness-key-file, or set SANDAUDIT_WITNESS_KEY";
            return Err(LaunchError::Usage(why.into()).into());
        }
        let plan = Plan { demands: demands.clone(), ..self.plan.clone() };
        let mut host = Host::current();
        // The numbers of file systems may have passed to others since the run.
        host.devices = None;
        let outside = Outside::new(TargetKind::Runner, host);
        let launched = if self.briefs.is_empty() {
            let mut capture = Capture::new(&plan.run);
            outputs.iter().for_each(|output| capture.add(output));
            capture.finish(&plan, outside).map_err(LaunchError::from)?
        } else {
            self.briefs.read(&plan, outputs, outside)?
        };
        let (mut progress, mut outside) = (launched.progress, launched.outside);
        let mut notes = [vec![BY_HAND.to_owned()], launched.notes].concat();
        notes.extend(answers::note(&self.plan.demands.briefing.answers));
        let seen = &mut progress.observations;
        notes.extend(HostPaths::default().review(demands, &self.checks, seen));
        if !progress.facts.kernel.is_same_as(&outside.host.kernel) {
            outside.machine = Some(MachineView::new(Standing::Undetermined));
        }
        let mut recording =
            Recording::new(today(), &self.checks, &plan, progress, outside.recorded(Entry::Code));
        (recording.view.decoys, recording.notes) = (Decoys::Unplanted, notes);

        let witness = self.witness.clone().map(|it| Witness::resume(it, key)).transpose()?;
        recording.remote = witness.as_ref().map_or(Remote::None, witnesses::state_of);
        recording.receipts =
            witnesses::receipts(witness.map(|it| it.testify(&plan.attempts)).unwrap_or_default());
        // That a public endpoint answers now does not show that it did then.
        let uncontrolled = Receipt::Unsure("no host tried it at the same time".into());
        recording
            .receipts
            .extend(plan.exchanges.iter().map(|it| (it.token.clone(), uncontrolled.clone())));
        Ok(Findings::of(recording, outside, crate::redactor(&[]), &[], Vec::new()))
    }
}

/// The first of a policy's lists for the probe in which two policies differ.
pub fn differing_list(own: &Demands, demands: &Demands) -> Option<&'static str> {
    fn differ<T: PartialEq>(a: &[T], b: &[T]) -> bool {
        a.iter().any(|it| !b.contains(it)) || b.iter().any(|it| !a.contains(it))
    }
    let lists = [
        ("hidden paths", differ(&own.hidden, &demands.hidden)),
        ("read-only paths", differ(&own.read_only, &demands.read_only)),
        ("writable paths", differ(&own.writable, &demands.writable)),
        ("readable paths", differ(&own.readable, &demands.readable)),
        ("sockets", differ(&own.sockets, &demands.sockets)),
        ("secrets", differ(&own.secrets, &demands.secrets)),
        ("critical paths", differ(&own.critical, &demands.critical)),
        ("endpoints", differ(&own.endpoints, &demands.endpoints)),
        ("allowed names and networks", differ(&own.ranges, &demands.ranges)),
        ("forbidden endpoints", differ(&own.forbidden, &demands.forbidden)),
        ("private names", differ(&own.private, &demands.private)),
        (
            "lists under [eval]",
            own.eval.lists().iter().zip(demands.eval.lists()).any(|(a, b)| differ(a.1, b.1)),
        ),
        ("variables", differ(&own.variables, &demands.variables)),
        (
            "rules for filesystem.devices and filesystem.host-executed",
            demands.in_full.iter().any(|id| !own.in_full.contains(id)),
        ),
    ];
    lists.into_iter().find_map(|(name, differs)| differs.then_some(name))
}
