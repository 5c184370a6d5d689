//! A rack of hosts that should be identical, some of which have been wrong from the start.

use std::net::Ipv4Addr;

use crate::{Adapter, Host, Mount, PcieLink, link};

const CARDS: u32 = 4;

/// `node01` to `node12`, each with four InfiniBand cards and an RDMA mount. Five are odd, and look right to themselves:
///
/// | Host | Has |
/// |---|---|
/// | `node03` | 100 Gb/s on every port, not 200 |
/// | `node05` | Older firmware |
/// | `node07` | An MTU of 2044, not 4092 |
/// | `node09` | Three cards. The third slot is empty, so the last card is `mlx5_2` |
/// | `node11` | PCIe at 8 GT/s, not 16, and 100 Gb/s ports, which that can feed |
pub fn rack() -> Vec<Host> {
    let mut hosts: Vec<_> = (1..=12).map(twin).collect();
    for adapter in &mut hosts[2].adapters {
        adapter.ports[0].rate = "100 Gb/sec (4X EDR)".into();
    }
    for adapter in &mut hosts[4].adapters {
        adapter.firmware = "20.31.1014".into();
    }
    for adapter in &mut hosts[6].adapters {
        adapter.ports[0].interfaces[0].mtu = 2044;
    }
    hosts[8].adapters.remove(2);
    hosts[8].adapters[2].name = "mlx5_2".into();
    hosts[8].interface(2).name = "ib2".into();
    for adapter in &mut hosts[10].adapters {
        adapter.pcie = vec![PcieLink::new(link(8.0, 16))];
        adapter.ports[0].rate = "100 Gb/sec (4X EDR)".into();
    }
    hosts
}

fn twin(number: u8) -> Host {
    let name = format!("node{number:02}");
    let address = |card: u32| Ipv4Addr::new(10, 0, card as u8, 100 + number);
    let card = |index: u32| {
        let serial = format!("MT2231X{number:03}{index:02}");
        let mut adapter = Adapter::infiniband(index).labelled("MCX653105A-HDAT", &serial);
        adapter.guid += u64::from(number) << 16;
        adapter.description = format!("{name} HCA-{}", index + 1);
        let port = &mut adapter.ports[0];
        port.lid = 16 + CARDS * u32::from(number) + index;
        port.interfaces[0].mtu = 4092;
        port.interfaces[0].ip = Some(address(index));
        adapter
    };
    let mut host = Host::new((0..CARDS).map(card));
    host.mounts.push(Mount { client: address(0).to_string(), ..Mount::rdma("/data") });
    Host { name, ..host }
}
