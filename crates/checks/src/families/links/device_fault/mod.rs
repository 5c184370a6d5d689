mod heat;
mod log;
mod reporters;

use fabricwatch_model::device::Device;

use self::log::Logged;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "device_fault",
    title: "The driver reports a firmware, thermal, cable, PCIe or transmit fault",
    severity: Status::Critical,
    about: About::Other,
    main_source: sources::KERNEL_LOG,
    other_sources: &[sources::PORTS, &[sources::PCIE, sources::HOST, sources::DEVLINK, sources::TEMPERATURE]],
    hold: Duration::ZERO,
    explained_by: &["device_missing"],
    settings: &[
        Setting::minutes(
            "recovery_hold",
            10,
            "how long a fault stays reported after the adapter has recovered. If the kernel logs no \
             recovery for that kind of fault, the time counts from its last message. gpud treats a dropped \
             port as unhealthy for the same time.",
        ),
        Setting::minutes(
            "firmware_hold",
            24 * 60,
            "how long a firmware fault stays reported if no recovery is logged but a port has a link. \
             After that, it becomes a note. One day is our own choice. A fault after which the driver or \
             the kernel gave up does not expire.",
        ),
        Setting::minutes(
            "window",
            10,
            "how long a fault stays reported after devlink has counted a new error. The default is the \
             same as for `recovery_hold`.",
        ),
        Setting::number(
            "temperature_margin",
            5.0,
            "how many degrees Celsius below the adapter's own limit the warning starts. Five is our own \
             choice.",
        ),
    ],
    runbook: Runbook {
        meaning: "The driver says that something is wrong with this adapter. fabricwatch learns of it from \
            three sources.\n\n\
            **devlink's health reporters:**\n\n\
            - A reporter that has failed and not recovered is critical.\n\
            - A new firmware error is critical. A new error of an Ethernet queue is a warning.\n\
            - Errors that were counted before the daemon started are not a fault.\n\
            - mlx5's `fw` reporter can stay in the failed state after its error is over. That state alone \
            is only a note, as long as the adapter answers.\n\n\
            **Temperature sensors** (mlx5 has them in Linux 6.12, but not in 6.1):\n\n\
            - It is critical when the chip reaches the adapter's own limit.\n\
            - It is a warning when the chip is close to that limit, or when a transceiver reaches its \
            limit.\n\n\
            **The kernel log:**\n\n\
            - It is critical when the firmware stopped or reset, a command timed out, the adapter \
            overheated or rejected its cable, a transmit queue is stuck, or a bridge above the card did \
            not recover from a PCIe error.\n\
            - Such a fault stays reported while CPUs keep locking up in the driver. Lockups alone are a \
            warning.\n\
            - A fault that is over is a note. So is a complaint about too little power from the slot, \
            which many healthy servers log at each boot.\n\n\
            Reading devlink and the temperatures needs no privilege. Reading the kernel log needs \
            CAP_SYSLOG, and is skipped without it. The log is also skipped if fabricwatch does not know \
            the driver's messages, unless the kernel itself reports a fault.",
        impact: "The adapter may pass no traffic, even while its port still shows ACTIVE. A reset breaks \
            every connection on the adapter.",
        diagnose: "dmesg -T | grep ADDRESS | tail -40\n\
            devlink health show\n\
            grep . /sys/bus/pci/devices/ADDRESS/hwmon/*/temp*_{input,crit}   # in thousandths of a degree\n\
            mget_temp -d ADDRESS     # NVIDIA: the chip's temperature",
        fix: "Find the kind of fault in the finding, then:\n\n\
            - **Firmware:** drain the host and power it off and on. If it happens again, update the \
            firmware. If that does not help, replace the card.\n\
            - **A reporter that has not recovered:** drain the host, then run the `devlink health recover` \
            command from the finding.\n\
            - **Temperature:** restore the airflow. In a desktop case, a server card overheats unless it \
            has its own fan.\n\
            - **Cable:** reseat it. If that does not help, replace it with one that the adapter supports.\n\
            - **PCIe:** power the host off, and reseat the card and its riser.\n\
            - **Lockups:** reboot, then update the kernel or the driver.\n\
            - **Power:** act only if the card throttles or turns off its transceivers. Use a 75 W slot, or \
            connect the card's power cable.\n\n\
            After the repair, run `fabricwatch clear DEVICE` to mark the messages and errors so far as \
            dealt with.\n\n\
            Some servers advertise less power than their slots deliver. `fabricwatch accept DEVICE` \
            silences that complaint, also after a reboot.",
    },
    skip_reason: "no RDMA device",
    observe: Some(reporters::observe),
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    let devices: Vec<_> =
        cx.snapshot.devices.iter().filter(|device| !device.location.kind.is_derived()).collect();
    if devices.is_empty() {
        return;
    }
    let log = out.need_all("kernel log", cx.snapshot.kernel_log.read());
    let all_logged = log.map(|log| log::by_device(cx, log, &devices)).unwrap_or_default();
    let any_wedged = all_logged.iter().any(|logged| logged.wedged().is_some());
    for (index, device) in devices.into_iter().enumerate() {
        let logged = all_logged.get(index);
        // The worst verdict counts, and of equal ones the first. Heat can cause the others, and the log says
        // more than devlink does.
        let faults = [
            heat::report_fault(cx, out, device),
            logged.is_some_and(|logged| logged.report_fault(out, any_wedged)),
            reporters::report_fault(cx, out, device),
        ];
        if !faults.contains(&true) {
            report_quiet(cx, out, device, logged);
        }
    }
}

/// `logged` is None if the kernel log cannot be read.
fn report_quiet(cx: &Context, out: &mut Verdicts, device: &Device, logged: Option<&Logged>) {
    let devlink = reporters::read(cx, device).map(drop);
    let temperature = heat::read(cx, device).map(drop);
    // Only the source that showed a fault can show that it is over.
    let witness = match cx.standing(&device.name) {
        Some(fault) if was_shown_by(fault, reporters::SHOWN_BY) => devlink.clone(),
        Some(fault) if was_shown_by(fault, heat::SHOWN_BY) => temperature.clone(),
        Some(_) => cx.snapshot.kernel_log.read().map(drop),
        None => Reading::Present(()),
    };
    let failed = [&devlink, &temperature].into_iter().find(|reading| reading.is_failed());
    if out.need(device, failed.cloned().unwrap_or(witness)).is_none() {
        return;
    }
    let others = match (devlink.get().is_some(), heat::has_limit(cx, device)) {
        (true, true) => Some("devlink shows no fault, and the temperature is within its limit"),
        (true, false) => Some("devlink shows no fault"),
        (false, true) => Some("The temperature is within its limit"),
        (false, false) => None,
    };
    if let Some(remark) = reporters::old_error(cx, device) {
        out.note(device, remark);
    } else if let Some(logged) = logged {
        logged.report_quiet(out, others);
    } else if let Some(others) = others {
        out.ok(device, format!("{others}; the kernel log was not read"));
    }
}

fn was_shown_by(fault: &Verdict, source: &str) -> bool {
    fault.counters.iter().flatten().any(|name| name == source)
}

/// Each device that `subject` means, with its name in the history.
pub fn history_keys(snapshot: &Snapshot, subject: Option<&str>) -> Vec<(String, String)> {
    let keys = snapshot
        .devices
        .iter()
        .map(|device| (device.name.clone(), reporters::history_key(device).to_owned()));
    keys.filter(|(name, address)| subject.is_none_or(|meant| meant == name || meant == address)).collect()
}
