//! One test's result, for people and as JSON.

use std::net::IpAddr;

use fabricwatch_model::ping::Ping;
use fabricwatch_model::{Status, text};
use fabricwatch_probe::bandwidth::{Ceiling, Ceilings, Error, Limit, Measurement, Operation, Refusal};
use fabricwatch_probe::connection::Failure;
use serde::Serialize;

#[derive(Serialize)]
pub struct Outcome {
    pub status: Status,
    /// None if no port has a way to the host.
    port: Option<String>,
    source: Option<IpAddr>,
    /// None for a loopback.
    host: Option<String>,
    address: Option<IpAddr>,
    operation: &'static str,
    bits_per_second: Option<f64>,
    message_bytes: Option<usize>,
    limit: Option<Limit>,
    ceilings: Vec<Ceiling>,
    summary: String,
    remedy: String,
}

pub fn rate(bits_per_second: f64) -> String {
    fabricwatch_ui::bit_rate(Some(bits_per_second / 8.0))
}

impl Outcome {
    pub fn new(port: Option<String>, operation: Operation) -> Self {
        Self {
            status: Status::Unknown,
            port,
            source: None,
            host: None,
            address: None,
            operation: if operation == Operation::Read { "read" } else { "write" },
            bits_per_second: None,
            message_bytes: None,
            limit: None,
            ceilings: Vec::new(),
            summary: String::new(),
            remedy: String::new(),
        }
    }

    /// With what went wrong in finding the way, if anything did.
    pub fn to_host(way: &Ping, operation: Operation) -> Self {
        Self {
            status: way.status,
            source: way.from.as_ref().map(|from| from.address),
            host: Some(way.host.clone()),
            address: way.address,
            summary: format!("Not measured: {}", way.summary),
            remedy: way.remedy.clone().unwrap_or_default(),
            ..Self::new(way.from.as_ref().map(|from| format!("{}/{}", from.device, from.port)), operation)
        }
    }

    pub fn ended(mut self, result: Result<(Measurement, Ceilings), Error>) -> Self {
        match result {
            Ok((measured, ceilings)) => {
                let judged = ceilings.judge(&measured, self.host.is_none());
                (self.status, self.summary, self.remedy) = (judged.status, judged.summary, judged.remedy);
                self.bits_per_second = Some(measured.bits_per_second.round());
                self.message_bytes = Some(measured.message_bytes);
                self.limit = judged.limit.map(|ceiling| ceiling.limit);
                self.ceilings = ceilings.all;
            }
            Err(error) => {
                (self.status, self.remedy) = self.advice(&error);
                self.summary = format!("Not measured: {error}");
            }
        }
        self
    }

    /// Only a path that carries nothing is critical. If the server refuses the test, the path may well be fine.
    fn advice(&self, error: &Error) -> (Status, String) {
        let own = self.source.map_or("this host".into(), |source| source.to_string());
        let unknown = |remedy: &str| (Status::Unknown, remedy.to_owned());
        match (error, self.address) {
            (Error::Connection(Failure::Local(_)), _) => unknown(""),
            (_, None) => (
                Status::Critical,
                "The port cannot reach itself. Run `fabricwatch check`, and read the kernel's log.".into(),
            ),
            (Error::Connection(Failure::NobodyListens), _) => unknown(&format!(
                "The path works. Run the daemon there, with `allow_bandwidth = true` and {own} among the `peers` under [probe]."
            )),
            (Error::Connection(_), Some(peer)) => {
                (Status::Critical, format!("`fabricwatch ping {peer}` tests the path, and says what to try."))
            }
            (Error::Refused(Refusal::NotListed), _) => {
                unknown(&format!("Add {own} to the `peers` under [probe] there."))
            }
            (Error::Refused(Refusal::Busy), _) => unknown("It serves one test at a time. Try again in 10 s."),
            (Error::Refused(Refusal::TooMany), _) => {
                unknown("It serves 30 tests in ten minutes. Try again later.")
            }
            (Error::Refused(Refusal::NoResources), _) => unknown(
                "It could not open its device or lock memory. Its daemon needs a build with verbs, access to \
                 /dev/infiniband/uverbs*, and room under LimitMEMLOCK.",
            ),
            (Error::Refused(Refusal::NotUnderstood) | Error::Stranger, _) => unknown(
                "Use the same version of fabricwatch, and the same `port` under [probe], at both ends.",
            ),
            (Error::Stalled | Error::Broken(_), Some(peer)) => (
                Status::Critical,
                format!(
                    "If it happens again, a switch probably takes smaller packets than the hosts send, or drops this \
                     traffic class. `fabricwatch ping {peer} --size 1024` tries a larger packet."
                ),
            ),
        }
    }

