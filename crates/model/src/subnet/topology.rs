//! Nodes, ports and the cables between them. The JSON form of these types is public.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

use super::{End, Guid, LinkRate, Modes, PortCounters};
use crate::device::{PhysicalState, PortState};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NodeKind {
    Switch,
    Router,
    #[default]
    Adapter,
}

impl NodeKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Switch => "switch",
            Self::Router => "router",
            Self::Adapter => "adapter",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Node {
    pub guid: Guid,
    pub kind: NodeKind,
    /// From the node name map, else the description.
    pub name: String,
    /// What the node calls itself. Empty if it did not say.
    pub description: String,
    /// Shared by the chips of one chassis.
    pub system_guid: Guid,
    pub vendor_id: u32,
    pub device_id: u16,
    /// Sorted. A switch has all its ports, from its management port 0; others have those on this subnet.
    pub ports: Vec<Port>,
}

impl Node {
    pub fn is_switch(&self) -> bool {
        self.kind == NodeKind::Switch
    }

    pub fn port(&self, number: u8) -> Option<&Port> {
        Some(&self.ports[self.ports.binary_search_by_key(&number, |port| port.number).ok()?])
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Port {
    pub number: u8,
    /// The ports of a switch share one.
    pub guid: Guid,
    /// None if the port did not answer.
    pub status: Option<PortStatus>,
    pub peer: Option<End>,
    /// Read for ports with a link, once a subnet manager has given them an address.
    pub counters: Option<Box<PortCounters>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PortStatus {
    /// The ports of a switch share one. 0 until a subnet manager assigns it.
    pub lid: u16,
    #[serde(serialize_with = "state_name")]
    pub state: PortState,
    #[serde(serialize_with = "physical_name")]
    pub physical: PhysicalState,
    /// None without a link, or for a width or speed that is newer than this program.
    pub active: Option<LinkRate>,
    pub enabled: Modes,
    pub supported: Modes,
    /// In bytes.
    pub mtu: Option<u16>,
    pub mtu_supported: Option<u16>,
}

fn state_name<S: Serializer>(state: &PortState, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(state.name())
}

fn physical_name<S: Serializer>(state: &PhysicalState, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(state.name())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ManagerState {
    Inactive,
    Discovering,
    Standby,
    Master,
    /// Its port says that a manager runs there, and the manager does not answer.
    Silent,
}

impl ManagerState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Inactive => "inactive",
            Self::Discovering => "discovering",
            Self::Standby => "standby",
            Self::Master => "master",
            Self::Silent => "silent",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Manager {
    #[serde(flatten)]
    pub at: End,
    pub state: ManagerState,
    pub priority: Option<u8>,
    /// Rises while the manager works.
    pub activity: Option<u32>,
}

/// Something that a sweep asked for and got no usable answer to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Missing {
    /// The port has a link, and the node at its far end does not answer.
    Peer,
    /// The node at the far end claims a GUID and port that are cabled elsewhere.
    DuplicateGuid,
    /// The far end is past the limit on hops or ports.
    OverLimit,
    Status,
    Description,
    Counters,
}

impl Missing {
    /// Whether more nodes may lie behind this gap, unseen.
    pub fn hides_nodes(self) -> bool {
        self <= Self::Status
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Gap {
    pub missing: Missing,
    #[serde(flatten)]
    pub at: End,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Statistics {
    pub seconds: f64,
    /// Packets sent, with retries.
    pub requests: u64,
    /// Packets that got no usable reply.
    pub lost: u64,
    /// Requests that were answered only after a retry, which shows that the way there loses packets.
    pub recovered: u64,
    /// Whether the deadline ended the sweep.
    pub timed_out: bool,
}

/// One sweep of one subnet.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Topology {
    /// The local device that the sweep left by.
    pub device: String,
    pub origin: End,
    /// Sorted by GUID.
    pub nodes: Vec<Node>,
    pub managers: Vec<Manager>,
    /// Sorted.
    pub gaps: Vec<Gap>,
    pub statistics: Statistics,
}

impl Topology {
    /// The local port, such as `mlx5_0/1`, which names the subnet in findings and metrics.
    pub fn name(&self) -> String {
        format!("{}/{}", self.device, self.origin.port)
    }

    /// Whether part of the subnet may be missing from `nodes`.
    pub fn is_partial(&self) -> bool {
        self.gaps.iter().any(|gap| gap.missing.hides_nodes())
    }

    pub fn node(&self, guid: Guid) -> Option<&Node> {
        Some(&self.nodes[self.nodes.binary_search_by_key(&guid, |node| node.guid).ok()?])
    }

    pub fn at(&self, end: End) -> Option<Attachment<'_>> {
        let node = self.node(end.guid)?;
        Some(Attachment { node, port: node.port(end.port)? })
    }

    pub fn ports(&self) -> impl Iterator<Item = Attachment<'_>> {
        self.nodes.iter().flat_map(|node| node.ports.iter().map(move |port| Attachment { node, port }))
    }

    /// Each cable once.
    pub fn links(&self) -> impl Iterator<Item = Link<'_>> {
        self.ports().filter_map(|near| {
            let far = self.at(near.port.peer?)?;
            ((near.node.kind, near.end()) < (far.node.kind, far.end())).then_some(Link { ends: [near, far] })
        })
    }
}

/// A port with its node.
#[derive(Clone, Copy, Debug)]
pub struct Attachment<'a> {
    pub node: &'a Node,
    pub port: &'a Port,
}

impl Attachment<'_> {
    pub fn end(&self) -> End {
        End { guid: self.node.guid, port: self.port.number }
    }
}

impl fmt::Display for Attachment<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.end().describe(&self.node.name))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Link<'a> {
    /// A switch comes before an adapter, and else the lower GUID. The first end names the link.
    pub ends: [Attachment<'a>; 2],
}

impl Link<'_> {
    pub fn statuses(&self) -> impl Iterator<Item = PortStatus> + use<> {
        self.ends.map(|end| end.port.status).into_iter().flatten()
    }

    /// The link's rate. Both ends report the same, except that an end which was not asked about FDR10 reports QDR.
    pub fn rate(&self) -> Option<LinkRate> {
        self.statuses().filter_map(|status| status.active).max_by_key(|rate| rate.speed)
    }

    /// The state of the end that is further from active.
    pub fn state(&self) -> Option<PortState> {
        self.statuses().map(|status| status.state).min_by_key(|state| state.0)
    }

    /// The modes that both ends have, if both answered.
    pub fn shared(&self, modes: impl Fn(PortStatus) -> Modes) -> Option<Modes> {
        let [near, far] = self.ends.map(|end| end.port.status.map(&modes));
        Some(near?.shared_with(far?))
    }
}

impl fmt::Display for Link<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {}", self.ends[0], self.ends[1])
    }
}
