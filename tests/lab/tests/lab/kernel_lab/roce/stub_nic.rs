//! ethtool and DCB requests to the real kernel, about the interface of `stub/labnic.c`.

use fabricwatch_lab::{DaemonOptions, Guest, Metrics, User};
use fabricwatch_model::Status;

use super::{numbers, scrape};

const NIC: (&str, &str) = ("interface", "nic0");

pub fn agrees_with_ethtool_and_dcb(guest: &Guest) {
    guest.sh("insmod /lab/labnic.ko; ip link set nic0 up; rdma link add rxe2 type rxe netdev nic0
        echo 2500000 >/sys/kernel/debug/labnic/pause_us
        dcb pfc set dev nic0 prio-pfc all:off 3:on 5:on
        dcb ets set dev nic0 prio-tc all:0 3:1 tc-bw all:0 0:30 1:70
        dcb app add dev nic0 dscp-prio 26:3");
    let [.., metrics] = [sfp(), qsfp(), cmis()].map(|memory| module(guest, &memory));
    statistics(guest, &metrics);
    settings(guest, &metrics);
    findings(guest);
}

fn statistics(guest: &Guest, metrics: &Metrics) {
    let theirs = guest.sh("ethtool -S nic0").replace(':', "$:");
    let (receive, transmit, three) = (("direction", "receive"), ("direction", "transmit"), ("priority", "3"));
    for (name, metric, labels, units) in [
        ("rx_prio3_pause_duration", "pause_seconds", &[receive, three][..], 1e6),
        ("rx_prio3_pause", "pause_frames", &[receive, three], 1.0),
        ("tx_prio3_pause", "pause_frames", &[transmit, three], 1.0),
        ("rx_discards_phy", "discards", &[receive], 1.0),
        ("rx_crc_errors_phy", "crc_errors", &[], 1.0),
        ("rx_corrected_bits_phy", "fec_corrections", &[], 1.0),
        ("tx_bytes_phy", "wire_bytes", &[transmit], 1.0),
        ("outbound_pci_stalled_rd_events", "pcie_stalls", &[("operation", "read")], 1.0),
    ] {
        let ours = metrics.value(&format!("fabric_ethernet_{metric}_total"), labels);
        assert_eq!(numbers(&theirs, &[&format!(" {name}$")]), [ours * units], "{name}");
    }
}

fn settings(guest: &Guest, metrics: &Metrics) {
    let of = |name: &str| metrics.values(&format!("fabric_ethernet_{name}"), &[NIC]);
    assert_eq!(of("pfc_enabled"), [0.0, 0.0, 0.0, 1.0, 0.0, 1.0, 0.0, 0.0]);
    let mapping = [NIC, ("priority", "3"), ("traffic_class", "1"), ("ets_percent", "70"), ("dscp", "26")];
    assert_eq!(metrics.value("fabric_ethernet_priority_info", &mapping), 1.0);
    assert_eq!(of("pause_enabled"), [1.0, 0.0]);
    assert_eq!(of("max_rate_bytes_per_second"), [100.0, 25.0, 40.0].map(|gbps| gbps * 125e6));
    assert_eq!(metrics.value("fabric_ethernet_link_mode", &[NIC, ("mode", "100000baseSR4/Full")]), 0.0);
    assert_eq!(metrics.value("fabric_ethernet_fec_info", &[NIC, ("mode", "rs")]), 1.0);
    let theirs = guest.sh("ethtool --include-statistics --show-fec nic0");
    assert_eq!(numbers(&theirs, &["_blocks"]), of("fec_blocks_total"));
    assert_eq!(of("fec_blocks_total"), [42.0, 0.0]);
}

/// Pages 0 to 0x11, and then the second I2C address.
type Memory = [[u8; 256]; 0x13];

/// Every word differs from its neighbours, so that a wrong offset shows. `thresholds` are put in order.
fn memory(thresholds: (usize, &[usize]), bytes: &[(usize, usize, u8)]) -> Memory {
    let mut memory: Memory =
        std::array::from_fn(|page| std::array::from_fn(|at| 48 + ((at * 7 + page * 3) % 43) as u8));
    for at in thresholds.1 {
        for (word, high) in [0x60, 0x08, 0x50, 0x10].into_iter().enumerate() {
            memory[thresholds.0][at + 2 * word] = high;
        }
    }
    bytes.iter().for_each(|(page, at, byte)| memory[*page][*at] = *byte);
    memory
}

fn sfp() -> Memory {
    memory((0x12, &[0, 24, 32]), &[(0, 0, 3), (0, 1, 4), (0, 8, 0), (0, 92, 0x68), (0, 93, 0x80)])
}

fn qsfp() -> Memory {
    memory((3, &[128, 176, 192]), &[(0, 0, 0x11), (0, 2, 0), (0, 147, 0), (0, 220, 0x3c)])
}

fn cmis() -> Memory {
    let page_0 = [(0, 0, 0x18), (0, 2, 0), (0, 85, 1), (0, 210, 0), (0, 212, 0)];
    memory(
        (2, &[128, 176, 192]),
        &[&page_0[..], &[(1, 142, 0), (1, 151, 0x10), (1, 159, 3), (1, 160, 7)]].concat(),
    )
}

fn plug(memory: &Memory) {
    std::fs::write("/sys/kernel/debug/labnic/eeprom", memory.as_flattened()).unwrap();
}

fn module(guest: &Guest, memory: &Memory) -> Metrics {
    plug(memory);
    let (theirs, metrics) = (guest.sh("ethtool -m nic0"), scrape(guest));
    let (thresholds, readings): (Vec<_>, Vec<_>) =
        theirs.lines().partition(|line| line.contains("threshold"));
    let (thresholds, readings) = (thresholds.join("\n"), readings.join("\n"));
    let agree = |theirs: Vec<f64>, name: &str, labels: &[(&str, &str)], units: f64| {
        let ours = metrics.values(&format!("fabric_transceiver_{name}"), labels);
        // ethtool rounds to its last printed digit.
        let close = |(ours, theirs): (&f64, &f64)| (ours * units / theirs - 1.0).abs() < 7e-4;
        let same = !ours.is_empty() && ours.len() == theirs.len() && ours.iter().zip(&theirs).all(close);
        assert!(same, "{name} {labels:?}: {ours:?} against {theirs:?} in\n{readings}\n{thresholds}");
    };
    for (spellings, name, units) in [
        (&["Module temperature"][..], "temperature_celsius", 1.0),
        (&["Module voltage"], "supply_volts", 1.0),
        (&["bias current"], "bias_amperes", 1e3),
        (&["Laser output power", "Transmit avg"], "transmit_power_watts", 1e3),
        (&["Receiver signal", "Rcvr signal"], "receive_power_watts", 1e3),
    ] {
        agree(spellings.iter().flat_map(|words| numbers(&readings, &[words])).collect(), name, &[], units);
    }
    for (words, name, units) in [
        ("temperature", "temperature_threshold_celsius", 1.0),
        ("output power", "transmit_power_threshold_watts", 1e3),
        ("rx power", "receive_power_threshold_watts", 1e3),
    ] {
        for level in ["low_alarm", "low_warning", "high_warning", "high_alarm"] {
            agree(
                numbers(&thresholds, &[words, &level.replace('_', " ")]),
                name,
                &[("threshold", level)],
                units,
            );
        }
    }
    for (label, title) in [("vendor", "Vendor name"), ("part", "Vendor PN"), ("serial", "Vendor SN")] {
        let value = theirs.lines().find(|line| line.contains(title)).unwrap().split_once(": ").unwrap().1;
        metrics.value("fabric_transceiver_info", &[(label, value)]);
    }
    metrics
}

fn findings(guest: &Guest) {
    let config = "[[expect.roce]]\ndevice = 'rxe2'\npfc_priorities = [3, 4]\n";
    let daemon = guest.daemon(config);
    assert!(daemon.wait_for("roce_pause_storm", "nic0", Status::Warning).summary.contains("PFC"));
    let skipped =
        daemon.report().skipped.into_iter().find(|skipped| skipped.check == "transceiver_out_of_range");
    assert!(skipped.unwrap().reason.contains("CAP_NET_ADMIN"));
    daemon.stop();

    let mut hot = qsfp();
    hot[0][22] = 0x58;
    plug(&hot);
    let daemon = guest.daemon_with(&DaemonOptions { user: User::Root, ..Default::default() });
    assert!(daemon.wait_for("transceiver_out_of_range", "nic0", Status::Warning).summary.contains("88."));
    daemon.stop();
}
