//! The files that are made from code.

use fabricwatch_monitoring::{alerts, dashboards};
use fabricwatch_testkit::assert_generated;

#[test]
fn the_alerts_are_generated() {
    assert_generated("deploy/prometheus/rules/checks.yml", &alerts::rules());
    assert_generated("deploy/prometheus/tests/checks.yml", &alerts::cases());
}

#[test]
fn the_dashboards_are_generated() {
    let all = dashboards::all();
    for (name, dashboard) in &all {
        assert_generated(&format!("dashboards/{name}.json"), &format!("{dashboard:#}\n"));
    }
    assert_eq!(crate::servers::files("dashboards", "json").len(), all.len());
}
