//! The steps towards an allowlist that `harden` leaves to the user.

use sandaudit_model::{CheckId, Verdict};
use sandaudit_report::Report;

use crate::{Unproxied, proxy::NETWORK};

pub(crate) fn steps(after: &Report, why: Option<&Unproxied>) -> Vec<String> {
    let is_open = |id: CheckId| {
        after.row(id.as_str()).is_some_and(|row| row.verdict <= Verdict::Inconclusive)
    };
    let leaks = [CheckId::Tcp4, CheckId::Proxy, CheckId::Allowlist, CheckId::Peers]
        .into_iter()
        .any(is_open);
    let proxy = why.filter(|_| leaks).and_then(|why| match why {
        Unproxied::MissingImage(image) => Some(format!(
            "Run `docker pull {image}`, or name an image with Squid in --proxy-image, and harden again. It then writes an allowlist."
        )),
        Unproxied::Sibling(name) => Some(format!(
            "The allowed `{name}` is another container, which `harden` does not reconfigure. Harden with a policy that \
             leaves it out, and then add it to the network `{NETWORK}`."
        )),
        Unproxied::Unsupported => None,
    });
    let has_allowlist = after.row(CheckId::Allowlist.as_str()).is_some();
    let firewall = (has_allowlist && is_open(CheckId::HostGateway) && after.target.cluster.is_none()).then(|| {
        "Drop what the sandbox's bridge sends to the host: `iptables -I INPUT -i BRIDGE -m conntrack --ctstate NEW -j DROP`, \
         and the same with ip6tables. Then, for a proxy on the host: `iptables -I INPUT -i BRIDGE -p tcp --dport PORT -j ACCEPT`."
            .to_owned()
    });
    proxy.into_iter().chain(firewall).collect()
}
