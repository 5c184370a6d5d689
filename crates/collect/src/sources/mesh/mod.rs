//! The mesh. On a live host each listed port has a child process that probes, and a read asks it for its totals.
//! A capture or a simulated host has those in a file.

mod members;

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use fabricwatch_model::probe::{Member, PortProbes};
use fabricwatch_model::view::PortView;
use fabricwatch_model::{Reading, Snapshot};
use fabricwatch_probe::Settings;
use fabricwatch_probe::peers::{Resolved, choose};
use fabricwatch_probe::worker::{Orders, Port, Worker};
use fabricwatch_wire::REPLIES;
use ipnet::IpNet;

pub(crate) use self::members::MemberSource;
use self::members::Members;
use crate::Reader;
use crate::schedule::{Context, Period, Source, Target};

const RECORDING_LIMIT: usize = 1 << 20;
/// A worker that cannot run is not started again at every poll.
const RESTART_GAP: Duration = Duration::from_secs(5);

/// Where a tree has the [`PortProbes`] of a port such as `mlx5_0/1`, as JSON.
pub fn recording(port: &str) -> String {
    format!("{REPLIES}/probe/{port}")
}

fn settings(context: &Context) -> Option<&Settings> {
    context.probe.as_ref().filter(|settings| !settings.peers.is_empty())
}

#[derive(Clone, PartialEq)]
pub(crate) enum Trigger {
    Replay,
    Probe(Box<Plan>),
}

#[derive(Clone)]
pub(crate) struct Plan {
    port: Port,
    rails: bool,
    /// One of these has the port's address.
    interfaces: Vec<String>,
    list: Arc<Resolved>,
}

impl PartialEq for Plan {
    /// The list can be too long to compare at every poll.
    fn eq(&self, other: &Self) -> bool {
        self.port == other.port && self.rails == other.rails && Arc::ptr_eq(&self.list, &other.list)
    }
}

/// Dropping it ends the worker.
#[derive(Default)]
pub(crate) struct MeshSource {
    running: Option<(Worker, Plan)>,
    failure: Option<(Duration, String)>,
}

impl Source for MeshSource {
    type Data = PortProbes;
    type Trigger = Trigger;
    const NAME: &'static str = "probe";
    const PERIOD: Period = Period::Fast;
    const WAITS_FOR: &'static str = "the process that sends the probes";

    fn targets(snapshot: &Snapshot, context: &Context) -> Vec<Target<Trigger>> {
        let Some(settings) = settings(context) else { return Vec::new() };
        let ports = snapshot.ports().filter(|view| !view.is_representor() && !view.is_plane());
        if !context.host.is_kernel() {
            return ports.map(|view| Target::new(view.subject(), Trigger::Replay)).collect();
        }
        let members = snapshot.samples.read::<Members>("");
        let plans: Vec<_> = ports
            .map(|view| {
                (view, members.clone().and_then(|members| plan(snapshot, context, settings, view, members)))
            })
            .collect();
        // The name that is missing may be this host's own, and then the whole mesh is silently off.
        let is_left_out = plans.iter().all(|(_, plan)| plan.is_absent());
        let doubt = members.get().filter(|members| is_left_out && !members.list.missing.is_empty());
        let target = |(view, plan): (PortView, Reading<Plan>)| {
            let trigger = match doubt {
                Some(members) => Reading::failed(format!(
                    "no address of this host is in probe.peers, and {}",
                    members::missing(&members.list)
                )),
                None => plan.map(|plan| Trigger::Probe(plan.into())),
            };
            Target::provided(view.subject(), trigger)
        };
        plans.into_iter().map(target).collect()
    }

    fn read(&mut self, reader: &mut Reader, port: &str, trigger: &Trigger) -> Reading<PortProbes> {
        let Trigger::Probe(plan) = trigger else { return replay(reader, port) };
        if let Some((_, reason)) = self.failure.as_ref().filter(|(at, _)| reader.now() < *at + RESTART_GAP) {
            return Reading::failed(reason.clone());
        }
        match self.ask(reader, plan) {
            Ok(probes) => Reading::Present(probes),
            // A worker that is only starved of CPU keeps its totals.
            Err(error) if error.kind() == io::ErrorKind::TimedOut => Reading::failed(error.to_string()),
            Err(error) => {
                self.running = None;
                self.failure = Some((reader.now(), error.to_string()));
                Reading::failed(error.to_string())
            }
        }
    }

