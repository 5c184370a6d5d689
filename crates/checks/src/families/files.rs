//! The host's own files that could not be read or understood.

use fabricwatch_model::Source;
use fabricwatch_model::declared::Unreadable;
use fabricwatch_model::report::UnavailableSource;

use crate::subject::{Kind, Subject};
use crate::verdict::Verdict;
use crate::verdicts::Verdicts;

/// Reports files that are too large to read. They may ask for any number of `subjects`, so we cannot say that none is
/// missing.
pub fn report_too_large(out: &mut Verdicts, subjects: &str, files: &[Unreadable]) {
    if let Some(file) = files.iter().find(|file| file.too_large) {
        out.unknown(Subject::new(Kind::Group, subjects), &format!("{}: {}", file.path, file.reason))
            .fix("Shorten the file. docs/configuration.md has the limits.");
    }
}

/// If a fault's expectation came from one of the unreadable `files`, or from a file inside one, says why it cannot be
/// read.
pub fn lost_expectation(fault: &Verdict, files: &[Unreadable]) -> Option<String> {
    let Some(Source::File { path, .. }) = &fault.basis else { return None };
    let file = files.iter().find(|file| std::path::Path::new(path).starts_with(&file.path))?;
    Some(format!("{}: {}", file.path, file.reason))
}

pub fn unavailable(collector: &str, files: &[Unreadable]) -> Vec<UnavailableSource> {
    let describe = |file: &Unreadable| UnavailableSource {
        collector: collector.into(),
        target: file.path.clone(),
        failed: !file.denied,
        reason: file.reason.to_string(),
    };
    files.iter().map(describe).collect()
}
