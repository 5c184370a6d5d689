//! A plan whose names have been matched to the nodes that were swept.

use std::collections::{HashMap, HashSet};

use fabricwatch_model::subnet::names::{NameIndex, is_built_in, is_placeholder};
use fabricwatch_model::subnet::{End, Guid, Link, Node, Plan, PlannedEnd, PlannedNode, Topology};

use super::super::SubnetBaseline;
use crate::prelude::*;

#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub planned: &'a PlannedEnd,
    /// None if its node is not in the sweep.
    pub end: Option<End>,
    /// Where an earlier sweep had it.
    pub remembered: Option<End>,
}

pub struct Cable<'a> {
    pub line: usize,
    pub places: [Place<'a>; 2],
}

pub struct Resolved<'a> {
    pub file: &'a str,
    pub cables: Vec<Cable<'a>>,
    /// Why lines are left out.
    pub doubts: Vec<String>,
    /// The ports of those lines, as far as they are known.
    doubtful: HashSet<End>,
    /// By port: where its cable should lead, and the line that says so.
    far_ends: HashMap<End, (Place<'a>, usize)>,
    nodes: HashMap<Guid, Listed>,
    names_every_switch: bool,
}

/// What the plan joins a node to.
#[derive(Clone, Copy, Default)]
struct Listed {
    hosts: bool,
    switches: bool,
}

struct Finder<'a> {
    baseline: &'a SubnetBaseline,
    /// By their own GUID, and by those of their ports.
    nodes: HashMap<Guid, &'a Node>,
    present: NameIndex,
    remembered: NameIndex,
    /// The names that the plan gives to more than one GUID.
    shared: HashSet<&'a str>,
}

impl<'a> Finder<'a> {
    fn new(plan: &'a Plan, subnets: &'a [Topology], baseline: &'a SubnetBaseline) -> Self {
        let (mut nodes, mut present, mut remembered) =
            (HashMap::new(), NameIndex::default(), NameIndex::default());
        for node in subnets.iter().flat_map(|subnet| &subnet.nodes) {
            if nodes.insert(node.guid, node).is_none() {
                present.add(node.guid, &node.name, node.is_switch());
            }
        }
        for at in subnets.iter().flat_map(Topology::ports) {
            nodes.entry(at.port.guid).or_insert(at.node);
        }
        for (guid, node) in &baseline.nodes {
            remembered.add(*guid, &node.name, baseline.is_switch(*guid));
        }
        let mut guids = HashMap::new();
        let listed = plan.cables.iter().flat_map(|cable| &cable.ends).map(|end| &end.node);
        let shared = listed.filter(|node| *guids.entry(&node.name).or_insert(node.guid) != node.guid);
        Self { baseline, nodes, present, remembered, shared: shared.map(|node| node.name.as_str()).collect() }
    }

    /// A name counts before a GUID, so that a card can be replaced. The error lists the nodes that share the name.
    fn node(&self, PlannedNode { name, guid }: &PlannedNode) -> Result<Option<Guid>, &[Guid]> {
        let by_guid = guid.and_then(|guid| self.nodes.get(&guid)).map(|node| node.guid);
        if guid.is_some() && (is_placeholder(name) || self.shared.contains(name.as_str())) {
            return Ok(by_guid);
        }
        let is_booting =
            |guid: &Guid| self.nodes.get(guid).is_some_and(|node| self.baseline.is_booting(node));
        match self.present.find(name) {
            [only] => Ok(Some(*only)),
            _ if guid.is_some() => Ok(by_guid),
            [] => Ok(self.earlier(name).filter(is_booting)),
            several => Err(several),
        }
    }

    fn earlier(&self, name: &str) -> Option<Guid> {
        if let [only] = self.remembered.find(name) { Some(*only) } else { None }
    }

