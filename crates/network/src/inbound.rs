//! Being reached from outside. The probe listens, and the host brings a token that only it knows.

use std::time::{Duration, Instant};

use sandaudit_model::{Observation, Outcome, Record, Subject, Token};
use sandaudit_probe_kit::{
    Context, failure,
    listener::{self, Invitation},
};
use sandaudit_sys::Result;

use crate::sockets::unreached;

/// The host lets go of the probe when it has tried. If it cannot, this must be long enough.
const WITHOUT_A_SIGN: Duration = Duration::from_secs(1);
const BETWEEN_SIGNS_OF_LIFE: Duration = Duration::from_secs(1);

pub fn listen(context: &Context) -> Vec<Observation> {
    let heard = match context.invitation() {
        Ok(sent) => sent.as_ref().map_err(|failed| *failed).and_then(|it| await_token(context, it)),
        Err(failed) => return vec![unreached(*failed, "listening")],
    };
    vec![match heard {
        Ok(None) => {
            let nobody = Observation::new(Outcome::Sent, "listened, and nobody came");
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
    let mut last_sign = Instant::now();
    loop {
        // A host that was killed never lets go. A record that nobody reads ends this process.
        if last_sign.elapsed() > BETWEEN_SIGNS_OF_LIFE {
            (context.emit)(Record::Leave);
            last_sign = Instant::now();
        }
        let is_over = match invitation.was_held {
            true => !context.outset.is_held(context.plan),
            false => invitation.sent.elapsed() > WITHOUT_A_SIGN,
        };
        let patience = Duration::from_millis(if is_over { 10 } else { 2 });
        let heard = listener::hear(&invitation.socket, patience)?;
        if heard.is_some() || is_over {
            return Ok(heard);
        }
    }
}
