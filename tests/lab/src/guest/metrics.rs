//! Looks up samples in a scrape.

pub struct Metrics {
    pub text: String,
}

impl Metrics {
    /// The one sample of `name` that has all these labels.
    #[track_caller]
    pub fn value(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        match self.values(name, labels)[..] {
            [value] => value,
            ref found => panic!("{} samples of {name} {labels:?} in:\n{}", found.len(), self.text),
        }
    }

    /// Every sample of `name` that has all these labels. Label values are compared as they are written.
    pub fn values(&self, name: &str, labels: &[(&str, &str)]) -> Vec<f64> {
        let sample = |line: &str| {
            let (series, value) = line.rsplit_once(' ')?;
            let (family, present) = series.split_once('{').unwrap_or((series, ""));
            let present = format!(",{present}");
            let has = |(label, text): &(&str, &str)| present.contains(&format!(",{label}=\"{text}\""));
            (family == name && labels.iter().all(has)).then(|| value.parse().expect("a sample is a number"))
        };
        self.text.lines().filter_map(sample).collect()
    }
}
