//! Takes the outside view of a probe that a snippet runs.

use std::net::IpAddr;

use sandaudit_model::{Token, packed::Sign};
use sandaudit_sys::fs;

use crate::{Outside, ProcessView, Result, Standing, view::inbound};

const MAX_CONNECTIONS: usize = 10;

pub(crate) trait Observer {
    /// Whether the probe must wait for this to release it.
    fn holds_probe(&self) -> bool {
        false
    }

    /// Gets what the call printed, if more parts follow.
    fn first_part_stored(&mut self, _printed: &[u8]) -> Result<()> {
        Ok(())
    }

    /// Gets each sign of the call that runs the probe. A command may keep them all until it ends.
    fn hear(&mut self, sign: Sign, value: &str);

    /// Called many times a second during that call.
    fn poll(&mut self) -> Result<()>;

    /// All results are in.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Looks through this machine's `/proc`, if the sandbox is on its kernel.
pub(crate) struct FromProc<'a> {
    outside: &'a mut Outside,
    run: &'a Token,
    /// What the host sends to a probe that listens.
    token: &'a Token,
    may_look: bool,
    connections: usize,
    /// The probe was last seen with no address on any link of the host's.
    is_unaddressed: bool,
}

impl<'a> FromProc<'a> {
    pub fn new(
        standing: Standing,
        outside: &'a mut Outside,
        run: &'a Token,
        token: &'a Token,
    ) -> Self {
        let may_look = standing == Standing::Here;
        Self { outside, run, token, may_look, connections: 0, is_unaddressed: false }
    }

    fn look(&mut self) {
        if let Some(probe) = self.may_look.then(|| ProcessView::of_probe(self.run)).flatten() {
            self.may_look = false;
            self.outside.look_at(Some(probe));
        }
    }

    /// This probe does not wait for the host, so a connection in vain counts only if it still listens.
    fn connect_in_time(&self, port: u16) -> Option<Vec<IpAddr>> {
        let process = self.outside.process.as_ref()?.id;
        let ending = format!(":{port:04X}");
        let is_listener = |row: &str| {
            let fields: Vec<&str> = row.split_whitespace().collect();
            matches!(fields[..], [_, local, _, "0A", ..] if local.ends_with(&ending))
        };
        let lists_it = |table| {
            fs::read_text(format!("/proc/{process}/net/{table}"))
                .is_ok_and(|rows| rows.lines().any(is_listener))
        };
        let listens = || ["tcp", "tcp6"].into_iter().any(lists_it);
        // Once it has closed the port, that may be somebody else's.
        if !listens() {
            let as_last_seen = || self.is_unaddressed.then(Vec::new);
            return inbound::addresses(self.outside).or_else(as_last_seen).filter(Vec::is_empty);
        }
        inbound::connect(self.outside, port, self.token)
            .filter(|tried| tried.is_empty() || listens())
    }
}

impl Observer for FromProc<'_> {
    fn hear(&mut self, sign: Sign, value: &str) {
        match (sign, value.parse()) {
            (Sign::Started, _) => self.look(),
            // A worker that replaces another listens anew. That sign may have waited behind
            // the earlier connection, so only an arrival, or having no address, then proves anything.
            (Sign::Listening, Ok(port)) => {
                self.connections += 1;
                let tried =
                    (self.connections <= MAX_CONNECTIONS).then(|| self.connect_in_time(port));
                let tried = tried.flatten().filter(|it| self.connections == 1 || it.is_empty());
                self.outside.listener_outlasted_visit =
                    tried.as_ref().is_some_and(|it| !it.is_empty());
                self.outside.visited = tried;
            }
            _ => {}
        }
    }

    fn poll(&mut self) -> Result<()> {
        self.look();
        // One that has ended has no table of addresses.
        if let Some(addresses) = inbound::addresses(self.outside) {
            self.is_unaddressed = addresses.is_empty();
        }
        Ok(())
    }
}
