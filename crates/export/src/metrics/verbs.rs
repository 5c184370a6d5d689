//! Traffic by path, GIDs, verbs and resources.

use fabricwatch_model::Snapshot;
use fabricwatch_model::counters::{Role, Traffic};
use fabricwatch_model::derived::Derived;
use fabricwatch_model::verbs::AsyncEvent;
use fabricwatch_model::view::PortView;

use crate::metrics::ports;
use crate::table::{Samples, Writer};
use crate::value::label;

/// A host with hundreds of VLANs has a GID for each.
const MOST_GIDS: usize = 64;

pub fn write(out: &mut Writer, snapshot: &Snapshot, derived: &Derived) {
    write_ports(out, snapshot, derived);
    write_devices(out, snapshot);
}

fn write_ports(out: &mut Writer, snapshot: &Snapshot, derived: &Derived) {
    let by_path = |view: &PortView, out: &mut Samples<2>, values: fn(&Traffic) -> [Option<u64>; 2]| {
        let Some(paths) = derived.port(*view).map(|figures| &figures.paths) else { return };
        for (path, [receive, transmit]) in [("rdma", values(&paths.rdma)), ("stack", values(&paths.stack))] {
            out.add([path, "receive"], receive);
            out.add([path, "transmit"], transmit);
        }
    };
    let mut table = ports::table(out, "RDMA paths, GIDs and verbs", snapshot);
    table.rows(
        "fabric_port_path_bytes_total",
        ["path", "direction"],
        "Bytes carried by RDMA and by the kernel's network stack, counted separately.",
        |view, out| by_path(view, out, |traffic| [traffic.receive_bytes, traffic.transmit_bytes]),
    );
    table.rows(
        "fabric_port_path_packets_total",
        ["path", "direction"],
        "Packets carried by RDMA and by the kernel's network stack, where the driver counts no bytes.",
        |view, out| {
            if !view.is_infiniband() && view.port.traffic().transmit_bytes.is_none() {
                by_path(view, out, |traffic| [traffic.receive_packets, traffic.transmit_packets]);
            }
        },
    );
    table.rows(
        "fabric_port_congestion_total",
        ["signal"],
        "ECN marks received and CNPs sent and received, whichever driver counts them.",
        |view, out| {
            let signals = [
                (Role::EcnMarks, "ecn_marked"),
                (Role::CnpsSent, "cnp_sent"),
                (Role::CnpsReceived, "cnp_received"),
            ];
            let Some(counters) = view.port.hw.get().filter(|counters| counters.failed.is_empty()) else {
                return;
            };
            for (role, signal) in signals {
                let values = role.names().iter().filter_map(|name| counters.get(name));
                out.add([signal], values.reduce(u64::saturating_add));
            }
        },
    );
    table.rows(
        "fabric_port_gid_info",
        ["index", "gid", "roce_version", "address", "interface"],
        "An entry of a RoCE port's GID table, up to 64 of them.",
        |view, out| {
            for gid in view.port.gids.get().filter(|_| view.is_roce()).into_iter().flatten().take(MOST_GIDS) {
                let (version, address) = (label(gid.roce_version), label(gid.address()));
                let interface = gid.interface.as_deref().unwrap_or_default();
                out.add([&gid.index.to_string(), &gid.long_form(), &version, &address, interface], true);
            }
        },
    );
    table.row("fabric_port_gids", "Entries in a RoCE port's GID table.", |view| {
        view.port.gids.get().filter(|_| view.is_roce()).map(Vec::len)
    });
    table.row("fabric_port_gid_changes_total", "Changes seen in a RoCE port's GID table.", |view| {
        derived.port(*view)?.gid_changes
    });
    table.row("fabric_port_mtu_bytes", "The RDMA MTU in use.", |view| {
        view.verbs().map(|port| port.active_mtu)
    });
    table.row("fabric_port_max_mtu_bytes", "The largest RDMA MTU that the port can use.", |view| {
        view.verbs().map(|port| port.max_mtu)
    });
    table.rows("fabric_port_events_total", ["event"], "Asynchronous events from verbs.", |view, out| {
        let Some(events) = view.device.events.get() else { return };
        for event in AsyncEvent::OF_PORT.into_iter().filter(|_| !view.is_representor()) {
            out.add([event.as_str()], *events.get(&(view.port.number, event)).unwrap_or(&0));
        }
    });
}

fn write_devices(out: &mut Writer, snapshot: &Snapshot) {
    let mut table =
        out.table("RDMA resources", ["device"], &snapshot.devices, |device| [device.name.clone()]);
    table.rows(
        "fabric_device_events_total",
        ["event"],
        "Asynchronous events of the device.",
        |device, out| {
            for event in AsyncEvent::OF_DEVICE {
                out.add(
                    [event.as_str()],
                    device.events.get().map(|events| *events.get(&(0, event)).unwrap_or(&0)),
                );
            }
        },
    );
    table.rows(
        "fabric_device_resources",
        ["resource"],
        "Objects in use, such as qp, cq and mr.",
        |device, out| {
            device.resources.get().into_iter().flatten().for_each(|(name, count)| out.add([name], *count));
        },
    );
    table.rows(
        "fabric_device_resource_limit",
        ["resource"],
        "The most objects of this kind that the device supports.",
        |device, out| {
            device
                .verbs
                .get()
                .iter()
                .flat_map(|verbs| &verbs.limits)
                .for_each(|(name, most)| out.add([name], *most));
        },
    );
    table.rows("fabric_device_queue_pairs", ["type", "state"], "Queue pairs by state.", |device, out| {
        for ((kind, state), count) in device.queue_pairs.get().iter().flat_map(|pairs| &pairs.states) {
            out.add([kind, state], *count);
        }
    });
    table.rows(
        "fabric_device_owner_queue_pairs",
        ["kind", "owner"],
        "Queue pairs by the name of their process or module; small owners are summed as other.",
        |device, out| {
            for ((kind, owner), count) in device.queue_pairs.get().iter().flat_map(|pairs| &pairs.owners) {
                out.add([kind, owner], *count);
            }
        },
    );
    table.row("fabric_device_listeners", "RDMA-CM listeners.", |device| device.listeners.get().map(Vec::len));
}
