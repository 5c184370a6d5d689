//! What the kernel log says about each adapter.

use std::collections::HashMap;

use fabricwatch_model::device::{Device, FunctionKind};
use fabricwatch_model::kernel_log::{KernelLog, LogFault, LogKind};
use fabricwatch_model::platform::drivers::KnownDriver;

use crate::families::links::card;
use crate::prelude::*;

/// The messages about each of `devices`, in their order.
pub fn by_device<'a>(cx: &'a Context<'a>, log: &'a KernelLog, devices: &[&'a Device]) -> Vec<Logged<'a>> {
    let mut by_target: HashMap<_, Vec<_>> = HashMap::new();
    for fault in &log.faults {
        by_target.entry(fault.target.as_str()).or_default().push(fault);
    }
    let logged = |device| {
        let own = targets(cx, device).into_iter().filter_map(|target| by_target.get(target)).flatten();
        let own =
            own.copied().filter(|fault| describe(fault.kind).is_some() && !is_accepted(cx, device, fault));
        Logged { cx, log, device, faults: own.collect() }
    };
    devices.iter().copied().map(logged).collect()
}

/// The messages about one device that nobody has accepted.
pub struct Logged<'a> {
    cx: &'a Context<'a>,
    log: &'a KernelLog,
    device: &'a Device,
    faults: Vec<&'a LogFault>,
}

impl<'a> Logged<'a> {
    fn of_kind(&self, kind: LogKind) -> impl Iterator<Item = &'a LogFault> {
        self.faults.iter().copied().filter(move |fault| fault.kind == kind)
    }

    /// How long ago it ended. A bridge does not say so when the card below it is brought up again.
    fn recovered(&self, fault: &LogFault) -> Option<Duration> {
        let started = self.device.location.pci.as_ref().and_then(|address| self.log.starts.get(address));
        let restarted = started.filter(|age| fault.kind == LogKind::PcieRecovery && **age < fault.age);
        fault.recovered.or(restarted.copied())
    }

    fn stands(&self, fault: &LogFault) -> bool {
        let hold = self.cx.span("recovery_hold");
        let is_of_today = fault.age < self.cx.span("firmware_hold");
        let has_link = self.cx.snapshot.ports_of(self.device).any(|view| view.port.has_link());
        match (fault.kind, self.recovered(fault)) {
            (LogKind::SlotPower | LogKind::Lockup, _) => false,
            (_, Some(recovered)) => recovered < hold,
            _ if fault.is_final => true,
            (LogKind::Firmware, None) => is_of_today || !has_link,
            // These are logged once, and keep the port down.
            (LogKind::Cable, None) => fault.age < hold || !has_link,
            (LogKind::Thermal, None) => fault.age < hold || is_of_today && !has_link,
            (_, None) => fault.age < hold,
        }
    }

    /// Heat stops the firmware, so it is the cause of whatever comes with it or soon after.
    fn worst(&self) -> Option<&'a LogFault> {
        let standing = || self.faults.iter().copied().filter(|fault| self.stands(fault));
        let hold = self.cx.span("recovery_hold");
        let heat = self
            .of_kind(LogKind::Thermal)
            .find(|heat| self.stands(heat) || standing().any(|fault| heat.age.abs_diff(fault.age) <= hold));
        heat.or_else(|| standing().min_by_key(|fault| fault.kind))
    }

    /// Repeated lockups in the device's driver. A single one can come from a host that is merely overloaded.
    fn lockups(&self) -> Option<&'a LogFault> {
        self.of_kind(LogKind::Lockup)
            .find(|fault| fault.count > 1 && fault.age < self.cx.span("recovery_hold"))
    }

    /// Such lockups, if they followed a message that this device had stopped answering.
    pub fn wedged(&self) -> Option<&'a LogFault> {
        let kinds = [LogKind::Firmware, LogKind::CommandTimeout, LogKind::TransmitTimeout];
        let stopped =
            self.faults.iter().any(|fault| kinds.contains(&fault.kind) && fault.recovered.is_none());
        self.lockups().filter(|_| stopped)
    }

    fn summary(&self, fault: &LogFault) -> String {
        let (what, _) = describe(fault.kind).unwrap_or_default();
        let recovered = self.recovered(fault).map(|age| format!(", and recovered {} ago", text::span(age)));
        format!("{what} {} ago{}", text::span(fault.age), recovered.unwrap_or_default())
    }

    /// Returns whether there is a fault. The kernel names no device for a lockup, so if one device is wedged, only that
    /// one is blamed.
    pub fn report_fault(&self, out: &mut Verdicts, any_wedged: bool) -> bool {
        if let Some(fault) = self.worst().or_else(|| self.wedged()) {
            self.report(out, Status::Critical, fault);
        } else if let Some(lockup) = self.lockups().filter(|_| !any_wedged) {
            self.report(out, Status::Warning, lockup);
        } else {
            return false;
        }
        true
    }

    fn report(&self, out: &mut Verdicts, status: Status, fault: &LogFault) {
        let affected = match fault.kind {
            LogKind::Lockup => format!("driver {}", fault.target),
            _ => format!("card {}", card(self.device)),
        };
        out.add(status, self.device, self.summary(fault))
            .with("kind", fault.kind.as_str())
            .with("message", fault.message.as_str())
            .with("messages", fault.count)
            .affects(format!("{affected} ({})", fault.kind.as_str()))
            .fix(format!("{} Afterwards: {}.", self.remedy(fault), clear(&self.device.name)));
    }

    fn remedy(&self, fault: &LogFault) -> &'static str {
        let is_infiniband = self.cx.snapshot.ports_of(self.device).all(|view| view.is_infiniband());
        let is_efa = KnownDriver::of_device(self.device).is_some_and(|driver| driver.name == "efa");
        match fault.kind {
            LogKind::Firmware | LogKind::CommandTimeout if is_efa => {
                "Stop and start the instance, which moves it to other hardware."
            }
            LogKind::TransmitTimeout if is_infiniband => {
                "Look for a stalled link downstream with `fabricwatch sweep`. If there is none, reload the driver."
            }
            kind => describe(kind).unwrap_or_default().1,
        }
    }

    /// `others` says what else was looked at and shows no fault.
    pub fn report_quiet(&self, out: &mut Verdicts, others: Option<&str>) {
        let device = self.device;
        let is_known = KnownDriver::of_device(device).is_some_and(|driver| !driver.messages.is_empty());
        let is_remarkable =
            |fault: &&&LogFault| fault.kind != LogKind::SlotPower || fault.recovered.is_none();
        if let Some(fault) = self.faults.iter().filter(is_remarkable).min_by_key(|fault| fault.age) {
            let remark = match fault.kind {
                LogKind::SlotPower => "many healthy servers say so at boot",
                _ => "the log shows no known fault since then",
            };
            out.note(device, format!("{}; {remark}", self.summary(fault)))
                .with("message", fault.message.as_str());
        } else if is_known {
            out.ok(device, "The kernel log shows no fault");
        } else if device.location.kind == FunctionKind::Software {
            out.ok(device, "The kernel log shows no stuck transmit queue; a software device has no firmware");
        } else {
            let driver = device.adapter.get().and_then(|adapter| adapter.identity.driver.as_ref());
            let name = driver.map_or("its driver", |driver| &driver.name);
            let limit = format!(
                "fabricwatch does not know the messages of {name}, so only stuck transmit queues and \
                 failed PCIe recoveries would show"
            );
            // Skipping the device would keep its previous fault active.
            match (others, self.cx.standing(&device.name)) {
                (Some(others), _) => _ = out.ok(device, format!("{others}; in the kernel log, {limit}")),
                (None, Some(_)) => _ = out.note(device, format!("The fault is over, but {limit}")),
                (None, None) => out.skip(device, &limit),
            }
        }
    }
}

