//! Topologies in the simulator's syntax, which is that of `ibnetdiscover`.

use std::collections::BTreeMap;
use std::fmt;

/// Nodes whose names start with this are adapters. All others are switches.
const ADAPTER: &str = "hca";

#[derive(Clone, Default)]
struct Node {
    description: Option<String>,
    device_id: u16,
    /// By port: the far node, its port, and the rate.
    cables: BTreeMap<u8, (String, u8, String)>,
}

#[derive(Clone, Default)]
pub struct Network(BTreeMap<String, Node>);

impl Network {
    /// `hca0` to `hca15` on ports 1-4 of `leaf0` to `leaf3`, whose ports 21 and 22 lead to `spine0` and `spine1`.
    pub fn small() -> Self {
        let mut network = Self::leaves(4, 4);
        for (leaf, spine) in grid(4, 2) {
            network.cable(
                (&format!("leaf{leaf}"), 21 + spine),
                (&format!("spine{spine}"), leaf + 1),
                "4xHDR",
            );
        }
        network
    }

    /// A three-tier fat tree of 40-port switches. Each of its five pods has `size` leaves of 20 adapters,
    /// so 20 gives 2,000 adapters, 300 switches and 6,000 links, and 2 gives a tenth of each.
    pub fn fat_tree(size: u8) -> Self {
        let mut network = Self::leaves(5 * size, 20);
        for (index, uplink) in grid(5 * size, 20) {
            let (pod, member) = (index / size, index % size);
            let middle = format!("middle{}", pod * size + uplink % size);
            let down = member + size * (uplink / size) + 1;
            network.cable((&format!("leaf{index}"), 21 + uplink), (&middle, down), "4xHDR");
            let core = format!("core{}", member * 5 + uplink / 4);
            network.cable(
                (&format!("middle{index}"), 21 + uplink),
                (&core, pod * 4 + uplink % 4 + 1),
                "4xHDR",
            );
        }
        network
    }

    fn leaves(count: u8, adapters: u8) -> Self {
        let mut network = Self::default();
        for (index, (leaf, port)) in grid(count, adapters).enumerate() {
            network.cable((&format!("{ADAPTER}{index}"), 1), (&format!("leaf{leaf}"), port + 1), "4xHDR");
        }
        network
    }

    /// Adds a cable, or changes its rate.
    pub fn cable(&mut self, a: (&str, u8), b: (&str, u8), rate: &str) -> &mut Self {
        for (near, far) in [(a, b), (b, a)] {
            self.node(near.0).cables.insert(near.1, (far.0.into(), far.1, rate.into()));
        }
        self
    }

    pub fn describe(&mut self, node: &str, description: &str) -> &mut Self {
        self.node(node).description = Some(description.into());
        self
    }

    pub fn device_id(&mut self, node: &str, id: u16) -> &mut Self {
        self.node(node).device_id = id;
        self
    }

    pub fn link_count(&self) -> usize {
        self.0.values().map(|node| node.cables.len()).sum::<usize>() / 2
    }

    pub fn switches(&self) -> impl Iterator<Item = &String> {
        self.0.keys().filter(|name| !name.starts_with(ADAPTER))
    }

    pub(crate) fn id(is_adapter: bool, guid: &str) -> String {
        format!("{}{guid}", if is_adapter { ADAPTER } else { "switch" })
    }

    pub(crate) fn first_adapter(&self) -> &str {
        self.0.keys().find(|name| name.starts_with(ADAPTER)).expect("the network has an adapter")
    }

    fn node(&mut self, name: &str) -> &mut Node {
        self.0.entry(name.into()).or_default()
    }
}

fn grid(rows: u8, columns: u8) -> impl Iterator<Item = (u8, u8)> {
    (0..rows).flat_map(move |row| (0..columns).map(move |column| (row, column)))
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, node) in &self.0 {
            let (kind, ports, address) =
                if name.starts_with(ADAPTER) { ("Hca", 1, "lid 0 lmc 0 ") } else { ("Switch", 40, "") };
            let ports = node.cables.keys().copied().fold(ports, u8::max);
            writeln!(f, "devid={:#x}", node.device_id)?;
            writeln!(f, "{kind}\t{ports} \"{name}\"\t# \"{}\"", node.description.as_ref().unwrap_or(name))?;
            for (port, (far, far_port, rate)) in &node.cables {
                writeln!(f, "[{port}]\t\"{far}\"[{far_port}]\t# {address}\"{far}\" lid 0 {rate}")?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
