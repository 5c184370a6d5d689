//! The bandwidth that a port should reach, and how a measurement compares with it.

use fabricwatch_model::device::FunctionKind;
use fabricwatch_model::rate::Mbps;
use fabricwatch_model::view::PortView;
use fabricwatch_model::{Snapshot, Status, text};
use serde::Serialize;

use super::{FULL_SPEED_MEMORY, Measurement};

/// A healthy path reaches this share of what it should carry.
const HEALTHY: f64 = 0.9;
/// What is left of PCIe's rate after the headers and acknowledgements of 256-byte packets, and the descriptors.
const PCIE_SHARE: f64 = 0.8;
/// The overhead of each packet, in bytes. On Ethernet: preamble, gap, and the Ethernet, IP, UDP and RDMA headers and
/// CRCs.
const ETHERNET_OVERHEAD: f64 = 82.0;
const INFINIBAND_OVERHEAD: f64 = 30.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Link,
    Pcie,
    PeerLink,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Ceiling {
    pub limit: Limit,
    /// Such as `the link, 100 Gb/s (4X EDR)`.
    pub description: String,
    /// The rate of the payload, without headers.
    pub bits_per_second: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ceilings {
    /// The ceilings that could be read.
    pub all: Vec<Ceiling>,
    software: bool,
    /// A virtual function. The hypervisor may limit its rate, and it shares the link with others.
    is_virtual: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Judgement {
    pub status: Status,
    /// The lowest ceiling, if there is an expectation.
    pub limit: Option<Ceiling>,
    pub summary: String,
    pub remedy: String,
}

impl Ceilings {
    /// `mtu` is the path's, where that may be less than the port's.
    pub fn of(snapshot: &Snapshot, view: PortView, mtu: Option<u32>, peer_link: Option<Mbps>) -> Self {
        let software = view.device.location.kind == FunctionKind::Software;
        let mtu = f64::from(mtu.or(view.verbs().ok().map(|port| port.active_mtu)).unwrap_or(1024));
        let share = mtu / (mtu + if view.is_infiniband() { INFINIBAND_OVERHEAD } else { ETHERNET_OVERHEAD });
        let ceiling = |limit, description, rate: Mbps, share: f64| Ceiling {
            limit,
            description,
            bits_per_second: rate.gbps() * 1e9 * share,
        };
        // One queue pair uses one member of a bond.
        let members =
            view.interface.and_then(|interface| interface.members.as_ref()).map_or(1, |all| all.len().max(1));
        let link = view.rate().ok().map(|rate| match members {
            1 => ceiling(Limit::Link, format!("the link, {rate}"), rate.payload(), share),
            _ => ceiling(
                Limit::Link,
                format!("one of {members} links in a bond of {rate}"),
                rate.total,
                share / members as f64,
            ),
        });
        let path =
            view.device.location.link_function.as_ref().and_then(|address| snapshot.pcie.get(address)?.get());
        // A guest is shown made-up figures.
        let pcie = path.filter(|path| !path.in_guest()).and_then(|path| path.bottleneck().ok()).map(
            |(link, mode)| {
                ceiling(
                    Limit::Pcie,
                    format!("the PCIe path, {mode} at {}", link.lower.address),
                    mode.bandwidth(),
                    PCIE_SHARE,
                )
            },
        );
        let peer = peer_link
            .map(|rate| ceiling(Limit::PeerLink, format!("the far end's link, {rate}"), rate, share));
        let all = [link, pcie, peer].into_iter().flatten().filter(|_| !software).collect();
        Self { all, software, is_virtual: view.is_virtual() }
    }

    pub fn judge(&self, measured: &Measurement, is_loopback: bool) -> Judgement {
        let lowest = self.all.iter().min_by(|a, b| a.bits_per_second.total_cmp(&b.bits_per_second));
        let say = |status, summary: String, remedy: &str| Judgement {
            status,
            limit: lowest.cloned(),
            summary,
            remedy: remedy.into(),
        };
        if self.software {
            return say(
                Status::Ok,
                "A software device goes as fast as the CPU lets it, so no rate is expected".into(),
                "",
            );
        }
        let Some(lowest) = lowest else {
            return say(
                Status::Unknown,
                "Neither the link's rate nor the PCIe path's can be read, so no rate is expected".into(),
                "",
            );
        };
        let (rate, what) = (measured.bits_per_second, &lowest.description);
        let percent = |of: f64| format!("{:.0} %", (100.0 * rate / of).floor());
        let share = percent(lowest.bits_per_second);
        if rate >= HEALTHY * lowest.bits_per_second {
            let links = self.all.iter().filter(|ceiling| ceiling.limit != Limit::Pcie);
            return match links.map(|link| link.bits_per_second).reduce(f64::min) {
                Some(link) if rate < HEALTHY * link => say(
                    Status::Warning,
                    format!(
                        "The bottleneck is {what}, which limits the port to {} of what its link should carry",
                        percent(link)
                    ),
                    "Run `fabricwatch check`, which says whether the PCIe link trained below what it can do. If it did \
                     not, the card needs a wider or faster slot.",
                ),
                _ => say(
                    Status::Ok,
                    format!("The bottleneck is {what}, and this is {share} of what that should carry"),
                    "",
                ),
            };
        }
        let summary = format!("This is only {share} of the rate expected from {what}");
        if measured.room_bytes < FULL_SPEED_MEMORY {
            let remedy = format!(
                "A locked-memory limit left room for messages of only {}, which may be the cause. Raise it to 2 MiB at \
                 both ends: `ulimit -l 2048`, or LimitMEMLOCK in the unit.",
                text::count(measured.room_bytes, "byte")
            );
            return say(Status::Unknown, summary, &remedy);
        }
        let remedy = match (self.is_virtual, is_loopback) {
            (true, _) => {
                "This is a virtual function: look on its host for a rate limit, and for others that use the link."
            }
            (_, true) => {
                "The cause is in this host. Try again while the port is idle and on its NUMA node (`numactl -N -m`), \
                 and then look at the IOMMU, ACS and the PCIe payload size."
            }
            (_, false) => {
                "Run `fabricwatch bandwidth` without a host at both ends. If both are fast, the cause is between them: \
                 other traffic, a slower link, a rate limit, or loss."
            }
        };
        say(Status::Warning, summary, remedy)
    }
}
