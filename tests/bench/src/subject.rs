//! A running exporter, and what it has cost.

use std::time::{Duration, Instant};

use fabricwatch_testkit::{Daemon, get};

pub struct Subject {
    daemon: Daemon,
    /// Keeps its connection open, as Prometheus does.
    agent: ureq::Agent,
    latencies: Vec<Duration>,
    cpu_at_start: Duration,
    polls_at_start: f64,
    _state: Option<tempfile::TempDir>,
}

pub struct Figures {
    /// For one scrape and, where the subject polls, one poll.
    pub cpu: Duration,
    pub latency: Duration,
    pub peak_mib: f64,
    pub series: usize,
}

impl Subject {
    pub fn new(daemon: Daemon, state: Option<tempfile::TempDir>) -> Self {
        fabricwatch_testkit::wait_for("a first scrape", || {
            get(&daemon.url("/metrics")).filter(|(status, _)| *status == 200)
        });
        let agent = ureq::config::Config::builder().proxy(None).build().new_agent();
        Self {
            daemon,
            agent,
            latencies: Vec::new(),
            cpu_at_start: Duration::ZERO,
            polls_at_start: 0.0,
            _state: state,
        }
    }

    /// What came before was warming up.
    pub fn start(&mut self) {
        self.latencies.clear();
        (self.polls_at_start, self.cpu_at_start) = (self.polls(), self.cpu());
    }

    pub fn scrape(&mut self) {
        let start = Instant::now();
        let mut response =
            self.agent.get(self.daemon.url("/metrics")).header("Accept-Encoding", "gzip").call().unwrap();
        std::io::copy(&mut response.body_mut().as_reader(), &mut std::io::sink()).unwrap();
        self.latencies.push(start.elapsed());
        assert_eq!(response.headers()["content-encoding"], "gzip");
    }

    pub fn figures(mut self) -> Figures {
        let cpu = self.cpu() - self.cpu_at_start;
        let status = self.proc("status");
        let peak_kib: f64 =
            status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
        // If polls and scrapes did not keep in step, the smaller count is the one that cannot flatter.
        let (scrapes, polls) = (self.latencies.len() as f64, self.polls() - self.polls_at_start);
        let rounds = if polls > 0.0 { polls.min(scrapes) } else { scrapes };
        self.latencies.sort();
        Figures {
            cpu: cpu.div_f64(rounds),
            latency: self.latencies[self.latencies.len() / 2],
            peak_mib: peak_kib / 1024.0,
            series: self.daemon.get("/metrics").lines().filter(|line| !line.starts_with('#')).count(),
        }
    }

    pub fn text(&self) -> String {
        self.daemon.get("/metrics")
    }

    fn polls(&self) -> f64 {
        self.text()
            .lines()
            .find_map(|line| line.strip_prefix("fabric_polls_total "))
            .map_or(0.0, |count| count.parse().unwrap())
    }

    /// User and system time of all threads, past and present.
    fn cpu(&self) -> Duration {
        let stat = self.proc("stat");
        let ticks: u64 = stat
            .rsplit(") ")
            .next()
            .unwrap()
            .split(' ')
            .skip(11)
            .take(2)
            .map(|field| field.parse::<u64>().unwrap())
            .sum();
        Duration::from_secs_f64(ticks as f64 / rustix::param::clock_ticks_per_second() as f64)
    }

    fn proc(&self, file: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.daemon.process.id())).unwrap()
    }
}
