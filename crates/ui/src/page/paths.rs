//! The drawing of each path: root port, switches, adapter, port, interface and mounts.

use std::collections::HashMap;

use fabricwatch_model::Reading;
use fabricwatch_model::nfs::Mount;
use fabricwatch_model::pcie::Link;
use fabricwatch_model::rate::Mbps;
use fabricwatch_model::view::PortView;
use maud::{Markup, html};

use super::{Text, key};
use crate::inventory::{self, Card, Inventory};
use crate::verdict::Look;
use crate::words;

/// Of the interfaces or mounts on one port.
const BRANCHES_SHOWN: usize = 4;
/// Of the GPUs that are equally near to an adapter.
const GPUS_SHOWN: usize = 2;
/// The width of the fastest link, in CSS pixels.
const THICKEST: f64 = 20.0;

struct Drawing<'a> {
    host: &'a Inventory<'a>,
    /// By the subject of their port.
    mounts: HashMap<String, Vec<&'a Mount>>,
    fastest: Mbps,
}

pub fn section(host: &Inventory) -> Markup {
    let mut mounts: HashMap<_, Vec<_>> = HashMap::new();
    // Finding a port means searching them all, and many mounts give the same answer.
    let mut ports = HashMap::new();
    for mount in host.mounts(|_| 0) {
        let route = (mount.client_address, mount.server_address, mount.transport);
        let port =
            ports.entry(route).or_insert_with(|| host.snapshot.port_under(mount).map(|view| view.subject()));
        if let Some(port) = port {
            mounts.entry(port.clone()).or_default().push(mount);
        }
    }
    let links = host.cards.iter().filter_map(|card| card.path.get()).flat_map(|path| path.links());
    let links =
        links.filter_map(|link| link.capability().or(link.current().value())).map(|mode| mode.bandwidth());
    let fastest = links.chain(host.ports().filter_map(payload)).fold(Mbps(1), Mbps::max);
    let drawing = Drawing { host, mounts, fastest };
    html! {
        @if !host.cards.is_empty() {
            section #paths {
                h2 { "Paths" small { "Thicker lines carry more bandwidth. Every path has a bottleneck; a grey one is not a fault." } }
                div.panel.paths { @for card in &host.cards { (drawing.card(card)) } }
            }
        }
    }
}

fn payload(view: PortView) -> Option<Mbps> {
    view.rate().value().map(|rate| rate.payload())
}

fn node(look: Look, name: &str, details: impl IntoIterator<Item = Option<String>>) -> Markup {
    html! {
        div.node.(look.as_str()) data-key=(key(name)) {
            b { (Text(name)) }
            @if look != Look::Ok { em { (look.as_str()) } }
            @for detail in details.into_iter().flatten().filter(|detail| !detail.is_empty()) { span { (Text(&detail)) } }
        }
    }
}

struct Pipe {
    look: Look,
    above: String,
    below: String,
    carries: Option<Mbps>,
    could_carry: Option<Mbps>,
    bottleneck: bool,
}

