//! What `ping` says of each outcome.

use fabricwatch_model::ping::{Ping, Step};
use fabricwatch_model::{Status, text};

use super::Request;
use crate::knock::{Failure, Way};

pub enum Trouble {
    NoSuchName,
    SilentResolver,
    NotAHost,
    OtherIpVersion,
    OnTheWay(Failure),
    Silence { is_iwarp: bool },
    TooLarge { bytes: u32 },
    NoEchoes,
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        Self::OnTheWay(failure)
    }
}

impl Trouble {
    pub fn explain(self, ping: &mut Ping, request: &Request) {
        let name = text::shell_operand(&ping.host);
        let far = ping.address.map_or(String::new(), |address| address.to_string());
        let port = ping.from.as_ref().map_or(String::new(), |from| format!("{}/{}", from.device, from.port));
        let own = ping.from.as_ref().map_or(String::new(), |from| from.address.to_string());
        let (step, summary, remedy): (_, String, String) = match self {
            Self::NoSuchName => (
                Step::Address,
                "the name has no address".into(),
                format!("Check the spelling with `getent ahosts {name}`, or give the address of its RDMA interface."),
            ),
            Self::SilentResolver => (
                Step::Address,
                "the name server does not answer".into(),
                "Check /etc/resolv.conf, or give the address of the host's RDMA interface.".into(),
            ),
            Self::NotAHost => (
                Step::Address,
                format!("{far} is not the address of an RDMA port"),
                "Give the address of the host's RDMA interface. `rdma link` there names the interfaces.".into(),
            ),
            Self::OtherIpVersion => (
                Step::Route,
                format!("the chosen device has no address of the same IP version as {far}"),
                "Give an address of the other version, or leave out --device.".into(),
            ),
            Self::OnTheWay(Failure::NoRoute) => (
                Step::Route,
                format!("this host has no route to {far}"),
                "Check the address, and that the RDMA interface is up and has an address in that subnet or a route \
                 to it: `ip -brief address`, `ip route`."
                    .into(),
            ),
            Self::OnTheWay(Failure::NotRdma(source)) if request.sources.is_empty() => (
                Step::Route,
                format!("the route to {far} starts at {source}, which is not the address of an RDMA port"),
                format!(
                    "A host's name often resolves to its management network: give the address of its RoCE or IPoIB \
                     interface. Otherwise compare `ip route get {far}` with `rdma link`, or pick a port with --device."
                ),
            ),
            Self::OnTheWay(Failure::NotRdma(source)) => (
                Step::Route,
                format!("no RDMA port leads from {source} to {far}"),
                format!("Compare `ip route get {far} from {source}` with `rdma link`."),
            ),
            Self::OnTheWay(Failure::PortDown(state)) => (
                Step::Route,
                format!("the local port {port} is {}", state.name()),
                "The fault is at this host's end. `fabricwatch check` says why the port is not active.".into(),
            ),
            Self::OnTheWay(Failure::NoNeighbour) => (
                Step::Address,
                format!("neither {far} nor a router to it answers ARP or neighbour discovery on {port}"),
                format!(
                    "The host is off, its link is down, the address is wrong, or the two ports are in different VLANs \
                     or partitions. `ping -I {own} {far}` will fail too; fix that first."
                ),
            ),
            Self::OnTheWay(Failure::NoPath(error)) => (
                Step::Route,
                format!("the address resolves, but there is no RDMA path from {port}: {error}"),
                "On InfiniBand the subnet manager gives the path: check that it runs with `sminfo`, and that both \
                 ports are in one partition. On RoCE, `fabricwatch check` looks at the port's GIDs."
                    .into(),
            ),
            Self::OnTheWay(Failure::Local(error)) => {
                (ping.status, ping.summary) = (Status::Unknown, format!("cannot try: {error}"));
                return;
            }
            Self::TooLarge { bytes } => (
                Step::NoAnswer,
                format!("small echoes come back, but none of {bytes} bytes"),
                "A switch port or router on the way has a smaller MTU than the two hosts. Raise it there, or lower \
                 the hosts' MTU. Other values of --size find the limit."
                    .into(),
            ),
            Self::NoEchoes => (
                Step::NoAnswer,
                "its kernel and its daemon answer, but no echo came back".into(),
                "Echoes can take other paths than the connection request did, and return in their own traffic class. Look for a dead link among equal-cost (ECMP) paths, or a traffic class that is dropped on the way back. `fabricwatch check` there shows whether its \
                 daemon stalled."
                    .into(),
            ),
            Self::Silence { is_iwarp } => {
                let knocks = text::count(ping.knocks.as_ref().map_or(0, |knocks| knocks.sent), "knock");
                let filter = match (is_iwarp, request.dscp) {
                    (true, _) => "a firewall drops TCP port 9".into(),
                    (false, 0) => "a switch or firewall drops RoCE's UDP port 4791 in either direction".into(),
                    (false, dscp) => format!("a switch drops DSCP {dscp} (try without --dscp) or UDP port 4791"),
                };
                (
                    Step::NoAnswer,
                    format!("the address resolves, but {knocks} over RDMA got no answer"),
                    format!(
                        "If `ping -I {own} {far}` fails too, the host or its link is down. If it works, {filter}, or \
                         that host has no RDMA device on this address or has not loaded `ib_cm`: run `rdma link` \
                         there. Ping a third host from both to see whose port it is."
                    ),
                )
            }
        };
        (ping.status, ping.failed_step) = (Status::Critical, Some(step));
        (ping.summary, ping.remedy) = (summary, Some(remedy));
    }
}

pub fn reached(ping: &mut Ping, way: &Way) {
    ping.summary = match ping.echoes.as_ref().map(|echoes| &echoes.exchanges) {
        Some(echoes) if echoes.answered < echoes.sent => {
            format!("reached, but {} of {} echoes were lost", echoes.sent - echoes.answered, echoes.sent)
        }
        Some(_) => "reached; its daemon answers".into(),
        None => "reached; its kernel answers".into(),
    };
    if way.destination() == way.origin.address {
        ping.notes.push("That is this port's own address, so nothing crossed the cable.".into());
    }
    if way.is_iwarp {
        ping.notes.push(
            "On iWARP this proves the TCP path between the ports, but not that the far one does RDMA.".into(),
        );
    }
}
