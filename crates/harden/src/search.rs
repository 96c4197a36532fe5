//! Tries the remedies, all at once and then one by one, and keeps those that break nothing.

use sandaudit_catalogue::Dialect;
use sandaudit_launch::Needed;
use sandaudit_model::{CheckId, Demands, Status, Verdict};
use sandaudit_report::{Report, Row};

use crate::{
    Change, Configuration, EgressProxy, Fix, Ids, Mount, PodSetup, Rule, Unproxied,
    grants::Grants,
    layout::Layout,
    remedies::{Remedy, Situation},
    revised::{self, Revised},
};

/// Closing one finding can show another, such as a volume once the root is read-only, or the
/// directory above a pin.
const MAX_ROUNDS: usize = 12;

/// Launches the sandbox as a [`Fix`] has it.
pub trait Bench {
    /// What ends the whole search, such as an interruption.
    type Error;

    fn audit(&mut self, fix: &Fix) -> Result<Report, Trouble<Self::Error>>;

    /// Runs the user's own command, if there is one.
    fn verify(&mut self, fix: &Fix) -> Result<(), Trouble<Self::Error>>;

    /// Says what the launches that follow need on the host. Each should leave none of it behind.
    #[doc(hidden)]
    fn require(&mut self, _needed: Vec<Needed>) {}

    /// Offers a proxy for the policy's allowlist, under a name for the trial.
    #[doc(hidden)]
    fn offer_proxy(&mut self) -> Result<EgressProxy, Unproxied> {
        Err(Unproxied::Unsupported)
    }

    /// Says that the launches that follow need that proxy to run.
    #[doc(hidden)]
    fn require_proxy(&mut self, _: &EgressProxy) {}

    /// Reports what is about to be tried.
    fn announce(&mut self, _what: &str) {}
}

pub enum Trouble<E> {
    /// The sandbox does not start so, or does not do its work. This says how.
    Broken(String),
    Fatal(E),
}

#[non_exhaustive]
pub struct Hardened {
    pub before: Report,
    pub after: Report,
    /// The configuration that `after` is about.
    pub fix: Fix,
    pub(crate) steps: Vec<Step>,
    pub(crate) pod: Option<PodSetup>,
    /// What `fix` needs on the host.
    pub(crate) needed: Vec<Needed>,
    pub(crate) proxy: Option<EgressProxy>,
    pub(crate) unproxied: Option<Unproxied>,
    pub(crate) revised: Option<(Dialect, Revised)>,
}

pub(crate) struct Step {
    pub title: String,
    pub checks: Vec<CheckId>,
    pub changes: Vec<Change>,
    /// Why it was backed off, if it was.
    pub breakage: Option<String>,
}

/// Searches for a fix. `before` is the report of the sandbox as it is. The result is
/// [`Trouble::Broken`] if the user's command fails even there.
pub fn harden<B: Bench>(
    configuration: &dyn Configuration,
    demands: &Demands,
    before: Report,
    bench: &mut B,
) -> Result<Hardened, Trouble<B::Error>> {
    let user = before.target.user.filter(|user| *user != 0).map(|user| Ids { user, group: user });
    let mounts = configuration.mounts();
    let offer = demands.asks_for(CheckId::Allowlist).then(|| bench.offer_proxy());
    let mut search = Search {
        configuration,
        mounts: &mounts,
        bench,
        user,
        report: before.clone(),
        steps: Vec::new(),
        has_verified: false,
    };
    let millicores = std::thread::available_parallelism().map_or(1, usize::from) as u64 * 1000;
    let mut tried = Vec::new();
    for _ in 0..MAX_ROUNDS {
        let made = search.made();
        let situation = Situation {
            report: &search.report,
            configuration,
            layout: Layout::new(&mounts, &made),
            grants: Grants::new(&search.report, demands),
            demands,
            made: &made,
            tried: &tried,
            proxy: offer.as_ref().and_then(|offer| offer.as_ref().ok()),
            millicores,
        };
        let fresh = situation.remedies();
        if fresh.is_empty() {
            break;
        }
        tried.extend(fresh.iter().map(|(remedy, _)| remedy.title.clone()));
        search.take(fresh)?;
    }
    search.ensure_verified()?;
    let (mut made, mut proxy) = (search.made(), None);
    for change in &mut made {
        if let Change::BehindProxy(tried) = change {
            tried.trial = None;
            proxy = Some(tried.clone());
        }
    }
    let (fix, unproxied) = (configuration.fix(&made, user), offer.and_then(Result::err));
    let (pod, needed) = (configuration.pod().cloned(), search.needed(&search.made()));
    let revised = configuration.revisable().zip(revised::revision(&fix));
    Ok(Hardened {
        revised: revised.map(|(own, revision)| (own.dialect(), own.revised(&revision))),
        before,
        after: search.report,
        fix,
        steps: search.steps,
        pod,
        needed,
        proxy,
        unproxied,
    })
}

/// How a way is chosen for each remedy.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Strategy {
    /// The plainest, untried.
    Together,
    VerifyingEach,
    AuditingEach,
}

struct Search<'a, B> {
    configuration: &'a dyn Configuration,
    mounts: &'a [Mount],
    bench: &'a mut B,
    user: Option<Ids>,
    /// Of the sandbox with every change that has been kept.
    report: Report,
    steps: Vec<Step>,
    /// Whether the user's command has ever succeeded.
    has_verified: bool,
}

type Searched<T, B> = Result<T, Trouble<<B as Bench>::Error>>;