/// Every name under which the kernel logs messages about a device: its own, its driver's, its interfaces', its PCI
/// functions' and those of the bridges above them. A bond has a function for each member.
fn targets<'a>(cx: &Context<'a>, device: &'a Device) -> Vec<&'a str> {
    let snapshot = cx.snapshot;
    let mut targets = Vec::from_iter(device.location.pci.as_deref());
    targets.push(&device.name);
    targets.extend(KnownDriver::of_device(device).map(|driver| driver.name));
    let path = device.location.link_function.as_ref().and_then(|address| snapshot.pcie.get(address)?.get());
    targets
        .extend(path.into_iter().flat_map(|path| &path.functions).map(|function| function.address.as_str()));
    for view in snapshot.ports_of(device) {
        targets.extend(snapshot.cables_of(view).iter().map(String::as_str));
        targets.extend(snapshot.interfaces_of(view));
        targets.extend(
            snapshot.cables_of(view).iter().filter_map(|name| snapshot.interface(name)?.pci.as_deref()),
        );
    }
    targets
}

fn is_accepted(cx: &Context, device: &Device, fault: &LogFault) -> bool {
    let Some(adapter) = cx.baseline.adapter(&device.name) else { return false };
    adapter.has_dealt_with(fault.age, cx.snapshot)
        || fault.kind == LogKind::SlotPower && adapter.slot_power_accepted
}

/// What happened, and the usual remedy. None for what other checks report.
fn describe(kind: LogKind) -> Option<(&'static str, &'static str)> {
    const RESTART: &str = "Drain the host and power it off and on; if it recurs, update the firmware.";
    Some(match kind {
        LogKind::PcieRecovery => (
            "Recovery from a PCIe error failed",
            "Drain the host and power it off and on; if it recurs, reseat the card and its riser.",
        ),
        LogKind::Firmware => ("The firmware failed", RESTART),
        LogKind::CommandTimeout => ("A firmware command timed out", RESTART),
        LogKind::Thermal => (
            "The adapter or its module overheated",
            "Check the fans and the airflow over the card. If the heat has stopped it, let it cool, then power the host off and on.",
        ),
        LogKind::Cable => {
            ("The adapter rejected its cable", "Reseat the cable, or replace it with a supported one.")
        }
        LogKind::TransmitTimeout => (
            "A transmit queue stopped",
            "Check the switch port for a pause storm. If there is none, reload the driver; if it recurs, update the driver and the firmware.",
        ),
        LogKind::Lockup => (
            "A CPU or task locked up in the driver",
            "Drain the host and reboot it; if it recurs, update the kernel or the driver.",
        ),
        LogKind::SlotPower => (
            "The slot advertised too little power",
            "Move the card to a 75 W slot, or connect its power cable.",
        ),
        LogKind::Probe | LogKind::ModuleMismatch => return None,
    })
}
