use std::time::Duration;

use fabricwatch_browser_tests::Browser;
use fabricwatch_simhost::{Adapter, Host, Mount, demo_host, link};
use fabricwatch_testkit::{Daemon, fabricwatch, wait_for};
use serde_json::json;
use tempfile::TempDir;

struct Visit {
    browser: Browser,
    daemon: Daemon,
    folder: TempDir,
}

fn visit(host: &Host) -> Option<Visit> {
    let (binary, browser) = (fabricwatch()?, Browser::start()?);
    let folder = tempfile::tempdir().unwrap();
    host.write_to(&folder).unwrap();
    let daemon = Daemon::start(binary, ["--interval", "200ms", "--from", folder.path().to_str().unwrap()]);
    browser.open(&daemon.url("/"));
    Some(Visit { browser, daemon, folder })
}

fn fits_its_window(browser: &Browser) -> bool {
    browser.value("document.documentElement.scrollWidth <= innerWidth") == true
}

/// WCAG's relative luminance of `rgb(r, g, b)`.
fn luminance(color: &str) -> f64 {
    let channels = color.trim_start_matches("rgb(").trim_end_matches(')').split(", ");
    let linear =
        channels.map(|channel| ((channel.parse::<f64>().unwrap() / 255.0 + 0.055) / 1.055).powf(2.4));
    linear.zip([0.2126, 0.7152, 0.0722]).map(|(channel, weight)| channel * weight).sum()
}

#[test]
fn a_fault_can_be_understood_from_the_page_alone() {
    let mut host = Host::new([Adapter::mlx4(0), Adapter::infiniband(1).behind_switch()]);
    host.adapters[0].pcie[0].current = link(2.5, 8);
    let Some(Visit { browser, daemon, folder: _folder }) = visit(&host) else { return };
    let finding = daemon.wait_for("pcie_link_downtrained", "0000:11:00.0", "critical");
    browser.open(&daemon.url("/"));

    assert_eq!(browser.each("main section", "e.id")[..3], ["findings", "paths", "traffic"]);
    let card = &browser.texts(".finding")[0];
    for part in ["0000:11:00.0 on mlx4_0", "2.5 GT/s x8", "8 GT/s x8", "Based on"] {
        assert!(card.contains(part), "{part}: {card}");
    }
    assert!(card.contains(&finding["remedy"].as_str().unwrap().replace('`', "")));
    assert!(browser.texts(".simulated").is_empty());

    // The sick card is held back by its slot, and the healthy one by its cable.
    assert_eq!(
        browser.texts(".pipe.bottleneck"),
        ["2.5 GT/s x816 of 63 Gb/sbottleneck", "4X HDR200 Gb/sbottleneck"]
    );
    assert_eq!(browser.texts(".pipe.critical").len(), 1);
    assert_eq!(
        browser.texts(".path:last-child .node b"),
        ["Root port", "PCIe switch", "mlx5_1", "Port 1", "ib1"]
    );

    let mut backgrounds = Vec::new();
    for scheme in ["light", "dark"] {
        browser.prefer(scheme);
        let background = luminance(&browser.each(".panel", "getComputedStyle(e).backgroundColor")[0]);
        for color in browser.each(".summary, dt, a, .node span, .pipe span", "getComputedStyle(e).color") {
            let ratio = (luminance(&color) + 0.05) / (background + 0.05);
            assert!(ratio.max(1.0 / ratio) >= 4.5, "{color} is hard to read in {scheme}");
        }
        backgrounds.push(background);
    }
    assert!(backgrounds[0] > 0.8 && backgrounds[1] < 0.1);
    for width in [380, 800, 1280] {
        browser.resize(width, 700);
        assert!(fits_its_window(&browser), "at {width} pixels");
    }
    assert_eq!(browser.value("performance.getEntriesByType('resource').length"), 0);

    browser.follow("pcie_link_downtrained");
    assert!(browser.texts(".runbook pre").concat().contains("lspci"));
    browser.follow("← Status");
    assert_eq!(browser.texts("h1"), ["node7"]);
    assert_eq!(browser.console(), json!([]));
}

#[test]
fn hostile_text_stays_text() {
    const MARKUP: &str = r#""'><img src=x onerror=alert(1)><script>document.title=1</script>"#;
    let mut host = Host::new([Adapter::roce(0)]);
    host.name = format!("</title>{MARKUP}");
    host.adapters[0].description = format!("\u{202e}{MARKUP}");
    host.adapters[0].firmware = MARKUP.into();
    let mountpoint = format!("/`id`{MARKUP}{}", "w".repeat(300));
    host.mounts.push(Mount::fallback(&mountpoint));
    let Some(Visit { browser, daemon, folder: _folder }) = visit(&host) else { return };
    daemon.wait_for("nfs_rdma_fallback", &mountpoint, "critical");
    browser.open(&daemon.url("/"));

    assert!(browser.texts("img, script").is_empty());
    assert!(browser.texts(".node span").contains(&format!("\\u{{202e}}{MARKUP}")));
    assert!(browser.texts(".finding h3")[0].starts_with(&mountpoint));
    assert!(browser.texts("title")[0].contains(&host.name));
    assert!(!browser.texts("code").contains(&"id".to_owned()));
    assert!(fits_its_window(&browser));
    assert_eq!(browser.console(), json!([]));
}

#[test]
fn the_page_follows_the_host_and_keeps_the_readers_place() {
    let Some(Visit { browser, daemon, folder }) = visit(&demo_host(Duration::from_secs(280))) else { return };
    let place = || browser.each("#traffic", "Math.round(e.getBoundingClientRect().top)");
    browser.resize(1280, 300);
    browser.value("document.querySelector('#traffic').scrollIntoView()");
    let before = place();

    // A new finding pushes everything below it down.
    let mut host = demo_host(Duration::from_secs(280));
    host.adapters[3].pcie[0].current = link(2.5, 8);
    host.write_to(&folder).unwrap();
    wait_for("the page to show the fault", || browser.texts(".finding.critical").pop());
    wait_for("the page to be where it was", || (place() == before).then_some(()));
    assert!(browser.texts("#events").concat().contains("pcie_link_downtrained"));

    browser.follow("Pause");
    assert!(browser.texts("meta[http-equiv=refresh]").is_empty());
    browser.follow("Resume");
    assert_eq!(browser.value("location.href"), daemon.url("/"));
}

#[test]
fn the_demonstration_is_labelled_and_its_traffic_moves() {
    let Some((binary, browser)) = fabricwatch().zip(Browser::start()) else { return };
    let daemon = Daemon::start(binary, ["--demo", "--interval", "500ms"]);
    wait_for("RDMA and kernel traffic", || {
        browser.open(&daemon.url("/"));
        let rates = browser.texts("#traffic tbody tr:first-child td.number");
        (rates.len() == 4 && rates.iter().all(|rate| rate.ends_with(" Gb/s") || rate.ends_with(" Mb/s")))
            .then_some(())
    });
    assert!(browser.texts(".simulated")[0].starts_with("Simulated host"));
    assert!(browser.texts("title")[0].contains("(simulated)"));
}
