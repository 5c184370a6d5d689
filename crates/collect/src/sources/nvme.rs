//! The controllers of NVMe over Fabrics. The kernel answers from memory, so a read sends nothing to the storage.

use fabricwatch_model::nvme::{Controller, ControllerState, NvmeSubsystems};
use fabricwatch_model::{Reading, Snapshot};

use crate::Reader;
use crate::schedule::{Context, Period, Source, Target};

/// Local NVMe drives are not listed here.
const CONTROLLERS: &str = "/sys/class/nvme-fabrics/ctl";
const DISCOVERY: &str = "nqn.2014-08.org.nvmexpress.discovery";

#[derive(Default)]
pub struct NvmeSource;

impl Source for NvmeSource {
    type Data = NvmeSubsystems;
    type Trigger = ();
    const NAME: &'static str = "nvme";
    const PERIOD: Period = Period::Normal;
    const OPTIONAL: bool = true;

    fn targets(_: &Snapshot, _: &Context) -> Vec<Target<()>> {
        vec![Target::new("", ()).quiet_if(true)]
    }

    fn read(&mut self, reader: &mut Reader, _: &str, (): &()) -> Reading<NvmeSubsystems> {
        let names = match reader.list(CONTROLLERS) {
            // The module is not loaded, so there is certainly no controller.
            Reading::Absent(_) => Reading::Present(Vec::new()),
            other => other,
        };
        names.and_then(|names| {
            let mut subsystems = NvmeSubsystems::default();
            for name in names.into_iter().filter(|name| name.starts_with("nvme")) {
                let dir = format!("{CONTROLLERS}/{name}");
                match controller(reader, &dir, &name) {
                    Reading::Present(Some((subsystem, controller))) => {
                        subsystems.0.entry(subsystem).or_default().push(controller);
                    }
                    Reading::Failed(reason) if reader.exists(&dir) => {
                        return Reading::failed(format!("{name}: {reason}"));
                    }
                    // It is for discovery, or was deleted while we read it.
                    _ => {}
                }
            }
            Reading::Present(subsystems)
        })
    }
}

/// With the name of its subsystem. None for a controller that serves no data.
fn controller(reader: &mut Reader, dir: &str, name: &str) -> Reading<Option<(String, Controller)>> {
    reader.text(dir, "subsysnqn").and_then(|subsystem| {
        // A discovery controller may have a name of its own; newer kernels tell by `cntrltype`. Until its first
        // connection is made, a controller has no subsystem, and the kernel prints "(efault)" or "(null)".
        let kind = reader.text(dir, "cntrltype").ok();
        if subsystem == DISCOVERY
            || subsystem.starts_with('(')
            || matches!(kind.as_deref(), Some("discovery" | "admin"))
        {
            return Reading::Present(None);
        }
        reader.text(dir, "transport").and_then(|transport| {
            reader.parse(dir, "state", state).and_then(|state| {
                // A loop controller has none.
                let address = match reader.text(dir, "address") {
                    Reading::Absent(_) => Reading::Present(String::new()),
                    other => other,
                };
                address.map(|address| {
                    Some((subsystem, Controller { name: name.into(), transport, state, address }))
                })
            })
        })
    })
}

fn state(word: &str) -> Option<ControllerState> {
    Some(match word {
        "live" => ControllerState::Live,
        // Old kernels use the second word.
        "connecting" | "reconnecting" => ControllerState::Connecting,
        "new" | "resetting" | "only-admin" => ControllerState::Starting,
        "deleting" | "deleting (no IO)" | "dead" => ControllerState::Ending,
        _ => return None,
    })
}
