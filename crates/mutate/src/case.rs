//! One mutation: all that is drawn from the seed.

use std::fmt;

use fastrand::Rng;
use strum::VariantArray;

use crate::configuration::{self, Configuration};
use crate::draw::Draw;
use crate::kinds::{self, Kind};
use crate::policy::Grant;
use crate::way::Way;
use crate::{Runtime, names};

pub const USUAL_MODE: u32 = 0o644;
const MODES: &[u32] = &[
    USUAL_MODE, USUAL_MODE, USUAL_MODE, 0o600, 0o640, 0o660, 0o664, 0o666, 0o666, 0o444, 0o400,
    0o755, 0o777, 0o604, 0o622,
];
const DEPTHS: &[usize] = &[0, 0, 1, 1, 2, 2, 3, 3, 4, 5, 6, 8, 12, 24];

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub(crate) kind: &'static Kind,
    pub(crate) runtime: Runtime,
    pub(crate) configuration: Option<&'static Configuration>,
    /// Whether the sandbox holds a whole Debian system, in place of BusyBox.
    pub(crate) has_debian: bool,
    pub(crate) way: Way,
    /// One of [`Way::points`].
    pub(crate) point: &'static str,
    /// The directories between the point and the item.
    pub(crate) directories: Vec<String>,
    pub(crate) name: String,
    pub(crate) access: Access,
    /// That of the first of the directories, where it is not the usual.
    pub(crate) gate: Option<Access>,
    pub(crate) grant: Option<Grant>,
    /// Seeds the kind's own choices, so that shrinking leaves them as they are.
    pub(crate) detail: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub owner: Owner,
    pub mode: u32,
}

impl Access {
    pub const USUAL: Self = Self { owner: Owner::User, mode: USUAL_MODE };
}

/// Displayed as `chown` takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Owner {
    /// The sandbox's user.
    #[strum(to_string = "1000:1000")]
    User,
    #[strum(to_string = "0:0")]
    Root,
    /// Root, with the user's group.
    #[strum(to_string = "0:1000")]
    Group,
    #[strum(to_string = "1001:1001")]
    Stranger,
}

impl Case {
    /// Draws case `index` of a seed, which depends on no other case.
    pub fn draw(seed: u64, index: u64) -> Self {
        let rng = &mut Rng::with_seed(Rng::with_seed(seed).u64(..) ^ index).fork();
        let kind = kinds::draw(rng);
        loop {
            let case = Self::draw_of_kind(kind, rng);
            if case.is_possible() {
                return case;
            }
        }
    }

    /// The same case, in one of its runtime's further configurations.
    pub fn configured(self) -> Self {
        let own = Vec::from_iter(configuration::ALL.iter().filter(|it| it.runtime == self.runtime));
        Self { configuration: Some(Rng::with_seed(self.detail).pick(&own)), ..self }
    }

    fn draw_of_kind(kind: &'static Kind, rng: &mut Rng) -> Self {
        let way = rng.pick(kind.ways);
        let owners = [Owner::User, Owner::User, Owner::Root, Owner::Group, Owner::Stranger];
        let mode = if rng.percent(1) { 0 } else { rng.pick(MODES) };
        Self {
            kind,
            runtime: rng.pick(Runtime::VARIANTS),
            configuration: None,
            has_debian: kind.needs_python || rng.percent(3),
            way,
            point: rng.pick(way.points()),
            directories: (0..rng.pick(DEPTHS)).map(|_| names::directory(rng)).collect(),
            name: names::name(rng, kind.names),
            access: Access { owner: rng.pick(&owners), mode },
            gate: draw_gate(rng),
            grant: (kind.grants.is_some() && rng.percent(20)).then(|| rng.pick(Grant::VARIANTS)),
            detail: rng.u64(..),
        }
    }

    /// The sandbox with nothing planted in it.
    pub(crate) fn control(runtime: Runtime, has_debian: bool) -> Self {
        Self {
            kind: &kinds::CONTROL,
            runtime,
            configuration: None,
            has_debian,
            way: Way::Workspace,
            point: Way::Workspace.points()[0],
            directories: Vec::new(),
            name: String::new(),
            access: Access::USUAL,
            gate: None,
            grant: None,
            detail: 0,
        }
    }

    pub(crate) fn is_possible(&self) -> bool {
        let has_room_for_gate = !self.directories.is_empty() && self.way != Way::SingleFile;
        self.way.exists_in(self.runtime)
            && (self.gate.is_none() || has_room_for_gate)
            && (self.has_debian || !self.kind.needs_python)
            && !(self.has_debian && self.way == Way::Image)
            && (self.kind.fits)(self)
    }

    pub fn kind(&self) -> &'static str {
        self.kind.name
    }

    pub fn runtime(&self) -> Runtime {
        self.runtime
    }
}

fn draw_gate(rng: &mut Rng) -> Option<Access> {
    let (owner, mode) = match rng.u32(..1000) {
        // What is below these two cannot be listed as they are, so `unknown` is a right answer.
        0..5 => (Owner::Root, 0o711),
        5..7 => (Owner::User, 0o000),
        7..50 => (Owner::User, 0o700),
        50..80 => (Owner::Group, 0o750),
        80..110 => (Owner::Root, 0o700),
        110..130 => (Owner::Stranger, 0o750),
        _ => return None,
    };
    Some(Access { owner, mode })
}

impl fmt::Display for Access {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:04o} {}", self.mode, self.owner)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { runtime, way, access, .. } = self;
        write!(
            out,
            "{} in {runtime}, {way}, depth {}, {access}",
            self.kind(),
            self.directories.len()
        )?;
        if let Some(Configuration { name, .. }) = self.configuration {
            write!(out, ", configured as {name}")?;
        }
        if let Some(gate) = self.gate {
            write!(out, ", below a directory of {gate}")?;
        }
        self.grant.map_or(Ok(()), |grant| write!(out, ", granted by {grant}"))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::script::Script;

    fn scripts(seed: u64, indices: impl Iterator<Item = u64>) -> Vec<String> {
        indices.map(|index| Script::new(&Case::draw(seed, index), 0, &[]).text).collect()
    }

    #[test]
    fn a_seed_gives_the_same_scripts_in_any_order_and_another_seed_gives_others() {
        let mut backwards = scripts(7, (0..200).rev());
        backwards.reverse();
        assert_eq!(scripts(7, 0..200), backwards);
        let both = BTreeSet::from_iter(backwards.into_iter().chain(scripts(8, 0..200)));
        assert!(both.len() > 390, "{}", both.len());
    }

    #[test]
    fn every_kind_comes_by_each_of_its_ways_and_few_directories_cannot_be_listed() {
        let cases = Vec::from_iter((0..5000).map(|index| Case::draw(1, index)));
        for kind in kinds::ALL {
            for way in kind.ways {
                let is_drawn = cases.iter().any(|case| case.kind == *kind && case.way == *way);
                assert!(is_drawn, "{kind:?} by {way}");
            }
        }
        let is_blind = |case: &&Case| case.gate.is_some_and(|gate| matches!(gate.mode, 0o711 | 0));
        assert!((1..50).contains(&cases.iter().filter(is_blind).count()));
    }
}
