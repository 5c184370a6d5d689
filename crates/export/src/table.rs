//! A table is a list of subjects (ports, mounts) and rows, each of which makes one metric from them.
//! The same rows write a scrape and describe themselves for the manual.

use std::collections::HashSet;
use std::hash::Hash;

use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};
use prometheus::{Encoder, TextEncoder};

use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Counter,
    Gauge,
}

/// A table as the manual shows it.
#[derive(Clone, Debug)]
pub struct Section {
    pub title: &'static str,
    /// The labels that name a subject, which every row has.
    pub labels: Vec<&'static str>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub name: &'static str,
    pub kind: Kind,
    /// The labels that the row adds to its section's.
    pub labels: Vec<&'static str>,
    pub help: &'static str,
}

#[derive(Default)]
pub struct Writer {
    text: Vec<u8>,
    /// The last row. The next one mostly has the same labels, and so reuses their strings.
    family: MetricFamily,
    sections: Option<Vec<Section>>,
}

impl Writer {
    pub fn describing() -> Self {
        Self { sections: Some(Vec::new()), ..Self::default() }
    }

    pub fn into_text(self) -> Vec<u8> {
        self.text
    }

    pub fn into_sections(self) -> Vec<Section> {
        self.sections.unwrap_or_default()
    }

    /// Starts a table. Of subjects whose `values` for `labels` are the same, only the first is kept.
    ///
    /// Start it and add its rows even when there are no subjects: the manual is made from an empty host.
    pub fn table<S, const N: usize, L: AsRef<str> + Eq + Hash>(
        &mut self,
        title: &'static str,
        labels: [&'static str; N],
        subjects: impl IntoIterator<Item = S>,
        values: impl Fn(&S) -> [L; N],
    ) -> Table<'_, S, N, L> {
        if let Some(sections) = &mut self.sections {
            sections.push(Section { title, labels: labels.to_vec(), rows: Vec::new() });
        }
        let mut subjects: Vec<_> = subjects.into_iter().map(|subject| (values(&subject), subject)).collect();
        let mut seen = HashSet::with_capacity(subjects.len());
        let mut first =
            subjects.iter().map(|(values, _)| seen.insert(values)).collect::<Vec<_>>().into_iter();
        subjects.retain(|_| first.next() == Some(true));
        Table { writer: self, labels, subjects }
    }

    /// A table of what a host has at most one of.
    pub fn single<S>(&mut self, title: &'static str, subject: Option<S>) -> Table<'_, S, 0> {
        self.table(title, [], subject, |_| [])
    }
}

pub struct Table<'w, S, const N: usize, L = String> {
    writer: &'w mut Writer,
    labels: [&'static str; N],
    subjects: Vec<([L; N], S)>,
}

impl<S, const N: usize, L: AsRef<str>> Table<'_, S, N, L> {
    /// One sample for each subject that has a value. A name that ends in `_total` makes a counter.
    pub fn row<V: Value>(&mut self, name: &'static str, help: &'static str, value: impl Fn(&S) -> V) {
        self.rows(name, [], help, |subject, out| out.add([], value(subject)));
    }

    /// A constant 1 for each subject that has values for the further `labels`.
    pub fn info<const M: usize>(
        &mut self,
        name: &'static str,
        labels: [&'static str; M],
        help: &'static str,
        values: impl Fn(&S) -> Option<[String; M]>,
    ) {
        self.rows(name, labels, help, |subject, out| {
            if let Some(values) = values(subject) {
                out.add(values.each_ref().map(String::as_str), true);
            }
        });
    }

    /// Any number of samples for each subject. Their values for the further `labels` must differ.
    pub fn rows<const M: usize>(
        &mut self,
        name: &'static str,
        labels: [&'static str; M],
        help: &'static str,
        samples: impl Fn(&S, &mut Samples<'_, M>),
    ) {
        let Writer { text, family, sections } = &mut *self.writer;
        let kind = if name.ends_with("_total") { Kind::Counter } else { Kind::Gauge };
        if let Some(section) = sections.as_mut().and_then(|sections| sections.last_mut()) {
            section.rows.push(Row { name, kind, labels: labels.to_vec(), help });
        }

        let (metrics, mut used) = (family.mut_metric(), 0);
        for (values, subject) in &self.subjects {
            let values = &values.each_ref().map(L::as_ref);
            let mut out =
                Samples { metrics, used, kind, common: &self.labels, subject: values, further: labels };
            samples(subject, &mut out);
            used = out.used;
        }
        if used == 0 {
            return;
        }

        let mut spare = metrics.split_off(used);
        family.set_name(name.to_owned());
        family.set_help(help.to_owned());
        family.set_field_type(if kind == Kind::Counter { MetricType::COUNTER } else { MetricType::GAUGE });
        let families = std::slice::from_ref(family);
        TextEncoder.encode(families, text).expect("a named family with samples encodes into memory");
        family.mut_metric().append(&mut spare);
    }
}

/// Takes the samples of one row.
pub struct Samples<'a, const M: usize> {
    metrics: &'a mut Vec<Metric>,
    used: usize,
    kind: Kind,
    common: &'a [&'static str],
    subject: &'a [&'a str],
    further: [&'static str; M],
}

impl<const M: usize> Samples<'_, M> {
    pub fn add(&mut self, labels: [&str; M], value: impl Value) {
        let Some(value) = value.sample() else { return };
        if self.used == self.metrics.len() {
            self.metrics.push(Metric::default());
        }
        let metric = &mut self.metrics[self.used];
        self.used += 1;

        let mut pairs = metric.take_label();
        pairs.resize_with(self.common.len() + M, LabelPair::default);
        let names = self.common.iter().chain(&self.further);
        let values = self.subject.iter().copied().chain(labels);
        for (pair, (name, value)) in pairs.iter_mut().zip(names.zip(values)) {
            if pair.name() != *name {
                pair.set_name((*name).to_owned());
            }
            if pair.value() != value {
                pair.set_value(value.to_owned());
            }
        }
        metric.set_label(pairs);

        if self.kind == Kind::Counter {
            let mut counter = Counter::default();
            counter.set_value(value);
            metric.set_counter(counter);
        } else {
            let mut gauge = Gauge::default();
            gauge.set_value(value);
            metric.set_gauge(gauge);
        }
    }
}
