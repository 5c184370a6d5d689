//! Walks the subnet breadth first: nodes, ports, cables and subnet managers.

use std::collections::VecDeque;

use fabricwatch_model::subnet::{Gap, Manager, ManagerState, Missing, Speed, Topology};
use fabricwatch_wire::mad::{self, Capabilities, Data, NodeInfo, Request, Route, SubnetAttribute};

use super::Progress;
use super::graph::{Graph, Place};
use super::pipeline::{Outcome, Work};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// Who is at the far end?
    Peer,
    Description,
    Status,
    Fdr10,
    Manager,
}

#[derive(Clone, Copy, Debug)]
pub enum Task {
    LocalNode,
    Ask(Place, Question),
}

pub struct Discovery {
    graph: Graph,
    queue: VecDeque<Task>,
    managers: Vec<Manager>,
    gaps: Vec<(Place, Missing)>,
}

impl Discovery {
    pub fn new() -> Self {
        Self {
            graph: Graph::default(),
            queue: [Task::LocalNode].into(),
            managers: Vec::new(),
            gaps: Vec::new(),
        }
    }

    /// None if not even the local node answered.
    pub fn finish(mut self) -> Option<Topology> {
        let graph = self.graph;
        let origin = graph.end(graph.origin()?);
        // A cable that could not be crossed one way may have been crossed the other.
        self.gaps.retain(|(place, missing)| *missing != Missing::Peer || graph.peer(*place).is_none());
        let gaps = self.gaps.iter().map(|&(place, missing)| Gap { missing, at: graph.end(place) }).collect();
        let mut nodes: Vec<_> = graph.found.into_iter().map(|found| found.node).collect();
        nodes.sort_by_key(|node| node.guid);
        self.managers.sort_by_key(|manager| manager.at);
        Some(Topology { origin, nodes, managers: self.managers, gaps, ..Topology::default() })
    }

    fn ask(&mut self, place: Place, question: Question) {
        self.queue.push_back(Task::Ask(place, question));
    }

    fn add_node(&mut self, data: &Data, from: Option<Place>) -> Result<(), Missing> {
        let (place, new) = self.graph.add(NodeInfo::decode(data).ok_or(Missing::Peer)?, from)?;
        let is_switch = self.graph.is_switch(place);
        // The rest of a switch's ports cannot be read without the capabilities on its port 0.
        let place = if is_switch { Place { port: 0, ..place } } else { place };
        if new {
            self.ask(place, Question::Description);
        }
        if new || !is_switch {
            self.ask(place, Question::Status);
        }
        Ok(())
    }

    fn add_status(&mut self, place: Place, data: &Data) {
        let is_cabled = place.port != 0;
        let is_switch = self.graph.is_switch(place);
        let found = &mut self.graph.found[place.node];
        let has_own_address = !is_switch || !is_cabled;
        if has_own_address {
            found.capabilities = Capabilities::decode(data);
        }
        let (info, capabilities) = (found.info, found.capabilities);
        let mut status = mad::port_status(data, capabilities);
        if !has_own_address {
            status.lid = found.node.ports[0].status.map_or(0, |management| management.lid);
        }
        self.graph.port_mut(place).status = Some(status);

        if has_own_address && capabilities.runs_manager {
            self.ask(place, Question::Manager);
        }
        if !is_cabled {
            (1..=info.port_count).for_each(|port| self.ask(Place { port, ..place }, Question::Status));
            return;
        }
        if info.may_run_fdr10() && status.active.is_some_and(|rate| rate.speed == Speed::Qdr) {
            self.ask(place, Question::Fdr10);
        }
        if status.state.has_link() && self.graph.peer(place).is_none() {
            self.ask(place, Question::Peer);
        }
    }
}

impl Work for Discovery {
    type Task = Task;

    fn next(&mut self) -> Option<Task> {
        self.queue.pop_front()
    }

    fn request(&mut self, task: Task, retry: bool) -> Option<Request> {
        let Task::Ask(place, question) = task else {
            return Some(Request::Subnet(Route::default(), SubnetAttribute::NodeInfo));
        };
        let attribute = match question {
            Question::Peer if self.graph.peer(place).is_some() => return None,
            Question::Peer => SubnetAttribute::NodeInfo,
            Question::Description => SubnetAttribute::NodeDescription,
            Question::Status => SubnetAttribute::PortInfo(place.port),
            Question::Fdr10 => SubnetAttribute::VendorPortInfo(place.port),
            Question::Manager => SubnetAttribute::ManagerInfo,
        };
        if retry {
            self.graph.detour(place);
        }
        let route = self.graph.route(place, question == Question::Peer);
        if route.is_none() {
            self.gaps.push((place, Missing::OverLimit));
        }
        Some(Request::Subnet(route?, attribute))
    }

    fn complete(&mut self, task: Task, outcome: Outcome<'_>) {
        let Task::Ask(place, question) = task else {
            if let Outcome::Answered(data) = outcome {
                // Without a local node there is no topology, which `finish` reports.
                self.add_node(data, None).ok();
            }
            return;
        };
        let at = self.graph.end(place);
        match (question, outcome) {
            // Both ends of a cable can be asked at the same time.
            (Question::Peer, _) if self.graph.peer(place).is_some() => {}
            (Question::Peer, Outcome::Answered(data)) => {
                if let Err(missing) = self.add_node(data, Some(place)) {
                    self.gaps.push((place, missing));
                }
            }
            (Question::Peer, _) => self.gaps.push((place, Missing::Peer)),
            (Question::Description, Outcome::Answered(data)) => {
                let node = &mut self.graph.found[place.node].node;
                node.description = mad::description(data);
                node.name = node.description.clone();
            }
            (Question::Description, _) => self.gaps.push((place, Missing::Description)),
            (Question::Status, Outcome::Answered(data)) => self.add_status(place, data),
            (Question::Status, _) => self.gaps.push((place, Missing::Status)),
            (Question::Fdr10, outcome) => match (self.graph.port_mut(place).status.as_mut(), outcome) {
                (Some(status), Outcome::Answered(data)) => mad::add_fdr10(data, status),
                // Without an answer, QDR and FDR10 cannot be told apart. Guessing QDR would report an FDR10 link as
                // degraded.
                (Some(status), Outcome::Unanswered) => status.active = None,
                _ => {}
            },
            (Question::Manager, Outcome::Answered(data)) => self.managers.push(mad::manager(data, at)),
            (Question::Manager, _) => {
                self.managers.push(Manager {
                    at,
                    state: ManagerState::Silent,
                    priority: None,
                    activity: None,
                });
            }
        }
    }

    fn progress(&self) -> Progress {
        Progress::Discovering { nodes: self.graph.found.len() }
    }
}
