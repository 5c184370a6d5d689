//! Every relative link leads to a file, and every anchor to a heading.

use std::path::Path;

use fabricwatch_testkit::repository;

use crate::assert_none;
use crate::page::{Page, manual_and_runbooks};

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

fn resolves(page: &Page, link: &str) -> bool {
    let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
    let has_anchor = |page: &Page| page.headings.iter().any(|heading| anchor(heading) == wanted);
    if file.is_empty() {
        return has_anchor(page);
    }
    let path = Path::new(&page.path).parent().unwrap().join(file);
    repository().join(&path).exists()
        && (wanted.is_empty() || has_anchor(&Page::read(path.to_str().unwrap())))
}

fn mistakes(page: &Page) -> Vec<String> {
    let broken = page.links.iter().filter(|link| !link.text.contains("://") && !resolves(page, &link.text));
    broken.map(|link| page.mistake(link.offset, format!("{} leads nowhere", link.text))).collect()
}

#[test]
fn every_link_resolves() {
    assert_none(manual_and_runbooks().iter().flat_map(mistakes).collect());
}

#[test]
fn a_broken_link_is_noticed() {
    let source =
        "# The `a`, b\n[good](#the-a-b) [good](../LICENSE)\n[bad](gone.md)\n[bad](../README.md#gone)";
    assert_eq!(
        mistakes(&Page::parse("docs/page.md", source)),
        ["docs/page.md:3: gone.md leads nowhere", "docs/page.md:4: ../README.md#gone leads nowhere"]
    );
}
