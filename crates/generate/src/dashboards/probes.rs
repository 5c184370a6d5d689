//! The mesh, as a row of the host's dashboard and of the fleet's.

use super::panel::{Panel, words};
use super::rate;

const PAIR: &str = "{{device}}/{{port}} to {{peer}}";
const OFF: &str = "none, or the probe mesh is off";

pub fn of_host() -> Vec<Panel> {
    let quantile = |quantile| {
        format!(
            "histogram_quantile({quantile}, rate(fabric_probe_rtt_seconds_bucket{{$here}}[$__rate_interval]))"
        )
    };
    let loss = format!(
        "{} / ignoring (direction) group_left () {}
         and increase(fabric_probe_lost_total{{$here}}[$__range] @ end()) > 0",
        rate("probe_lost", ""),
        rate("probe_sent", "")
    );
    let panels = [
        Panel::timeline(
            "Peers",
            "Whether each peer's daemon or kernel answers over RDMA.",
            words(&[("no answer", "red"), ("answers", "green")]),
        )
        .query("fabric_probe_up{$here}", PAIR),
        Panel::graph(
            "Echoes lost",
            "\"out\" was lost on the way to the peer, and \"back\" on the return. Peers with no loss are not shown.",
            "percentunit",
        )
        .query(&loss, &format!("{PAIR}, {{{{direction}}}}")),
        Panel::graph("Fastest round trip", "This rises when the network path is slow, but not when a host is merely busy.", "s")
            .query("fabric_probe_rtt_min_seconds{$here}", PAIR),
        Panel::graph("Round trips", "Round-trip times from each port to all its peers. A high 99th percentile usually means a busy host.", "s")
            .query(&quantile("0.5"), "{{device}}/{{port}} median")
            .query(&quantile("0.99"), "{{device}}/{{port}} 99th percentile"),
    ];
    [Panel::row("Probes")].into_iter().chain(panels.map(|panel| panel.set("noValue", OFF))).collect()
}

pub fn of_fleet() -> Vec<Panel> {
    let by_pair = |name| {
        format!("sum by (instance, device, port, peer) (increase(fabric_probe_{name}_total{{$here}}[5m]))")
    };
    let unanswered = "peer:fabric_probe_unanswered:count{$here}";
    vec![
        Panel::row("Probes"),
        Panel::table("Peers that do not answer", "If most ports that probe a peer get no answer, look at that peer. If only one gets no answer, look at the path between the two.")
            .size(12, 8)
            .labels(&[("peer", "Peer"), ("peer_address", "Address")])
            .value("No answer to", "none", &format!("sum by (peer, peer_address) ({unanswered})"))
            .value(
                "Probed by",
                "none",
                &format!("sum by (peer, peer_address) (peer:fabric_probe_witnesses:count{{$here}} and {unanswered})"),
            )
            .largest_first("No answer to")
            .set("noValue", OFF),
        Panel::table("Paths that lose echoes", "The 20 paths with the most loss in the last five minutes. If one host appears in many rows, start with that host.")
            .size(12, 8)
            .labels(&[("instance", "Host"), ("device", "Device"), ("port", "Port"), ("peer", "Peer")])
            .value("Lost", "percentunit", &format!("topk(20, ({} > 0) / {})", by_pair("lost"), by_pair("sent")))
            .largest_first("Lost")
            .hosts_link_to("host")
            .set("noValue", OFF),
    ]
}
