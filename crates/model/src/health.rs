//! What a driver says about its own adapter: health reporters, temperatures, and why a link is down.

use std::collections::BTreeMap;

use crate::ethernet::Statistics;
use crate::view::PortView;
use crate::{Sample, Snapshot};

/// The devlink health reporters of one RDMA device. There is at least one.
#[derive(Debug)]
pub struct Reporters(pub Vec<Reporter>);

/// Watches one part of an adapter, such as its firmware or its transmit queues.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reporter {
    /// As the `devlink` tool takes it: `pci/0000:11:00.0`, or `auxiliary/mlx5_core.eth.0/65535` for a port.
    pub handle: String,
    pub name: String,
    pub failed: bool,
    /// Both count from when the driver was loaded.
    pub errors: u64,
    pub recoveries: u64,
    /// Without a way to recover, as with mlx5's `fw`, it can stay failed long after the error is over.
    pub can_recover: bool,
}

impl Reporter {
    /// mlx5 has `fw` and `fw_fatal`, and bnxt_en has `fw`.
    pub fn is_about_firmware(&self) -> bool {
        self.name.starts_with("fw")
    }
}

/// An adapter's sensors by name. There is at least one.
#[derive(Debug)]
pub struct Temperatures(pub BTreeMap<String, Temperature>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Temperature {
    pub celsius: f64,
    /// What the adapter itself calls critical.
    pub limit: Option<f64>,
    /// The sensor is in the cable's transceiver, and not on the card.
    pub in_transceiver: bool,
}

/// ethtool's extended link state, with the numbers of `linux/ethtool.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkDownReason {
    pub state: u8,
    /// 0 if the driver gives none.
    pub detail: u8,
}

/// The statistics of an IPoIB interface, where they include those of its port's physical layer.
#[derive(Debug)]
pub struct IpoibStatistics(pub Statistics);

impl Snapshot {
    /// A port's own IPoIB interface. Those of further partitions are made after it, and have no statistics.
    pub fn first_ipoib_interface<'a>(&'a self, view: PortView<'a>) -> Option<&'a str> {
        let interfaces = self.interfaces_of(view).filter(|_| view.is_infiniband() && view.is_physical());
        let indexed = interfaces.filter_map(|name| {
            let interface = self.interface(name).filter(|interface| interface.members.is_none())?;
            Some((interface.index, name))
        });
        indexed.min().map(|(_, name)| name)
    }

    pub fn ipoib_statistics(&self, view: PortView<'_>) -> Option<Sample<IpoibStatistics>> {
        Some(self.samples.get(self.first_ipoib_interface(view)?))
    }
}
