//! Compares the settings of ports and their cards between hosts.
//!
//! Device names shift when a card is missing, and the ports of one host may differ on purpose. So ports are not paired
//! by name. Instead, a host agrees with the others if each of its ports can be matched to a different port of the
//! typical host that has the same value.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use fabricwatch_model::inventory::PortRow;

use super::Member;
use super::cards::real_ports;
use super::vote::{Question, Results};

struct Property {
    question: Question<'static>,
    value: fn(&PortRow) -> Option<String>,
    /// Only ports that agree in this are compared.
    class: fn(&PortRow) -> Option<&str>,
}

const fn setting(what: &'static str, remedy: &'static str) -> Question<'static> {
    Question { what, remedy, is_version: false }
}

const fn version(what: &'static str, remedy: &'static str) -> Question<'static> {
    Question { what, remedy, is_version: true }
}

fn link_layer(port: &PortRow) -> Option<&str> {
    port.link_layer.as_deref()
}

/// Nobody sets up a port that has no cable.
fn in_use(port: &PortRow) -> Option<&PortRow> {
    (port.active != Some(false)).then_some(port)
}

const PROPERTIES: [Property; 9] = [
    Property {
        question: setting(
            "link layer",
            "Set the port's type as on the other hosts. On NVIDIA cards that is LINK_TYPE_P1 or \
             LINK_TYPE_P2 in `mlxconfig`.",
        ),
        value: |port| in_use(port)?.link_layer.clone(),
        class: |_| None,
    },
    Property {
        question: setting(
            "rate",
            "Reseat the cable at both ends, and check that it, the card and the switch port are rated and \
             configured for the same rate as on the other hosts.",
        ),
        value: |port| Some(format!("{} Gb/s", in_use(port)?.rate_gbps?)),
        class: link_layer,
    },
    Property {
        question: setting(
            "PCIe link",
            "Check that the card is in the same slot as on the other hosts, and that the BIOS sets the \
             same PCIe generation and width for it. Then reseat the card and its riser.",
        ),
        value: |port| port.pcie_link.clone(),
        class: link_layer,
    },
    Property {
        question: version(
            "firmware",
            "Install the firmware that the other hosts have. It takes effect after a reboot or a reset of the card.",
        ),
        value: |port| port.firmware.clone(),
        // Each board has firmware of its own.
        class: |port| port.board.as_deref().or(port.model.as_deref()),
    },
    Property {
        question: version("driver", "Install the driver that the other hosts have, and reboot."),
        value: |port| port.driver.clone(),
        class: |port| port.model.as_deref(),
    },
    Property {
        question: version(
            "driver version",
            "Install the driver packages that the other hosts have, and reboot.",
        ),
        value: |port| port.driver_version.clone(),
        class: |port| port.driver.as_deref(),
    },
    Property {
        question: setting(
            "MTU",
            "Set the interface's MTU as on the other hosts, in the host's network configuration too. On IPoIB, \
             the mode and the partition's MTU limit it.",
        ),
        value: |port| Some(in_use(port)?.mtu?.to_string()),
        class: link_layer,
    },
    Property {
        question: setting(
            "IPoIB mode",
            "Set the mode as on the other hosts, in the host's network configuration.",
        ),
        value: |port| in_use(port)?.mode.clone(),
        class: link_layer,
    },
    Property {
        question: setting(
            "partition list",
            "Correct the entries for this port's GUID in the subnet manager's partitions, such as OpenSM's \
             partitions.conf. A replaced card has a new GUID. Keys below 0x8000 are limited memberships.",
        ),
        value: |port| {
            let keys = in_use(port)?.partitions.as_ref()?;
            Some(if keys.is_empty() { "empty".into() } else { keys.join(" ") })
        },
        class: link_layer,
    },
];

/// A host's ports of one class, each with its value. They are sorted by value.
type Values<'a> = Vec<(String, &'a PortRow)>;

