//! What devlink's health reporters say about an adapter.

use fabricwatch_model::device::Device;
use fabricwatch_model::health::{Reporter, Reporters};

use crate::families::links::card;
use crate::prelude::*;

/// Marks the faults that devlink showed.
pub const SHOWN_BY: &str = "devlink";

pub fn read<'a>(cx: &Context<'a>, device: &Device) -> Reading<&'a Reporters> {
    cx.snapshot.samples.read(&device.name)
}

/// Names a device in the history. A firmware reset registers the device anew, and the counts go on.
pub fn history_key(device: &Device) -> &str {
    device.location.pci.as_deref().unwrap_or(&device.name)
}

fn counter(reporter: &Reporter) -> String {
    format!("{} {}", reporter.handle, reporter.name)
}

pub fn observe(cx: &Context, history: &mut History) {
    for device in &cx.snapshot.devices {
        let sample = cx.snapshot.samples.get::<Reporters>(&device.name);
        for reporter in sample.get().into_iter().flat_map(|all| &all.0) {
            history.at(history_key(device), sample.at, 0).record(&counter(reporter), reporter.errors);
        }
    }
}

/// Reports the worst reporter, and returns whether any shows a fault.
pub fn report_fault(cx: &Context, out: &mut Verdicts, device: &Device) -> bool {
    let reporters = read(cx, device).ok().into_iter().flat_map(|all| &all.0);
    let faults = reporters.filter_map(|reporter| Some((fault(cx, device, reporter)?, reporter)));
    let worst = faults.max_by_key(|((status, _), reporter)| {
        (*status, reporter.failed && reporter.can_recover, reporter.is_about_firmware())
    });
    let Some(((status, summary), reporter)) = worst else { return false };
    let kind = if reporter.is_about_firmware() { "firmware" } else { "driver" };
    out.add(status, device, summary)
        .with("kind", kind)
        .with("reporter", reporter.name.as_str())
        .with("errors", reporter.errors)
        .with("recoveries", reporter.recoveries)
        .shown_by(vec![SHOWN_BY.into()])
        .affects(format!("card {} ({kind})", card(device)))
        .fix(remedy(device, reporter));
    true
}

fn fault(cx: &Context, device: &Device, reporter: &Reporter) -> Option<(Status, String)> {
    let (part, name) = (part(reporter), &reporter.name);
    // A reporter that cannot recover stays failed, so its state alone does not show that the error lasts.
    if reporter.failed && (reporter.can_recover || does_not_answer(cx, device)) {
        let summary = format!("{part} failed and has not recovered, says devlink's reporter {name}");
        return Some((Status::Critical, summary));
    }
    let rise = cx.rise(history_key(device), &counter(reporter)).filter(|rise| rise.count > 0.0)?;
    let errors = text::count(rise.whole().max(1), "error");
    let recovered = if reporter.failed { "" } else { " and recovered" };
    let window = text::span(cx.span("window"));
    // A firmware reset breaks every RDMA connection. The restart of an Ethernet queue breaks none.
    let status = if reporter.is_about_firmware() { Status::Critical } else { Status::Warning };
    Some((
        status,
        format!("{part} had {errors} in the last {window}{recovered}, says devlink's reporter {name}"),
    ))
}

/// Reading a port's state takes a firmware command.
fn does_not_answer(cx: &Context, device: &Device) -> bool {
    device.adapter.reading.is_failed() || cx.snapshot.ports_of(device).any(|view| view.port.state.is_failed())
}

/// For a device without a fault: describes an error of unknown age, which the reporter keeps because it has no way to
/// recover.
pub fn old_error(cx: &Context, device: &Device) -> Option<String> {
    let reporter = read(cx, device).ok()?.0.iter().find(|reporter| reporter.failed)?;
    Some(format!(
        "{} had {} since the driver was loaded, says devlink's reporter {}; no new one was seen, and the \
         adapter answers",
        part(reporter),
        text::count(reporter.errors, "error"),
        reporter.name
    ))
}

fn part(reporter: &Reporter) -> &'static str {
    match reporter.name.as_str() {
        _ if reporter.is_about_firmware() => "The firmware",
        "tx" => "A transmit queue",
        "rx" => "A receive queue",
        _ => "The adapter",
    }
}

fn remedy(device: &Device, reporter: &Reporter) -> String {
    let which = format!("{} reporter {}", shell(&reporter.handle), shell(&reporter.name));
    let details = format!("As root, `devlink health dump show {which}` has the details.");
    if reporter.failed && reporter.can_recover {
        format!(
            "{details} Drain the host, then try `devlink health recover {which}`, which can reset the adapter. If \
             that fails, power the host off and on."
        )
    } else {
        format!(
            "{details} If the adapter does not work, drain the host and power it off and on. If it recurs, update \
             the firmware and the driver. Afterwards: {}.",
            clear(&device.name)
        )
    }
}
