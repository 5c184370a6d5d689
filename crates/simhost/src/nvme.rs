//! The controllers of NVMe over Fabrics.

use fabricwatch_model::tree::Tree;

use crate::sysfs::Dir;

/// One path to a subsystem. Its position in [`crate::Host::nvme`] gives its name: `nvme0`, `nvme1` and so on.
#[derive(Clone, Debug)]
pub struct NvmeController {
    pub subsystem: String,
    pub transport: &'static str,
    pub state: &'static str,
    pub address: String,
    /// `io` or `discovery`. Old kernels do not tell.
    pub kind: Option<&'static str>,
}

impl NvmeController {
    /// A live path to 10.0.0.1.
    pub fn rdma(subsystem: &str) -> Self {
        Self {
            subsystem: subsystem.into(),
            transport: "rdma",
            state: "live",
            address: "traddr=10.0.0.1,trsvcid=4420".into(),
            kind: Some("io"),
        }
    }

    /// A live path to 10.0.0.2.
    pub fn tcp(subsystem: &str) -> Self {
        let address = "traddr=10.0.0.2,trsvcid=4420,src_addr=10.0.0.7".into();
        Self { transport: "tcp", address, ..Self::rdma(subsystem) }
    }
}

pub(crate) fn write(controllers: &[NvmeController], tree: &mut Tree) {
    const CONTROL: &str = "/sys/devices/virtual/nvme-fabrics/ctl";
    for (number, controller) in controllers.iter().enumerate() {
        Dir::new(tree, "/sys/class/nvme-fabrics").link("ctl", CONTROL);
        Dir::new(tree, CONTROL)
            .put("uevent", "")
            .sub(format_args!("nvme{number}"))
            .put("subsysnqn", &controller.subsystem)
            .put("transport", controller.transport)
            .put("state", controller.state)
            .put("address", &controller.address)
            .put_if("cntrltype", controller.kind);
    }
}
