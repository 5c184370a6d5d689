//! Reads the counters of every linked port. These requests are routed by LID, so they need a subnet
//! that a manager has configured at some time.
//!
//! Switches come first. Where this host is a limited member of the default partition, the other limited
//! members drop its requests, and waiting for them can take all of the sweep's time.

use std::collections::VecDeque;

use fabricwatch_model::subnet::{Counter, End, Gap, Missing, Port, PortCounters, Topology};
use fabricwatch_wire::mad::{Abilities, Data, PerformanceAttribute, Request};

use super::Progress;
use super::pipeline::{Outcome, Work};

const ALL_PORTS: u8 = 0xff;
const UNICAST_LIDS: std::ops::Range<u16> = 1..0xc000;
/// An agent that leaves this many requests unanswered after all their retries is asked no more.
const MAX_UNANSWERED: u8 = 3;
/// After this many adapters in a row have stayed silent, the next get no retries until one answers.
const SILENT_ADAPTERS: usize = 16;

/// One performance management agent: a switch, or a port of an adapter.
struct Agent {
    node: usize,
    lid: u16,
    /// Indexes into the node's ports.
    ports: Vec<usize>,
    abilities: Abilities,
    unanswered: u8,
}

#[derive(Clone, Copy)]
pub enum Task {
    Abilities {
        agent: usize,
    },
    /// The narrow counters of a switch, added up over its ports.
    Sum {
        agent: usize,
    },
    Counters {
        agent: usize,
        port: usize,
        extended: bool,
    },
}

pub struct Reader<'a> {
    topology: &'a mut Topology,
    agents: Vec<Agent>,
    /// The agents of the current phase (switches, then adapters) that have not been asked yet.
    waiting: std::ops::Range<usize>,
    /// Further questions to agents that have been asked already. They are sent before any new agent is started.
    queue: VecDeque<Task>,
    silent_adapters: usize,
    ports_read: usize,
}

fn is_active(port: &Port) -> bool {
    port.number != 0 && port.status.is_some_and(|status| status.state.is_active())
}

fn is_zero(abilities: Abilities, narrow: &Data) -> bool {
    let mut counters = PortCounters::default();
    abilities.read_narrow(narrow, &mut counters);
    Counter::ALL.iter().filter_map(|counter| counters.get(*counter)).all(|value| value == 0)
}

impl<'a> Reader<'a> {
    pub fn new(topology: &'a mut Topology) -> Self {
        let origin = topology.at(topology.origin).and_then(|origin| origin.port.status);
        let routed = origin.is_some_and(|status| status.state.is_active());
        let mut agents = Vec::new();
        for (index, node) in topology.nodes.iter().enumerate().filter(|_| routed) {
            let linked = |port: &usize| {
                let port = &node.ports[*port];
                port.number != 0 && port.status.is_some_and(|status| status.state.has_link())
            };
            let ports: Vec<_> = (0..node.ports.len()).filter(linked).collect();
            for ports in ports.chunks(if node.is_switch() { usize::MAX } else { 1 }) {
                let active = ports.iter().map(|port| &node.ports[*port]).find(|port| is_active(port));
                let lid = active.and_then(|port| port.status).map(|status| status.lid);
                if let Some(lid) = lid.filter(|lid| UNICAST_LIDS.contains(lid)) {
                    let (ports, abilities) = (ports.to_vec(), Abilities::default());
                    agents.push(Agent { node: index, lid, ports, abilities, unanswered: 0 });
                }
            }
        }
        agents.sort_by_key(|agent| !topology.nodes[agent.node].is_switch());
        let waiting = 0..agents.partition_point(|agent| topology.nodes[agent.node].is_switch());
        Self { topology, agents, waiting, queue: VecDeque::new(), silent_adapters: 0, ports_read: 0 }
    }

    /// Until this is called, only switches are asked.
    pub fn turn_to_adapters(&mut self) {
        self.waiting.end = self.agents.len();
    }

    fn is_switch(&self, agent: usize) -> bool {
        self.topology.nodes[self.agents[agent].node].is_switch()
    }

    fn give_up_agent(&mut self, agent: usize) {
        self.silent_adapters += usize::from(!self.is_switch(agent));
        self.agents[agent].ports.clone().into_iter().for_each(|port| self.give_up(agent, port));
    }

