//! The switch chips that may be asked, and how their ports are labelled on the panel.

use fabricwatch_model::subnet::{Node, Port};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chip {
    SwitchIb,
    Quantum,
    Quantum2,
    Quantum3,
}

/// A port that a cable can be plugged into.
pub struct Socket {
    pub number: u8,
    pub label: String,
    pub linked: bool,
    /// How many lanes of the cable should carry light.
    pub lanes: u8,
}

impl Chip {
    /// Recognises a chip by its device id. Other chips must not be asked, because the vendor class could mean anything
    /// to them. The vendor id is no help, since resellers change it.
    pub fn of(node: &Node) -> Option<Self> {
        match node.device_id {
            52000 | 53000 => Some(Self::SwitchIb),
            54000 => Some(Self::Quantum),
            54002 => Some(Self::Quantum2),
            54004 => Some(Self::Quantum3),
            _ => None,
        }
    }

    pub fn sockets(self, node: &Node) -> Vec<Socket> {
        let last = node.ports.last().map_or(0, |port| port.number);
        // The last port of these leads to the chip's own aggregation node.
        let has_inner_port = matches!(
            (self, last),
            (Self::SwitchIb, 37) | (Self::Quantum, 41 | 81) | (Self::Quantum2, 65 | 129)
        );
        // A switch that is ready for split cables numbers both halves of every port.
        let split_ready = matches!((self, last), (Self::Quantum, 80..) | (Self::Quantum2, 128..));
        let socket = |port: &Port| {
            let index = port.number.checked_sub(1).filter(|_| !(has_inner_port && port.number == last))?;
            let other_half = node.port((index ^ 1).saturating_add(1)).filter(|_| split_ready);
            let is_second_half = split_ready && index % 2 == 1;
            if is_second_half && other_half.and_then(width) == Some(4) && !is_linked(port) {
                return None;
            }
            let is_split = is_second_half || other_half.is_some_and(is_linked);
            let whole = if split_ready { index / 2 } else { index };
            let mut label = match self {
                // Each cage holds two ports.
                Self::Quantum2 => format!("{}/{}", whole / 2 + 1, whole % 2 + 1),
                _ => (whole + 1).to_string(),
            };
            if is_split {
                label += if is_second_half { "/2" } else { "/1" };
            }
            let lanes = if is_split || width(port) == Some(2) { 2 } else { 4 };
            Some(Socket { number: port.number, label, linked: is_linked(port), lanes })
        };
        node.ports.iter().filter_map(socket).collect()
    }
}

fn is_linked(port: &Port) -> bool {
    port.status.is_some_and(|status| status.state.has_link())
}

fn width(port: &Port) -> Option<u8> {
    Some(port.status?.active?.width.0)
}
