//! What daemons send each other in the mesh. All of it is big-endian, and none of it is trusted.
//!
//! A [`Greeting`] travels as the private data of a datagram connection request and of its answer. An [`Echo`] is a
//! datagram of [`HEAD`] bytes, followed by zeros.

use std::time::Duration;

use fabricwatch_model::probe::{EchoKind, PeerReport, Symptoms};

const MAGIC: [u8; 4] = *b"FWpr";
const VERSION: u8 = 1;
/// The size of a small echo, and the part of a larger one that means something.
pub const HEAD: usize = 64;
/// The largest RDMA MTU.
pub const LARGEST: u32 = 4096;
pub const FLOWS: u8 = 8;
pub const MAX_REPORTS: usize = 8;

const GREETING: u8 = 1;
const REQUEST: u8 = 2;
const REPLY: u8 = 3;

/// Which of the other side's latest requests have arrived. This shows whether an echo was lost on the way out or back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seen {
    /// Sequence numbers start at 1, and wrap.
    pub highest: u32,
    /// Bit `n` stands for `highest - n`.
    pub bits: u32,
    /// Changes whenever this side may have dropped a request itself, so that the fabric is not blamed.
    pub lapses: u16,
}

impl Seen {
    pub fn add(&mut self, sequence: u32) {
        let ahead = sequence.wrapping_sub(self.highest) as i32;
        if ahead > 0 {
            self.bits = self.bits.checked_shl(ahead as u32).unwrap_or(0) | 1;
            self.highest = sequence;
        } else {
            self.bits |= 1u32.checked_shl(ahead.unsigned_abs()).unwrap_or(0);
        }
    }

    /// None if it is too long ago to tell.
    pub fn has(&self, sequence: u32) -> Option<bool> {
        match self.highest.wrapping_sub(sequence) as i32 {
            ..0 => Some(false),
            behind => self.bits.checked_shr(behind as u32).map(|bits| bits & 1 == 1),
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.highest.to_be_bytes());
        out.extend(self.bits.to_be_bytes());
        out.extend(self.lapses.to_be_bytes());
    }

