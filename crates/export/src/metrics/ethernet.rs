//! The Ethernet side of RoCE ports. A series without `priority` is about the whole link.

use fabricwatch_model::Snapshot;
use fabricwatch_model::derived::Derived;
use fabricwatch_model::ethernet::{Direction, Fec, LinkModes, Stat};

use super::cables::Cable;
use crate::table::{Table, Writer};
use crate::value::label;

type Directed = (&'static str, fn(Direction) -> Stat, f64, &'static str);
/// Each has the number of the driver's units in a base unit.
const DIRECTED: [Directed; 5] = [
    (
        "fabric_ethernet_pause_frames_total",
        Stat::PauseFrames,
        1.0,
        "Pause frames; received ones stop this host.",
    ),
    (
        "fabric_ethernet_pause_seconds_total",
        Stat::PauseMicroseconds,
        1e6,
        "Time spent paused by pause frames.",
    ),
    ("fabric_ethernet_discards_total", Stat::Discards, 1.0, "Packets that the port dropped."),
    ("fabric_ethernet_wire_bytes_total", Stat::WireBytes, 1.0, "All bytes on the cable."),
    ("fabric_ethernet_rdma_bytes_total", Stat::RdmaBytes, 1.0, "RDMA bytes of this function."),
];

const PLAIN: [(&str, Stat, &str); 8] = [
    (
        "fabric_ethernet_pause_storm_warnings_total",
        Stat::PauseStormWarnings,
        "Times that the adapter paused its link partner for a long time.",
    ),
    (
        "fabric_ethernet_pause_storm_errors_total",
        Stat::PauseStormErrors,
        "Times that the adapter stalled for so long that it stopped sending pause frames.",
    ),
    (
        "fabric_ethernet_out_of_buffer_total",
        Stat::OutOfBuffer,
        "Packets that found no Ethernet receive buffer.",
    ),
    ("fabric_ethernet_crc_errors_total", Stat::CrcErrors, "Frames with a bad checksum."),
    ("fabric_ethernet_symbol_errors_total", Stat::SymbolErrors, "Symbol errors that FEC did not repair."),
    ("fabric_ethernet_fec_corrections_total", Stat::CorrectedBits, "Bits that FEC repaired."),
    ("fabric_ethernet_link_losses_total", Stat::LinkLosses, "Link losses, as the adapter counts them."),
    (
        "fabric_ethernet_pcie_overflows_total",
        Stat::PcieOverflows,
        "Packets dropped because PCIe buffers were full.",
    ),
];

pub fn write(out: &mut Writer, snapshot: &Snapshot, derived: &Derived) {
    let mut table = super::cables::cables(out, "Ethernet", snapshot);
    write_statistics(&mut table, snapshot, derived);
    write_settings(&mut table, snapshot);
    let member = |cable: &Cable| snapshot.link(cable.name).ok()?.member;
    table.row("fabric_bond_member_up", "1 if its bond counts this member as up.", |cable| {
        Some(member(cable)?.up)
    });
    table.row("fabric_bond_member_failures_total", "Times that its bond took it out.", |cable| {
        Some(member(cable)?.link_failures)
    });
}

fn write_statistics(table: &mut Table<Cable, 3>, snapshot: &Snapshot, derived: &Derived) {
    let statistics = |cable: &Cable| snapshot.ethernet_statistics(cable.name).ok();
    let each = |cable: &Cable, stat| statistics(cable).into_iter().flat_map(move |found| found.each(stat));
    let get = |cable: &Cable, stat| statistics(cable)?.get(stat);
    for (name, stat, units, help) in DIRECTED {
        table.rows(name, ["direction", "priority"], help, |cable, out| {
            for direction in Direction::BOTH {
                for (priority, value) in each(cable, stat(direction)) {
                    out.add([direction.as_str(), &label(priority)], value as f64 / units);
                }
            }
        });
    }
    table.rows(
        "fabric_ethernet_ecn_marks_total",
        ["priority"],
        "Packets that the adapter marked with ECN.",
        |cable, out| {
            each(cable, Stat::EcnMarked).for_each(|(priority, value)| out.add([&label(priority)], value));
        },
    );
    for (name, stat, help) in PLAIN {
        table.row(name, help, |cable| get(cable, stat));
    }
    table.rows("fabric_ethernet_fec_blocks_total", ["outcome"], "FEC blocks with errors.", |cable, out| {
        let fec = fec(snapshot, cable).cloned().unwrap_or_default();
        out.add(["corrected"], get(cable, Stat::CorrectedBlocks).or(fec.corrected_blocks));
        out.add(["uncorrectable"], get(cable, Stat::UncorrectableBlocks).or(fec.uncorrectable_blocks));
    });
    table.row("fabric_ethernet_raw_error_ratio", "Estimated bit error rate before FEC.", |cable| {
        derived.bit_error_ratio(cable.name, snapshot.interface(cable.name)?.speed.value()?)
    });
    table.rows("fabric_ethernet_module_events_total", ["event"], "Transceiver faults.", |cable, out| {
        for ((stat, _), value) in statistics(cable).iter().flat_map(|found| &found.values) {
            if let Stat::ModuleEvents(event) = stat {
                out.add([event], *value);
            }
        }
    });
    table.rows(
        "fabric_ethernet_pcie_signal_errors_total",
        ["direction"],
        "PCIe signal errors.",
        |cable, out| {
            for direction in Direction::BOTH {
                out.add([direction.as_str()], get(cable, Stat::PcieSignalErrors(direction)));
            }
        },
    );
    table.rows(
        "fabric_ethernet_pcie_stalls_total",
        ["operation"],
        "Seconds in which the adapter was stalled on PCIe for over 30 % of the time.",
        |cable, out| {
            for operation in ["read", "write"] {
                out.add([operation], get(cable, Stat::PcieStallEvents(operation)));
            }
        },
    );
    table.rows(
        "fabric_ethernet_pcie_stalled_ratio",
        ["operation"],
        "The share of the last second in which the adapter was stalled on PCIe.",
        |cable, out| {
            for operation in ["read", "write"] {
                out.add(
                    [operation],
                    get(cable, Stat::PcieStallPercent(operation)).map(|percent| percent as f64 / 100.0),
                );
            }
        },
    );
}

