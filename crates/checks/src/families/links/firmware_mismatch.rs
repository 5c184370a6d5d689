use std::collections::BTreeMap;

use fabricwatch_model::device::{Device, Identity};

use crate::policy::{ExpectDevice, latest, version_numbers};
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "firmware_mismatch",
    title: "Firmware or driver is not the expected one, or differs between identical boards",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::IDENTITY,
    other_sources: &[sources::PORTS],
    hold: Duration::ZERO,
    explained_by: &["device_missing"],
    settings: &[],
    runbook: Runbook {
        meaning: "An adapter has a different firmware or driver version than it should.\n\n\
            It is reported when:\n\n\
            - the firmware or driver version does not match `[[expect.device]]`, or\n\
            - no version is configured, and the firmware differs from that of most cards with the same \
            board id in this host. If two versions are equally common, the older one is reported.",
        impact: "Usually there is no immediate effect. A card that missed an update keeps its old bugs, \
            and may negotiate its link or perform differently from the others.",
        diagnose: "grep . /sys/class/infiniband/*/{board_id,fw_ver}\n\
            mstflint -d ADDRESS query     # NVIDIA: the running and the flashed version",
        fix: "1. Flash the right firmware for this board id, or install the expected driver.\n\
            2. Reset the card or reboot. New firmware runs only after that.\n\n\
            If a difference between the cards is intended, run `fabricwatch accept DEVICE`.",
    },
    skip_reason: "no RDMA device",
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    let devices = cx.snapshot.devices.iter().filter(|device| !device.location.kind.is_derived());
    let identities: Vec<_> = devices
        .filter_map(|device| Some((device, &*out.need(device, device.adapter.read())?.identity)))
        .collect();
    let usual = usual_versions(identities.iter().map(|(_, identity)| *identity));
    for (device, identity) in identities {
        let matches = |entry: &ExpectDevice| entry.covers(&device.name, identity);
        let driver = identity.driver.as_ref().and_then(|driver| driver.version.as_deref());
        let driver = driver.unwrap_or("unversioned");
        let expected = latest(&cx.expect.device, matches, |entry| entry.driver_version.as_ref());
        if let Some(expected) = expected.filter(|expected| !expected.matches(driver)) {
            out.warning(device, format!("Driver is {driver}; {}", because(&Source::Config, expected)))
                .gap(driver, expected, &Source::Config)
                .affects(format!("every device of driver {driver}"))
                .fix(
                    "Install the expected driver for the running kernel, and reboot. Most drivers that \
                     come with the kernel have no version.",
                );
            continue;
        }
        let firmware = identity.firmware.as_ref().absent_means("the device has no firmware");
        let Some(firmware) = out.need(device, firmware) else { continue };
        let accepted =
            cx.baseline.adapter(&device.name).and_then(|adapter| adapter.accepted_firmware.as_ref());
        let expected = match latest(&cx.expect.device, matches, |entry| entry.firmware.as_ref()) {
            Some(expected) => (!expected.matches(firmware)).then(|| (expected.to_string(), Source::Config)),
            None if accepted == Some(firmware) || version(identity).is_none() => None,
            None => {
                let usual = identity.board.as_deref().and_then(|board| usual.get(board).copied());
                usual.filter(|usual| usual != firmware).map(str::to_owned).zip(Some(Source::Siblings))
            }
        };
        match expected {
            Some((expected, source)) => report(out, device, firmware, &expected, &source),
            None => _ = out.ok(device, format!("Firmware is {firmware}")),
        }
    }
}

fn report(out: &mut Verdicts, device: &Device, firmware: &str, expected: &str, source: &Source) {
    let (clause, deliberate) = match source {
        Source::Siblings => (format!("identical boards in this host have {expected}"), accept(&device.name)),
        _ => (because(source, expected), "correct `firmware` in [[expect.device]]".into()),
    };
    let remedy = match device.location.is_guest_function() {
        true => "A guest cannot flash its virtual function: have the hypervisor's operator update the card.",
        false => {
            "Flash the firmware for this board, unless that is done already, then reset the card or reboot."
        }
    };
    out.warning(device, format!("Firmware is {firmware}; {clause}"))
        .gap(firmware, expected, source)
        .affects(format!("card {}", super::card(device)))
        .fix(format!("{remedy} If the version is intended: {deliberate}."));
}

/// Each board's most common firmware, and of equally common ones the newest.
fn usual_versions<'a>(identities: impl Iterator<Item = &'a Identity>) -> BTreeMap<&'a str, &'a str> {
    let mut counts: BTreeMap<_, u32> = BTreeMap::new();
    for pair in identities.filter_map(|identity| identity.board.as_deref().zip(version(identity))) {
        *counts.entry(pair).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_cached_key(|((_, version), count)| (*count, version_numbers(version)));
    let mut usual = BTreeMap::new();
    usual.extend(counts.into_iter().map(|(pair, _)| pair));
    usual
}

/// Text without a number is a placeholder, and no version.
fn version(identity: &Identity) -> Option<&str> {
    identity.firmware.get().map(String::as_str).filter(|version| !version_numbers(version).is_empty())
}
