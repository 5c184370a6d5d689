//! What to do about a port that is down, by the way in which it is down.

use fabricwatch_model::declared::{InterfaceKind, StartedInterface};
use fabricwatch_model::device::{FunctionKind, LinkLayer, PhysicalState};
use fabricwatch_model::platform::pci::MELLANOX;

use crate::families::links::inspect;
use crate::prelude::*;

/// The cable has trained, and something else keeps the port down.
pub fn has_good_cable(view: PortView<'_>) -> bool {
    view.is_infiniband() && view.port.physical.value() == Some(PhysicalState::LINK_UP)
}

pub fn remedy(view: PortView<'_>) -> String {
    let device = shell(&view.device.name);
    let number = view.port.number;
    let is_turned_off = view.interface.is_some_and(|interface| interface.up.value() == Some(false));
    let is_disabled = view.is_infiniband() && view.port.physical.value() == Some(PhysicalState::DISABLED);
    match &view.port.interface {
        Some(name) if is_turned_off => {
            format!("Its interface is turned off: `ip link set {} up`.", shell(name))
        }
        _ if view.is_virtual() && has_good_cable(view) => {
            "The physical link is good. Turn on virtualisation in the subnet manager (`virt_enabled 2` in \
             opensm.conf). On the host that owns the card, give this virtual function a node GUID and a port \
             GUID, and let its link state follow the port: `ip link set PARENT vf N state auto`."
                .into()
        }
        _ if view.is_virtual() => {
            "This is a virtual function. On the host that owns the card, check that the parent port has a \
             link, and that `ip link show PARENT` does not show the function's link state as disabled."
                .into()
        }
        _ if has_good_cable(view) => format!(
            "The physical link is good. Look for the driver's complaint in the kernel log, and for this \
             port's GUID in the subnet manager's log; {} shows it.",
            inspect(view)
        ),
        _ if is_disabled && view.is_omni_path() => {
            "The port is disabled. `opainfo` gives the reason, and `opaportconfig enable` turns it on.".into()
        }
        _ if is_disabled => format!(
            "The port is disabled, by an operator or by the firmware for a bad cable. Check the cable and \
             the kernel log, then `ibportstate -C {device} -P {number} -D 0 {number} enable`."
        ),
        _ => format!(
            "Reseat the cable at both ends and check the switch port; {} shows the link.",
            inspect(view)
        ),
    }
}

/// The interfaces that profiles start and that do not exist. Without `/sys/class/net`, that is all of them.
pub fn missing_interfaces(snapshot: &Snapshot) -> Vec<StartedInterface> {
    match snapshot.declared_network.get() {
        Some(files) if snapshot.interface_names().is_absent() => files.started_at_boot(),
        _ => snapshot.missing_interfaces(),
    }
}

/// A sign that a port which can be InfiniBand or Ethernet has come up as the wrong one.
pub struct WrongType<'a> {
    /// It does not exist, and would if the port were of the other type.
    pub interface: &'a StartedInterface,
    wanted: LinkLayer,
}

impl<'a> WrongType<'a> {
    pub fn of(cx: &Context, view: PortView<'_>, missing: &'a [StartedInterface]) -> Option<Self> {
        let location = &view.device.location;
        let can_change = location.pci_id.is_some_and(|id| id.vendor == MELLANOX)
            && location.kind == FunctionKind::Physical
            && !view.is_virtual();
        // Beside other InfiniBand ports, the missing module explains a missing IPoIB interface.
        let lacks_module = || {
            cx.snapshot.is_ipoib_loaded() == Some(false)
                && cx.snapshot.ports().any(|view| view.is_infiniband())
        };
        let (wanted, kind) = match view.port.link_layer {
            _ if !can_change || has_good_cable(view) => return None,
            LinkLayer::InfiniBand => (LinkLayer::Ethernet, InterfaceKind::Ethernet),
            LinkLayer::Ethernet if !lacks_module() => (LinkLayer::InfiniBand, InterfaceKind::Ipoib),
            _ => return None,
        };
        let candidates = missing.iter().filter(|interface| interface.kind == kind);
        Some(Self { interface: candidates.min_by_key(|interface| !interface.addressed)?, wanted })
    }

    pub fn reason(&self, view: PortView<'_>) -> String {
        let StartedInterface { name, source, .. } = self.interface;
        let actual = view.port.link_layer.as_str();
        let wanted = self.wanted.as_str();
        format!(
            "its port type is {actual}, while {source} starts the {wanted} interface {name}, which does not exist"
        )
    }

    pub fn remedy(&self, view: PortView<'_>) -> String {
        let how = set_type(view, self.wanted);
        format!(
            "A port of the wrong type gets no link on a good cable. If this one is cabled to {}, set its port \
             type: {how}. Otherwise correct the profile, and check the cable.",
            self.wanted.as_str()
        )
    }
}

/// A port that was last active with the other link layer.
pub struct TypeChange<'a> {
    view: PortView<'a>,
    before: LinkLayer,
}

impl<'a> TypeChange<'a> {
    pub fn of(view: PortView<'a>) -> Self {
        let before = if view.is_infiniband() { LinkLayer::Ethernet } else { LinkLayer::InfiniBand };
        Self { view, before }
    }

    pub fn reason(&self) -> String {
        let actual = self.view.port.link_layer.as_str();
        format!("its port type is now {actual}, and was {} when it last worked", self.before.as_str())
    }

    pub fn remedy(&self) -> String {
        let how = set_type(self.view, self.before);
        format!("A port of the wrong type gets no link on a good cable. Set its port type back: {how}.")
    }
}

fn set_type(view: PortView<'_>, wanted: LinkLayer) -> String {
    let number = view.port.number;
    let address = shell(view.device.location.pci.as_deref().unwrap_or_default());
    let (word, code) = if wanted == LinkLayer::Ethernet { ("eth", 2) } else { ("ib", 1) };
    if view.has_type_file() {
        format!(
            "`echo {word} > /sys/bus/pci/devices/{address}/mlx4_port{number}`, and keep it with \
                 `port_type_array` of mlx4_core"
        )
    } else {
        format!("`mstconfig -d {address} set LINK_TYPE_Pn={code}`, where n is the card's port, then reboot")
    }
}