pub fn compare(members: &[Member], results: &mut Results) {
    for Property { question, value, class } in &PROPERTIES {
        let mut classes: BTreeMap<_, BTreeMap<usize, Values>> = BTreeMap::new();
        for (index, host) in members {
            for port in real_ports(host) {
                let Some(value) = value(port) else { continue };
                classes.entry(class(port)).or_default().entry(*index).or_default().push((value, port));
            }
        }
        let has_several = classes.len() > 1;
        for (class, mut hosts) in classes {
            hosts.values_mut().for_each(|values| values.sort_by(|a, b| a.0.cmp(&b.0)));
            let what = match class.filter(|_| has_several) {
                Some(class) => format!("{} ({class})", question.what),
                None => question.what.into(),
            };
            compare_class(&Question { what: &what, ..*question }, &hosts, results);
        }
    }
}

fn compare_class(question: &Question, hosts: &BTreeMap<usize, Values>, results: &mut Results) {
    let Some(usual) = most_common(hosts) else { return };
    let usual_answer = in_words(usual.iter());
    let is_mixed = usual.first().map(|(value, _)| value) != usual.last().map(|(value, _)| value);
    let differing: BTreeMap<_, _> =
        hosts.iter().map(|(host, values)| (*host, beyond(values, usual))).collect();
    let answers = differing.iter().map(|(host, ports)| {
        let answer = match (ports.is_empty(), is_mixed) {
            (true, false) => usual_answer.clone(),
            (false, false) => in_words(ports.iter().copied()),
            // Other ports may rightly have the odd value, so show how many ports have each.
            (true, true) => with_counts(usual),
            (false, true) => with_counts(&hosts[host]),
        };
        (*host, answer)
    });
    for (host, finding) in results.vote(question, answers.collect()) {
        let ports = Vec::from_iter(differing[host].iter().map(|(_, port)| *port));
        let Some(first) = ports.first() else { continue };
        finding.device = ports.iter().all(|port| port.device == first.device).then(|| first.device.clone());
        let names = Vec::from_iter(ports.iter().map(|port| format!("{}/{}", port.device, port.port)));
        // The summary names no port, so that hosts which differ in the same way can share a line.
        if ports.len() < hosts[host].len() {
            finding.subject += &format!(" of {}", names.join(" and "));
        }
        finding.with("ports", names);
    }
}

/// The first host with the most common values.
fn most_common<'a, 'b>(hosts: &'a BTreeMap<usize, Values<'b>>) -> Option<&'a Values<'b>> {
    let mut seen = HashMap::new();
    for (host, values) in hosts {
        let key = Vec::from_iter(values.iter().map(|(value, _)| value));
        seen.entry(key).or_insert((0, values.len(), Reverse(host))).0 += 1;
    }
    seen.into_values().max().map(|(_, _, Reverse(host))| &hosts[host])
}

/// The ports whose value the usual host does not have, or not that often.
fn beyond<'a, 'b>(values: &'a Values<'b>, usual: &Values) -> Vec<&'a (String, &'b PortRow)> {
    let mut spare: HashMap<&str, usize> = HashMap::new();
    for (value, _) in usual {
        // Having more ports is reported separately. The extra ports may have any of the usual values.
        *spare.entry(value).or_insert(values.len().saturating_sub(usual.len())) += 1;
    }
    // Ports that match the usual host's in the same slot are served first, so that the one that differs is left over.
    let slots: BTreeSet<_> =
        usual.iter().map(|(value, port)| (value, &port.pci_address, port.port)).collect();
    let mut ports = Vec::from_iter(values);
    ports.sort_by_key(|(value, port)| !slots.contains(&(value, &port.pci_address, port.port)));
    ports.retain(|(value, _)| match spare.get_mut(value.as_str()) {
        Some(left) if *left > 0 => {
            *left -= 1;
            false
        }
        _ => true,
    });
    ports
}

/// `100 Gb/s and 50 Gb/s`.
fn in_words<'a, 'b: 'a>(values: impl Iterator<Item = &'a (String, &'b PortRow)>) -> String {
    let distinct: BTreeSet<_> = values.map(|(value, _)| value.as_str()).collect();
    Vec::from_iter(distinct).join(" and ")
}

/// `200 Gb/s on 2 ports and 400 Gb/s on 8 ports`.
fn with_counts(values: &Values) -> String {
    let runs = values.chunk_by(|a, b| a.0 == b.0);
    let parts =
        runs.map(|run| format!("{} on {}", run[0].0, fabricwatch_model::text::count(run.len(), "port")));
    parts.collect::<Vec<_>>().join(" and ")
}
