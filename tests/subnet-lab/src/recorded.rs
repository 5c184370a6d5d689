//! Networks from what `ibnetdiscover` printed on real subnets.

use crate::Network;

impl Network {
    /// Reads the ports report (`ibnetdiscover -p`) or the topology file. The simulator assigns its own
    /// GUIDs, and has no NDR, which becomes HDR.
    pub fn recorded(text: &str) -> Self {
        let mut network = Self::default();
        let mut node = String::new();
        let id = |quoted: &str| Self::id(quoted.starts_with('H'), &quoted[2..]);
        let port = |text: &str| text.split(['[', ']']).nth(1).unwrap().parse().unwrap();
        for line in text.replace("xNDR", "xHDR").lines() {
            let words: Vec<_> = line.split_whitespace().collect();
            let quoted: Vec<_> = line.split('"').collect();
            match words[..] {
                [kind, _, port, guid, width, speed, "-", far_kind, _, far_port, far_guid, ..] => {
                    let (near, far) = (Self::id(kind == "CA", guid), Self::id(far_kind == "CA", far_guid));
                    let rate = format!("{width}{speed}");
                    network.cable((&near, port.parse().unwrap()), (&far, far_port.parse().unwrap()), &rate);
                    let names: Vec<_> = line.split('\'').collect();
                    network.describe(&near, names[1]).describe(&far, names[3]);
                }
                ["Switch" | "Ca", ..] => {
                    node = id(quoted[1]);
                    network.describe(&node, quoted[3]);
                }
                [first, .., rate] if first.starts_with('[') => {
                    network.cable((&node, port(first)), (&id(quoted[1]), port(quoted[2])), rate);
                }
                _ => {}
            }
        }
        network
    }
}
