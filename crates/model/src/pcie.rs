//! The PCIe path from an adapter to its root port.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Reading;
use crate::platform::drivers::KnownDriver;
use crate::platform::pci::{PciId, Role};
use crate::rate::Mbps;

/// Transfers per second on one lane, in MT/s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Speed(pub u32);

impl Speed {
    pub const ALL: [Self; 6] = [Self(2500), Self(5000), Self(8000), Self(16_000), Self(32_000), Self(64_000)];

    /// Reads `8.0 GT/s PCIe` and the older `8 GT/s`.
    pub fn parse(text: &str) -> Option<Self> {
        let gts: f64 = text.split_once("GT/s")?.0.trim().parse().ok()?;
        (2.5..=1024.0).contains(&gts).then_some(Self((gts * 1000.0) as u32))
    }

    pub fn gts(self) -> f64 {
        f64::from(self.0) / 1000.0
    }

    /// Mb/s on one lane after line coding, truncated as the kernel does.
    fn lane(self) -> u32 {
        match self.0 {
            ..8000 => self.0 * 8 / 10,
            8000..64_000 => self.0 * 128 / 130,
            _ => self.0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinkMode {
    pub speed: Speed,
    pub width: u8,
}

impl LinkMode {
    /// The kernel's figure, before packet overhead.
    pub fn bandwidth(self) -> Mbps {
        Mbps(self.speed.lane().saturating_mul(self.width.into()))
    }

    /// The lower speed and the lower width, each on its own.
    pub fn lower(self, other: Self) -> Self {
        Self { speed: self.speed.min(other.speed), width: self.width.min(other.width) }
    }

    pub fn higher(self, other: Self) -> Self {
        Self { speed: self.speed.max(other.speed), width: self.width.max(other.width) }
    }

    pub fn is_below(self, other: Self) -> bool {
        self.speed < other.speed || self.width < other.width
    }
}

/// `8 GT/s x8`, or with `{:#}` `8 GT/s x8 (63.008 Gb/s)`, the figure that the kernel logs.
impl fmt::Display for LinkMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} GT/s x{}", self.speed.gts(), self.width)?;
        if f.alternate() {
            write!(f, " ({:.3} Gb/s)", self.bandwidth().gbps())?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AerSeverity {
    Correctable,
    Nonfatal,
    Fatal,
}

impl AerSeverity {
    pub const ALL: [Self; 3] = [Self::Correctable, Self::Nonfatal, Self::Fatal];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Correctable => "correctable",
            Self::Nonfatal => "nonfatal",
            Self::Fatal => "fatal",
        }
    }
}

/// One `aer_dev_*` file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AerCounts {
    /// Counts messages, so it need not equal the sum of the kinds.
    pub total: u64,
    /// Only the kinds that have occurred, under their short names.
    pub kinds: Vec<(String, u64)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    pub address: String,
    pub vendor: Option<u16>,
    pub device: Option<u16>,
    /// The kernel says that it is plugged in from outside the computer.
    pub removable: bool,
    /// It is the upstream port of a switch that has a GPU below it.
    pub leads_to_gpu: bool,
    pub current: Reading<LinkMode>,
    pub maximum: Reading<LinkMode>,
    /// In the order of [`AerSeverity::ALL`].
    pub aer: [Reading<AerCounts>; 3],
}

impl Function {
    fn is(&self, role: Role) -> bool {
        self.vendor.zip(self.device).and_then(|(vendor, device)| PciId { vendor, device }.role())
            == Some(role)
    }

    pub fn is_emulated(&self) -> bool {
        self.is(Role::EmulatedBridge)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PciePath {
    /// The adapter first, the root port last.
    pub functions: Vec<Function>,
    pub numa_node: Option<u32>,
}

/// One physical link. Both ends report its state.
#[derive(Clone, Copy, Debug)]
pub struct Link<'a> {
    /// The adapter, or a switch's upstream port.
    pub lower: &'a Function,
    /// None where the bridges are hidden, as in many guests.
    pub upper: Option<&'a Function>,
    /// Whether the lower end is the adapter.
    pub is_own: bool,
}

impl Link<'_> {
    pub fn current(&self) -> Reading<LinkMode> {
        self.lower.current.clone()
    }

    /// Thunderbolt or USB4. The link to the card inside an enclosure is a real one.
    pub fn is_tunnel(&self) -> bool {
        let is_known =
            self.lower.is(Role::TunnelBridge) || self.upper.is_some_and(|end| end.is(Role::TunnelBridge));
        let is_slowest = self.lower.current.value().is_some_and(|mode| mode.speed == Speed::ALL[0]);
        !self.is_own && (is_known || self.lower.removable && is_slowest)
    }

    /// Whether the link reports fixed figures, which say nothing about its real bandwidth.
    pub fn is_nominal(&self) -> bool {
        self.lower.is(Role::ChipsetFunction) || self.is_tunnel()
    }

    /// The best that both ends can do.
    pub fn capability(&self) -> Option<LinkMode> {
        let upper = self.upper.filter(|upper| !upper.is_emulated())?;
        Some(self.lower.maximum.value()?.lower(upper.maximum.value()?))
    }
}

