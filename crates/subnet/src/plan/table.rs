//! A plan as a table, with a row for each cable under a row of headings.

use csv::StringRecord;
use fabricwatch_model::subnet::{PlannedEnd, PlannedNode};

use super::Cables;

const SEPARATORS: [char; 3] = [',', ';', '\t'];
/// Titles and empty rows above the headings.
const MAX_ROWS_ABOVE: usize = 1000;
const MAX_COLUMNS: usize = 256;
/// What a column of nodes may be called, the likeliest first.
const NODE_WORDS: [&str; 5] = ["node", "switch", "device", "host", "name"];

/// Where one end of a cable is in a row.
#[derive(Clone, Copy, PartialEq)]
struct Columns {
    node: usize,
    port: usize,
}

pub fn read(text: &str, cables: &mut Cables) -> Result<(), String> {
    for separator in SEPARATORS {
        let text = without_comments(text, separator);
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator as u8)
            .from_reader(text.as_bytes());
        // Text in memory, with rows of any length, gives no error.
        let mut rows = reader.records().map_while(Result::ok);
        let mut above = rows.by_ref().take(MAX_ROWS_ABOVE);
        let Some((header, pairs)) = above.find_map(|row| headings(&row).map(|pairs| (row, pairs))) else {
            continue;
        };
        let [near, far] = pairs[..] else {
            let line = line_of(&header);
            return Err(format!(
                "line {line} has {} columns of ports, and a cable has two ends",
                pairs.len()
            ));
        };
        for row in rows.filter(|row| !row.iter().eq(&header)) {
            let line = line_of(&row);
            let ends =
                cable(&row, [near, far], separator).map_err(|problem| format!("line {line} {problem}"))?;
            ends.map_or(Ok(()), |ends| cables.add(line, ends))?;
        }
        return Ok(());
    }
    Err("it has no row of headings such as `node,port,peer,peer_port`, and is not the output of ibnetdiscover".into())
}

/// Comments and empty lines become empty rows, which keeps the numbers of the lines. A lone `#` heads a column.
fn without_comments(text: &str, separator: char) -> String {
    let mut kept = String::with_capacity(text.len());
    for line in text.lines() {
        let is_comment = line.trim_start().strip_prefix('#').is_some_and(|rest| !rest.starts_with(separator));
        if is_comment || line.is_empty() {
            kept.push(separator);
        } else {
            kept.push_str(line);
        }
        kept.push('\n');
    }
    kept
}

fn line_of(row: &StringRecord) -> usize {
    row.position().map_or(0, |position| position.line() as usize)
}

/// Pairs each column of ports with its column of nodes: `peer_port` with `peer`, `Port B` with `Node B`. None unless
/// the row has two pairs or more.
fn headings(row: &StringRecord) -> Option<Vec<Columns>> {
    let letters = |cell: &str| cell.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let words: Vec<_> = row.iter().take(MAX_COLUMNS).map(letters).collect();
    let column = |name: &str| words.iter().position(|word| word == name);
    let mut pairs = Vec::new();
    for (port, word) in words.iter().enumerate() {
        let side =
            word.strip_suffix("port").or_else(|| word.strip_prefix("port").filter(|rest| rest.len() == 1));
        let Some(side) = side.filter(|side| !side.is_empty()) else { continue };
        let longer = NODE_WORDS.iter().flat_map(|word| [format!("{side}{word}"), format!("{word}{side}")]);
        let node = column(side).or_else(|| longer.filter_map(|name| column(&name)).next());
        pairs.extend(node.map(|node| Columns { node, port }));
    }
    // Where two columns are just called `port`, each belongs to the one before it.
    let bare: Vec<_> = (0..words.len()).filter(|index| words[*index] == "port").collect();
    for &port in &bare {
        let is_free = |node: &usize| pairs.iter().all(|pair| pair.node != *node);
        let named =
            NODE_WORDS.iter().filter_map(|word| column(word)).find(is_free).filter(|_| bare.len() == 1);
        pairs.extend(named.or(port.checked_sub(1)).map(|node| Columns { node, port }));
    }
    pairs.sort_by_key(|pair| pair.node);
    (pairs.len() >= 2).then_some(pairs)
}

/// None for an empty row, a comment, or a port that is listed as unused.
fn cable(
    row: &StringRecord,
    columns: [Columns; 2],
    separator: char,
) -> Result<Option<[PlannedEnd; 2]>, String> {
    let holds_a_row = |cell: &str| cell.lines().skip(1).any(|line| line.matches(separator).count() >= 3);
    if row.iter().any(holds_a_row) {
        return Err("has a quote that is not closed".into());
    }
    let cell = |index| row.get(index).unwrap_or("").trim();
    let is_comment = cell(0).starts_with('#') && !cell(0)[1..].starts_with(|c: char| c.is_ascii_digit());
    if is_comment {
        return Ok(None);
    }
    let [near, far] = columns.map(|Columns { node, port }| match (cell(node), cell(port)) {
        ("", "") => Ok(None),
        ("", _) => Err(format!("has a port, and no node in column {}", node + 1)),
        (_, "") => Err(format!("has no port in column {}. If it is a remark, start it with #", port + 1)),
        (node, port) => {
            Ok(Some(PlannedEnd { node: PlannedNode::parse(unprotected(node)), port: number(port)? }))
        }
    });
    Ok(near?.zip(far?).map(Into::into))
}

/// Drops the apostrophe that keeps a spreadsheet from running a cell as a formula.
fn unprotected(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| rest.trim_start().starts_with(['=', '+', '-', '@'])).unwrap_or(cell)
}

/// A spreadsheet may save 7 as `7.0` or `7,00`. A comment may follow.
fn number(cell: &str) -> Result<u8, String> {
    let digits = cell.split('#').next().unwrap_or(cell).trim();
    let (whole, fraction) = digits.split_once(['.', ',']).unwrap_or((digits, ""));
    let port =
        whole.parse().ok().filter(|port| (1..=254).contains(port) && fraction.bytes().all(|b| b == b'0'));
    port.ok_or_else(|| format!("has \"{cell:.40}\" as a port; write its number, from 1 to 254"))
}
