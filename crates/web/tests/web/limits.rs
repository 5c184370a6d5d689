use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use fabricwatch_testkit::wait_for;
use fabricwatch_web::{MAX_CONNECTIONS, Server};

use crate::site::{Site, TLS, status};

const HALF_A_REQUEST: &[u8] = b"GET /metrics HTTP/1.1\r\nHost: loc";
const HALF_A_HANDSHAKE: &[u8] = &[22, 3, 1, 2, 0, 1];

fn stalled(site: &Site, opening: &[u8]) -> TcpStream {
    let mut stream = site.connect();
    stream.write_all(opening).unwrap();
    stream
}

fn is_open(mut stream: &TcpStream) -> bool {
    stream.set_nonblocking(true).unwrap();
    stream.read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

#[test]
fn hundreds_of_stalled_clients_lock_nobody_out() {
    let site = Site::start(TLS);
    let mut scraper = site.connect_tls(site.files.authority.client(None));
    assert_eq!(status(&mut scraper, ""), Some(200));
    let openings = [&[], HALF_A_REQUEST, HALF_A_HANDSHAKE];
    let crowd: Vec<_> = (0..450).map(|n| stalled(&site, openings[n % 3])).collect();

    assert_eq!(site.scrape_as(None), Some(200));
    // The newest are still there, so the scrape did not just wait for them to time out.
    assert!(is_open(&crowd[449]));
    assert!(crowd.iter().filter(|stream| is_open(stream)).count() < MAX_CONNECTIONS);
    assert_eq!(status(&mut scraper, ""), Some(200));
}

#[test]
fn idle_clients_do_not_crowd_out_a_newcomer() {
    let site = Site::start("");
    let idle = || {
        let mut stream = site.connect();
        assert_eq!(status(&mut stream, ""), Some(200));
        stream
    };
    let mut crowd: Vec<_> = (0..MAX_CONNECTIONS).map(|_| idle()).collect();
    let mut newcomer = site.connect();
    crowd.extend((0..10).map(|_| idle()));
    assert_eq!(status(&mut newcomer, ""), Some(200));
}

#[test]
fn a_request_that_trickles_in_is_cut_off() {
    let site = Site::start(TLS);
    let mut scraper = site.connect_tls(site.files.authority.client(None));
    assert_eq!(status(&mut scraper, ""), Some(200));
    let others = [stalled(&site, &[]), stalled(&site, HALF_A_HANDSHAKE)];
    let mut slow = stalled(&site, HALF_A_REQUEST);
    wait_for("the server to hang up", || slow.write_all(b"a").err());
    wait_for("the others to go", || (!others.iter().any(is_open)).then_some(()));
    assert_eq!(status(&mut scraper, ""), Some(200));
}

#[test]
fn a_large_header_is_refused() {
    let site = Site::start("");
    let scrape = |bytes| status(&mut site.connect(), &format!("Cookie: {}\r\n", "a".repeat(bytes)));
    assert_eq!(scrape(15_000), Some(200));
    // The reset that follows the answer may overtake it.
    assert!(matches!(scrape(40_000), Some(431) | None));
}

#[test]
fn the_rate_limit_counts_requests() {
    let site = Site::start("rate_limit: {interval: 1h, burst: 2}");
    assert_eq!([(); 3].map(|()| status(&mut site.connect(), "").unwrap()), [200, 200, 429]);
}

#[test]
fn stopping_waits_for_no_client() {
    let mut site = Site::start("");
    let mut not_reading = stalled(&site, b"GET /large HTTP/1.1\r\n\r\n");
    not_reading.read_exact(&mut [0]).unwrap();
    let slow = stalled(&site, HALF_A_REQUEST);
    site.stop();
    wait_for("the connection to close", || (!is_open(&slow)).then_some(()));
}

#[test]
fn a_taken_port_is_named() {
    let site = Site::start("");
    let error = Server::bind(&[site.address.to_string()], None).err().unwrap().to_string();
    assert!(error.contains(&site.address.to_string()) && error.contains("in use"), "{error}");
}