impl Drawing<'_> {
    fn pipe(&self, pipe: Pipe) -> Markup {
        let thickness = |rate: Mbps| {
            format!("--thickness:{:.0}px", (THICKEST * rate.gbps() / self.fastest.gbps()).max(2.0))
        };
        html! {
            div.pipe.(pipe.look.as_str()).bottleneck[pipe.bottleneck] {
                span { (pipe.above) }
                div.bore {
                    @if let Some(rate) = pipe.could_carry.filter(|rate| Some(*rate) > pipe.carries) {
                        i.could style=(thickness(rate)) {}
                    }
                    @match pipe.carries {
                        Some(rate) => i.does style=(thickness(rate)) {},
                        None => i.broken {},
                    }
                }
                span { (pipe.below) @if pipe.bottleneck { mark { "bottleneck" } } }
            }
        }
    }

    fn card(&self, card: &Card) -> Markup {
        let slowest = card.path.get().and_then(|path| path.bottleneck().ok());
        let bus = slowest.map(|(_, mode)| mode.bandwidth());
        // With an unknown stretch on the path, nothing can be called its narrowest.
        let bus_limits = bus.is_some() && card.ports.iter().any(|view| payload(*view) > bus);
        let mut links: Vec<_> = card.path.get().into_iter().flat_map(|path| path.links()).collect();
        links.reverse();
        let is_slowest =
            |link: &Link| slowest.is_some_and(|(other, _)| other.lower.address == link.lower.address);
        let identity = card.device.adapter.get().map(|adapter| &adapter.identity);
        let nearest = card.path.get().and_then(|path| self.host.snapshot.nearest_gpus(path));
        let details = [
            labelled("Model", identity.and_then(|identity| identity.model.as_ref())),
            labelled("Firmware", identity.and_then(|identity| identity.firmware.get())),
            labelled("PCI", card.device.location.pci.as_ref()),
            nearest
                .as_ref()
                .map(|gpus| format!("Nearest GPU {}", words::some_of(&gpus.pci_addresses, GPUS_SHOWN))),
            nearest.as_ref().map(|gpus| format!("({})", gpus.distance.words())),
            labelled("Name", identity.and_then(|identity| identity.description.as_ref())),
            card.function_text(),
            card.device.adapter.reading.reason().map(str::to_owned),
        ];
        let marks = &self.host.marks;
        let any_degraded = links.iter().any(is_degraded);
        html! {
            div.path data-key=(key(&card.device.name)) {
                div.bus {
                    @for (depth, link) in links.iter().enumerate() {
                        @let name = match link.upper { None => "Host", Some(_) if depth == 0 => "Root port", Some(_) => "PCIe switch" };
                        @let numa = card.path.get().and_then(|path| path.numa_node).filter(|_| depth == 0);
                        (node(Look::Ok, name, [link.upper.map(|upper| upper.address.clone()), numa.map(|node| format!("NUMA {node}"))]))
                        @let blamed = if any_degraded { is_degraded(link) } else { is_slowest(link) || slowest.is_none() };
                        (self.link(link, if blamed { marks.look(card.address) } else { Look::Ok }, bus_limits && is_slowest(link)))
                    }
                    @if let Some(reason) = card.path.reason() { p.muted { (Text(reason)) } }
                }
                (node(marks.look(&card.device.name), &card.device.name, details))
                div.ports { @for view in &card.ports { (self.port(*view, bus)) } }
            }
        }
    }

    fn link(&self, link: &Link, look: Look, bottleneck: bool) -> Markup {
        let carries = link.current().value().map(|mode| mode.bandwidth());
        let could_carry = link.capability().map(|mode| mode.bandwidth());
        let below = match (carries, could_carry) {
            (Some(is), Some(could)) if could > is => format!("{:.0} of {:.0} Gb/s", is.gbps(), could.gbps()),
            (Some(is), _) => format!("{:.0} Gb/s", is.gbps()),
            (None, _) => String::new(),
        };
        let above = match link.current() {
            Reading::Present(mode) => mode.to_string(),
            Reading::Absent(_) => "not reported".into(),
            Reading::Failed(_) => "unreadable".into(),
        };
        self.pipe(Pipe { look, above, below, carries, could_carry, bottleneck })
    }

    fn port(&self, view: PortView, bus: Option<Mbps>) -> Markup {
        let host = self.host;
        let (subject, rate, carries) = (view.subject(), view.rate().value(), payload(view));
        let look = host.marks.look(&subject);
        let pipe = Pipe {
            look,
            above: rate
                .and_then(|rate| Some(format!("{}X {}", rate.lanes?, rate.generation?)))
                .unwrap_or_default(),
            below: match rate {
                Some(rate) => rate.total.to_string(),
                None if view.port.state.value().is_some_and(|state| !state.has_link()) => "no link".into(),
                None => "rate unknown".into(),
            },
            carries,
            could_carry: None,
            bottleneck: carries.is_some() && carries <= bus,
        };
        let details = [
            Some(inventory::port_state(view)),
            Some(inventory::port_kind(view).into()),
            inventory::lids(view)[0].map(|lid| format!("LID {lid}")),
        ];
        let mut interfaces = host.interfaces(view);
        interfaces.sort_by_key(|(name, _)| std::cmp::Reverse(host.marks.look(name)));
        let mounts = self.mounts.get(&subject).map_or(&[][..], Vec::as_slice);
        html! {
            div.port {
                (self.pipe(pipe))
                (node(look, &format!("Port {}", view.port.number), details))
                (branches(&interfaces, |(name, interface)| {
                    let mtu = interface.and_then(|interface| interface.mtu.value()).map(|mtu| format!("MTU {mtu}"));
                    let state = words::joined([Some(inventory::interface_state(*interface).into()), mtu], " · ");
                    node(host.marks.look(name), name, [Some(state), interface.map(inventory::interface_role), host.addresses(name)])
                }))
                (branches(mounts, |mount| {
                    node(host.marks.look(&mount.subject()), &mount.subject(), [Some(host.transport(mount))])
                }))
            }
        }
    }
}

fn labelled(label: &str, value: Option<&String>) -> Option<String> {
    value.filter(|value| !value.is_empty()).map(|value| format!("{label} {value}"))
}

fn is_degraded(link: &Link) -> bool {
    link.current().value().zip(link.capability()).is_some_and(|(is, could)| is.is_below(could))
}

fn branches<T>(items: &[T], draw: impl Fn(&T) -> Markup) -> Markup {
    html! {
        @if !items.is_empty() {
            ul.branches {
                @for item in items.iter().take(BRANCHES_SHOWN) { li { (draw(item)) } }
                @if items.len() > BRANCHES_SHOWN { li { span.muted { (items.len() - BRANCHES_SHOWN) " more" } } }
            }
        }
    }
}
