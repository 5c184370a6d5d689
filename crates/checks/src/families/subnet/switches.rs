//! The names by which people know switches. A name stands for a GUID only while no other switch has it.

use std::collections::{BTreeSet, HashMap};

pub(super) use fabricwatch_model::subnet::names::plain;
use fabricwatch_model::subnet::{End, Guid};

use super::SubnetBaseline;
use crate::prelude::*;
use crate::subject::NodePort;

pub(crate) struct Switches<'a> {
    names: HashMap<Guid, &'a str>,
    /// By each plain and each full name, in lower case.
    by_name: HashMap<String, BTreeSet<Guid>>,
}

impl<'a> Switches<'a> {
    /// Those of the last sweep, and those that are remembered.
    pub fn of(snapshot: &'a Snapshot, baseline: &'a SubnetBaseline) -> Self {
        let remembered = baseline.nodes.keys().filter(|guid| baseline.is_switch(**guid));
        let mut names: HashMap<_, _> = remembered.map(|guid| (*guid, baseline.name(*guid))).collect();
        let swept = snapshot.subnet.latest.get().into_iter().flatten().flat_map(|subnet| &subnet.nodes);
        let named = swept.filter(|node| node.is_switch() && !node.name.is_empty());
        names.extend(named.map(|node| (node.guid, node.name.as_str())));

        // A switch chooses its own name, so refuse one that could be mistaken for another subject.
        let is_taken = |name: &str| {
            name.is_empty()
                || name.starts_with("0x")
                || name.starts_with('/')
                || snapshot.device(name.split('/').next().unwrap_or(name)).is_some()
                || snapshot.interfaces.contains_key(name)
        };
        let mut by_name = HashMap::<_, BTreeSet<_>>::new();
        for (guid, name) in &names {
            let spellings = [plain(name), name.trim()].map(str::to_ascii_lowercase);
            for spelling in spellings.into_iter().filter(|spelling| !is_taken(spelling)) {
                by_name.entry(spelling).or_default().insert(*guid);
            }
        }
        // A switch whose removal was accepted leaves its name to the others.
        let is_expected = |guid: &Guid| baseline.cables_of(*guid).next().is_some();
        for guids in by_name.values_mut().filter(|guids| guids.iter().any(is_expected)) {
            guids.retain(|guid| is_expected(guid) || !baseline.is_switch(*guid));
        }
        Self { names, by_name }
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// The names that only this switch has, shortest first.
    fn own_names(&self, guid: Guid) -> Vec<&'a str> {
        let mut names = self.names.get(&guid).map_or(Vec::new(), |name| vec![plain(name), name.trim()]);
        names.dedup();
        names.retain(|name| {
            self.by_name.get(&name.to_ascii_lowercase()).is_some_and(|all| all.iter().eq([&guid]))
        });
        names
    }

    pub fn all_own_names(&self) -> impl Iterator<Item = &'a str> {
        self.names.keys().flat_map(|guid| self.own_names(*guid))
    }

    /// What to type for a node.
    pub fn name(&self, guid: Guid) -> String {
        let typable = self.own_names(guid).into_iter().find(|name| text::printable(name) == *name);
        typable.map_or_else(|| guid.to_string(), str::to_owned)
    }

    /// What to type for a link, such as `leaf1/7`.
    pub fn link_name(&self, end: End) -> String {
        format!("{}/{}", self.name(end.guid), end.port)
    }

    /// The switches that have the name in `leaf1` or `leaf1/7`, and the port.
    pub fn find(&self, typed: &str) -> Option<(&BTreeSet<Guid>, Option<u8>)> {
        let typed = typed.trim().to_ascii_lowercase();
        let with_port = || {
            let (name, port) = typed.rsplit_once('/')?;
            Some((self.by_name.get(name)?, Some(port.parse().ok()?)))
        };
        self.by_name.get(&typed).map(|guids| (guids, None)).or_else(with_port)
    }

    pub fn node_port(&self, guid: Guid, port: Option<u8>) -> NodePort {
        NodePort { guid, port, names: self.own_names(guid).into_iter().map(str::to_owned).collect() }
    }

    /// Lets the node's GUID and names match the subject, as in `[[ignore]]`. The first switch attached becomes its
    /// `switch`.
    pub fn attach(&self, subject: &mut Subject, guid: Guid, port: Option<u8>) {
        subject.nodes.push(self.node_port(guid, port));
        if subject.switch.is_none() && self.names.contains_key(&guid) {
            subject.switch = Some(self.name(guid));
        }
    }

    /// Calls [`Self::attach`] for every verdict on a link or a switch.
    pub fn attach_all(&self, cx: &Context, out: &mut Verdicts) {
        for Verdict { subject, .. } in &mut out.judged {
            match subject.kind {
                Kind::SubnetNode(guid) => self.attach(subject, guid, None),
                Kind::SubnetLink(near) => {
                    for end in [near].into_iter().chain(cx.baseline.subnet.peer(near)) {
                        self.attach(subject, end.guid, Some(end.port));
                    }
                }
                _ => {}
            }
        }
    }
}
