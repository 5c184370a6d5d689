//! The switches and their cables, below the verdict of `sweep --switches`.

use fabricwatch_model::subnet::names;
use fabricwatch_model::subnet::switch::SwitchPort;
use fabricwatch_model::transceiver::Quantity;
use fabricwatch_model::{Reading, Report, Status};

use super::table::Row;
use super::{Screen, Style};
use crate::switches::summary::{self, cell};
use crate::switches::{Switch, Switches};
use crate::words;

/// Without `--verbose`: the rows of the table, the reasons for what was not read, and the names for each reason.
const MOST_SHOWN: (usize, usize, usize) = (20, 8, 3);
/// Wider than any real row, so that a serial number is never wrapped and can be copied or searched for.
const TABLE_WIDTH: usize = 400;
const CABLE_HEADINGS: [&str; 11] = [
    "Switch",
    "Port",
    "Peer",
    "Cable",
    "Part",
    "Serial",
    "Heat",
    "Light",
    "Before FEC",
    "After FEC",
    "Last down",
];

pub fn switches(report: &Report, switches: &Reading<Switches>, style: Style, verbose: bool) -> String {
    let mut screen = Screen::new(style);
    let Some(switches) = switches.get() else {
        screen.gap();
        screen.hang("", &format!("The switches were not asked: {}", switches.reason().unwrap_or_default()));
        return screen.text;
    };
    let mut switches = switches.all();
    let (most_rows, most_reasons, most_names) =
        if verbose { (usize::MAX, usize::MAX, usize::MAX) } else { MOST_SHOWN };
    screen.heading(&format!("Switches: {}", summary::tally(&switches)));
    let rows = summary::rows(&switches, report);
    let unread = summary::unread(&switches, most_names);
    let more_rows = rows.len().saturating_sub(most_rows);
    screen.wide_table(summary::HEADINGS, rows.into_iter().take(most_rows));
    if more_rows > 0 {
        screen.hang("  ", &format!("and {more_rows} more, which --verbose lists"));
    }
    if !unread.is_empty() {
        screen.gap();
    }
    for line in unread.iter().take(most_reasons) {
        screen.hang("  ", line);
    }
    if unread.len() > most_reasons {
        screen.hang("  ", &format!("and {} more, which --verbose lists", unread.len() - most_reasons));
    }
    if verbose {
        switches.sort_by(|one, other| one.title.cmp(&other.title));
        let cables: Vec<_> = switches.iter().flat_map(cables).collect();
        if !cables.is_empty() {
            screen.heading("Cables, with their lowest receive power and their bit error ratios");
            screen.wide_table(CABLE_HEADINGS, cables);
        }
    }
    screen.text
}

impl Screen {
    fn wide_table<const N: usize>(&mut self, headings: [&str; N], rows: impl IntoIterator<Item = Row<N>>) {
        let width = std::mem::replace(&mut self.style.width, TABLE_WIDTH);
        self.table(headings, rows);
        self.style.width = width;
    }
}

fn cables(switch: &Switch) -> Vec<Row<{ CABLE_HEADINGS.len() }>> {
    let ports = switch.health.get().into_iter().flat_map(|health| &health.ports);
    let in_use = ports.filter(|port| !port.cable.is_absent() || !port.signal.is_absent());
    in_use.map(|port| (Status::Ok, cable(switch, port))).collect()
}

fn cable(switch: &Switch, port: &SwitchPort) -> [String; CABLE_HEADINGS.len()] {
    let or_dash = |text: Option<String>| text.unwrap_or("-".into());
    let ratio = |ratio: Option<f64>| {
        or_dash(ratio.map(|ratio| if ratio == 0.0 { "0".into() } else { format!("{ratio:.0e}") }))
    };
    let peer = switch.peer(port.number);
    [
        switch.title.clone(),
        port.label.clone(),
        peer.map_or("no link".into(), |at| {
            format!("{} port {}", names::plain(&at.node.name), at.port.number)
        }),
        cell(&port.cable, |cable| cable.kind.into()),
        cell(&port.cable, |cable| {
            words::joined([&cable.module.vendor, &cable.module.part].map(|text| Some(text.clone())), " ")
        }),
        cell(&port.cable, |cable| cable.module.serial.clone()),
        cell(&port.cable, |cable| {
            let heat = cable.module.measure(Quantity::Temperature).and_then(|heat| heat.values.first());
            or_dash(heat.map(|celsius| format!("{celsius:.0} °C")))
        }),
        cell(&port.cable, |cable| or_dash(cable.module.weakest_light().map(light))),
        cell(&port.signal, |signal| ratio(signal.raw_error_ratio)),
        cell(&port.signal, |signal| ratio(signal.effective_error_ratio)),
        words::joined(
            [port.last_down.get().cloned(), port.advice.get().map(|advice| format!("now: {advice}"))],
            "; ",
        ),
    ]
}

fn light(watts: f64) -> String {
    if watts > 0.0 { format!("{:.1} dBm", 10.0 * (watts * 1e3).log10()) } else { "dark".into() }
}
