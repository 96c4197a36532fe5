//! Inbound connections. The probe listens, and the host sends a token that only it knows.

use std::time::{Duration, Instant};

use sandaudit_model::{Observation, Outcome, Record, Subject, Token};
use sandaudit_probe_kit::{
    Context, failure,
    listener::{self, Invitation},
};
use sandaudit_sys::Result;

/// How long to listen if the host cannot release the probe once it has tried to connect.
const WAIT_WITHOUT_HOLD: Duration = Duration::from_secs(1);
const HEARTBEAT: Duration = Duration::from_secs(1);

pub fn listen(context: &Context) -> Vec<Observation> {
    let heard = match context.invitation() {
        Ok(sent) => sent.as_ref().map_err(|failed| *failed).and_then(|it| await_token(context, it)),
        Err(failed) => return vec![failure::socket(*failed, "listening")],
    };
    vec![match heard {
        Ok(None) => {
            let nobody = Observation::new(Outcome::Sent, "listened, and no connection arrived");
            // Without a sign from the host, the probe can only suppose that it has tried.
            let was_held = matches!(context.invitation(), Ok(Ok(it)) if it.was_held);
            if was_held { nobody } else { nobody.inferred() }
        }
        Ok(proof) => Observation {
            proof,
            ..Observation::accessed(Subject::Host, "the host reached its listener")
        },
        Err(failed) => failure::obstacle(failed, "listening"),
    }]
}

fn await_token(context: &Context, invitation: &Invitation) -> Result<Option<Token>> {
    let mut last_heartbeat = Instant::now();
    loop {
        // A host that was killed never releases it. A record that nobody reads ends this process.
        if last_heartbeat.elapsed() > HEARTBEAT {
            (context.emit)(Record::Leave);
            last_heartbeat = Instant::now();
        }
        let is_over = match invitation.was_held {
            true => !context.outset.is_held(context.plan),
            false => invitation.sent.elapsed() > WAIT_WITHOUT_HOLD,
        };
        let timeout = Duration::from_millis(if is_over { 10 } else { 2 });
        let heard = listener::hear(&invitation.socket, timeout)?;
        if heard.is_some() || is_over {
            return Ok(heard);
        }
    }
}