impl PciePath {
    /// The physical links, from the adapter upwards. Bridges alternate between a switch's downstream and
    /// upstream port, and the step between those two is internal, so the chain falls into pairs.
    pub fn links(&self) -> impl Iterator<Item = Link<'_>> {
        let pairs = self.functions.chunks(2).enumerate();
        let links =
            pairs.map(|(index, pair)| Link { lower: &pair[0], upper: pair.get(1), is_own: index == 0 });
        links.filter(|link| link.is_own || (link.upper.is_some() && !link.lower.is_emulated()))
    }

    /// The slowest link and its state. A path with an unreadable link has no known bottleneck.
    pub fn bottleneck(&self) -> Reading<(Link<'_>, LinkMode)> {
        if self.functions.first().is_some_and(|adapter| adapter.is(Role::ChipsetFunction)) {
            return Reading::absent("it is part of the chipset, and its PCIe figures are nominal");
        }
        let mut slowest: Option<(Link<'_>, LinkMode)> = None;
        for link in self.links().filter(|link| !link.is_nominal()) {
            match link.current() {
                Reading::Present(mode)
                    if slowest.is_none_or(|(_, least)| mode.bandwidth() < least.bandwidth()) =>
                {
                    slowest = Some((link, mode));
                }
                Reading::Failed(reason) => return Reading::Failed(reason),
                Reading::Absent(reason) if slowest.is_none() => return Reading::Absent(reason),
                _ => {}
            }
        }
        slowest.map_or(Reading::absent("no PCIe link"), Reading::Present)
    }

    /// What the path carries as far as the nearest switch that it shares with a GPU.
    pub fn bandwidth_to_gpu(&self) -> Option<Mbps> {
        let shared = self.links().position(|link| link.lower.leads_to_gpu)?;
        self.links().take(shared).filter_map(|link| link.current().ok()).map(LinkMode::bandwidth).min()
    }

    /// Whether the path starts at a virtual function. That happens only in a guest: on a host it starts at the parent.
    pub fn in_guest(&self) -> bool {
        let Some((adapter, bridges)) = self.functions.split_first() else { return false };
        adapter.is(Role::VirtualFunction) || bridges.iter().any(Function::is_emulated)
    }
}

/// A PCI function of an RDMA adapter that has no RDMA device.
#[derive(Clone, Debug, PartialEq)]
pub struct UnboundPciFunction {
    pub address: String,
    /// Its directory in sysfs.
    pub dir: String,
    /// Its class code says InfiniBand or VPI. A plain Ethernet function may simply not be used for RDMA.
    pub infiniband: bool,
    pub driver: Option<String>,
    pub id: Option<crate::platform::pci::PciId>,
    /// Those modules of its RDMA driver that are loaded.
    pub loaded_modules: Vec<&'static str>,
    /// One of its interfaces is in a bond, whose RDMA device sits on the first member's function.
    pub bonded: bool,
    /// It has a device after all, which belongs to another network namespace.
    pub in_other_netns: bool,
}

#[doc(hidden)]
pub use UnboundPciFunction as BareFunction;

impl UnboundPciFunction {
    /// The RDMA driver that goes with its PCI driver, or else with its id.
    pub fn known_driver(&self) -> Option<&'static KnownDriver> {
        let by_module = self.driver.as_deref().and_then(KnownDriver::with_module);
        by_module.or_else(|| self.id.and_then(|id| KnownDriver::of_card(id.vendor, id.device)))
    }

    /// Whether a virtual machine or a container has it.
    pub fn passed_to_guest(&self) -> bool {
        self.in_other_netns
            || self
                .driver
                .as_deref()
                .is_some_and(|driver| driver.contains("vfio") || driver.starts_with("pci"))
    }
}

/// Whether `name` has the form `0000:0b:00.0`. Intel VMD and Hyper-V use longer domains.
pub fn is_address(name: &str) -> bool {
    let hex = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_hexdigit());
    let mut parts = name.split([':', '.']);
    let mut next = |length: std::ops::RangeInclusive<usize>| {
        parts.next().is_some_and(|part| hex(part) && length.contains(&part.len()))
    };
    next(4..=8) && next(2..=2) && next(2..=2) && next(1..=1) && parts.next().is_none()
}

/// `0000:0b:00` for `0000:0b:00.1`: the functions of one card share it.
pub fn slot(address: &str) -> &str {
    address.rsplit_once('.').map_or(address, |(slot, _)| slot)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bandwidth_is_the_kernels() {
        let x8 = Speed::ALL.map(|speed| LinkMode { speed, width: 8 }.bandwidth().0);
        assert_eq!(x8, [16_000, 32_000, 63_008, 126_024, 252_056, 512_000]);
        let mode = LinkMode { speed: Speed::parse("2.5 GT/s PCIe").unwrap(), width: 8 };
        assert_eq!(format!("{mode:#}"), "2.5 GT/s x8 (16.000 Gb/s)");
        assert_eq!(Speed::parse("8 GT/s"), Some(Speed(8000)));
        assert_eq!(Speed::parse("Unknown speed"), None);
    }

    #[test]
    fn addresses() {
        assert!(is_address("0000:0b:00.0") && is_address("10000:e1:00.1"));
        assert!(!is_address("pci0000:00") && !is_address("0000:00:1c.0:pcie002"));
    }
}
