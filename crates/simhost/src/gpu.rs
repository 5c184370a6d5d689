//! GPUs, and the ACS settings of the switch ports on the way to them.

use fabricwatch_model::tree::{Node, Tree};

use crate::pci::{self, Function};
use crate::sysfs::Dir;
use crate::{Adapter, PcieLink, link};

/// A GPU on the root complex of one adapter: on its top switch if it is behind one, else on a root port.
#[derive(Clone, Debug)]
pub struct Gpu {
    /// The adapter's position in [`crate::Host::adapters`]. Each can have one GPU.
    pub adapter: usize,
    pub id: (u16, u16),
    pub class: u32,
    pub driver: &'static str,
    /// Its own link first. A second link gives the card a bridge of its own.
    pub pcie: Vec<PcieLink>,
    /// The ACS control words of the switch ports above the GPU, and of those above the adapter.
    pub acs: [u16; 2],
    /// Without CAP_SYS_ADMIN, a port's configuration space ends after 64 bytes.
    pub read_with_privilege: bool,
}

/// The first bus of a GPU's own, above those that an adapter's switches take.
const FIRST_BUS: u32 = 9;

impl Gpu {
    /// An H100.
    pub fn beside(adapter: usize) -> Self {
        Self {
            adapter,
            id: (0x10de, 0x2330),
            class: 0x03_0200,
            driver: "nvidia",
            pcie: vec![PcieLink::new(link(32.0, 16))],
            acs: [0; 2],
            read_with_privilege: true,
        }
    }

    pub(crate) fn write(&self, tree: &mut Tree, adapter: &Adapter) {
        let address = |route| pci::address(adapter.index, route);
        let function = |id, class, driver, link: &PcieLink, maximum| Function {
            id,
            class,
            driver,
            numa_node: adapter.numa_node,
            current: Some(link.current),
            maximum,
            aer: [0; 3],
        };
        let bridge = |link, maximum| function((0x1000, 0xc030), 0x06_0400, "pcieport", link, maximum);

        // The adapter's bridges, from its root port down.
        let above_adapter = pci::write_bridges(tree, adapter.index, &adapter.pcie, adapter.numa_node);
        let parts: Vec<_> = above_adapter.split('/').collect();
        let root_complex = parts.len() - (2 * adapter.pcie.len() - 1);
        for end in (root_complex + 3..=parts.len()).step_by(2) {
            self.write_config(tree, &parts[..end].join("/"), self.acs[1]);
        }
        let (mut path, mut route) = match adapter.pcie.len() {
            1 => (parts[..root_complex].join("/"), 2 << 3),
            _ => (parts[..root_complex + 2].join("/"), 2 << 8 | 1 << 3),
        };
        let mut buses = FIRST_BUS..;
        for (depth, link) in self.pcie.iter().enumerate().rev() {
            path = format!("{path}/{}", address(route));
            bridge(link, link.slot).write(tree, &path);
            self.write_config(tree, &path, self.acs[0]);
            path = format!("{path}/{}", address(buses.next().unwrap_or_default() << 8));
            match depth {
                0 => function(self.id, self.class, self.driver, link, link.card).write(tree, &path),
                _ => bridge(link, link.card).write(tree, &path),
            }
            route = buses.next().unwrap_or_default() << 8;
        }
        Dir::new(tree, "/sys/module/nvidia_peermem").put("initstate", "live");
    }

    /// Error reporting comes first in the list of extended capabilities, and leads to ACS.
    fn write_config(&self, tree: &mut Tree, port: &str, control: u16) {
        let mut space = vec![0; 4096];
        space[0x100..0x104].copy_from_slice(&0x1481_0001_u32.to_le_bytes());
        space[0x148..0x14c].copy_from_slice(&0x0001_000d_u32.to_le_bytes());
        space[0x14c..0x14e].copy_from_slice(&0x005f_u16.to_le_bytes());
        space[0x14e..0x150].copy_from_slice(&control.to_le_bytes());
        space.truncate(if self.read_with_privilege { 4096 } else { 64 });
        tree.insert(format!("{port}/config"), Node::File(space));
    }
}
