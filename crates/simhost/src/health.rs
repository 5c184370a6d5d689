//! What a simulated adapter's driver says about it, over devlink and hwmon.

use fabricwatch_model::health::Reporter;
use fabricwatch_model::tree::Tree;
use fabricwatch_wire::Bus;
use fabricwatch_wire::simulate::Replies;

use crate::Adapter;
use crate::sysfs::Dir;

/// By default the driver says nothing, as with mlx4 or in a copy of sysfs.
#[derive(Clone, Debug, Default)]
pub struct Health {
    pub reporters: Vec<Reporter>,
    /// Each sensor's label, temperature and limit, in °C.
    pub sensors: Vec<(String, f64, f64)>,
}

impl Health {
    /// That of a healthy mlx5 card.
    pub fn mlx5() -> Self {
        let reporter =
            |name: &str| Reporter { name: name.into(), can_recover: name != "fw", ..Reporter::default() };
        Self {
            reporters: ["fw", "fw_fatal", "tx", "rx"].map(reporter).into(),
            sensors: vec![("asic".into(), 58.0, 105.0), ("Module0".into(), 47.0, 75.0)],
        }
    }

    pub fn reporter(&mut self, name: &str) -> &mut Reporter {
        self.reporters.iter_mut().find(|reporter| reporter.name == name).expect("it has that reporter")
    }
}

/// `function` is the directory of the adapter's PCI function.
pub(crate) fn write_files(adapter: &Adapter, function: &str, tree: &mut Tree) {
    for (number, (label, celsius, limit)) in (1..).zip(&adapter.health.sensors) {
        Dir::new(tree, format!("{function}/hwmon/hwmon{}", adapter.index))
            .put(format_args!("temp{number}_label"), label)
            .put(format_args!("temp{number}_input"), (celsius * 1000.0).round())
            .put(format_args!("temp{number}_crit"), (limit * 1000.0).round());
    }
    if !adapter.health.reporters.is_empty() {
        Dir::new(tree, format!("{function}/{}", auxiliary_name(adapter)))
            .list_in("/sys/bus/auxiliary/devices");
    }
}

fn auxiliary_name(adapter: &Adapter) -> String {
    format!("mlx5_core.eth.{}", adapter.index)
}

/// The reporters of the Ethernet queues belong to a port of an auxiliary device.
pub(crate) fn write_replies(adapter: &Adapter, tree: &mut Tree) {
    if adapter.health.reporters.is_empty() {
        return;
    }
    let (firmware, queues): (Vec<_>, Vec<_>) =
        adapter.health.reporters.iter().cloned().partition(Reporter::is_about_firmware);
    Replies(tree).health_reporters(Bus::Pci, &adapter.address(), None, &firmware);
    Replies(tree).health_reporters(Bus::Auxiliary, &auxiliary_name(adapter), Some(65535), &queues);
}
