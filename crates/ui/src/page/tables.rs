//! The traffic of ports and mounts.

use fabricwatch_model::derived::Derived;
use maud::{Markup, html};

use super::{Text, badge, key};
use crate::flow::{Flows, PortFlow};
use crate::inventory::{self, Inventory};
use crate::verdict::Look;
use crate::words;

const MOUNTS_SHOWN: usize = 25;
const MOUNT_FACTS: [&str; 3] = ["Export", "Version", "Transport"];
const MOUNT_RATES: [&str; 4] = ["Read", "Write", "Operations/s", "Round trip"];

/// Without `flows`, as in a capture, no rate is shown. On a narrow screen a cell's `data-label` stands in for its heading.
pub fn traffic(host: &Inventory, flows: Option<&Flows>) -> Markup {
    let unmeasured = Flows(&Derived::default());
    let (has_rates, flows) = (flows.is_some(), flows.unwrap_or(&unmeasured));
    let mounts = host.mounts(|mount| flows.mount(mount).bytes());
    let server = host.snapshot.nfsd.get().and_then(inventory::server);
    html! {
        @if !has_rates {
            section #traffic { h2 { "Traffic" small { "A recording shows a single moment, so it has no traffic rates." } } }
        } @else if host.ports().next().is_some() {
            section #traffic {
                h2 { "Traffic" small { "Between the last two polls." } }
                div.panel.scroll { table {
                    thead {
                        tr {
                            th { "Port" }
                            @for way in ["Out", "In"] {
                                th.load { (way) }
                                th.number { i.key.rdma {} "RDMA" }
                                th.number { i.key.kernel {} "Kernel stack" }
                            }
                            th { "New errors" }
                        }
                    }
                    @for view in host.ports() {
                        @let flow = flows.port(view);
                        tr data-key=(key(view.subject())) {
                            (subject(host, &view.subject()))
                            @for way in [0, 1] { (direction(&flow, way)) }
                            td.errors.wide data-label="New errors" { (Text(&flow.error_text())) }
                        }
                    }
                } }
            }
        }
        @if !mounts.is_empty() || server.is_some() {
            section #nfs {
                h2 { "NFS" @if let Some(server) = &server { small { "This host's server " (Text(server)) "." } } }
                @if !mounts.is_empty() {
                    div.panel.scroll { table {
                        thead {
                            tr {
                                th { "Mount" }
                                @for heading in MOUNT_FACTS { th { (heading) } }
                                @if has_rates { @for heading in MOUNT_RATES { th.number { (heading) } } }
                            }
                        }
                        @for mount in mounts.iter().take(MOUNTS_SHOWN) {
                            tr data-key=(key(mount.subject())) {
                                (subject(host, &mount.subject()))
                                @for (label, cell) in MOUNT_FACTS.iter().zip([&mount.export, &mount.version, &host.transport(mount)]) {
                                    td data-label=(label) { (Text(cell)) }
                                }
                                @if has_rates {
                                    @for (label, cell) in MOUNT_RATES.iter().zip(flows.mount(mount).columns()) {
                                        td.number data-label=(label) { (cell) }
                                    }
                                }
                            }
                        }
                    } }
                }
                @if mounts.len() > MOUNTS_SHOWN {
                    p.muted { "And " (mounts.len() - MOUNTS_SHOWN) " more, which " code { "fabricwatch status" } " lists." }
                }
            }
        }
    }
}

fn subject(host: &Inventory, subject: &str) -> Markup {
    let look = host.marks.look(subject);
    html! { th scope="row" { (Text(subject)) @if look != Look::Ok { " " (badge(look)) } } }
}

fn direction(flow: &PortFlow, way: usize) -> Markup {
    let parts = [("rdma", flow.rdma[way]), ("kernel", flow.kernel[way])];
    html! {
        td.load data-label=(["Out", "In"][way]) {
            @if let Some(load) = flow.load(way) {
                div {
                    div.bar {
                        @for (kind, rate) in parts { i.(kind) style=(format!("width:{:.1}%", flow.share(rate).unwrap_or(0.0))) {} }
                    }
                    span { (format!("{load:.0}%")) }
                }
            }
        }
        @for ((_, rate), label) in parts.into_iter().zip(["RDMA", "Kernel stack"]) {
            td.number data-label=(label) { (words::bit_rate(rate)) }
        }
    }
}
