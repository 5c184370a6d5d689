//! What the kernel log says about adapters.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogKind {
    /// The firmware or the device stopped. It stands until a recovery is logged.
    Firmware,
    CommandTimeout,
    Thermal,
    Cable,
    TransmitTimeout,
    /// It stands until the slot reports enough power.
    SlotPower,
    /// `rpcrdma` does not fit the running `ib_core`.
    ModuleMismatch,
}

impl LogKind {
    pub fn as_str(self) -> &'static str {
        match self {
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

/// The latest message of one kind about one target.
#[derive(Clone, Debug, PartialEq)]
pub struct LogFault {
    /// A PCI address, an interface or a module.
    pub target: String,
    pub kind: LogKind,
    pub message: String,
    pub count: u64,
    /// How long before the sample it was logged.
    pub age: Duration,
    /// The same for a later message that says it is over.
    pub recovered: Option<Duration>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct KernelLog {
    pub faults: Vec<LogFault>,
}
