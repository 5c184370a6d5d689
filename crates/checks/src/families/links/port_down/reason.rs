//! The driver's reason for a link that is down, in ordinary words.

use fabricwatch_model::health::LinkDownReason;

use crate::prelude::*;

pub struct DriverReason {
    pub words: &'static str,
    pub remedy: &'static str,
}

/// That of the port's first cable that has one. A bond has a cable for each member.
pub fn of(cx: &Context, view: PortView<'_>) -> Option<DriverReason> {
    let mut cables = cx.snapshot.cables_of(view).iter();
    cables.find_map(|name| explain(*cx.snapshot.samples.read::<LinkDownReason>(name).ok()?))
}

/// The numbers are those of `enum ethtool_link_ext_state` and its substates. None for a state newer than ours.
fn explain(reason: LinkDownReason) -> Option<DriverReason> {
    const FAR_END: &str = "Check that the switch port is on, and that the cable is plugged in at that end.";
    const SETTINGS: &str = "Give both ends the same speed, autonegotiation and FEC mode.";
    const SIGNAL: &str =
        "Reseat the cable and clean its connectors; then replace it; then try another switch port.";
    const MODULE: &str = "Reseat the cable or transceiver, or replace it with one that the adapter supports.";
    let (words, remedy) = match (reason.state, reason.detail) {
        (0, 1 | 4) => ("nothing answers at the other end", FAR_END),
        (0, 5) => ("the two ends use different FEC modes", SETTINGS),
        (0, 6) => ("the two ends have no speed in common", SETTINGS),
        (0, _) => ("autonegotiation failed", SETTINGS),
        (1, 4) => ("the other end reports a fault", SIGNAL),
        (1, _) => ("link training failed", SIGNAL),
        (2, 4 | 5) => ("a signal arrives, and FEC cannot lock on to it", SETTINGS),
        (2, _) => ("a signal arrives, and cannot be decoded", SETTINGS),
        (3, 2) => ("the speed is not supported", SETTINGS),
        (3, 3) => {
            ("the adapter has lost its reference clock", "Power the host off and on; then replace the card.")
        }
        (3, 4) => ("no signal arrives", FAR_END),
        (3, _) => ("the signal is too poor", SIGNAL),
        (4, _) => ("no cable is plugged in", "Plug the cable in at this host, or reseat it until it clicks."),
        (5, 1) => ("the cable is not supported", MODULE),
        (5, _) => ("the cable is faulty", MODULE),
        (6, _) => ("the memory of the cable or transceiver cannot be read", MODULE),
        (7, _) => ("the port could not be calibrated", SIGNAL),
        (8, _) => (
            "the transceiver needs more power than the adapter can give",
            "Use a transceiver that needs less power, or give the card more: a 75 W slot, or its power cable.",
        ),
        (9, _) => ("the transceiver has overheated", "Check the fans and the airflow over the card."),
        (10, _) => ("the transceiver is not ready", MODULE),
        _ => return None,
    };
    Some(DriverReason { words, remedy })
}
