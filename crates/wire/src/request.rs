//! Every question that we put to the kernel. None of them changes anything.

use std::io;
use std::net::Ipv4Addr;

use fabricwatch_model::subnet::LocalPort;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// Where a tree keeps recorded replies, each in a file named by [`Request::key`].
pub const REPLIES: &str = "/fabricwatch/replies";
/// The characters of a name that cannot be part of a key.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');

pub trait KernelQuery {
    /// A refusal by the kernel is an error with its errno.
    fn ask(&mut self, request: &Request) -> io::Result<Vec<u8>>;
}

impl<F: FnMut(&Request) -> io::Result<Vec<u8>>> KernelQuery for F {
    fn ask(&mut self, request: &Request) -> io::Result<Vec<u8>> {
        self(request)
    }
}

/// Requests go by name, because indexes differ from one boot to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request<'a> {
    Device(&'a str, DeviceQuery),
    Interface(&'a str, InterfaceQuery),
    /// Of a devlink device, by its name on this bus.
    HealthReporters(&'a str, Bus),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bus {
    Pci,
    Auxiliary,
}

impl Bus {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pci => "pci",
            Self::Auxiliary => "auxiliary",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceQuery {
    /// The hardware counters of this port.
    Counters(u32),
    Ports,
    Resources,
    QueuePairs,
    Connections,
    Verbs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InterfaceQuery {
    Link,
    Addresses,
    /// The route from one of its addresses to a peer, in the VRF with this index.
    Route {
        from: Ipv4Addr,
        to: Ipv4Addr,
        vrf: Option<u32>,
    },
    Dcb,
    /// The names of `ethtool -S`, and then their values.
    Statistics,
    /// The values alone.
    StatisticValues,
    LinkModes,
    LinkState,
    Fec,
    Pause,
    Module(Span),
}

/// Bytes of a transceiver's memory. They stay within one half of a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub i2c_address: u8,
    pub page: u8,
    pub offset: u8,
    pub length: u8,
}

impl Request<'_> {
    /// A file name that stands for this request alone. Captures hold these, so they never change.
    pub fn key(&self) -> String {
        let (Self::Device(name, _) | Self::Interface(name, _) | Self::HealthReporters(name, _)) = self;
        let what = match self {
            Self::Device(_, query) => match query {
                DeviceQuery::Counters(port) => &format!("rdma-counters-{port}"),
                DeviceQuery::Ports => "rdma-ports",
                DeviceQuery::Resources => "rdma-resources",
                DeviceQuery::QueuePairs => "rdma-qps",
                DeviceQuery::Connections => "rdma-cm-ids",
                DeviceQuery::Verbs => "verbs",
            },
            Self::HealthReporters(_, bus) => &format!("devlink-health-{}", bus.as_str()),
            Self::Interface(_, query) => match query {
                InterfaceQuery::Link => "link",
                InterfaceQuery::Addresses => "addresses",
                // An address is asked about once, so the peer and the VRF need not be named.
                InterfaceQuery::Route { from, .. } => &format!("route-from-{}", from.to_bits()),
                InterfaceQuery::Dcb => "dcb",
                InterfaceQuery::Statistics => "ethtool-statistics",
                InterfaceQuery::StatisticValues => "ethtool-statistic-values",
                InterfaceQuery::LinkModes => "ethtool-link-modes",
                InterfaceQuery::LinkState => "ethtool-link-state",
                InterfaceQuery::Fec => "ethtool-fec",
                InterfaceQuery::Pause => "ethtool-pause",
                InterfaceQuery::Module(Span { i2c_address, page, offset, length }) => {
                    &format!("module-{i2c_address:02x}-{page:02x}-{offset}-{length}")
                }
            },
        };
        format!("{what}.{}", utf8_percent_encode(name, ESCAPED))
    }
}

/// What a tree keeps of a sweep.
#[derive(Clone, Copy, Debug)]
pub enum SubnetReply<'a> {
    /// The host's InfiniBand ports, as JSON.
    Ports,
    /// The packets of a sweep from this port.
    Sweep(&'a LocalPort),
    /// The packets of a survey of the switches, by the name of their subnet.
    Switches(&'a str),
    /// The cables of the plan, or why it could not be read, as JSON.
    Plan,
}

impl SubnetReply<'_> {
    /// Captures hold these, so they never change.
    pub fn path(self) -> String {
        format!("{REPLIES}/subnet-{}", self.key())
    }

    /// Where the error is kept, if there was one in place of the reply.
    pub fn error_path(self) -> String {
        format!("{REPLIES}/subnet-error-{}", self.key())
    }

    fn key(self) -> String {
        match self {
            Self::Ports => "ports".into(),
            Self::Plan => "plan".into(),
            Self::Switches(subnet) => format!("switches-{}", utf8_percent_encode(subnet, ESCAPED)),
            Self::Sweep(port) => {
                format!("sweep-{}.{}", port.number, utf8_percent_encode(&port.device, ESCAPED))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_stable_file_names() {
        assert_eq!(Request::Device("mlx5_0", DeviceQuery::Counters(1)).key(), "rdma-counters-1.mlx5_0");
        assert_eq!(Request::Interface("../a b%", InterfaceQuery::Link).key(), "link...%2Fa%20b%25");
    }
}
