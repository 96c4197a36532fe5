//! `sandaudit identify`

use crate::{
    misplaced::OwnOptions,
    outcome::{self, Exit, Result},
    probing,
    progress::Progress,
    targets,
};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    pub target: targets::Arguments,
    #[command(flatten)]
    probing: probing::Arguments,
}

pub fn run(Arguments { target, probing }: &Arguments, own: &OwnOptions) -> Result<Exit> {
    probing.bound_waits();
    let (order, progress) = (probing.load()?, Progress::start());
    let audit =
        probing::audit(order, target.parse(own)?, own, move |notice| progress.show(notice))?;
    outcome::print(&audit.identify()?.to_json()).map(|()| Exit::Passed)
}
