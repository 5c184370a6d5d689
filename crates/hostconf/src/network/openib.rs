//! OFED's openib.conf, which speaks for every IPoIB interface.

use fabricwatch_model::declared::DeclaredInterface;

use super::{mode_of, mtu};
use crate::host::Host;
use crate::syntax::{boolean, first_word, last, shell};

pub fn read(host: &mut Host) -> DeclaredInterface {
    let allow = |key: &str, value: &str| {
        matches!(key, "SET_IPOIB_CM" | "IPOIB_MTU" | "ONBOOT").then(|| first_word(value))
    };
    let settings = ["/etc/infiniband/openib.conf", "/etc/ofed/openib.conf"]
        .into_iter()
        .find_map(|path| shell::load(host, path, allow))
        .unwrap_or_default();
    let get = |key| last(&settings, "", key);
    DeclaredInterface {
        // `auto` depends on the adapter and the release, so it declares nothing.
        mode: get("SET_IPOIB_CM").and_then(|setting| setting.intent(|word| boolean(word).map(mode_of))),
        mtu: get("IPOIB_MTU").and_then(|setting| setting.intent(mtu)),
        // This ONBOOT is about the driver. Loading it starts no interface, but not loading it starts none.
        at_boot: get("ONBOOT").and_then(|setting| setting.intent(boolean)).filter(|boot| !boot.value),
        addressed: None,
    }
}
