//! Netlink messages and attributes, as all the families that we speak use them.

use std::io;

use fabricwatch_model::text;
use netlink_packet_core::{
    DefaultNla, Emitable, NLA_F_NESTED, NLM_F_DUMP, NLM_F_DUMP_INTR, NLM_F_REQUEST, NLMSG_DONE, NLMSG_ERROR,
    NetlinkBuffer, NlasIterator,
};

use crate::malformed;

const HEADER: usize = 16;

/// A message to send.
pub struct Query {
    pub bytes: Vec<u8>,
    /// Whether the reply runs until a closing message.
    pub dump: bool,
}

/// The payload of a message or of a nested attribute, under construction.
#[derive(Clone, Default)]
pub(crate) struct Body(Vec<u8>);

impl Body {
    /// Starts with the family's fixed header.
    pub fn after(header: &[u8]) -> Self {
        Self(header.to_vec())
    }

    pub fn put(mut self, kind: u16, value: impl AsRef<[u8]>) -> Self {
        let attribute = DefaultNla::new(kind, value.as_ref().to_vec());
        let start = self.0.len();
        self.0.resize(start + attribute.buffer_len(), 0);
        attribute.emit(&mut self.0[start..]);
        self
    }

    pub fn u32(self, kind: u16, value: u32) -> Self {
        self.put(kind, value.to_ne_bytes())
    }

    pub fn text(self, kind: u16, value: &str) -> Self {
        self.put(kind, [&text::bytes(value)[..], &[0]].concat())
    }

    pub fn nest(self, kind: u16, inner: Self) -> Self {
        self.put(kind | NLA_F_NESTED, inner.0)
    }

    pub fn message(self, kind: u16, flags: u16) -> Vec<u8> {
        let mut bytes = [&[0; HEADER], &self.0[..]].concat();
        let length = bytes.len() as u32;
        let mut header = NetlinkBuffer::new(&mut bytes);
        header.set_length(length);
        header.set_message_type(kind);
        header.set_flags(flags);
        bytes
    }

    pub fn get(self, kind: u16) -> Query {
        Query { bytes: self.message(kind, NLM_F_REQUEST), dump: false }
    }

    pub fn dump(self, kind: u16) -> Query {
        Query { bytes: self.message(kind, NLM_F_REQUEST | NLM_F_DUMP), dump: true }
    }
}

fn messages(mut rest: &[u8]) -> impl Iterator<Item = io::Result<NetlinkBuffer<&[u8]>>> {
    std::iter::from_fn(move || {
        let bytes = Some(std::mem::take(&mut rest)).filter(|bytes| !bytes.is_empty())?;
        let message = NetlinkBuffer::new_checked(bytes).map_err(malformed);
        if let Ok(message) = &message {
            rest = bytes.get((message.length() as usize).next_multiple_of(4)..).unwrap_or_default();
        }
        Some(message)
    })
}

/// Whether this datagram closes a dump. An errno in it becomes an error, and so does a dump whose
/// subject changed under it.
pub fn is_last(datagram: &[u8]) -> io::Result<bool> {
    for message in messages(datagram) {
        let message = message?;
        if message.flags() & NLM_F_DUMP_INTR != 0 {
            return Err(io::ErrorKind::Interrupted.into());
        }
        if matches!(message.message_type(), NLMSG_DONE | NLMSG_ERROR) {
            return match message.payload().first_chunk().map_or(0, |code| i32::from_ne_bytes(*code)) {
                code @ ..0 => Err(io::Error::from_raw_os_error(code.saturating_neg())),
                _ => Ok(true),
            };
        }
    }
    Ok(false)
}

/// Each data message of a reply: the family's fixed header of `N` bytes, and the attributes after it.
pub(crate) fn each<const N: usize>(
    reply: &[u8],
) -> impl Iterator<Item = io::Result<(&[u8; N], Attributes<'_>)>> {
    let data = messages(reply).filter(|m| !m.as_ref().is_ok_and(|m| m.message_type() == NLMSG_DONE));
    data.map(|message| {
        let (header, rest) = message?.payload().split_first_chunk().ok_or_else(|| malformed("cut short"))?;
        Ok((header, Attributes::parse(rest)?))
    })
}

pub(crate) fn only<const N: usize>(reply: &[u8]) -> io::Result<(&[u8; N], Attributes<'_>)> {
    each(reply).next().ok_or_else(|| malformed("empty"))?
}

/// A name that the kernel ends or pads with NUL.
pub(crate) fn c_text(bytes: &[u8]) -> &[u8] {
    bytes.split(|byte| *byte == 0).next().unwrap_or_default()
}

#[derive(Default)]
pub(crate) struct Attributes<'a>(Vec<(u16, &'a [u8])>);

impl<'a> Attributes<'a> {
    fn parse(bytes: &'a [u8]) -> io::Result<Self> {
        let pairs = NlasIterator::new(bytes).map(|attribute| {
            let attribute = attribute.map_err(malformed)?;
            let (kind, length) = (attribute.kind(), usize::from(attribute.length()));
            Ok((kind, &attribute.into_inner()[4..length]))
        });
        pairs.collect::<io::Result<_>>().map(Self)
    }

    pub fn all(&self, kind: u16) -> impl Iterator<Item = &'a [u8]> {
        self.0.iter().filter(move |(other, _)| *other == kind).map(|(_, value)| *value)
    }

    pub fn bytes(&self, kind: u16) -> Option<&'a [u8]> {
        self.all(kind).next()
    }

    fn array<const N: usize>(&self, kind: u16) -> Option<[u8; N]> {
        self.bytes(kind)?.first_chunk().copied()
    }

    pub fn u8(&self, kind: u16) -> Option<u8> {
        self.array(kind).map(u8::from_ne_bytes)
    }

    pub fn u16(&self, kind: u16) -> Option<u16> {
        self.array(kind).map(u16::from_ne_bytes)
    }

    pub fn u32(&self, kind: u16) -> Option<u32> {
        self.array(kind).map(u32::from_ne_bytes)
    }

    pub fn u64(&self, kind: u16) -> Option<u64> {
        self.array(kind).map(u64::from_ne_bytes)
    }

    pub fn text(&self, kind: u16) -> Option<String> {
        self.bytes(kind).map(|bytes| text::name(c_text(bytes)))
    }

    /// Empty if there is no such attribute.
    pub fn nest(&self, kind: u16) -> io::Result<Self> {
        Self::parse(self.bytes(kind).unwrap_or_default())
    }

    /// The nests of type `entry` in the nest of type `table`.
    pub fn table(&self, table: u16, entry: u16) -> io::Result<Vec<Self>> {
        self.nest(table)?.all(entry).map(Self::parse).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dump_ends_with_its_verdict() {
        let data = Body::default().u32(1, 7).message(0x1401, 0);
        let closing = |kind, code: i32, flags| Body::after(&code.to_ne_bytes()).message(kind, flags);
        assert!(!is_last(&data).unwrap());
        assert!(is_last(&[data.clone(), closing(NLMSG_DONE, 0, 0)].concat()).unwrap());
        let failed = is_last(&[data, closing(NLMSG_DONE, -5, 0)].concat());
        assert_eq!(failed.unwrap_err().raw_os_error(), Some(5));
        assert_eq!(is_last(&closing(NLMSG_ERROR, -22, 0)).unwrap_err().raw_os_error(), Some(22));
        let changed = is_last(&closing(NLMSG_DONE, 0, NLM_F_DUMP_INTR));
        assert_eq!(changed.unwrap_err().kind(), io::ErrorKind::Interrupted);
    }
}
