//! Stands in for `link.rs` in a build without the `ssh` feature, where no login can be made.

use std::{convert::Infallible, fmt, net::IpAddr, sync::atomic::AtomicBool, time::Duration};

use super::options::{Options, usage};
use crate::{Result, process::session::Session};

#[derive(Clone, Debug)]
pub(crate) struct Login(Infallible);

impl Login {
    pub(super) fn new(_: &str, _: &Options) -> Result<Self> {
        Err(usage("was left out of this build of sandaudit; build it with `--features ssh`"))
    }
}

impl fmt::Display for Login {
    fn fmt(&self, _: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {}
    }
}

#[derive(Clone)]
pub(super) struct Link(Infallible);

impl Link {
    pub fn open(login: &Login, _: Duration, _: &AtomicBool) -> Result<Self> {
        match login.0 {}
    }

    pub fn peer(&self) -> Option<IpAddr> {
        match self.0 {}
    }

    pub fn start(&self, _: &[String], _: Duration) -> Result<Session> {
        match self.0 {}
    }
}
