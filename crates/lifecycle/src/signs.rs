//! Tells the host at once how far a launch has got.

use sandaudit_model::{Record, lifecycle::Sign};
use sandaudit_probe_kit::Context;

pub(crate) fn signal(context: &Context, sign: Sign) {
    (context.emit)(Record::Lifecycle(sign));
}
