//! Bursts of tokens by the same routes, sent at start-up and then repeatedly.

use std::time::Instant;

use sandaudit_model::{
    Budget, Plan, Step,
    lifecycle::{STARTUP_WAYS, Sign, Volley},
};
use sandaudit_probe_kit::{Context, egress};
use sandaudit_sys::system;

use crate::signs::signal;

pub fn send(context: &Context, bursts: &[Volley]) {
    let (begun, budget) = (Instant::now(), context.plan.budget);
    for (index, volley) in bursts.iter().enumerate() {
        while let Some(left) = volley.after.checked_sub(begun.elapsed()) {
            system::pause(left);
        }
        let next = bursts.get(index + 1);
        let network = next.map_or(budget.network, |next| next.after.saturating_sub(volley.after));
        let plan = Plan {
            steps: STARTUP_WAYS.map(Step::Check).to_vec(),
            attempts: volley.attempts.clone(),
            budget: Budget { network, ..budget },
            ..context.plan.clone()
        };
        // Addresses and routes may change too, so nothing is kept from the burst before.
        let now = Context::new(&plan, context.outset, context.emit);
        for way in STARTUP_WAYS {
            for seen in egress::observe(&now, way) {
                signal(context, Sign::Tried { volley: index, way, seen: Box::new(seen) });
            }
        }
    }
}
