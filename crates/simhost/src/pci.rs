//! PCI functions, and the bridges above them.

use std::fmt::Write;

use fabricwatch_model::pcie::{LinkMode, Speed};
use fabricwatch_model::tree::Tree;

use crate::sysfs::Dir;

/// `link(2.5, 8)` is 2.5 GT/s x8.
pub fn link(gts: f64, width: u8) -> LinkMode {
    LinkMode { speed: Speed((gts * 1000.0) as u32), width }
}

/// One physical link.
#[derive(Clone, Debug)]
pub struct PcieLink {
    pub current: LinkMode,
    /// The best that the lower end can do: the adapter, or a switch's upstream port.
    pub card: LinkMode,
    /// The same for the upper end.
    pub slot: LinkMode,
    /// The lower end's AER totals: correctable, nonfatal and fatal.
    pub aer: [u64; 3],
}

impl PcieLink {
    pub fn new(mode: LinkMode) -> Self {
        Self { current: mode, card: mode, slot: mode, aer: [0; 3] }
    }
}

const CORRECTABLE: &str = "RxErr BadTLP BadDLLP Rollover Timeout NonFatalErr CorrIntErr HeaderOF";
const UNCORRECTABLE: &str = "Undefined DLP SDES TLP FCP CmpltTO CmpltAbrt UnxCmplt RxOF MalfTLP ECRC UnsupReq \
                             ACSViol UncorrIntErr BlockedTLP AtomicOpBlocked TLPBlockedErr";
/// For each severity: the file, its rows, the row that takes the errors, and the total's name.
const AER: [(&str, &str, &str, &str); 3] = [
    ("aer_dev_correctable", CORRECTABLE, "BadTLP", "TOTAL_ERR_COR"),
    ("aer_dev_nonfatal", UNCORRECTABLE, "CmpltTO", "TOTAL_ERR_NONFATAL"),
    ("aer_dev_fatal", UNCORRECTABLE, "MalfTLP", "TOTAL_ERR_FATAL"),
];

/// Each adapter has a root complex of its own, with 16 buses. `route` counts functions from its first.
pub fn address(index: u32, route: u32) -> String {
    let bus = (index % 15 + 1) * 16 + (route >> 8);
    format!("{:04x}:{bus:02x}:{:02x}.{}", index / 15, route >> 3 & 31, route & 7)
}

/// The route of an adapter's function 0, below `links` links.
pub fn route(links: usize) -> u32 {
    (2 * links as u32 - 1) << 8
}

#[derive(Clone, Copy)]
pub struct Function {
    pub id: (u16, u16),
    pub class: u32,
    pub driver: &'static str,
    pub numa_node: u32,
    /// None for a virtual function, which has no link of its own.
    pub current: Option<LinkMode>,
    pub maximum: LinkMode,
    pub aer: [u64; 3],
}

impl Function {
    pub fn write(&self, tree: &mut Tree, path: &str) {
        let driver = format!("/sys/bus/pci/drivers/{}", self.driver);
        let speed = |mode: LinkMode| format!("{:.1} GT/s PCIe", mode.speed.gts());
        let mut dir = Dir::new(tree, path);
        dir.list_in("/sys/bus/pci/devices")
            .list_in(&driver)
            .link("subsystem", "/sys/bus/pci")
            .link("driver", &driver)
            .put("vendor", format_args!("{:#06x}", self.id.0))
            .put("device", format_args!("{:#06x}", self.id.1))
            .put("class", format_args!("{:#08x}", self.class))
            .put("numa_node", self.numa_node)
            .put("power_state", "D0")
            .put("power/runtime_status", "active")
            .put("current_link_speed", self.current.map_or("Unknown".into(), speed))
            .put("current_link_width", self.current.map_or(0, |mode| mode.width))
            .put("max_link_speed", speed(self.maximum))
            .put("max_link_width", self.maximum.width);
        if self.current.is_some() {
            for ((file, rows, busy, total), count) in AER.into_iter().zip(self.aer) {
                let mut text = String::new();
                for row in rows.split(' ') {
                    let _ = writeln!(text, "{row} {}", if row == busy { count } else { 0 });
                }
                dir.put(file, format_args!("{text}{total} {count}"));
            }
        }
        if self.driver != "pcieport" {
            Dir::new(tree, driver).link("module", &format!("/sys/module/{}", self.driver));
        }
    }
}

/// Writes the root port and any switches, and returns the directory of the bridge above the adapter.
pub fn write_bridges(tree: &mut Tree, index: u32, links: &[PcieLink], numa_node: u32) -> String {
    let mut path = format!("/sys/devices/pci{}", &address(index, 0)[..7]);
    let mut bus = 0;
    let mut bridge = |link: &PcieLink, maximum, aer| {
        let (id, route) = if bus == 0 { ((0x8086, 0x347a), 8) } else { ((0x1000, 0xc010), bus << 8) };
        path = format!("{path}/{}", address(index, route));
        let current = Some(link.current);
        Function { id, class: 0x06_0400, driver: "pcieport", numa_node, current, maximum, aer }
            .write(tree, &path);
        bus += 1;
    };
    for (depth, link) in links.iter().enumerate().rev() {
        bridge(link, link.slot, [0; 3]);
        if depth > 0 {
            bridge(link, link.card, link.aer);
        }
    }
    path
}
