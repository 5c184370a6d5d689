//! What is read of a port less often than its state: its rate, its addresses, and the remaining counters.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use fabricwatch_model::counters::is_link_counter;
use fabricwatch_model::device::{
    DevicePaths, FunctionKind, Guid, LinkLayer, PhysicalState, Port, PortDetails, PortIdentity, PortState,
    PortStates,
};
use fabricwatch_model::rate::Rate;
use fabricwatch_model::{Reading, Snapshot};

use super::counters::{CounterDir, PortCounters};
use super::gids::GidTable;
use super::states::{Identified, LinkEpoch};
use crate::Reader;
use crate::schedule::{Context, Period, Source, Target};
use crate::sources::{interface, inventory};

#[derive(Default)]
pub struct DetailSource {
    ports: BTreeMap<u32, PortReader>,
    hw: CounterDir,
}

#[derive(Clone, PartialEq)]
pub struct Linked {
    device: Identified,
    /// By port.
    links: BTreeMap<u32, LinkEpoch>,
}

impl Source for DetailSource {
    type Data = PortDetails;
    type Trigger = Linked;
    const NAME: &'static str = "device_details";
    const PERIOD: Period = Period::Normal;

    fn targets(snapshot: &Snapshot, _: &Context) -> Vec<Target<Linked>> {
        let targets = inventory::listed(snapshot).iter().filter_map(|paths| {
            let identity = snapshot.samples.get(&paths.name).reading.ok()?;
            let PortStates(ports) = snapshot.samples.read(&paths.name).ok()?;
            let links = ports.iter().map(|port| (port.number, LinkEpoch::of(port))).collect();
            let trigger = Linked { device: Identified { paths: paths.clone(), identity }, links };
            Some(Target::new(&paths.name, trigger).quiet_if(paths.location.kind.is_derived()))
        });
        targets.collect()
    }

    fn read(&mut self, reader: &mut Reader, _: &str, trigger: &Linked) -> Reading<PortDetails> {
        let Identified { paths, identity } = &trigger.device;
        let hw = self.hw.read(reader, &format!("{}/hw_counters", paths.dir), None, |_| true);
        let ports = identity.ports.iter().map(|port| {
            let state = trigger.links.get(&port.number).and_then(|link| link.state);
            let has_link = state.is_some_and(PortState::has_link);
            let uplink = identity.uplink_interfaces.get(&port.number);
            self.ports.entry(port.number).or_default().read(reader, paths, *port, uplink, has_link)
        });
        Reading::Present(PortDetails { ports: ports.collect(), hw })
    }

    fn attach(snapshot: &mut Snapshot, _: &Context) {
        super::join::devices(snapshot);
    }
}

#[derive(Default)]
struct PortReader {
    counters: PortCounters,
    gids: GidTable,
    hw_lifespan: Option<u64>,
}

impl PortReader {
    /// With `has_link`, the link's own counters are read with the port's state, and not here.
    fn read(
        &mut self,
        reader: &mut Reader,
        paths: &DevicePaths,
        identity: PortIdentity,
        uplink: Option<&String>,
        has_link: bool,
    ) -> Port {
        let PortIdentity { number, link_layer, representor, .. } = identity;
        let dir = &format!("{}/ports/{number}", paths.dir);
        let reads_before = reader.reads();
        let mut port = Port { number, link_layer, representor, ..Port::default() };
        if representor {
            port.state = reader.parse(dir, "state", PortState::parse);
            port.physical = reader.parse(dir, "phys_state", PhysicalState::parse);
        }
        port.rate = reader.parse_unless(Some("the port reports no valid width"), dir, "rate", Rate::parse);
        if link_layer == LinkLayer::InfiniBand {
            port.lid = reader.hex(dir, "lid");
            port.sm_lid = reader.hex(dir, "sm_lid");
        }
        // A plane's traffic and errors are its parent's.
        if paths.location.kind != FunctionKind::Management {
            self.counters.read(
                reader,
                paths,
                &mut port,
                if has_link { |name| !is_link_counter(name) } else { |_| true },
            );
        }
        port.reads = reader.reads() - reads_before;

        // What follows is kept by the kernel, and costs the adapter nothing.
        if self.hw_lifespan.is_none() && port.hw.get().is_some() {
            self.hw_lifespan = reader.number(dir, "hw_counters/lifespan").ok();
        }
        port.hw_lifespan = self.hw_lifespan;
        if link_layer == LinkLayer::Ethernet {
            port.gids = self.gids.read(reader, dir);
            port.interface = interface_under(reader, paths, &port, uplink);
        } else {
            port.gids = Reading::absent("not an Ethernet port");
            let gid = reader.parse(dir, "gids/0", |text| text.parse::<Ipv6Addr>().ok()).ok().map(u128::from);
            port.guid = gid.map(|gid| Guid(gid as u64)).filter(|guid| guid.0 != 0);
            port.subnet_prefix = gid.map(|gid| (gid >> 64) as u64);
        }
        port
    }
}

fn interface_under(
    reader: &mut Reader,
    paths: &DevicePaths,
    port: &Port,
    uplink: Option<&String>,
) -> Option<String> {
    // The first GID is the default one, on the interface itself or its bond, never on a VLAN.
    let by_gid = port.gids.get().and_then(|gids| gids.first()?.interface.clone());
    by_gid
        .or_else(|| paths.location.parent_interface.clone())
        .or_else(|| uplink.cloned())
        .or_else(|| if port.representor { None } else { interface_on_function(reader, paths, port.number) })
        .filter(|name| !name.contains('/'))
}

/// For a port with no GID, as when RoCE is turned off.
fn interface_on_function(reader: &mut Reader, paths: &DevicePaths, port: u32) -> Option<String> {
    let net = format!("{}/device/net", paths.dir);
    reader.list(&net).ok()?.into_iter().find(|name| {
        let dir = format!("{net}/{name}");
        reader.number::<u32>(&dir, "dev_port").ok().unwrap_or(0).checked_add(1) == Some(port)
            && !reader.text(&dir, "phys_port_name").get().is_some_and(|name| interface::is_representor(name))
    })
}
