//! What the two ends of a bandwidth test tell each other, in the private data of a connection. Big-endian.

use fabricwatch_model::rate::Mbps;

/// The last byte is the version.
const MAGIC: [u8; 5] = *b"FWBW\x01";

/// What the client does to the server's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Write = 1,
    Read = 2,
}

/// The memory that the far end has set aside for one test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offer {
    pub address: u64,
    pub key: u32,
    pub bytes: u32,
    /// Of the far end's link, after line coding.
    pub link: Option<Mbps>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    NotListed = 1,
    Busy = 2,
    TooMany = 3,
    NoResources = 4,
    NotUnderstood = 5,
}

/// What follows the magic and the kind. The connection manager pads with zeros.
fn body(data: &[u8]) -> Option<(u8, &[u8])> {
    data.strip_prefix(&MAGIC)?.split_first().map(|(kind, rest)| (*kind, rest))
}

impl Operation {
    pub fn encode(self) -> Vec<u8> {
        [&MAGIC[..], b"?", &[self as u8]].concat()
    }

    pub fn decode(data: &[u8]) -> Option<Self> {
        let (b'?', [code, ..]) = body(data)? else { return None };
        [Self::Write, Self::Read].into_iter().find(|operation| *operation as u8 == *code)
    }
}

impl Offer {
    pub fn encode(self) -> Vec<u8> {
        let words = [self.key, self.bytes, self.link.map_or(0, |link| link.0)].map(u32::to_be_bytes);
        [&MAGIC[..], b"+", &self.address.to_be_bytes(), words.as_flattened()].concat()
    }

    pub fn decode(data: &[u8]) -> Option<Self> {
        let (b'+', rest) = body(data)? else { return None };
        let word = |at: usize| Some(u32::from_be_bytes(*rest.get(at..)?.first_chunk()?));
        Some(Self {
            address: u64::from_be_bytes(*rest.first_chunk()?),
            key: word(8)?,
            bytes: word(12).filter(|bytes| *bytes > 0)?,
            link: Some(Mbps(word(16)?)).filter(|link| link.0 > 0),
        })
    }
}

impl Refusal {
    pub fn encode(self) -> Vec<u8> {
        [&MAGIC[..], b"-", &[self as u8]].concat()
    }

    pub fn decode(data: &[u8]) -> Option<Self> {
        let (b'-', [code, ..]) = body(data)? else { return None };
        let all = [Self::NotListed, Self::Busy, Self::TooMany, Self::NoResources, Self::NotUnderstood];
        all.into_iter().find(|refusal| *refusal as u8 == *code)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OFFER: Offer = Offer { address: 0x7f00_0000_1000, key: 7, bytes: 4096, link: Some(Mbps(100_000)) };

    #[test]
    fn padded_messages_decode_as_their_own_kind_only() {
        let decode = |mut data: Vec<u8>| {
            data.resize(56, 0);
            (Operation::decode(&data), Offer::decode(&data), Refusal::decode(&data))
        };
        assert_eq!(decode(Operation::Read.encode()), (Some(Operation::Read), None, None));
        assert_eq!(decode(OFFER.encode()), (None, Some(OFFER), None));
        assert_eq!(decode(Refusal::Busy.encode()), (None, None, Some(Refusal::Busy)));
        assert_eq!(decode(Vec::new()), (None, None, None));
        assert_eq!(decode(Offer { bytes: 0, ..OFFER }.encode()), (None, None, None));
        assert_eq!(decode(b"FWBW\x02?\x01".to_vec()), (None, None, None));
    }

    #[test]
    fn a_cut_offer_is_none() {
        let whole = OFFER.encode();
        assert!((0..whole.len()).all(|length| Offer::decode(&whole[..length]).is_none()));
    }
}
