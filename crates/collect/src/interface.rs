//! `/sys/class/net`: IPoIB interfaces, and the Ethernet interfaces under RoCE and iWARP ports.

use fabricwatch_model::Reading;
use fabricwatch_model::counters::Traffic;
use fabricwatch_model::declared::IpoibMode;
use fabricwatch_model::device::Guid;
use fabricwatch_model::interface::{Interface, Ipoib};
use fabricwatch_model::rate::Mbps;

use crate::Reader;

pub const CLASS: &str = "/sys/class/net";
/// `ARPHRD_INFINIBAND`. A bond of IPoIB interfaces has it too.
pub const INFINIBAND_TYPE: &str = "32";
const IFF_UP: u32 = 1;
const DOWN: Option<&str> = Some("the interface is down");

#[derive(Default)]
pub struct InterfaceReader {
    last: Interface,
    /// The link has been up ever since its identity was read. Joining or leaving a bond takes it down.
    settled: bool,
}

impl InterfaceReader {
    pub fn read(&mut self, reader: &mut Reader, name: &str) -> Reading<Interface> {
        let dir = &format!("{CLASS}/{name}");
        let index = reader.number(dir, "ifindex").ok();
        if index != self.last.index || index.is_none() {
            reader.start_afresh();
        }
        let identify = reader.thorough() || reader.slow() && !self.settled;
        if identify {
            if let Err(error) = reader.canonical(dir) {
                return crate::host::reading(Err(error), dir);
            }
            self.last = Interface { index, ..fixed(reader, dir) };
        }
        let interface = &mut self.last;
        let carrier = reader.parse_unless(DOWN, dir, "carrier", |text| Some(text.parse::<u8>().ok()? != 0));
        let losses = reader.number(dir, "carrier_down_count");
        let relinked = (&carrier, &losses) != (&interface.carrier, &interface.carrier_losses);
        reader.saw_link_loss |= relinked;
        self.settled = (identify || self.settled && !relinked) && carrier.value() == Some(true);
        // Asking for the speed takes the kernel's network lock and, on most adapters, a firmware command.
        if interface.ipoib.is_none() && (reader.slow() || relinked) {
            interface.speed =
                reader.parse_unless(DOWN, dir, "speed", |text| text.parse::<i64>().ok()).and_then(|speed| {
                    let known = u32::try_from(speed).ok().filter(|speed| (1..u32::MAX).contains(speed));
                    known.map_or(Reading::absent("the interface does not report its speed"), |s| {
                        Reading::Present(Mbps(s))
                    })
                });
        }
        (interface.carrier, interface.carrier_losses) = (carrier, losses);
        let mut statistic = |name| reader.number(dir, name).ok();
        interface.traffic = Traffic {
            transmit_bytes: statistic("statistics/tx_bytes"),
            receive_bytes: statistic("statistics/rx_bytes"),
            transmit_packets: statistic("statistics/tx_packets"),
            receive_packets: statistic("statistics/rx_packets"),
        };
        if relinked || reader.watchful() {
            read_settings(reader, dir, interface);
        }
        Reading::Present(interface.clone())
    }
}

fn read_settings(reader: &mut Reader, dir: &str, interface: &mut Interface) {
    interface.up = reader.hex::<u32>(dir, "flags").map(|flags| flags & IFF_UP != 0);
    interface.mtu = reader.number(dir, "mtu");
    if let Some(members) = &mut interface.members {
        let names = reader.text(dir, "bonding/slaves").ok().unwrap_or_default();
        *members = names.split_whitespace().filter(|name| !name.contains('/')).map(str::to_owned).collect();
    } else if let Some(ipoib) = &mut interface.ipoib {
        let parse =
            |text: &str| [IpoibMode::Datagram, IpoibMode::Connected].into_iter().find(|m| m.as_str() == text);
        ipoib.mode = reader.parse(dir, "mode", parse).absent_means("the interface has no mode file");
    }
}

fn fixed(reader: &mut Reader, dir: &str) -> Interface {
    let address = reader.text(dir, "address").ok();
    let is_ipoib = reader.text(dir, "type").get().is_some_and(|kind| kind == INFINIBAND_TYPE);
    let switch_port = if is_ipoib { None } else { reader.text(dir, "phys_port_name").ok() };
    let representor = switch_port.as_deref().is_some_and(is_representor);
    let function = crate::pcie::function_dir(reader, &format!("{dir}/device"));
    // mlx5 names its uplink `p0` in legacy mode too. Only in switchdev mode has it representors beside it.
    let switchdev_uplink = switch_port.is_some() && !representor && has_representors(reader, dir);
    let enslaved = reader.exists(&format!("{dir}/bonding_slave"));
    Interface {
        pci: function.and_then(|dir| dir.rsplit('/').next().map(str::to_owned)),
        // Reading `dev_id` on a kernel that has `dev_port` logs a notice.
        dev_port: reader.number(dir, "dev_port").ok().or_else(|| reader.hex(dir, "dev_id").ok()),
        ipoib: is_ipoib.then(|| ipoib(reader, dir, address.as_deref())),
        bond: reader.link_name(dir, "master").filter(|_| enslaved),
        members: reader.exists(&format!("{dir}/bonding")).then(Vec::new),
        representor,
        switchdev_uplink,
        address,
        ..Interface::default()
    }
}

/// `pf0vf3`, `c1pf0sf7`. The uplink is `p0`.
pub fn is_representor(phys_port_name: &str) -> bool {
    phys_port_name.contains("pf")
}

fn has_representors(reader: &mut Reader, dir: &str) -> bool {
    let net = format!("{dir}/device/net");
    let names = reader.list(&net).ok().unwrap_or_default();
    names.iter().any(|name| {
        reader.text(&format!("{net}/{name}"), "phys_port_name").get().is_some_and(|n| is_representor(n))
    })
}

fn ipoib(reader: &mut Reader, dir: &str, address: Option<&str>) -> Ipoib {
    let bytes = |text: &str| -> Option<[u8; 20]> {
        text.split(':')
            .map(|byte| u8::from_str_radix(byte, 16).ok())
            .collect::<Option<Vec<_>>>()?
            .try_into()
            .ok()
    };
    let address = address.and_then(bytes);
    // A child made over netlink has no `pkey` file, but its broadcast group holds the key.
    let pkey = reader.hex(dir, "pkey").ok();
    let pkey =
        pkey.or_else(|| reader.parse(dir, "broadcast", bytes).ok().map(|b| u16::from_be_bytes([b[8], b[9]])));
    Ipoib {
        mode: Reading::absent("a bond has no mode of its own"),
        pkey,
        can_connect: address.map(|address| address[0] & 0x80 != 0),
        port_guid: address.and_then(|address| Some(Guid(u64::from_be_bytes(*address.last_chunk()?)))),
    }
}
