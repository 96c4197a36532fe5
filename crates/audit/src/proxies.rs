//! What a proxy admits that no harmless request would show.

use std::collections::BTreeMap;

use sandaudit_launch::squid;
use sandaudit_model::{CheckId, Observation, Subject};

/// Takes the proxies' addresses out of the observations, and doubts each Squid among them that
/// trusts reverse lookups.
pub(crate) fn review(seen: &mut BTreeMap<CheckId, Vec<Observation>>, is_here: bool) {
    for (check, observations) in seen {
        let proxies =
            Vec::from_iter(observations.iter_mut().filter_map(|it| it.trace.proxy.take()));
        let read = proxies.into_iter().filter(|_| is_here && *check == CheckId::Allowlist);
        observations.extend(read.filter_map(|proxy| squid::reverse_lookup(*proxy)).map(|rule| {
            let why = format!(
                "the proxy is a Squid that admits any address whose reverse lookup gives an allowed \
                 name: add -n to the ACL in {}, line {}",
                rule.file.display(),
                rule.line
            );
            Observation::unknown(why).about(Subject::Beyond)
        }));
    }
}
