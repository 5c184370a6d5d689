use proptest::prelude::*;

use super::*;

/// Each cable as text, whatever its order and letter case.
fn cables(text: &str) -> Vec<[String; 2]> {
    let cables = parse(text.as_bytes()).unwrap_or_else(|problem| panic!("{text}: {problem}"));
    let sorted = |cable: &PlannedCable| {
        let mut ends = cable.ends.each_ref().map(|end| end.to_string().to_lowercase());
        ends.sort();
        ends
    };
    cables.iter().map(sorted).collect()
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let clean = cables("node,port,peer,peer_port\nleaf1,7,n1 HCA-1,1\nleaf1,21,spine1,2\n");
    assert_eq!(clean[1], ["\"leaf1\" port 21", "\"spine1\" port 2"]);
    for saved in [
        "\u{feff}Rack 4, \"new\";;;\r\n\r\nNode;Port;Peer;Peer Port\r\nLEAF1;7,0;N1 hca-1;1\r\n;;;\r\nleaf1;21;spine1;2",
        "sep=\t\rnode\tport\tpeer\tpeer_port\r leaf1 \t07\tn1 HCA-1\t1.00\rspine1\t2\tleaf1\t21\r",
        "# a,\"b\nnode,port,peer,peer_port\n\"# c, d\",,,\nleaf1,7,n1 HCA-1,1 # e\nleaf1,8,,\nleaf1,21,spine1,2\nspine1,2,Leaf1,21",
        "#,peer_port,note,port,peer,node,port speed\n1,1,\"two\nlines\",7,n1 HCA-1,leaf1,HDR\n2,2,,21,spine1,leaf1,HDR",
        "Switch,Port,Host,Port\nleaf1,7,n1 HCA-1,1\nSwitch,Port,Host,Port\nleaf1,21,spine1,2",
        "Node A,Node B,Port A,Port B\nleaf1,n1 HCA-1,7,1\nleaf1,spine1,21,2",
        "Source Device,Source Port,To,To Port\nleaf1,7,n1 HCA-1,1\nleaf1,21,spine1,2",
    ] {
        assert_eq!(cables(saved), clean, "{saved}");
    }
    assert_eq!(
        cables("node,port,peer,peer_port\n'=a,1,'b (0X1f),2"),
        [["\"'b\" (0x000000000000001f) port 2", "\"=a\" port 1"]]
    );
}

#[test]
fn what_is_unclear_is_named_with_its_line() {
    for (rows, words) in [
        ("a,1,b,1\r\n\r\n# c\r\nA,1,c,1", "line 5 joins \"A\" port 1 to \"c\" port 1, but line 2"),
        ("a,1/7,b,1", "line 2 has \"1/7\" as a port"),
        ("a,7.5,b,1", "line 2 has \"7.5\""),
        ("a,0,b,1", "from 1 to 254"),
        ("a,1,b,", "line 2 has no port in column 4"),
        ("a,1,b,1\n,2,c,1", "line 3 has a port, and no node"),
        ("a;1;b;1", "line 2 has no port"),
        ("a,1,A,1", "to itself"),
        ("a,1,b,1,\"3 m\na,2,c,1", "line 2 has a quote that is not closed"),
        ("", "no cable"),
    ] {
        let problem = parse(format!("node,port,peer,peer_port\r\n{rows}").as_bytes()).unwrap_err();
        assert!(problem.contains(words), "{problem}");
    }
    for (file, words) in [
        (&b"a,1,b,1"[..], "no row of headings"),
        (b"\xff\xfen\0", "UTF-16"),
        (b"a,a port,b,b port,c,c port", "line 1 has 3 columns of ports"),
        (b"Switch 8 \"S-01\" # \"a\"\n[1] \"H-02", "line 2 is not a link"),
    ] {
        assert!(parse(file).unwrap_err().contains(words), "{words}");
    }
    assert!(read(Path::new("/dev/zero")).unwrap_err().to_string().contains("larger than 32 MiB"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_row_is_a_cable_or_an_error(node in "[a-zé][a-zé0-9 ():]{0,9}", port in "[0-9.é]{1,4}") {
        match parse(format!("node,port,peer,peer_port\n{node},{port},-,1").as_bytes()) {
            Ok(cables) => prop_assert_eq!(Ok(f64::from(cables[0].ends[0].port)), port.parse()),
            Err(problem) => prop_assert!(problem.starts_with("line 2 ")),
        }
    }
}
