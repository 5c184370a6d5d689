//! libmount's tables: fstab, and utab, where mount.nfs notes the options of each mount that it makes.

use std::collections::BTreeMap;

use fabricwatch_model::declared::Request;
use fabricwatch_model::{Source, text};

use super::options::Options;
use super::{Mount, is_export, is_nfs};
use crate::host::{Host, normal};
use crate::syntax::write;

const FSTAB: &str = "/etc/fstab";
const UTAB: &str = "/run/mount/utab";

/// A line about an NFS mount. Names stay as written, since they need not be UTF-8.
struct Row {
    line: usize,
    export: Vec<u8>,
    target: Vec<u8>,
    options: Options,
}

impl Row {
    fn new(line: usize, export: &[u8], target: &[u8], options: &[u8]) -> Self {
        Self {
            line,
            export: export.into(),
            target: target.into(),
            options: Options::parse(&text::mount_field(options)),
        }
    }

    fn mount(&self, path: &str) -> Mount {
        let source = Source::file(path, self.line);
        Mount {
            mountpoint: normal(&text::mount_field(&self.target)),
            export: text::mount_field(&self.export),
            option: self.options.transport(|| source.clone()),
            at_boot: self.options.at_boot(),
            source,
        }
    }
}

pub fn fstab(host: &mut Host) -> Vec<Mount> {
    let pick = |line, fields: &[&[u8]]| {
        let lossy = String::from_utf8_lossy;
        let options = fields.get(3).copied().filter(|field| !field.starts_with(b"#")).unwrap_or_default();
        match *fields {
            [export, target, kind, ..] if is_nfs(&lossy(kind), &lossy(export)) => {
                Some(Row::new(line, export, target, options))
            }
            // A blank in a name shifts the type to a later field.
            [export, _, _, ref rest @ ..]
                if rest
                    .iter()
                    .take_while(|f| !f.starts_with(b"#"))
                    .any(|f| matches!(*f, b"nfs" | b"nfs4")) =>
            {
                is_export(&lossy(export)).then(|| Row::new(line, export, b"?", b""))
            }
            _ => None,
        }
    };
    let reduced = |row: &Row| {
        [&row.export, &b" "[..], &row.target, b" nfs ", row.options.to_string().as_bytes()].concat()
    };
    let (rows, malformed): (Vec<_>, Vec<_>) =
        load(host, FSTAB, pick, reduced).into_iter().partition(|row| row.target.starts_with(b"/"));
    if let Some(Row { line, .. }) = malformed.first() {
        host.report(
            FSTAB,
            format!(r"line {line}: a mount point is an absolute path without quotes, with \040 for a space"),
        );
    }
    rows.iter().map(|row| row.mount(FSTAB)).collect()
}

pub fn utab(host: &mut Host) -> BTreeMap<String, Vec<Request>> {
    let pick = |line, fields: &[&[u8]]| {
        let get = |key: &[u8]| fields.iter().find_map(|field| field.strip_prefix(key));
        let export = get(b"SRC=").filter(|export| is_nfs("auto", &String::from_utf8_lossy(export)))?;
        Some(Row::new(line, export, get(b"TARGET=")?, get(b"ATTRS=").unwrap_or_default()))
    };
    let reduced = |row: &Row| {
        [&b"SRC="[..], &row.export, b" TARGET=", &row.target, b" ATTRS=", row.options.to_string().as_bytes()]
            .concat()
    };
    let mut recorded = BTreeMap::<_, Vec<_>>::new();
    for Mount { mountpoint, export, option, .. } in
        load(host, UTAB, pick, reduced).iter().map(|row| row.mount(UTAB))
    {
        recorded.entry(mountpoint).or_default().push(Request { export: Some(export), option });
    }
    recorded
}

fn load(
    host: &mut Host,
    path: &str,
    pick: fn(usize, &[&[u8]]) -> Option<Row>,
    reduced: fn(&Row) -> Vec<u8>,
) -> Vec<Row> {
    let row = |(index, line): (usize, &[u8])| {
        let fields: Vec<&[u8]> =
            line.split(u8::is_ascii_whitespace).filter(|field| !field.is_empty()).collect();
        if fields.first()?.starts_with(b"#") { None } else { pick(index + 1, &fields) }
    };
    let rows =
        |bytes: &[u8]| bytes.split(|&byte| byte == b'\n').enumerate().filter_map(row).collect::<Vec<_>>();
    host.load(path, rows, |rows| write(rows.iter().map(|row| (row.line, reduced(row))))).unwrap_or_default()
}
