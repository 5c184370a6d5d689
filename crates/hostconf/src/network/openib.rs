//! OFED's openib.conf, which applies to every IPoIB interface.

use fabricwatch_model::declared::DeclaredInterface;

use super::{checked_mtu, mode_of, mtu};
use crate::host::Host;
use crate::syntax::{boolean, checked, last, shell};

pub fn read(host: &mut Host) -> DeclaredInterface {
    let allow = |key: &str, value: &str| match key {
        "SET_IPOIB_CM" if value.eq_ignore_ascii_case("auto") => Some(value.to_owned()),
        "SET_IPOIB_CM" | "ONBOOT" => Some(checked(value, boolean)),
        "IPOIB_MTU" => Some(checked_mtu(value)),
        _ => None,
    };
    let settings = ["/etc/infiniband/openib.conf", "/etc/ofed/openib.conf"]
        .into_iter()
        .find_map(|path| shell::load(host, path, allow))
        .unwrap_or_default();
    let get = |key| last(&settings, "", key);
    DeclaredInterface {
        kind: None,
        // `auto` depends on the adapter and the release, so it declares nothing.
        mode: get("SET_IPOIB_CM").and_then(|setting| setting.intent(|word| boolean(word).map(mode_of))),
        mtu: get("IPOIB_MTU").and_then(|setting| setting.intent(mtu)),
        // This ONBOOT loads the driver. `yes` does not mean that an interface is started, but `no` means that none is.
        at_boot: get("ONBOOT").and_then(|setting| setting.intent(boolean)).filter(|boot| !boot.value),
        addressed: None,
    }
}
