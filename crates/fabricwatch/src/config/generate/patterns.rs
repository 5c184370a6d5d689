//! Folds names into few patterns, each of which matches no other name of the host.

use std::collections::{BTreeMap, BTreeSet};

use fabricwatch_checks::policy::Glob;

/// Proposes a pattern for a name and others like it.
pub type Shape = fn(&str) -> Option<String>;

/// A pattern, and how many names it stands for.
pub type Folded = (String, usize);

/// Patterns for the `chosen` names among `all`. Earlier `shapes` are tried first. What none of them fits is joined
/// by its last digit, as in `mlx5_[0-3]`, or stays a name.
pub fn fold(chosen: &BTreeSet<&str>, all: &BTreeSet<&str>, shapes: &[Shape]) -> Vec<Folded> {
    let mut left = chosen.clone();
    let mut folded = Vec::new();
    for shape in shapes {
        for pattern in BTreeSet::from_iter(left.iter().filter_map(|name| shape(name))) {
            let Ok(glob) = Glob::try_from(pattern.clone()) else { continue };
            let matched = Vec::from_iter(all.iter().filter(|name| glob.matches(name)));
            if matched.len() > 1 && matched.iter().all(|name| left.contains(*name)) {
                matched.iter().for_each(|name| _ = left.remove(*name));
                folded.push((pattern, matched.len()));
            }
        }
    }
    let mut by_stem: BTreeMap<&str, Vec<char>> = BTreeMap::new();
    for name in left {
        // What follows a dot is a partition. Name each one separately, so that its absence is reported.
        match name.strip_suffix(|last: char| last.is_ascii_digit()).filter(|stem| !stem.contains('.')) {
            Some(stem) => by_stem.entry(stem).or_default().extend(name.chars().last()),
            None => folded.extend(literal(name).zip(Some(1))),
        }
    }
    for (stem, digits) in by_stem {
        let Some(name) = literal(&format!("{stem}{}", digits[0])) else { continue };
        let (first, last) = (digits[0], digits[digits.len() - 1]);
        let ending = match digits.len() {
            1 => first.to_string(),
            3.. if (first..=last).count() == digits.len() => format!("[{first}-{last}]"),
            _ => format!("[{}]", String::from_iter(&digits)),
        };
        folded.push((format!("{}{ending}", &name[..name.len() - 1]), digits.len()));
    }
    folded.sort();
    folded
}

/// `mlx5_*` for `mlx5_0`, and `ibp*` for `ibp24s0`.
pub fn same_beginning(name: &str) -> Option<String> {
    let end = name.find('_').map(|at| at + 1).or_else(|| name.find(|c: char| c.is_ascii_digit()))?;
    Some(literal(&name[..end])? + "*")
}

/// `ibp*s0` for `ibp24s0`: the same place on any PCI bus. Virtual functions have other endings.
pub fn any_bus(name: &str) -> Option<String> {
    let (beginning, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    let ending = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    (ending.starts_with('s') && !ending.contains('.')).then_some(())?;
    Some(format!("{}*{}", literal(beginning)?, literal(ending)?))
}

/// A pattern for this very text. None if the configuration cannot say it.
pub fn literal(text: &str) -> Option<String> {
    let escaped = |(at, c): (usize, char)| {
        // White space around a pattern is dropped when it is read.
        let is_at_edge = at == 0 || at + c.len_utf8() == text.len();
        if "*?[".contains(c) || c.is_whitespace() && is_at_edge { format!("[{c}]") } else { c.to_string() }
    };
    let pattern = String::from_iter(text.char_indices().map(escaped));
    Glob::try_from(pattern.clone()).is_ok_and(|glob| glob.matches(text)).then_some(pattern)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_the_chosen_names_and_no_other() {
        for (chosen, others, patterns) in [
            ("mlx5_0 mlx5_1 mlx5_10", "mlx4_0", "mlx5_*"),
            ("mlx5_0 mlx5_1 mlx5_2 mlx5_10", "mlx5_3", "mlx5_10 mlx5_[0-2]"),
            ("mlx5_0 mlx5_2 mlx5_4", "mlx5_1", "mlx5_[024]"),
            ("ibp24s0 ibp154s0", "ibp41s0f1", "ibp*s0"),
            ("ib0.8001 ib0.8002", "ib0", "ib0.8001 ib0.8002"),
            ("a*b [x]1 [x]2", "axb [x]3", "[[]x][12] a[*]b"),
        ] {
            let all = chosen.split(' ').chain(others.split(' ')).collect();
            let folded = fold(&chosen.split(' ').collect(), &all, &[same_beginning, any_bus]);
            assert_eq!(Vec::from_iter(folded.iter().map(|(pattern, _)| &**pattern)).join(" "), patterns);
            assert_eq!(folded.iter().map(|(_, count)| count).sum::<usize>(), chosen.split(' ').count());
        }
    }
}
