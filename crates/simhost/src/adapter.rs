//! Adapters and their RDMA devices.

use std::net::Ipv4Addr;

use fabricwatch_model::device::{Card, Guid};
use fabricwatch_model::link::Link;
use fabricwatch_model::tree::{Node, Tree};
use fabricwatch_wire::simulate::Replies;
use fabricwatch_wire::vpd;

use crate::pci::{self, Function};
use crate::sysfs::Dir;
use crate::{Health, Interface, PcieLink, Port, health, link};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chip {
    ConnectX3,
    ConnectX6,
    ConnectX6Dx,
}

impl Chip {
    pub fn is_mlx4(self) -> bool {
        self == Self::ConnectX3
    }

    pub fn driver(self) -> &'static str {
        if self.is_mlx4() { "mlx4_core" } else { "mlx5_core" }
    }

    /// The PCI device id. A virtual function has the next one.
    fn id(self) -> u16 {
        match self {
            Self::ConnectX3 => 4099,
            Self::ConnectX6 => 4123,
            Self::ConnectX6Dx => 4125,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Adapter {
    /// Decides the PCI address. It must be unique within a host.
    pub index: u32,
    pub name: String,
    pub chip: Chip,
    pub guid: u64,
    pub description: String,
    pub firmware: String,
    pub board: String,
    /// None for a card without vital product data.
    pub card: Option<Card>,
    pub health: Health,
    pub numa_node: u32,
    /// The adapter's own link first. Each further one adds a switch.
    pub pcie: Vec<PcieLink>,
    pub ports: Vec<Port>,
    pub virtual_functions: u32,
    /// The state of the first virtual functions, and the address of each one's interface. The rest follow the port.
    pub function_states: Vec<(crate::State, Option<Ipv4Addr>)>,
    /// False leaves the PCI function without its RDMA device and interfaces.
    pub registered: bool,
}

impl Adapter {
    /// `mlx5_N`: HDR at 200 Gb/s on 16 GT/s x16, with `ibN` in datagram mode.
    pub fn infiniband(index: u32) -> Self {
        let interface = Interface::new(format!("ib{index}"), 2 + 4 * index, 2044);
        Self {
            index,
            name: format!("mlx5_{index}"),
            chip: Chip::ConnectX6,
            guid: 0x0c42_a103_0065_0000 + (u64::from(index) << 12),
            description: format!("node7 HCA-{}", index + 1),
            firmware: "20.39.3560".into(),
            board: "MT_0000000223".into(),
            card: None,
            health: Health::default(),
            numa_node: index % 2,
            pcie: vec![PcieLink::new(link(16.0, 16))],
            ports: vec![Port { lid: 17 + index, ..Port::new("200 Gb/sec (4X HDR)", interface) }],
            virtual_functions: 0,
            function_states: Vec::new(),
            registered: true,
        }
    }

    /// `mlx5_N`: RoCE at 100 Gb/s on 16 GT/s x16, with `ensNnp0` at 10.0.N.7.
    pub fn roce(index: u32) -> Self {
        let mut interface = Interface::new(format!("ens{index}np0"), 2 + 4 * index, 9000);
        interface.ip = Some(Ipv4Addr::from_bits(0x0a00_0007 + (index << 8)));
        Self {
            chip: Chip::ConnectX6Dx,
            firmware: "22.39.3560".into(),
            board: "MT_0000000359".into(),
            ports: vec![Port { ethernet: true, ..Port::new("100 Gb/sec (4X EDR)", interface) }],
            ..Self::infiniband(index)
        }
    }

    /// `mlx4_N`: FDR at 56 Gb/s on 8 GT/s x8, with `ibN` in datagram mode and able to do connected mode.
    pub fn mlx4(index: u32) -> Self {
        let mut adapter = Self {
            name: format!("mlx4_{index}"),
            chip: Chip::ConnectX3,
            firmware: "2.42.5000".into(),
            board: "MT_1100120019".into(),
            pcie: vec![PcieLink::new(link(8.0, 8))],
            ..Self::infiniband(index)
        };
        adapter.ports[0].rate = "56 Gb/sec (4X FDR)".into();
        adapter.ports[0].interfaces[0].can_connect = true;
        adapter
    }

    /// `mlx5_bond_N`: like [`Self::roce`], with `bondN` over `ensNf0np0` and `ensNf1np1`.
    pub fn bond(index: u32) -> Self {
        let mut adapter = Self { name: format!("mlx5_bond_{index}"), ..Self::roce(index) };
        let bond = &mut adapter.ports[0].interfaces[0];
        bond.name = format!("bond{index}");
        bond.members = (0..2)
            .map(|n| Interface::new(format!("ens{index}f{n}np{n}"), bond.index + 1 + n, 9000))
            .collect();
        adapter
    }

    pub fn labelled(self, part: &str, serial: &str) -> Self {
        Self { card: Some(Card { part: Some(part.into()), serial: Some(serial.into()) }), ..self }
    }

    pub fn behind_switch(mut self) -> Self {
        self.pcie.push(PcieLink::new(self.pcie[0].card));
        self
    }

    /// The PCI address, which is the subject of PCIe findings.
    pub fn address(&self) -> String {
        self.function(0)
    }

    fn function(&self, number: u32) -> String {
        pci::address(self.index, pci::route(self.pcie.len()) + number)
    }

    /// Virtual functions take the device names from `first_name` on.
    pub(crate) fn port_guid(&self, position: u32) -> u64 {
        self.guid + u64::from(position) + u64::from(self.chip.is_mlx4())
    }

    pub(crate) fn write(&self, tree: &mut Tree, first_name: u32) {
        let bridge = pci::write_bridges(tree, self.index, &self.pcie, self.numa_node);
        let path = |number| format!("{bridge}/{}", self.function(number));
        let physical = Function {
            id: (0x15b3, self.chip.id()),
            class: match self.chip {
                Chip::ConnectX3 => 0x02_8000,
                _ if self.ports.iter().any(|port| port.ethernet) => 0x02_0000,
                _ => 0x02_0700,
            },
            driver: self.chip.driver(),
            numa_node: self.numa_node,
            current: Some(self.pcie[0].current),
            maximum: self.pcie[0].card,
            aer: self.pcie[0].aer,
        };
        // Each member of a bond has a function, and the one RDMA device sits on the first.
        let interfaces = self.ports.iter().flat_map(|port| &port.interfaces);
        let count = interfaces.map(|interface| interface.members.len() as u32).fold(1, u32::max);
        let functions: Vec<_> = (0..count).map(path).collect();
        for function in &functions {
            physical.write(tree, function);
            if let Some(card) = &self.card {
                tree.insert(format!("{function}/vpd"), Node::File(vpd::encode(card)));
            }
        }
        health::write_files(self, &functions[0], tree);
        if !self.registered {
            return;
        }
        self.write_device(tree, &functions, self.chip.id());

        for n in 0..self.virtual_functions {
            let (own, id) = (path(count + n), self.chip.id() + 1);
            Function { id: (0x15b3, id), current: None, ..physical }.write(tree, &own);
            Dir::new(tree, &own).link("physfn", &functions[0]);
            Dir::new(tree, &functions[0])
                .link(format_args!("virtfn{n}"), &own)
                .put("sriov_numvfs", self.virtual_functions);
            let function = self.virtual_function(n, first_name + n);
            function.write_device(tree, &[own], id);
            let Interface { name, index, ip, .. } = &function.ports[0].interfaces[0];
            if let Some(ip) = *ip {
                Replies(tree)
                    .link(name, &Link { index: *index, addresses: vec![ip.into()], ..Link::default() });
            }
        }
    }

    /// Idle. Its interface is administratively down unless it has an address.
    fn virtual_function(&self, n: u32, name: u32) -> Self {
        let parent = &self.ports[0];
        let interface = if parent.ethernet { format!("ens{}v{n}", self.index) } else { format!("ib{name}") };
        let (state, ip) = self.function_states.get(n as usize).copied().unwrap_or((parent.state, None));
        let interface = Interface { up: ip.is_some(), ip, ..Interface::new(interface, 100_000 + name, 1500) };
        let port =
            Port { state, interfaces: vec![interface], counters: Default::default(), ..parent.clone() };
        Self {
            name: format!("{}_{name}", self.chip.driver().trim_end_matches("_core")),
            guid: self.guid + 16 + u64::from(n),
            ports: vec![port],
            ..self.clone()
        }
    }

    fn write_device(&self, tree: &mut Tree, functions: &[String], id: u16) {
        let mut dir = Dir::new(tree, format!("{}/infiniband/{}", functions[0], self.name));
        dir.list_in("/sys/class/infiniband")
            .link("subsystem", "/sys/class/infiniband")
            .link("device", &functions[0])
            .put("node_type", "1: CA")
            .put("node_guid", Guid(self.guid).with_colons())
            .put("sys_image_guid", Guid(self.guid).with_colons())
            .put("node_desc", &self.description)
            .put("fw_ver", &self.firmware)
            .put("board_id", &self.board)
            .put("hca_type", format_args!("MT{id}"))
            .put("hw_rev", "0");
        for (position, port) in (0u32..).zip(&self.ports) {
            // mlx4 numbers its ports' GUIDs after the node's; on mlx5 the two are the same.
            let guid = self.port_guid(position);
            port.write(&mut dir.sub(format_args!("ports/{}", position + 1)), self.chip, guid);
            for interface in &port.interfaces {
                interface.write(dir.tree, functions, port, position, guid);
            }
        }
    }
}
