//! One port. On a real adapter nearly every file here is a firmware command or several, so what cannot have
//! changed is carried over from the last poll.

use std::net::Ipv6Addr;

use fabricwatch_model::Reading;
use fabricwatch_model::device::{Guid, LinkLayer, PhysicalState, Port, PortState};
use fabricwatch_model::rate::Rate;

use super::Site;
use super::counters::{CounterDir, Due};
use super::gids::GidTable;
use crate::{Reader, roce};

#[derive(Default)]
pub struct PortReader {
    port: Port,
    pma: CounterDir,
    legacy: CounterDir,
    hw: CounterDir,
    netlink: roce::HwCounters,
    gids: GidTable,
}

impl PortReader {
    pub fn read(&mut self, reader: &mut Reader, site: &Site, number: u32, representor: bool) -> Port {
        let dir = &format!("{}/ports/{number}", site.dir);
        let port = &mut self.port;
        (port.number, port.representor, port.reads) = (number, representor, 0);
        if representor && !reader.slow() {
            return port.clone();
        }
        if reader.slow() {
            port.link_layer = match reader.text(dir, "link_layer").get().map(String::as_str) {
                Some("InfiniBand") => LinkLayer::InfiniBand,
                Some("Ethernet") => LinkLayer::Ethernet,
                _ => LinkLayer::Unknown,
            };
        }
        let before = reader.reads();
        let changed = self.read_link(reader, dir);
        if changed || self.port.has_link() {
            self.read_counters(reader, site, dir, changed);
        }
        self.port.reads = reader.reads().wrapping_sub(before);
        // The GID table is a cache in the kernel, and costs the adapter nothing.
        self.read_addresses(reader, site, dir, changed);
        self.port.clone()
    }

    /// Returns whether everything else needs reading too.
    fn read_link(&mut self, reader: &mut Reader, dir: &str) -> bool {
        let port = &mut self.port;
        let state = reader.parse(dir, "state", PortState::parse);
        let mut changed = reader.slow() || state != port.state;
        port.state = state;
        // A link that retrains between two polls shows no change of state.
        if changed || port.has_link() && reader.watchful() {
            let rate = reader.parse_unless(Some("the port reports no valid width"), dir, "rate", Rate::parse);
            changed |= rate != port.rate;
            port.rate = rate;
        }
        if changed || !port.is_active() {
            port.physical = reader.parse(dir, "phys_state", PhysicalState::parse);
        }
        if changed && port.link_layer == LinkLayer::InfiniBand {
            (port.lid, port.sm_lid) = (reader.hex(dir, "lid"), reader.hex(dir, "sm_lid"));
        }
        changed
    }

    fn read_counters(&mut self, reader: &mut Reader, site: &Site, dir: &str, all: bool) {
        let port = &mut self.port;
        let derived = site.location.kind.is_derived();
        // Firmware is free to refuse the physical port's counters on Ethernet and to a virtual function.
        let refused = (derived || port.link_layer != LinkLayer::InfiniBand)
            .then_some("the firmware has no such counter");
        let due = if all {
            Due::All
        } else if derived {
            Due::Traffic
        } else {
            Due::in_poll(reader)
        };
        port.pma = self.pma.read(reader, &format!("{dir}/counters"), refused, due);
        let narrow = !port.pma.get().is_some_and(fabricwatch_model::counters::has_wide_traffic);
        port.legacy = self.legacy.read(
            reader,
            &format!("{dir}/counters_ext"),
            refused,
            if narrow || all { Due::All } else { Due::Traffic },
        );

        // A virtual function's hardware counters wait for a slow poll, unless its traffic is among them.
        if all || !derived || port.pma.is_absent() {
            let hw_dir = format!("{dir}/hw_counters");
            port.hw = match self.netlink.read(reader, &site.name, port.number) {
                Some(counters) => Reading::Present(counters),
                None => self.hw.read(reader, &hw_dir, None, due),
            };
            if reader.thorough() && port.hw.get().is_some() {
                port.hw_lifespan = reader.number(&hw_dir, "lifespan").ok();
            }
        }
    }

    fn read_addresses(&mut self, reader: &mut Reader, site: &Site, dir: &str, changed: bool) {
        let port = &mut self.port;
        if port.link_layer != LinkLayer::Ethernet {
            (port.gids, port.interface) = (Reading::absent("not an Ethernet port"), None);
            if changed {
                let gid =
                    reader.parse(dir, "gids/0", |text| text.parse::<Ipv6Addr>().ok()).ok().map(u128::from);
                port.guid = gid.map(|gid| Guid(gid as u64)).filter(|guid| guid.0 != 0);
                port.subnet_prefix = gid.map(|gid| (gid >> 64) as u64);
            }
            return;
        }
        if changed || !site.location.kind.is_derived() {
            port.gids = self.gids.read(reader, dir);
        }
        // The first GID is the default one, on the interface itself or its bond, never on a VLAN.
        let first = port.gids.get().and_then(|gids| gids.first()?.interface.clone());
        if first.is_some() || changed {
            let number = port.number;
            let parent = first.or_else(|| site.location.parent_interface.clone());
            port.interface =
                parent.or_else(|| interface_on(reader, site, number)).filter(|name| !name.contains('/'));
        }
    }
}

/// For a port with no GID, as when RoCE is turned off.
fn interface_on(reader: &mut Reader, site: &Site, port: u32) -> Option<String> {
    let net = format!("{}/device/net", site.dir);
    reader.list(&net).ok()?.into_iter().find(|name| {
        let dir = format!("{net}/{name}");
        reader.number::<u32>(&dir, "dev_port").ok().unwrap_or(0).checked_add(1) == Some(port)
            && !reader
                .text(&dir, "phys_port_name")
                .get()
                .is_some_and(|name| crate::interface::is_representor(name))
    })
}