fn fec<'a>(snapshot: &'a Snapshot, cable: &Cable) -> Option<&'a Fec> {
    snapshot.ethernet_settings(cable.name).ok()?.fec.get()
}

fn write_settings(table: &mut Table<Cable, 3>, snapshot: &Snapshot) {
    let settings = |cable: &Cable| snapshot.ethernet_settings(cable.name).ok();
    let modes = |cable: &Cable| settings(cable)?.link_modes.get();
    let dcb = |cable: &Cable| settings(cable)?.dcb.get();
    table.info("fabric_ethernet_fec_info", ["mode"], "The FEC mode in use.", |cable| {
        Some([fec(snapshot, cable)?.mode?.to_owned()])
    });
    table.rows(
        "fabric_ethernet_link_mode",
        ["mode"],
        "A supported link mode; 1 if advertised.",
        |cable, out| {
            let Some(modes) = modes(cable) else { return };
            for mode in std::collections::BTreeSet::from_iter(&modes.supported) {
                out.add([mode], modes.advertised.contains(mode));
            }
        },
    );
    table.rows(
        "fabric_ethernet_max_rate_bytes_per_second",
        ["of"],
        "The fastest mode that is supported, advertised, or offered by the peer.",
        |cable, out| {
            let Some(LinkModes { supported, advertised, peer }) = modes(cable) else { return };
            for (of, modes) in [("supported", supported), ("advertised", advertised), ("peer", peer)] {
                out.add([of], LinkModes::fastest(modes));
            }
        },
    );
    table.rows(
        "fabric_ethernet_pause_enabled",
        ["direction"],
        "1 if the whole link can be paused.",
        |cable, out| {
            let pause = settings(cable).and_then(|settings| settings.pause.value());
            out.add(["receive"], pause.map(|pause| pause.receive));
            out.add(["transmit"], pause.map(|pause| pause.transmit));
        },
    );
    table.rows("fabric_ethernet_pfc_enabled", ["priority"], "1 if PFC is on.", |cable, out| {
        let Some(enabled) = dcb(cable).and_then(|dcb| dcb.pfc.as_ref()) else { return };
        (0..8).for_each(|priority: u8| out.add([&priority.to_string()], enabled.contains(&priority)));
    });
    table.rows(
        "fabric_ethernet_priority_info",
        ["priority", "traffic_class", "ets_percent", "dscp"],
        "A priority's traffic class, that class's share, and the DSCP values that map to it.",
        |cable, out| {
            let Some(dcb) = dcb(cable).filter(|dcb| dcb.classes.is_some() || !dcb.dscp.is_empty()) else {
                return;
            };
            for priority in 0..8u8 {
                let class = dcb.classes.map(|classes| classes[usize::from(priority)]);
                let share =
                    class.zip(dcb.shares).and_then(|(class, shares)| shares.get(usize::from(class)).copied());
                let dscp =
                    dcb.dscp.iter().filter(|(_, to)| **to == priority).map(|(dscp, _)| dscp.to_string());
                let dscp = dscp.collect::<Vec<_>>().join(",");
                out.add([&priority.to_string(), &label(class), &label(share), &dscp], true);
            }
        },
    );
}
