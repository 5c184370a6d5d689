//! What a verdict is about, what that depends on, and where its fault lies.

use fabricwatch_model::device::Device;
use fabricwatch_model::subnet::{End, Guid};
use fabricwatch_model::view::{IpoibView, PortView};
use serde::{Deserialize, Serialize};

use crate::policy::Glob;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A whole RDMA device, named by its own name or by its PCI address.
    Adapter,
    Port,
    /// Named by its PCI address.
    Gpu,
    Interface,
    Mount,
    /// A program or kernel module of this host.
    Service,
    /// A whole subnet, named by the local port that reaches it.
    Subnet,
    /// A cable of the subnet, by its first end.
    SubnetLink(End),
    SubnetNode(Guid),
    /// A pattern from the configuration, or a word that stands for subjects which cannot be listed.
    Group,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    pub kind: Kind,
    /// Unique among the subjects of one check.
    pub name: String,
    /// The RDMA device that it belongs to or is reached by.
    pub device: Option<String>,
    /// The port that it uses, unless it is one.
    pub port: Option<String>,
    /// The switch at fault, or the one that it is connected to: by a name that no other switch has, else by its GUID.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub switch: Option<String>,
    /// The server of a mount, as the mount names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// The nodes of the subnet whose names cover it, such as both ends of a link.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<NodePort>,
}

/// A node of the subnet, or one of its ports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodePort {
    pub guid: Guid,
    pub port: Option<u8>,
    /// The names that it has as a switch, and shares with no other.
    pub names: Vec<String>,
}

impl NodePort {
    fn is_matched_by(&self, pattern: &Glob) -> bool {
        let fits = |name: &str, matches: fn(&Glob, &str) -> bool| {
            matches(pattern, name)
                || self.port.is_some_and(|port| matches(pattern, &format!("{name}/{port}")))
        };
        // A pattern such as `*/1` is not meant for the far end of every link.
        let by_guid = if pattern.as_str().starts_with("0x") { Glob::matches } else { Glob::is };
        let by_name = if pattern.as_str().starts_with("*/") { Glob::is } else { Glob::matches };
        fits(&self.guid.to_string(), by_guid)
            || fits(&self.guid.with_colons(), Glob::is)
            || self.names.iter().any(|name| fits(name, by_name))
    }
}

/// Whether `typed` is this server. An IPv6 address may be typed without the brackets that a mount gives it.
pub fn is_server(typed: &str, server: &str) -> bool {
    typed.trim_matches(['[', ']']).eq_ignore_ascii_case(server.trim_matches(['[', ']']))
}

/// What a typed name stands for, where that is more than one of the report's subjects.
pub struct Meaning {
    /// The name as the baseline has it, such as the GUID of a switch.
    pub subject: String,
    /// The other subjects that it covers, such as the links of that switch.
    pub parts: Vec<String>,
}

/// Something that a subject needs in order to work. A fault there may explain a fault of the subject.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dependency {
    Subject(Kind, String),
    Device(String),
    /// Whatever else uses this port, such as the interface under a mount.
    UserOf(String),
    /// Some port of this host, where it is not known which.
    AnyPort,
}

/// Where a fault has to be fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Location {
    Host,
    Subnet,
    Server,
    Peer,
}

impl Location {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Subnet => "subnet",
            Self::Server => "server",
            Self::Peer => "peer",
        }
    }
}

impl Subject {
    pub fn new(kind: Kind, name: impl Into<String>) -> Self {
        Self {
            kind,
            name: name.into(),
            device: None,
            port: None,
            switch: None,
            server: None,
            nodes: Vec::new(),
        }
    }

    pub fn of_device(kind: Kind, name: impl Into<String>, device: Option<&str>) -> Self {
        Self { device: device.map(str::to_owned), ..Self::new(kind, name) }
    }

    /// Something that uses `port`, such as an interface or a mount.
    pub fn on(kind: Kind, name: impl Into<String>, port: Option<PortView<'_>>) -> Self {
        Self {
            device: port.map(|view| view.device.name.clone()),
            port: port.map(|view| view.subject()),
            ..Self::new(kind, name)
        }
    }

    /// Whether a name that someone typed is its own, its device's, its server's, or that of a node in `nodes`:
    /// `leaf1`, `leaf1/7`, or the same with a GUID.
    pub fn is_covered_by(&self, name: &str) -> bool {
        self.name == name
            || self.server.as_ref().is_some_and(|server| is_server(name, server))
            || Glob::literal(name).is_some_and(|name| self.is_matched_by(&name))
    }

    /// The same for a pattern. A server has to be named in full, so that `ib*` does not hide the mounts of `ibstore`.
    pub fn is_matched_by(&self, pattern: &Glob) -> bool {
        pattern.matches(&self.name)
            || self.device.as_ref().is_some_and(|device| pattern.matches(device))
            || self.server.as_ref().is_some_and(|server| is_server(pattern.as_str(), server))
            || self.nodes.iter().any(|node| node.is_matched_by(pattern))
    }

    /// Where its faults lie, unless the check knows better.
    pub fn location(&self) -> Location {
        match self.kind {
            Kind::Subnet | Kind::SubnetLink(_) | Kind::SubnetNode(_) => Location::Subnet,
            _ => Location::Host,
        }
    }

    fn itself(&self) -> Dependency {
        Dependency::Subject(self.kind, self.name.clone())
    }

    /// What a subject of this kind depends on, the most likely cause first. That is another check's fault on the
    /// subject itself.
    pub fn needs(&self) -> Vec<Dependency> {
        let mut needs = vec![self.itself()];
        if let Some(port) = &self.port {
            needs.push(Dependency::Subject(Kind::Port, port.clone()));
            if self.kind == Kind::Mount {
                needs.push(Dependency::UserOf(port.clone()));
            }
        }
        needs.extend(self.device.clone().map(Dependency::Device));
        needs
    }

    /// The dependencies that fail when it does.
    pub fn provides(&self) -> Vec<Dependency> {
        let mut provides = vec![self.itself()];
        provides.extend(self.port.clone().map(Dependency::UserOf));
        if self.kind == Kind::Adapter {
            provides.extend(self.device.clone().map(Dependency::Device));
        }
        if self.kind != Kind::Service {
            provides.push(Dependency::AnyPort);
        }
        provides
    }
}

impl From<&Subject> for Subject {
    fn from(subject: &Subject) -> Self {
        subject.clone()
    }
}

impl From<&Device> for Subject {
    fn from(device: &Device) -> Self {
        Self::of_device(Kind::Adapter, &device.name, Some(&device.name))
    }
}

impl From<PortView<'_>> for Subject {
    fn from(view: PortView<'_>) -> Self {
        Self::of_device(Kind::Port, view.subject(), Some(&view.device.name))
    }
}

impl From<IpoibView<'_>> for Subject {
    fn from(view: IpoibView<'_>) -> Self {
        Self::on(Kind::Interface, view.name, view.port)
    }
}