    fn ask_each_port(&mut self, agent: usize, extended: bool) {
        self.queue.extend(self.agents[agent].ports.iter().map(|&port| Task::Counters {
            agent,
            port,
            extended,
        }));
    }

    fn record(
        &mut self,
        agent: usize,
        port: usize,
        read: fn(Abilities, &Data, &mut PortCounters),
        data: &Data,
    ) {
        let Agent { node, abilities, .. } = self.agents[agent];
        let counters = &mut self.topology.nodes[node].ports[port].counters;
        self.ports_read += usize::from(counters.is_none());
        read(abilities, data, counters.get_or_insert_default());
    }

    fn give_up(&mut self, agent: usize, port: usize) {
        let node = &self.topology.nodes[self.agents[agent].node];
        let at = End { guid: node.guid, port: node.ports[port].number };
        self.topology.gaps.push(Gap { missing: Missing::Counters, at });
    }
}

impl Work for Reader<'_> {
    type Task = Task;

    fn next(&mut self) -> Option<Task> {
        self.queue.pop_front().or_else(|| Some(Task::Abilities { agent: self.waiting.next()? }))
    }

    fn request(&mut self, task: Task, retry: bool) -> Option<Request> {
        match task {
            Task::Abilities { agent }
                if retry && self.silent_adapters >= SILENT_ADAPTERS && !self.is_switch(agent) =>
            {
                self.give_up_agent(agent);
                None
            }
            Task::Abilities { agent } => {
                Some(Request::Performance(self.agents[agent].lid, PerformanceAttribute::ClassPortInfo))
            }
            Task::Sum { agent } => {
                Some(Request::Performance(self.agents[agent].lid, PerformanceAttribute::Counters(ALL_PORTS)))
            }
            Task::Counters { agent, port, .. } if self.agents[agent].unanswered >= MAX_UNANSWERED => {
                self.give_up(agent, port);
                None
            }
            Task::Counters { agent, port, extended } => {
                let Agent { node, lid, .. } = self.agents[agent];
                let attribute = if extended {
                    PerformanceAttribute::ExtendedCounters
                } else {
                    PerformanceAttribute::Counters
                };
                Some(Request::Performance(lid, attribute(self.topology.nodes[node].ports[port].number)))
            }
        }
    }

    fn complete(&mut self, task: Task, outcome: Outcome<'_>) {
        match (task, outcome) {
            (Task::Abilities { agent }, Outcome::Unanswered) => self.give_up_agent(agent),
            (Task::Abilities { agent }, outcome) => {
                self.silent_adapters = 0;
                if let Outcome::Answered(data) = outcome {
                    self.agents[agent].abilities = Abilities::decode(data);
                }
                let abilities = self.agents[agent].abilities;
                if abilities.can_sum_narrow() && self.agents[agent].ports.len() > 1 {
                    self.queue.push_back(Task::Sum { agent });
                } else if abilities.needs_narrow() {
                    self.ask_each_port(agent, false);
                }
                if abilities.has_extended() {
                    self.ask_each_port(agent, true);
                }
            }
            (Task::Sum { agent }, Outcome::Answered(data)) if is_zero(self.agents[agent].abilities, data) => {
                for port in self.agents[agent].ports.clone() {
                    self.record(agent, port, Abilities::read_narrow, data);
                }
            }
            (Task::Sum { agent }, _) => self.ask_each_port(agent, false),
            (Task::Counters { agent, port, extended }, Outcome::Answered(data)) => {
                self.record(
                    agent,
                    port,
                    if extended { Abilities::read_extended } else { Abilities::read_narrow },
                    data,
                );
            }
            // Some ports keep no counters, such as the one to a switch's aggregation node.
            (Task::Counters { .. }, Outcome::Refused) => {}
            (Task::Counters { agent, port, .. }, Outcome::Unanswered) => {
                self.agents[agent].unanswered = self.agents[agent].unanswered.saturating_add(1);
                self.give_up(agent, port);
            }
        }
    }

    fn progress(&self) -> Progress {
        let of = self.agents.iter().map(|agent| agent.ports.len()).sum();
        Progress::ReadingCounters { ports: self.ports_read, of }
    }
}
