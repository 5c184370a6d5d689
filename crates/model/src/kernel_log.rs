//! What the kernel log says about adapters.

use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogKind {
    /// The kernel gave up on everything below a PCIe port after an error.
    PcieRecovery,
    /// The firmware or the device stopped. The fault lasts until a recovery is logged.
    Firmware,
    CommandTimeout,
    Thermal,
    Cable,
    TransmitTimeout,
    /// A CPU or a task is stuck in a driver's code. The kernel does not say for which device.
    Lockup,
    /// The driver could not start a PCI function.
    Probe,
    /// The slot supplies too little power. The fault lasts until the slot reports enough.
    SlotPower,
    /// `rpcrdma` does not fit the running `ib_core`.
    ModuleMismatch,
}

impl LogKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::PcieRecovery => "pcie_recovery",
            Self::Lockup => "lockup",
            Self::Probe => "probe",
            Self::Firmware => "firmware",
            Self::CommandTimeout => "command_timeout",
            Self::Thermal => "thermal",
            Self::Cable => "cable",
            Self::TransmitTimeout => "transmit_timeout",
            Self::SlotPower => "slot_power",
            Self::ModuleMismatch => "module_mismatch",
        }
    }
}

/// What a message says of its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Fault(LogKind),
    /// A firmware fault after which the driver stops trying to recover.
    Halt,
    Recovery(&'static [LogKind]),
    /// The driver is bringing the function up afresh.
    Start,
}

/// The latest message of one kind about one target.
#[derive(Clone, Debug, PartialEq)]
pub struct LogFault {
    /// A PCI address, an interface, an RDMA device, a module, or for a lockup the name of a known driver.
    pub target: String,
    pub kind: LogKind,
    pub message: String,
    pub count: u64,
    /// The fault will not end without somebody's help.
    pub is_final: bool,
    /// How long before the sample it was logged.
    pub age: Duration,
    /// How long before the sample a later message said that it was over.
    pub recovered: Option<Duration>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct KernelLog {
    pub faults: Vec<LogFault>,
    /// How long before the sample each PCI function was last brought up.
    pub starts: BTreeMap<String, Duration>,
}
