//! What a mistyped name or pattern was probably meant to be.

use super::pattern::WILDCARDS;

const MAX_SLIPS: usize = 2;
/// Comparing takes the square of the length.
const MAX_LENGTH: usize = 200;

/// The one of `names` that is closest to `written`. A pattern keeps its wildcards: `mxl5_*` gives `mlx5_*`.
pub fn closest<'a>(written: &str, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let written = written.trim_start_matches('^').trim_end_matches('$').replace("_.*", "_*");
    let (stem, tail) = written.split_at(written.find(WILDCARDS).unwrap_or(written.len()));
    if stem.len() > MAX_LENGTH {
        return None;
    }
    let stem = stem.to_lowercase();
    let pattern = |start: &str| format!("{start}{tail}");
    let mut best = None;
    for name in names {
        let lengths = stem.len().saturating_sub(MAX_SLIPS)..=stem.len() + MAX_SLIPS;
        let starts = lengths.filter_map(|length| name.get(..length));
        for start in starts.filter(|start| *start == name || !tail.is_empty()) {
            let Some(slips) = slips(&stem, &start.to_lowercase()) else { continue };
            let rank = (slips, std::cmp::Reverse(start.len()), start);
            let fits = || glob::Pattern::new(&pattern(start)).is_ok_and(|pattern| pattern.matches(name));
            if best.is_none_or(|best| rank < best) && fits() {
                best = Some(rank);
            }
        }
    }
    best.map(|(_, _, start)| pattern(start))
}

/// The number of typos between two names. None if there are too many, or if only a number differs: `mlx5_7` is no typo
/// for `mlx5_0`.
fn slips(written: &str, name: &str) -> Option<usize> {
    let letters = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "").replace(':', "/");
    let slips = strsim::osa_distance(written, name);
    let is_near = slips <= MAX_SLIPS.min(written.len() / 3);
    (slips == 0 || is_near && letters(written) != letters(name)).then_some(slips)
}
