use fabricwatch_model::device::Device;
use fabricwatch_model::kernel_log::{LogFault, LogKind};

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "device_fault",
    title: "The driver reports a firmware, thermal, cable or power fault",
    severity: Status::Critical,
    hold: Duration::ZERO,
    explained_by: &[],
    settings: &[
        Setting::minutes(
            "recovery_hold",
            10,
            "how long a fault stands after its recovery or, if the kernel logs none for its kind, after its last message. gpud holds for the same time.",
        ),
        Setting::minutes(
            "firmware_hold",
            24 * 60,
            "how long a firmware fault stands if no recovery is logged.",
        ),
    ],
    runbook: Runbook {
        meaning: "The kernel log has a message about this adapter that means a fault: firmware that stopped or reset, a command \
            that timed out, overheating, a cable that the adapter rejects, or a transmit time-out. Too little power from the slot \
            is a warning. Reading the log needs CAP_SYSLOG; without it the check is skipped.",
        impact: "The adapter may pass no traffic while its port still reads ACTIVE. A reset breaks every connection on it.",
        diagnose: "dmesg -T | grep ADDRESS | tail -40\n\
            devlink health show pci/ADDRESS\n\
            mget_temp -d ADDRESS     # NVIDIA: the chip's temperature",
        fix: "- Firmware: drain the host and power it off and on. If it recurs, update the firmware, then replace the card.\n\
            - Temperature: restore the airflow. Server cards overheat in a desktop case without a fan of their own.\n\
            - Cable: reseat it, then replace it with one that the adapter supports.\n\
            - Power: use a 75 W slot, or connect the card's power cable.\n\n\
            `fabricwatch accept DEVICE` marks the messages so far as dealt with.",
    },
    idle: "no RDMA device",
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    let devices = || cx.snapshot.devices.iter().filter(|device| !device.location.kind.is_derived());
    let Some(log) = devices().next().and_then(|_| out.need_all("kernel log", cx.snapshot.kernel_log.read()))
    else {
        return;
    };
    for device in devices() {
        let accepted = cx.memory.adapter(&device.name).and_then(|adapter| adapter.log_accepted);
        // The two clocks are compared in whole seconds.
        let is_new = |fault: &LogFault| {
            accepted.is_none_or(|time| cx.snapshot.time.saturating_sub(fault.age.as_secs()) > time + 1)
        };
        let own = log.faults.iter().filter(|fault| concerns(cx, device, fault) && is_new(fault));
        let Some((fault, (status, what, remedy))) = own
            .filter(|fault| stands(cx, device, fault))
            .filter_map(|fault| Some((fault, describe(fault.kind)?)))
            .min_by_key(|(fault, _)| fault.kind)
        else {
            out.ok(device, "The kernel log shows no fault");
            continue;
        };
        let recovered =
            fault.recovered.map(|age| format!(", and recovered {} ago", text::span(age))).unwrap_or_default();
        let finding = out.add(status, device, format!("{what} {} ago{recovered}", text::span(fault.age)));
        finding
            .with("kind", fault.kind.as_str())
            .with("message", fault.message.as_str())
            .with("messages", fault.count);
        finding.fix(format!("{remedy} Afterwards: {}.", super::accept(&device.name)));
    }
}

fn concerns(cx: &Context, device: &Device, fault: &LogFault) -> bool {
    device.location.pci.as_ref() == Some(&fault.target)
        || cx.snapshot.interfaces.get(&fault.target).is_some_and(|netdev| {
            netdev.port.as_ref().is_some_and(|(name, _)| *name == device.name)
                || cx
                    .snapshot
                    .ports_of(device)
                    .any(|view| view.port.interface.as_ref() == Some(&fault.target))
        })
}

fn stands(cx: &Context, device: &Device, fault: &LogFault) -> bool {
    let hold = cx.span("recovery_hold");
    match (fault.kind, fault.recovered) {
        (LogKind::SlotPower, recovered) => recovered.is_none(),
        (_, Some(recovered)) => recovered < hold,
        (LogKind::Firmware, None) => fault.age < cx.span("firmware_hold"),
        // A rejected cable is logged once, and keeps its port down.
        (LogKind::Cable, None) => {
            fault.age < hold || !cx.snapshot.ports_of(device).any(|view| view.port.has_link())
        }
        (_, None) => fault.age < hold,
    }
}

fn describe(kind: LogKind) -> Option<(Status, &'static str, &'static str)> {
    const RESTART: &str = "Drain the host and power it off and on; if it recurs, update the firmware.";
    let (what, remedy) = match kind {
        LogKind::Firmware => ("The firmware failed", RESTART),
        LogKind::CommandTimeout => ("A firmware command timed out", RESTART),
        LogKind::Thermal => {
            ("The adapter or its module overheated", "Check the fans and the airflow over the card.")
        }
        LogKind::Cable => {
            ("The adapter rejected its cable", "Reseat the cable, or replace it with a supported one.")
        }
        LogKind::TransmitTimeout => {
            ("A transmit queue stopped", "Check the switch port for a pause storm, then update the firmware.")
        }
        LogKind::SlotPower => {
            ("The slot offered too little power", "Move the card to a 75 W slot, or connect its power cable.")
        }
        LogKind::ModuleMismatch => return None,
    };
    Some((if kind == LogKind::SlotPower { Status::Warning } else { Status::Critical }, what, remedy))
}
