//! Which port and GID index Ceph uses, with Ceph's defaults filled in. The Ceph and RoCE checks both ask.

use fabricwatch_model::Snapshot;
use fabricwatch_model::declared::CephRdma;
use fabricwatch_model::view::PortView;

pub fn settings(snapshot: &Snapshot) -> &[CephRdma] {
    snapshot.declared_ceph.get().map_or(&[], |ceph| &ceph.rdma)
}

/// Without a name Ceph takes the first device, watched or not.
pub fn device_name<'a>(snapshot: &'a Snapshot, ceph: &'a CephRdma) -> Option<&'a str> {
    let all = snapshot.devices.iter().map(|device| &device.name).chain(&snapshot.excluded);
    ceph.device.as_ref().map(|device| &device.value).or(all.min()).map(String::as_str)
}

pub fn port_number(ceph: &CephRdma) -> u32 {
    ceph.port.as_ref().map_or(1, |port| port.value)
}

pub fn gid_index(ceph: &CephRdma) -> u32 {
    ceph.gid_index.as_ref().map_or(0, |index| index.value)
}

pub fn port<'a>(snapshot: &'a Snapshot, ceph: &CephRdma) -> Option<PortView<'a>> {
    snapshot.port(device_name(snapshot, ceph)?, port_number(ceph))
}
