//! What this host achieved before. It follows improvements automatically; `accept` lowers it.
//!
//! These types are part of the state file's format. A new field needs a default, and any other change a migration.

pub(crate) mod adapters;
mod changes;
mod departures;
mod errors;
mod interfaces;
mod loss;
mod lowering;
mod scope;
pub(crate) mod switches;
mod work;

use std::collections::BTreeMap;

use fabricwatch_model::view::{IpoibView, PortView};
use serde::{Deserialize, Serialize};

pub use self::adapters::{AdapterBaseline, PortBaseline};
pub use self::changes::Change;
pub(crate) use self::changes::Facts;
pub use self::departures::Departures;
pub use self::errors::BootMoment;
pub use self::interfaces::InterfaceBaseline;
pub(crate) use self::lowering::Lowering;
pub use crate::families::ceph::CephBaseline;
pub use crate::families::nvme::NvmeBaseline;
pub use crate::families::probes::ProbeBaseline;
pub use crate::families::subnet::SubnetBaseline;

/// Each family's hooks keep its own part up to date.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    /// Those that are gone come first, in the order in which they went.
    pub adapters: Vec<AdapterBaseline>,
    /// Adapters whose absence was accepted, oldest first. One that returns must reach its earlier rates.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removed_adapters: Vec<AdapterBaseline>,
    #[serde(skip_serializing_if = "InterfaceBaseline::is_empty")]
    pub interfaces: InterfaceBaseline,
    /// The export that was last seen over RDMA, by mount point.
    pub rdma_mounts: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Departures::is_empty")]
    pub unmounted: Departures<String>,
    pub nfsd_rdma: bool,
    #[serde(skip_serializing_if = "NvmeBaseline::is_empty")]
    pub nvme: NvmeBaseline,
    #[serde(rename = "roce")]
    pub ceph: CephBaseline,
    pub subnet: SubnetBaseline,
    #[serde(skip_serializing_if = "ProbeBaseline::is_empty")]
    pub probes: ProbeBaseline,
    /// Why an earlier baseline could not be loaded. This one was learnt since, perhaps from a degraded host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost: Option<String>,
}

impl Baseline {
    /// A device that is there now.
    pub fn adapter(&self, name: &str) -> Option<&AdapterBaseline> {
        self.adapters.iter().find(|adapter| adapter.present && adapter.name == name)
    }

    pub fn port(&self, view: PortView<'_>) -> Option<&PortBaseline> {
        self.adapter(&view.device.name)?.ports.get(&view.port.number)
    }

    pub(crate) fn port_mut(&mut self, view: PortView<'_>) -> Option<&mut PortBaseline> {
        let adapter =
            self.adapters.iter_mut().find(|adapter| adapter.present && adapter.name == view.device.name)?;
        adapter.ports.get_mut(&view.port.number)
    }

    pub fn was_connected(&self, view: IpoibView<'_>) -> bool {
        let port = view.port.and_then(|port| self.port(port));
        port.is_some_and(|port| port.connected_pkeys.contains(&view.ipoib.pkey.unwrap_or_default()))
    }
}
