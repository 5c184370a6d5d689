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
            "how long a fault stands after its recovery or, if the kernel logs none for its kind, after its \
             last message. gpud keeps a dropped port unhealthy for the same time.",
        ),
        Setting::minutes(
            "firmware_hold",
            24 * 60,
            "how long a firmware fault stands if no recovery is logged and a port has a link. After that it \
             is a note. A day is our choice; it only ends a fault that the driver itself reported. One after \
             which the driver or the kernel gave up has no such end.",
        ),
        Setting::minutes(
            "window",
            10,
            "how long a fault stands after devlink has counted a new error. It is the same time as `recovery_hold`.",
        ),
        Setting::number(
            "temperature_margin",
            5.0,
            "how many degrees Celsius below the adapter's own limit the warning starts. Five is our choice.",
        ),
    ],
    runbook: Runbook {
        meaning: "The driver reports a fault of this adapter, in one of three ways.\n\n\
            **devlink.** A health reporter has failed and not recovered, or has counted a new error. A new error \
            of the firmware is critical, and one of an Ethernet queue is a warning. Totals from before the daemon \
            started are no fault. mlx5's `fw` reporter can stay failed after its error is over, so that state \
            alone is a note while the adapter answers.\n\n\
            **Temperature.** The chip has reached the limit that the adapter itself gives. Close to it is a \
            warning, and so is a transceiver at its limit. mlx5 shows temperatures in Linux 6.12, and not in 6.1.\n\n\
            **The kernel log** has a message that means a fault: firmware that stopped \
            or reset, a command that timed out, overheating, a cable that the adapter rejects, a stuck \
            transmit queue, or a PCIe error from which a bridge above the card did not recover. A fault lasts \
            while CPUs keep locking up in its driver; such lockups alone are a warning. A fault that is over \
            is a note. So is too little power from the slot, which healthy servers log at each boot.\n\n\
            devlink and temperatures need no privilege. Reading the log needs CAP_SYSLOG; without it that part is \
            skipped. It is also skipped for a driver whose messages we do not know, unless the kernel itself reports a fault.",
        impact: "The adapter may pass no traffic while its port still reads ACTIVE. A reset breaks every \
            connection on it.",
        diagnose: "dmesg -T | grep ADDRESS | tail -40\n\
            devlink health show\n\
            grep . /sys/bus/pci/devices/ADDRESS/hwmon/*/temp*_{input,crit}   # in thousandths of a degree\n\
            mget_temp -d ADDRESS     # NVIDIA: the chip's temperature",
        fix: "- Firmware: drain the host and power it off and on. If it recurs, update the firmware, then \
            replace the card.\n\
            - A reporter that has not recovered: drain the host, then run the `devlink health recover` command \
            that the finding gives.\n\
            - Temperature: restore the airflow. Server cards overheat in a desktop case without a fan of \
            their own.\n\
            - Cable: reseat it, then replace it with one that the adapter supports.\n\
            - PCIe: power the host off and reseat the card and its riser.\n\
            - Lockups: reboot, then update the kernel or the driver.\n\
            - Power, only if the card throttles or drops its modules: use a 75 W slot, or connect the card's power cable.\n\n\
            `fabricwatch clear DEVICE` marks the messages and errors so far as dealt with. Some servers advertise \
            less power than their slots deliver; `fabricwatch accept DEVICE` silences that complaint, also \
            after a reboot.",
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
