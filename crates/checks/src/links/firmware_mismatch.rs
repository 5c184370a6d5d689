use std::collections::BTreeMap;

use fabricwatch_model::device::Identity;

use crate::policy::latest;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "firmware_mismatch",
    title: "Firmware or driver is not the expected one, or differs between identical boards",
    severity: Status::Warning,
    hold: Duration::ZERO,
    explained_by: &[],
    settings: &[],
    runbook: Runbook {
        meaning: "The firmware or driver version does not match `[[expect.device]]`. With nothing expected, the card's firmware \
            differs from that of most boards with the same id in this host; of two, the older is reported.",
        impact: "Usually none at once. A card that missed an update keeps its bugs, and may negotiate or perform differently.",
        diagnose: "grep . /sys/class/infiniband/*/{board_id,fw_ver}\n\
            mstflint -d ADDRESS query     # NVIDIA: the running and the flashed version",
        fix: "Flash the firmware for this board id, then reset the card or reboot. A flashed version runs only after that. \
            If the difference is intended, run `fabricwatch accept DEVICE`.",
    },
    idle: "no RDMA device",
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    let devices = cx.snapshot.devices.iter().filter(|device| !device.location.kind.is_derived());
    let identities: Vec<_> = devices
        .filter_map(|device| Some((device, &*out.need(device, device.adapter.read())?.identity)))
        .collect();
    let mut boards: BTreeMap<_, BTreeMap<_, u32>> = BTreeMap::new();
    for (board, version) in
        identities.iter().filter_map(|(_, identity)| identity.board.as_deref().zip(version(identity)))
    {
        *boards.entry(board).or_default().entry(version).or_default() += 1;
    }
    for (device, identity) in identities {
        let matches = |entry: &crate::policy::ExpectDevice| entry.device.matches(&device.name);
        let driver =
            identity.driver.as_ref().and_then(|driver| driver.version.as_deref()).unwrap_or("unversioned");
        if let Some(expected) = latest(&cx.expect.device, matches, |entry| entry.driver_version.as_ref())
            .filter(|e| !e.matches(driver))
        {
            out.warning(device, format!("Driver is {driver}; {}", because(&Source::Config, expected)))
                .gap(driver, expected, &Source::Config)
                .fix("Install the expected driver for the running kernel, and reboot. Inbox drivers mostly have no version.");
            continue;
        }
        let Some(firmware) =
            out.need(device, identity.firmware.as_ref().absent_means("the device has no firmware"))
        else {
            continue;
        };
        let accepted = cx
            .memory
            .adapter(&device.name)
            .is_some_and(|adapter| adapter.accepted_firmware.as_ref() == Some(firmware));
        let expected = match latest(&cx.expect.device, matches, |entry| entry.firmware.as_ref()) {
            Some(expected) => (!expected.matches(firmware)).then_some((expected.as_str(), Source::Config)),
            None => (identity.board.as_deref().and_then(|board| boards.get(board)))
                .and_then(|versions| {
                    versions.iter().max_by_key(|(version, count)| (**count, numbers(version)))
                })
                .filter(|(usual, _)| !accepted && version(identity).is_some_and(|own| own != **usual))
                .map(|(usual, _)| (*usual, Source::Siblings)),
        };
        match expected {
            None => _ = out.ok(device, format!("Firmware is {firmware}")),
            Some((expected, source)) => {
                let clause = if source == Source::Siblings {
                    format!("identical boards in this host have {expected}")
                } else {
                    because(&source, expected)
                };
                out.warning(device, format!("Firmware is {firmware}; {clause}"))
                    .gap(firmware, expected, &source)
                    .fix("Flash the firmware for this board, then reset the card or reboot.");
            }
        }
    }
}

/// Text without a number is a placeholder, and no version.
fn version(identity: &Identity) -> Option<&str> {
    identity.firmware.get().map(String::as_str).filter(|version| !numbers(version).is_empty())
}

fn numbers(version: &str) -> Vec<u64> {
    version.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok()).collect()
}
