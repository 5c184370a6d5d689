//! The text of a scrape. A row's series seldom change, so their names are encoded once, and the next scrape is
//! this one with other values.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::io::Write;
use std::ops::Range;

use bytes::Bytes;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};
use prometheus::{Encoder, TextEncoder};

use crate::table::{Kind, Row};

/// Ends a label's value. UTF-8 has no such byte.
const END: u8 = 0xff;

#[derive(Default)]
pub struct Scrape {
    text: Vec<u8>,
    last: Bytes,
    /// By metric name.
    written: HashMap<&'static str, Written>,
    /// The samples of the row in hand.
    labels: Vec<u8>,
    values: Vec<f64>,
}

struct Written {
    /// A keyed hash of the label values.
    series: u64,
    values: Vec<f64>,
    /// Its place in the text that it was last written to.
    place: Range<usize>,
    /// That text is the one in hand.
    current: bool,
}

impl Scrape {
    pub fn add(&mut self, subject: &[&str], further: &[&str], value: f64) {
        for label in subject.iter().chain(further) {
            self.labels.extend_from_slice(label.as_bytes());
            self.labels.push(END);
        }
        self.values.push(value);
    }

    /// Writes the samples added since the last call. `row` has all of their labels.
    pub fn end_row(&mut self, name: &'static str, row: &dyn Fn() -> Row) {
        if self.values.is_empty() {
            return;
        }
        let (series, start) = (self.written.hasher().hash_one(&self.labels), self.text.len());
        match self.written.get_mut(name).filter(|before| before.series == series && !before.current) {
            Some(before) => {
                revalue(&self.last[before.place.clone()], &before.values, &self.values, &mut self.text);
                before.values.clone_from(&self.values);
                (before.place, before.current) = (start..self.text.len(), true);
            }
            None => {
                encode(&row(), &self.labels, &self.values, &mut self.text);
                let (values, place) = (self.values.clone(), start..self.text.len());
                self.written.insert(name, Written { series, values, place, current: true });
            }
        }
        self.labels.clear();
        self.values.clear();
    }

    pub fn begin(&mut self) {
        self.text.reserve(self.last.len() + self.last.len() / 64);
    }

    pub fn finish(&mut self) -> Bytes {
        self.written.retain(|_, row| std::mem::take(&mut row.current));
        self.last = std::mem::take(&mut self.text).into();
        self.last.clone()
    }
}

fn revalue(row: &[u8], before: &[f64], values: &[f64], out: &mut Vec<u8>) {
    if before == values {
        return out.extend_from_slice(row);
    }
    // The first two lines are HELP and TYPE.
    let ends = memchr::memchr_iter(b'\n', row).skip(2);
    let mut copied = 0;
    for (end, (_, value)) in ends.zip(before.iter().zip(values)).filter(|(_, (before, now))| before != now) {
        let space = memchr::memrchr(b' ', &row[..end]).expect("a sample has a value");
        out.extend_from_slice(&row[copied..space]);
        write!(out, " {value}").expect("writing to memory cannot fail");
        copied = end;
    }
    out.extend_from_slice(&row[copied..]);
}

fn encode(row: &Row, labels: &[u8], values: &[f64], out: &mut Vec<u8>) {
    let mut labels = labels.split(|byte| *byte == END);
    let metrics = values.iter().map(|value| {
        let pairs = row.labels.iter().zip(&mut labels).map(|(name, value)| {
            let mut pair = LabelPair::default();
            pair.set_name((*name).to_owned());
            pair.set_value(String::from_utf8_lossy(value).into_owned());
            pair
        });
        let mut metric = Metric::from_label(pairs.collect());
        if row.kind == Kind::Counter {
            let mut counter = Counter::default();
            counter.set_value(*value);
            metric.set_counter(counter);
        } else {
            let mut gauge = Gauge::default();
            gauge.set_value(*value);
            metric.set_gauge(gauge);
        }
        metric
    });
    let mut family = MetricFamily::default();
    family.set_name(row.name.to_owned());
    family.set_help(row.help.to_owned());
    family.set_field_type(if row.kind == Kind::Counter { MetricType::COUNTER } else { MetricType::GAUGE });
    family.set_metric(metrics.collect());
    TextEncoder.encode(&[family], out).expect("a named family with samples encodes into memory");
}