    fn read(fields: &mut Fields) -> Option<Self> {
        Some(Self { highest: fields.u32()?, bits: fields.u32()?, lapses: fields.u16()? })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Greeting {
    /// Random, and new with each start of the sender.
    pub instance: u64,
    /// Where the sender receives echoes.
    pub queue_pair: u32,
    pub mtu: u32,
    /// Only in an answer: the value that the other side must put into its requests.
    pub cookie: u64,
    /// In an answer.
    pub seen: Seen,
}

impl Greeting {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = start(GREETING);
        out.extend(self.instance.to_be_bytes());
        out.extend(self.queue_pair.to_be_bytes());
        out.extend(self.mtu.to_be_bytes());
        out.extend(self.cookie.to_be_bytes());
        self.seen.write(&mut out);
        out
    }

    /// The kernel pads private data with zeros.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (GREETING, mut fields) = Fields::open(bytes)? else { return None };
        Some(Self {
            instance: fields.u64()?,
            // 0 and 1 are the kernel's own, and the highest number means multicast.
            queue_pair: fields.u32().filter(|number| (2..0xff_ffff).contains(number))?,
            mtu: fields.u32().filter(|mtu| (256..=LARGEST).contains(mtu))?,
            cookie: fields.u64()?,
            seen: Seen::read(&mut fields)?,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Echo {
    pub is_reply: bool,
    /// A reply has the same kind as its request, and so is never larger.
    pub kind: EchoKind,
    pub cookie: u64,
    pub sequence: u32,
    pub seen: Seen,
    /// In a reply: from reading the request to sending this.
    pub held: Duration,
    /// In a reply: how long the sender waited for a CPU before it read the request.
    pub waited: Duration,
    /// In a reply: the sender's view of its own peers.
    pub reports: Vec<PeerReport>,
}

impl Echo {
    pub fn request(kind: EchoKind, cookie: u64, sequence: u32) -> Self {
        let (held, waited) = Default::default();
        Self {
            is_reply: false,
            kind,
            cookie,
            sequence,
            seen: Seen::default(),
            held,
            waited,
            reports: Vec::new(),
        }
    }

    /// The first [`HEAD`] of its `kind.bytes` bytes.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = start(if self.is_reply { REPLY } else { REQUEST });
        out.extend([self.kind.flow, self.kind.dscp]);
        out.extend(self.cookie.to_be_bytes());
        out.extend(self.sequence.to_be_bytes());
        self.seen.write(&mut out);
        for span in [self.held, self.waited] {
            out.extend(u32::try_from(span.as_nanos()).unwrap_or(u32::MAX).to_be_bytes());
        }
        out.extend([self.reports.len().min(MAX_REPORTS) as u8, 0]);
        for PeerReport { about, symptoms } in self.reports.iter().take(MAX_REPORTS) {
            let flags =
                [symptoms.unreachable, symptoms.loses_echoes, symptoms.drops_full_size, symptoms.slow];
            out.extend(about.to_be_bytes());
            out.push(flags.iter().rev().fold(0, |bits, flag| bits << 1 | u8::from(*flag)));
        }
        out.resize(HEAD, 0);
        out
    }

    /// `head` is the start of a datagram of `length` bytes.
    pub fn decode(head: &[u8], length: usize) -> Option<Self> {
        let bytes = u32::try_from(length).ok().filter(|bytes| (HEAD as u32..=LARGEST).contains(bytes))?;
        let (message @ (REQUEST | REPLY), mut fields) = Fields::open(head.get(..HEAD)?)? else { return None };
        let [flow @ ..FLOWS, dscp @ ..64] = fields.take()? else { return None };
        let (cookie, sequence, seen) = (fields.u64()?, fields.u32()?, Seen::read(&mut fields)?);
        let [held, waited] = [fields.u32()?, fields.u32()?].map(|nanos| Duration::from_nanos(nanos.into()));
        let [count, _] = fields.take()?;
        let report = |_| {
            let (about, [bits]) = (fields.u16()?, fields.take()?);
            let [unreachable, loses_echoes, drops_full_size, slow] = [1, 2, 4, 8].map(|bit| bits & bit != 0);
            Some(PeerReport {
                about,
                symptoms: Symptoms { unreachable, loses_echoes, drops_full_size, slow },
            })
        };
        let reports = (0..count).map(report).collect::<Option<_>>()?;
        let kind = EchoKind { flow, dscp, bytes };
        Some(Self { is_reply: message == REPLY, kind, cookie, sequence, seen, held, waited, reports })
    }
}

fn start(message: u8) -> Vec<u8> {
    let mut out = Vec::with_capacity(HEAD);
    out.extend(MAGIC);
    out.extend([VERSION, message]);
    out
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    /// The type of the message, and what follows it.
    fn open(bytes: &'a [u8]) -> Option<(u8, Self)> {
        let [VERSION, message, rest @ ..] = bytes.strip_prefix(&MAGIC)? else { return None };
        Some((*message, Self(rest)))
    }

    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (field, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*field)
    }

    fn u16(&mut self) -> Option<u16> {
        self.take().map(u16::from_be_bytes)
    }

    fn u32(&mut self) -> Option<u32> {
        self.take().map(u32::from_be_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.take().map(u64::from_be_bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply() -> Echo {
        let symptoms =
            |n| Symptoms { unreachable: n == 0, loses_echoes: n == 1, drops_full_size: n == 2, slow: n == 7 };
        Echo {
            is_reply: true,
            seen: Seen { highest: 9, bits: 0b101, lapses: 3 },
            held: Duration::from_nanos(1234),
            waited: Duration::from_millis(7),
            reports: (0..8).map(|n| PeerReport { about: 0xff00 + n, symptoms: symptoms(n) }).collect(),
            ..Echo::request(EchoKind { flow: 7, dscp: 26, bytes: 1024 }, u64::MAX - 1, 9)
        }
    }

    #[test]
    fn messages_survive_the_wire() {
        assert_eq!(Echo::decode(&reply().encode(), 1024), Some(reply()));
        let greeting = Greeting { instance: 1, queue_pair: 17, mtu: 4096, cookie: 5, seen: reply().seen };
        assert_eq!(Greeting::decode(&[greeting.encode(), vec![0; 90]].concat()), Some(greeting));
        assert_eq!(Greeting::decode(&Greeting { queue_pair: 1, ..greeting }.encode()), None);
        assert_eq!(Greeting::decode(&reply().encode()), None);
    }

    #[test]
    fn a_damaged_echo_is_refused() {
        let sound = reply().encode();
        assert!((0..HEAD).all(|cut| Echo::decode(&sound[..cut], 1024).is_none()));
        assert!([63, 4097].iter().all(|length| Echo::decode(&sound, *length).is_none()));
        // The magic, the version, the type, the flow, the class and the number of reports.
        for (offset, value) in [(0, 0), (4, 2), (5, GREETING), (6, FLOWS), (7, 64), (38, 9)] {
            let mut damaged = sound.clone();
            damaged[offset] = value;
            assert_eq!(Echo::decode(&damaged, 1024), None, "byte {offset}");
        }
    }

    #[test]
    fn what_was_seen_is_known_out_of_order_and_across_the_wrap() {
        let mut seen = Seen { highest: u32::MAX - 2, ..Seen::default() };
        [1, u32::MAX].into_iter().for_each(|sequence| seen.add(sequence));
        let known = [u32::MAX - 40, u32::MAX, 0, 1, 2].map(|sequence| seen.has(sequence));
        assert_eq!(known, [None, Some(true), Some(false), Some(true), Some(false)]);
    }
}
