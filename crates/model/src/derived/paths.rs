//! Splits a port's traffic into RDMA and the kernel's own network stack.

use crate::Snapshot;
use crate::counters::Traffic;
use crate::device::FunctionKind;
use crate::ethernet::{Direction, Stat};
use crate::view::PortView;

/// Totals that only rise, unless the counters behind them restart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Paths {
    pub rdma: Traffic,
    pub stack: Traffic,
}

/// Follows one port from poll to poll.
#[derive(Clone, Debug, Default)]
pub struct PathMeter {
    transmit: Remainder,
    receive: Remainder,
    /// What the interface had counted one poll ago.
    earlier: Option<Traffic>,
}

impl PathMeter {
    pub fn read(&mut self, snapshot: &Snapshot, view: PortView<'_>) -> Paths {
        let (port, stack, none) = (view.port.traffic(), interfaces(snapshot, view), Traffic::default());
        let bytes = |transmit_bytes, receive_bytes| Traffic { transmit_bytes, receive_bytes, ..none };
        if view.is_infiniband() {
            // The port counts IPoIB too. One IP packet can be many on the link, so only bytes compare.
            let transmit = self.transmit.read(port.transmit_bytes, stack.transmit_bytes);
            let receive = self.receive.read(port.receive_bytes, stack.receive_bytes);
            Paths { rdma: bytes(transmit, receive), stack }
        } else if view.device.location.kind == FunctionKind::Software {
            // rxe and siw send through the interface. rxe counts only packets, and siw nothing. The interface is read
            // after the port, so RDMA sent between the two reads would be mistaken for the stack's traffic.
            let stack = self.earlier.replace(stack).unwrap_or(stack);
            let transmit_packets = self.transmit.read(stack.transmit_packets, port.transmit_packets);
            let receive_packets = self.receive.read(stack.receive_packets, port.receive_packets);
            Paths { rdma: port, stack: Traffic { transmit_packets, receive_packets, ..none } }
        } else if snapshot
            .cables_of(view)
            .iter()
            .filter_map(|name| snapshot.interface(name))
            .any(|i| i.switchdev_uplink)
        {
            // An uplink's own statistics are those of the whole cable.
            let [receive, transmit] = Direction::BOTH.map(|direction| {
                let of = |name: &String| {
                    snapshot.ethernet_statistics(name).ok()?.get(Stat::EthernetBytes(direction))
                };
                sum(snapshot.cables_of(view).iter().map(of))
            });
            Paths { rdma: port, stack: bytes(transmit, receive) }
        } else {
            Paths { rdma: port, stack }
        }
    }
}

fn sum(mut values: impl Iterator<Item = Option<u64>>) -> Option<u64> {
    values.try_fold(0u64, |sum, value| sum.checked_add(value?))
}

/// What a port's interfaces have counted. An InfiniBand port may have none, which makes 0.
fn interfaces(snapshot: &Snapshot, view: PortView<'_>) -> Traffic {
    let names: Vec<_> = match snapshot.bond_under(view) {
        Some((bond, _)) => vec![bond],
        None => snapshot.interfaces_of(view).collect(),
    };
    if names.is_empty() && (!view.is_infiniband() || snapshot.interface_listing.get().is_none()) {
        return Traffic::default();
    }
    let total = |field: fn(&Traffic) -> Option<u64>| {
        sum(names.iter().map(|name| field(&snapshot.interface(name)?.traffic)))
    };
    Traffic {
        transmit_bytes: total(|traffic| traffic.transmit_bytes),
        receive_bytes: total(|traffic| traffic.receive_bytes),
        transmit_packets: total(|traffic| traffic.transmit_packets),
        receive_packets: total(|traffic| traffic.receive_packets),
    }
}

/// The difference between a counter (the whole) and another that it includes (the part). The part is read later, and
/// the two restart at different times. So a plain subtraction would sometimes fall, which would look like a reset.
#[derive(Clone, Debug, Default)]
struct Remainder {
    last: Option<(u64, u64)>,
    total: u64,
    /// How much more the part rose than the whole in the last step. It is subtracted in the next.
    owed: u64,
}

impl Remainder {
    fn read(&mut self, whole: Option<u64>, part: Option<u64>) -> Option<u64> {
        let (whole, part) = whole.zip(part)?;
        match self.last.replace((whole, part)) {
            None => self.total = whole.saturating_sub(part),
            Some((before, part_before)) => {
                if let Some((rise, part_rise)) = whole.checked_sub(before).zip(part.checked_sub(part_before))
                {
                    let due = part_rise.saturating_add(self.owed);
                    self.total = self.total.saturating_add(rise.saturating_sub(due));
                    // The delay between the two reads explains an excess for one step only, so an older excess is
                    // dropped. It has another cause: rxe also counts packets that loop back inside it and never reach
                    // the interface.
                    self.owed = due.saturating_sub(rise).min(part_rise);
                }
            }
        }
        Some(self.total)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn follow<const N: usize>(readings: [(u64, u64); N]) -> [u64; N] {
        let mut remainder = Remainder::default();
        readings.map(|(whole, part)| remainder.read(Some(whole), Some(part)).unwrap())
    }

    #[test]
    fn a_part_that_runs_ahead_is_not_counted_as_the_rest() {
        assert_eq!(follow([(100, 40), (110, 90), (200, 140), (230, 140)]), [60, 60, 60, 90]);
    }

    #[test]
    fn a_restart_of_either_counter_makes_no_jump() {
        assert_eq!(follow([(1000, 900), (1010, 0), (1030, 5), (0, 5), (7, 5)]), [100, 100, 115, 115, 122]);
    }

    #[test]
    fn loopback_does_not_hide_later_traffic() {
        assert_eq!(follow([(0, 0), (0, 5000), (0, 5000), (30, 5000)]), [0, 0, 0, 30]);
    }
}