    fn place<'p>(&self, planned: &'p PlannedEnd) -> Result<Place<'p>, String> {
        let at = |guid| End { guid, port: planned.port };
        let name = &planned.node.name;
        let guid = self.node(&planned.node).map_err(|several| {
            let [first, second] =
                [0, 1].map(|index| several[index].describe(&self.nodes[&several[index]].name));
            format!(
                "\"{}\" fits {} nodes, such as {first} and {second}",
                text::printable(name),
                several.len()
            )
        })?;
        Ok(Place {
            planned,
            end: guid.map(at),
            remembered: planned.node.guid.or_else(|| self.earlier(name)).map(at),
        })
    }
}

impl<'a> Resolved<'a> {
    pub fn new(plan: &'a Plan, subnets: &'a [Topology], baseline: &'a SubnetBaseline) -> Self {
        let finder = Finder::new(plan, subnets, baseline);
        let mut resolved = Self {
            file: &plan.file,
            cables: Vec::new(),
            doubts: Vec::new(),
            doubtful: HashSet::new(),
            far_ends: HashMap::new(),
            nodes: HashMap::new(),
            names_every_switch: false,
        };
        for cable in &plan.cables {
            let places = cable.ends.each_ref().map(|end| finder.place(end));
            let added = match &places {
                [Ok(near), Ok(far)] => resolved.add(cable.line, [*near, *far], &finder),
                [Err(doubt), _] | [_, Err(doubt)] => Err(doubt.clone()),
            };
            if let Err(doubt) = added {
                resolved.doubts.push(format!("line {}: {doubt}", cable.line));
                resolved.doubtful.extend(places.iter().flatten().filter_map(|place| place.end));
            }
        }
        resolved.names_every_switch =
            finder.nodes.values().all(|node| !node.is_switch() || resolved.names(node.guid));
        resolved
    }

    /// The file may name one port in two ways, such as by name and by GUID. The parser could not know, so check here.
    fn add(&mut self, line: usize, places: [Place<'a>; 2], finder: &Finder) -> Result<(), String> {
        let both_ways = [(places[0], places[1]), (places[1], places[0])];
        for (near, far) in both_ways {
            match near.end.and_then(|end| self.far_ends.get(&end)) {
                Some((earlier, _)) if earlier.end == far.end => return Ok(()),
                Some((_, earlier)) => {
                    return Err(format!("{} has another cable on line {earlier}", near.planned));
                }
                None => {}
            }
        }
        for (near, far) in both_ways {
            let Some(end) = near.end else { continue };
            self.far_ends.insert(end, (far, line));
            let listed = self.nodes.entry(end.guid).or_default();
            if let Some(far) = far.end.map(|far| finder.nodes[&far.guid]) {
                *(if far.is_switch() { &mut listed.switches } else { &mut listed.hosts }) = true;
            }
        }
        self.cables.push(Cable { line, places });
        Ok(())
    }

    pub fn far_end(&self, end: End) -> Option<(Place<'a>, usize)> {
        self.far_ends.get(&end).copied()
    }

    pub fn names(&self, guid: Guid) -> bool {
        self.nodes.contains_key(&guid)
    }

    pub fn is_doubtful(&self, link: &Link) -> bool {
        link.ends.iter().any(|at| self.doubtful.contains(&at.end()))
    }

    /// Whether the plan covers a link. One rack's plan names the spines, but does not cover their other ports.
    pub fn covers(&self, link: &Link) -> bool {
        if link.ends.iter().any(|at| is_built_in(&at.node.description)) {
            return false;
        }
        let [near, far] = link.ends.map(|at| self.nodes.get(&at.node.guid));
        let to_a_host = !link.ends[1].node.is_switch();
        self.names_every_switch && near.is_some()
            || link.ends.iter().any(|at| self.far_ends.contains_key(&at.end()))
            || near.is_some() && far.is_some()
            || near.into_iter().chain(far).any(|listed| listed.hosts && (listed.switches || to_a_host))
    }
}
