//! The subsystems that ran on RDMA. The kernel deletes a controller that cannot reconnect, and then knows nothing of it.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_model::nvme::{Controller, ControllerState, NvmeSubsystems};
use serde::{Deserialize, Serialize};

use crate::baseline::{Departures, Facts};

/// Hosts of virtual machines and containers can connect to new subsystems without end.
const MAX_SUBSYSTEMS: usize = 1024;
const MAX_PATHS: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NvmeBaseline {
    /// By name (NQN).
    pub(super) subsystems: BTreeMap<String, Remembered>,
    #[serde(skip_serializing_if = "Departures::is_empty")]
    disconnected: Departures<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Remembered {
    /// The addresses of its RDMA controllers.
    pub paths: BTreeSet<String>,
    /// Its RDMA paths were seen trying to reconnect, and none has worked since. `nvme disconnect` does not do that.
    pub failed: bool,
}

impl NvmeBaseline {
    pub fn is_empty(&self) -> bool {
        self.subsystems.is_empty()
    }

    pub(super) fn learn(
        &mut self,
        now: &NvmeSubsystems,
        is_worked_on: impl Fn(&str) -> bool,
        has_fault: impl Fn(&str) -> bool,
    ) {
        let mut learnt = Vec::new();
        for (name, controllers) in now.0.iter().filter(|(name, _)| !is_worked_on(name)) {
            let on_rdma = |state| -> Vec<&Controller> {
                controllers.iter().filter(|path| path.is_rdma() && path.state == state).collect()
            };
            let (live, connecting) = (on_rdma(ControllerState::Live), on_rdma(ControllerState::Connecting));
            if !live.is_empty() {
                learnt.push((name, live, false));
            // A subsystem that never connected, as with a mistyped address, does not enter the baseline.
            } else if !connecting.is_empty() && (self.subsystems.contains_key(name) || has_fault(name)) {
                learnt.push((name, connecting, true));
            }
        }

        let gone = self.subsystems.keys().filter(|name| !now.0.contains_key(*name)).cloned().collect();
        let newcomers = learnt.iter().filter(|(name, ..)| !self.subsystems.contains_key(*name)).count();
        let excess = (self.subsystems.len() + newcomers).saturating_sub(MAX_SUBSYSTEMS);
        for name in self.disconnected.evict(gone, excess) {
            self.subsystems.remove(&name);
        }
        for (name, controllers, failed) in learnt {
            if self.subsystems.len() < MAX_SUBSYSTEMS || self.subsystems.contains_key(name) {
                let known = self.subsystems.entry(name.clone()).or_default();
                known.failed = failed;
                for controller in controllers {
                    if known.paths.len() < MAX_PATHS {
                        known.paths.insert(controller.address.clone());
                    }
                }
            }
        }
    }

    /// Forgets one subsystem, or all. Those that run on RDMA are learnt again at once.
    pub(super) fn accept(&mut self, subject: Option<&str>) -> Vec<String> {
        let is_meant = |name: &&String| subject.is_none_or(|subject| subject == *name);
        let matched: Vec<_> = self.subsystems.keys().filter(is_meant).cloned().collect();
        for name in &matched {
            self.subsystems.remove(name);
        }
        matched
    }

    pub(crate) fn describe(&self, facts: &mut Facts) {
        for (name, known) in &self.subsystems {
            facts.add(name, "expected RDMA paths", Some(known.paths.len()), "none");
        }
    }
}