    /// `mlx5_0/1 write to node2`.
    pub fn title(&self) -> String {
        let test = match &self.host {
            None => format!("loopback {}", self.operation),
            Some(host) if self.operation == "read" => format!("read from {host}"),
            Some(host) => format!("write to {host}"),
        };
        self.port.as_ref().map_or(test.clone(), |port| format!("{port} {test}"))
    }

    pub fn text(&self, width: usize) -> String {
        let measured =
            self.bits_per_second.map(|measured| format!(": {}", rate(measured))).unwrap_or_default();
        let mut lines = vec![format!("{}: {}{measured}", self.status.as_str().to_uppercase(), self.title())];
        let ceilings = self.ceilings.iter().map(|ceiling| {
            format!("Should carry {}: {}", rate(ceiling.bits_per_second), ceiling.description)
        });
        let remedy = (!self.remedy.is_empty()).then(|| format!("Fix: {}", self.remedy));
        let options = textwrap::Options::new(width.max(40))
            .initial_indent("  ")
            .subsequent_indent("    ")
            .break_words(false);
        for detail in [format!("{}.", self.summary)].into_iter().chain(ceilings).chain(remedy) {
            lines.extend(textwrap::wrap(&text::printable(&detail), &options).into_iter().map(String::from));
        }
        lines.iter().map(|line| text::printable(line).into_owned() + "\n").collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use fabricwatch_collect::{Collector, Options};
    use fabricwatch_model::rate::Mbps;
    use fabricwatch_simhost::{Adapter, Host, link};

    use super::*;

    /// Of a port of 200 Gb/s whose card has this PCIe link.
    fn judged(pcie: (f64, u8), peer: Option<u32>, gigabits: f64, room_bytes: usize) -> Outcome {
        let mut adapter = Adapter::infiniband(0);
        adapter.pcie[0].current = link(pcie.0, pcie.1);
        let host = fabricwatch_collect::Host::tree(Host::new([adapter]).tree());
        let snapshot = Collector::new(Arc::new(host), Options::default()).poll(Duration::ZERO, 0);
        let view = snapshot.ports().next().unwrap();
        let ceilings = Ceilings::of(&snapshot, view, Some(4096), peer.map(Mbps));
        let measured = Measurement { bits_per_second: gigabits * 1e9, message_bytes: room_bytes, room_bytes };
        let outcome = Outcome {
            host: peer.map(|_| "node2".into()),
            ..Outcome::new(Some(view.subject()), Operation::Write)
        };
        outcome.ended(Ok((measured, ceilings)))
    }

    #[test]
    fn the_limit_is_named_and_only_a_shortfall_is_a_fault() {
        let (wide, narrow, room) = ((16.0, 16), (16.0, 8), 1 << 20);
        for (outcome, status, limit, words) in [
            (judged(wide, None, 196.0, room), Status::Ok, Limit::Link, "98 % of what that should carry"),
            (
                judged(narrow, None, 104.0, room),
                Status::Warning,
                Limit::Pcie,
                "16 GT/s x8 at 0000:11:00.0, which limits the port to 52 %",
            ),
            (judged(wide, None, 120.0, room), Status::Warning, Limit::Link, "The cause is in this host"),
            (
                judged(wide, Some(100_000), 97.0, room),
                Status::Ok,
                Limit::PeerLink,
                "the far end's link, 100 Gb/s",
            ),
            (judged(narrow, Some(100_000), 97.0, room), Status::Ok, Limit::PeerLink, "97 %"),
            (judged(wide, Some(200_000), 50.0, room), Status::Warning, Limit::Link, "at both ends"),
            (judged(wide, None, 50.0, 16384), Status::Unknown, Limit::Link, "only 16384 bytes"),
        ] {
            let text = outcome.text(1000);
            assert_eq!((outcome.status, outcome.limit), (status, Some(limit)), "{text}");
            assert!(text.contains(words), "{text}");
        }
    }
}
