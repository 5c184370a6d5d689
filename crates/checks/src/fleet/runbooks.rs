//! The runbooks of the findings that only `fleet` gives. No daemon judges them, so they have no alert and no setting.

use super::{OUTLIER, UNREACHABLE};
use crate::Runbook;

pub struct FleetCheck {
    pub id: &'static str,
    pub title: &'static str,
    pub runbook: Runbook,
}

pub const CHECKS: [FleetCheck; 2] = [
    FleetCheck {
        id: OUTLIER,
        title: "A host differs from most hosts of its kind",
        runbook: Runbook {
            meaning: "This host is set up differently from most similar hosts. `fabricwatch fleet` groups \
                hosts into kinds by their names and cards, and compares the hosts of each kind.\n\n\
                It is reported when the host differs in:\n\n\
                - its number of cards or active ports,\n\
                - a port's rate, MTU, mode or partitions,\n\
                - a card's PCIe link, firmware or driver, or\n\
                - an NFS mount.\n\n\
                The host's own checks may all pass. If it has always been wrong, its baseline has nothing \
                better to compare with.",
            impact: "A job across many hosts runs at the pace of the slowest. A different MTU or partition \
                can keep this host from reaching the others at all.",
            diagnose: "# Every port of this host and of a similar one, side by side\n\
                fabricwatch fleet ODD_HOST GOOD_HOST --format csv\n\
                # On the host itself\n\
                fabricwatch status",
            fix: "1. Check which value is intended, because the majority can be wrong too.\n\
                2. Correct the host as the finding says.\n\n\
                If the host has a different role from the others, run `fabricwatch fleet` once for each \
                role.\n\n\
                To have each daemon watch for this from now on, run `fabricwatch config generate` on a \
                good host, and copy the result to the hosts that should be like it.",
        },
    },
    FleetCheck {
        id: UNREACHABLE,
        title: "A host gave no report",
        runbook: Runbook {
            meaning: "`fabricwatch fleet` got no report from this host. The finding gives the reason. The \
                usual ones are:\n\n\
                - The host is off.\n\
                - Its daemon is stopped, or is still starting.\n\
                - A firewall is in the way.\n\
                - The daemon refused the certificate or password.",
            impact: "Nothing is known about the host, and it is not compared with the others. Its fabric \
                may be healthy or broken.",
            diagnose: "# From here. Use https if the daemon has TLS\n\
                curl -v http://HOST:19849/readyz\n\
                # On the host\n\
                systemctl status fabricwatch\n\
                journalctl -u fabricwatch",
            fix: "1. Start the host or its daemon.\n\
                2. Open the host's port 19849 to this machine.\n\
                3. If the daemon uses TLS or a password, pass the matching flags. `fabricwatch fleet \
                --help` lists them.\n\n\
                If you may not run a daemon on the host, take a capture with `fabricwatch capture`, and \
                give `fleet` the file.",
        },
    },
];
