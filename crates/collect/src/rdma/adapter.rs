//! One RDMA device: its identity, and each of its ports.

use std::collections::BTreeMap;
use std::sync::Arc;

use fabricwatch_model::Reading;
use fabricwatch_model::device::{Adapter, Driver, FunctionKind, Guid, Identity, LinkLayer};

use super::Site;
use super::counters::{CounterDir, Due};
use super::port::PortReader;
use crate::Reader;

#[derive(Default)]
pub struct AdapterReader {
    site: Option<Arc<Site>>,
    manages_nvswitch: bool,
    identity: Arc<Identity>,
    hw: CounterDir,
    ports: BTreeMap<u32, PortReader>,
}

impl AdapterReader {
    /// Absent if the device is no part of the fabric.
    pub fn read(&mut self, reader: &mut Reader, site: Arc<Site>) -> Reading<Adapter> {
        if self.site.as_ref() != Some(&site) {
            let function = site.link_dir.as_ref().filter(|_| site.location.kind == FunctionKind::Physical);
            let manages_nvswitch = function.is_some_and(|dir| super::site::manages_nvswitch(reader, dir));
            *self = Self { site: Some(site.clone()), manages_nvswitch, ..Self::default() };
        }
        if self.manages_nvswitch {
            return Reading::absent("it manages NVSwitches, and is left out");
        }
        // The description is set late in boot, and a virtual function gets its GUID from the host.
        let renamed = |reader: &mut Reader| {
            (
                reader.parse(&site.dir, "node_guid", Guid::parse).ok(),
                reader.text(&site.dir, "node_desc").ok().as_ref(),
            ) != (self.identity.guid, self.identity.description.as_ref())
        };
        if self.ports.is_empty() || reader.slow() && !reader.thorough() && renamed(reader) {
            reader.start_afresh();
        }
        if reader.thorough() {
            self.identity = identity(reader, &site).into();
            let numbers = match reader.list(&format!("{}/ports", site.dir)) {
                Reading::Failed(reason) => return Reading::Failed(reason),
                names => names.ok().unwrap_or_default(),
            };
            let mut known = std::mem::take(&mut self.ports);
            let numbers = numbers.iter().filter_map(|name| name.parse().ok());
            self.ports = numbers.map(|number| (number, known.remove(&number).unwrap_or_default())).collect();
        }
        let due = Due::in_poll(reader);
        let hw = self.hw.read(reader, &format!("{}/hw_counters", site.dir), None, due);

        // In switchdev mode mlx5 adds a port for each e-switch vport, and moves its counters to the device.
        // Multiport RoCE, which looks similar, has at most four ports.
        let mlx5 = self.identity.driver.as_ref().is_some_and(|driver| driver.name.starts_with("mlx5"));
        let switchdev = mlx5 && (hw.get().is_some() || self.ports.len() > 4);
        let ports = self.ports.iter_mut().map(|(number, port)| {
            let mut port = port.read(reader, &site, *number, switchdev && *number > 1);
            port.representor &= port.link_layer == LinkLayer::Ethernet;
            port
        });
        Reading::Present(Adapter { identity: self.identity.clone(), ports: ports.collect(), hw })
    }
}

fn identity(reader: &mut Reader, site: &Site) -> Identity {
    let dir = &site.dir;
    Identity {
        guid: reader.parse(dir, "node_guid", Guid::parse).ok(),
        system_guid: reader.parse(dir, "sys_image_guid", Guid::parse).ok(),
        node_type: reader.parse(dir, "node_type", |text| Some(text.rsplit(": ").next()?.to_owned())).ok(),
        description: reader.text(dir, "node_desc").ok(),
        firmware: reader.text(dir, "fw_ver"),
        board: reader.text(dir, "board_id").ok(),
        model: reader.text(dir, "hca_type").ok(),
        driver: driver_name(reader, site).map(|name| module(reader, name)),
    }
}

fn driver_name(reader: &mut Reader, site: &Site) -> Option<String> {
    if site.location.kind == FunctionKind::Software {
        return Some(if reader.exists(&format!("{}/parent", site.dir)) { "rdma_rxe" } else { "siw" }.into());
    }
    let device = format!("{}/device", site.dir);
    let from_uevent =
        |text: &str| text.lines().find_map(|line| line.strip_prefix("DRIVER=")).map(str::to_owned);
    let name =
        reader.link_name(&device, "driver").or_else(|| reader.parse(&device, "uevent", from_uevent).ok())?;
    // An auxiliary driver is called `module.driver`.
    name.split('.').next().map(str::to_owned)
}

/// A version file proves nothing, since inbox mlx4 has one too. The out-of-tree taint does.
pub fn module(reader: &mut Reader, name: String) -> Driver {
    let dir = format!("/sys/module/{}", name.replace('-', "_"));
    let ofed = reader.exists(&dir).then(|| {
        let vendors = name.starts_with("mlx") || name == "ib_core";
        reader.text(&dir, "taint").get().is_some_and(|taint| taint.contains('O'))
            || vendors && reader.exists("/sys/module/mlx_compat")
    });
    Driver { version: reader.text(&dir, "version").ok(), ofed, name }
}