    /// Keep the worker: it is not a cache.
    fn forget(&mut self) {}
}

impl MeshSource {
    fn ask(&mut self, reader: &mut Reader, plan: &Plan) -> io::Result<PortProbes> {
        if let Some((worker, _)) = self.running.take_if(|(_, before)| before.port != plan.port) {
            worker.stop();
        }
        let changed = self.running.as_ref().is_none_or(|(_, before)| before != plan);
        let orders = changed.then(|| orders(reader, plan)).transpose()?;
        let (worker, before) = match &mut self.running {
            Some(running) => running,
            idle => idle.insert((Worker::start(&plan.port)?, plan.clone())),
        };
        if let Some(orders) = orders {
            worker.order(orders)?;
            *before = plan.clone();
        }
        worker.report()
    }
}

fn plan(
    snapshot: &Snapshot,
    context: &Context,
    settings: &Settings,
    view: PortView,
    members: &Members,
) -> Reading<Plan> {
    if !view.is_roce() && !view.is_infiniband() {
        return Reading::absent("the mesh needs the datagrams of InfiniBand or RoCE");
    }
    let is_listed = |address: &IpAddr| {
        members.list.members.binary_search_by_key(address, |member| member.address).is_ok()
    };
    let Some(address) = snapshot.addresses_of(view).into_iter().filter(is_listed).min() else {
        return Reading::absent("no address of this port is in probe.peers");
    };
    let gids = view.port.gids.get().into_iter().flatten().filter(|gid| gid.address() == Some(address));
    let under = snapshot.interfaces_of(view).map(String::from);
    Reading::Present(Plan {
        port: Port {
            device: view.device.name.clone(),
            number: view.port.number as u8,
            generation: view.device.location.generation,
            address,
            is_roce: view.is_roce(),
            may_open: context.options.roce.verbs,
            service: settings.port,
            classes: settings.dscp.clone(),
            allow_bandwidth: settings.allow_bandwidth,
        },
        rails: settings.rails,
        interfaces: gids.filter_map(|gid| gid.interface.clone()).chain(under).collect(),
        list: members.list.clone(),
    })
}

fn orders(reader: &mut Reader, plan: &Plan) -> io::Result<Orders> {
    let (own, all) = (plan.port.address, &plan.list.members);
    let peers = if plan.rails {
        let networks = |name: &String| fabricwatch_wire::link::networks(reader, name).unwrap_or_default();
        choose(own, &on_rail(own, plan.interfaces.iter().flat_map(networks), all)?)
    } else {
        choose(own, all)
    };
    Ok(Orders { peers, listed: all.iter().map(|member| member.address).collect() })
}

/// The members in the subnet of `own`, which is one of the addresses in `networks`.
fn on_rail(
    own: IpAddr,
    networks: impl IntoIterator<Item = IpNet>,
    all: &[Member],
) -> io::Result<Vec<Member>> {
    let subnet = networks.into_iter().find(|network| network.addr() == own);
    let subnet = subnet.ok_or_else(|| io::Error::other(format!("cannot find the subnet of {own}")))?;
    Ok(all.iter().filter(|member| subnet.contains(&member.address)).cloned().collect())
}

fn replay(reader: &mut Reader, port: &str) -> Reading<PortProbes> {
    let json =
        reader.file(&recording(port), RECORDING_LIMIT).absent_means("no probes of this port are recorded");
    json.and_then(|json| match serde_json::from_slice(&json) {
        Ok(probes) => Reading::Present(probes),
        Err(error) => Reading::failed(format!("the recorded probes are damaged: {error}")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rail_is_a_subnet() {
        let member = |address: &str| Member { address: address.parse().unwrap(), name: address.into() };
        let all = ["192.0.2.127", "192.0.2.128", "2001:db8::1"].map(member);
        let rail = |own: &str| {
            let networks = ["198.51.100.1/8", own].map(|network| network.parse().unwrap());
            on_rail([192, 0, 2, 1].into(), networks, &all).map(|members| members.len()).ok()
        };
        assert_eq!(rail("192.0.2.1/25"), Some(1));
        assert_eq!(rail("192.0.2.1/24"), Some(2));
        assert_eq!(rail("192.0.2.1/0"), Some(2));
        assert_eq!(rail("192.0.2.2/24"), None);
    }
}
