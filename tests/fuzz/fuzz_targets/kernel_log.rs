//! The input is the records of `/dev/kmsg`.

#![no_main]

use fabricwatch_model::tree::{Node, Tree};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut tree = Tree::default();
    tree.line("/proc/uptime", "1000.00 0.00");
    // Only a message about a known adapter becomes a finding.
    let function = "/sys/devices/pci0000:00/0000:0c:00.0";
    tree.link(format!("{function}/infiniband/mlx5_0/device"), function);
    tree.link("/sys/class/infiniband/mlx5_0", format!("{function}/infiniband/mlx5_0"));
    tree.insert("/dev/kmsg", Node::File(input.into()));
    fabricwatch_fuzz::watch([tree]);
});