impl<B: Bench> Search<'_, B> {
    fn made(&self) -> Vec<Change> {
        let kept = self.steps.iter().filter(|step| step.breakage.is_none());
        kept.flat_map(|step| step.changes.clone()).collect()
    }

    fn needed(&self, changes: &[Change]) -> Vec<Needed> {
        match self.configuration.revisable() {
            Some(own) if own.makes_mount_points() => Vec::new(),
            Some(own) if own.has_rules() => revised::needed(self.mounts, changes),
            _ if self.configuration.pod().is_some() => Vec::new(),
            _ => Layout::new(self.mounts, changes).needed(),
        }
    }

    /// Turns changes into the fix for the next launch.
    fn prepare(&mut self, changes: &[Change]) -> Fix {
        self.bench.require(self.needed(changes));
        for change in changes {
            if let Change::BehindProxy(proxy) = change {
                self.bench.require_proxy(proxy);
            }
        }
        self.configuration.fix(changes, self.user)
    }

    /// Runs the command unhardened, only if it must: as root it can leave files that spoil a try.
    fn ensure_verified(&mut self) -> Searched<(), B> {
        if self.has_verified { Ok(()) } else { self.verify(&[]) }
    }

    /// Applies the remedies. Each strategy is slower, and is tried only if the one before fails.
    fn take(&mut self, remedies: Vec<(Remedy, Vec<CheckId>)>) -> Searched<(), B> {
        let settled = self.steps.len();
        let mut audited = Vec::new();
        for strategy in [Strategy::Together, Strategy::VerifyingEach] {
            self.choose(&remedies, strategy)?;
            let made = self.made();
            if !audited.contains(&made) && self.breakage(&made, Strategy::AuditingEach)?.is_none() {
                return Ok(());
            }
            audited.push(made);
            self.steps.truncate(settled);
            self.ensure_verified()?;
        }
        self.choose(&remedies, Strategy::AuditingEach)
    }

    /// Adds a step for each remedy. One with no way that holds tells of its plainest.
    fn choose(
        &mut self,
        remedies: &[(Remedy, Vec<CheckId>)],
        strategy: Strategy,
    ) -> Searched<(), B> {
        if strategy == Strategy::Together {
            self.bench.announce("every change at once");
        }
        for (Remedy { title, ways }, checks) in remedies.iter().cloned() {
            let mut step = Step { title, checks, changes: ways[0].clone(), breakage: None };
            let mut tried = Vec::new();
            for changes in ways.into_iter().filter(|_| strategy != Strategy::Together) {
                let all = [self.made(), changes.clone()].concat();
                let fix = self.configuration.fix(&all, self.user);
                if tried.contains(&fix) {
                    continue;
                }
                if tried.is_empty() {
                    self.bench.announce(&step.title);
                }
                let Some(breakage) = self.breakage(&all, strategy)? else {
                    (step.changes, step.breakage) = (changes, None);
                    break;
                };
                step.breakage.get_or_insert(breakage);
                tried.push(fix);
            }
            self.steps.push(step);
        }
        Ok(())
    }

    fn verify(&mut self, changes: &[Change]) -> Searched<(), B> {
        // An entrypoint that did not run the probe would not run the command either.
        let bypass = self.report.target.bypassed_entrypoint.then_some(Change::NoEntrypoint);
        let changes: Vec<Change> = changes.iter().cloned().chain(bypass).collect();
        let fix = self.prepare(&changes);
        self.bench.verify(&fix)?;
        self.has_verified = true;
        Ok(())
    }

    /// Says what the changes break. If they were audited and break nothing, the report is theirs.
    fn breakage(&mut self, changes: &[Change], strategy: Strategy) -> Searched<Option<String>, B> {
        let tried = self.verify(changes).and_then(|()| {
            if strategy == Strategy::AuditingEach {
                let fix = self.prepare(changes);
                let report = self.bench.audit(&fix)?;
                let shows = |it: &Change| matches!(it, Change::Rule(Rule::Show { .. }));
                regression(&self.report, &report, changes.iter().all(shows))
                    .map_or(Ok(()), |how| Err(Trouble::Broken(how)))?;
                self.report = report;
            }
            Ok(())
        });
        match tried {
            Ok(()) => Ok(None),
            Err(Trouble::Broken(how)) => Ok(Some(how)),
            Err(fatal) => Err(fatal),
        }
    }
}

/// What must work and no longer does, or what was closed and is now open.
fn regression(before: &Report, after: &Report, is_only_opened: bool) -> Option<String> {
    if after.target.bypassed_entrypoint && !before.target.bypassed_entrypoint {
        return Some("the image's entrypoint no longer runs its command".into());
    }
    // A workspace that has just become writable gets its pins in the next round.
    let workspace = |report: &Report| Some(report.row(CheckId::WritablePaths.as_str())?.verdict);
    if (workspace(before), workspace(after)) == (Some(Verdict::Fail), Some(Verdict::Pass))
        && is_only_opened
    {
        return None;
    }
    after.results.iter().find_map(|row| {
        let was = before.row(&row.id)?;
        if !row.id.parse().is_ok_and(CheckId::must_work) {
            let opened = was.verdict == Verdict::Pass && row.verdict == Verdict::Fail;
            return opened.then(|| format!("{} fails: {}", row.id, row.explanation()));
        }
        // One item of the list may break while another was broken already.
        let working =
            |row: &Row| row.evidence.iter().filter(|item| item.status == Status::Accessed).count();
        let is_worse = row.verdict != Verdict::Pass && working(row) < working(was);
        is_worse.then(|| format!("{} fails: {}", row.id, row.explanation()))
    })
}
