//! Queries to NVIDIA's switches in their vendor class: GeneralInfo, and registers by attribute 0x51.
//!
//! Even a Get can clear a counter or lock a page, by a bit in the register that it carries. So a request is made from a
//! [`Query`] alone, and holds nothing but the fields that select what to read. Offsets are those of mstflint's register
//! table.

mod chassis;
mod port;
pub mod simulate;
#[cfg(test)]
mod tests;
mod words;

use fabricwatch_model::text;

pub use self::chassis::General;
use super::{GET, GET_RESPONSE, PACKET_SIZE, Packet, number, set_transaction};

const CLASS: u8 = 0x0a;
const GENERAL_INFO: u16 = 0x0017;
const REGISTER_ACCESS: u16 = 0x0051;
/// Where GeneralInfo starts. A register starts one word later, after the number of its block.
const PAYLOAD: usize = 32;
/// One block of a register. Every field that we read is in the first.
const BLOCK: usize = 220;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    General,
    Product,
    Supplies,
    FanPositions,
    FanAlarms,
    FanSpeed(u8),
    FanLimits(u8),
    Sensors,
    Temperature(u16),
    /// This and the rest take the InfiniBand port number.
    Cable(u8),
    Signal(u8),
    LastDown(u8),
    Advice(u8),
}

/// Why a reply holds no register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Asking again may help.
    Busy,
    /// The switch does not take this kind of request at all.
    Unsupported,
    UnknownRegister,
    /// It has no such port, fan, sensor or page.
    BadIndex,
    /// A status that we do not know.
    Other(u16),
    /// The packet is not an answer to this request.
    Garbled,
}

impl Query {
    /// The attribute, its modifier, and the first two words of the register.
    fn address(self) -> (u16, u32, [u32; 2]) {
        const BY_INFINIBAND_NUMBER: u32 = 1 << 14;
        const IN_MICROWATTS: u32 = 1 << 29;
        const PHYSICAL_LAYER_STATISTICS: u32 = 0x16;
        let port = |number: u8| u32::from(number) << 16 | BY_INFINIBAND_NUMBER;
        let fan = |number: u8| u32::from(number & 0xf) << 24;
        let (register, index) = match self {
            Self::General => return (GENERAL_INFO, 0, [0, 0]),
            Self::Product => (0x9021, [0, 0]),                     // MSGI
            Self::Supplies => (0x900d, [0, 0]),                    // MSPS
            Self::FanPositions => (0x9001, [0, 0]),                // MFCR
            Self::FanAlarms => (0x9007, [0, 0]),                   // FORE
            Self::FanSpeed(number) => (0x9003, [fan(number), 0]),  // MFSM
            Self::FanLimits(number) => (0x9004, [fan(number), 0]), // MFSL
            Self::Sensors => (0x9009, [0, 0]),                     // MTCAP
            Self::Temperature(sensor) => (0x900a, [u32::from(sensor & 0xfff), 0]), // MTMP
            Self::Signal(number) => (0x5008, [port(number) | PHYSICAL_LAYER_STATISTICS, 0]), // PPCNT
            // Pages of PDDR.
            Self::Advice(number) => (0x5031, [port(number), 1]),
            Self::Cable(number) => (0x5031, [port(number), IN_MICROWATTS | 3]),
            Self::LastDown(number) => (0x5031, [port(number), 6]),
        };
        (REGISTER_ACCESS, register, index)
    }

    pub fn encode(self, transaction: u32, vendor_key: u64) -> Packet {
        let (attribute, modifier, index) = self.address();
        let mut packet = [0; PACKET_SIZE];
        packet[..4].copy_from_slice(&[1, CLASS, 1, GET]);
        set_transaction(&mut packet, transaction);
        packet[16..18].copy_from_slice(&attribute.to_be_bytes());
        packet[20..24].copy_from_slice(&modifier.to_be_bytes());
        packet[24..32].copy_from_slice(&vendor_key.to_be_bytes());
        packet[PAYLOAD + 4..][..8].copy_from_slice(index.map(u32::to_be_bytes).as_flattened());
        packet
    }

    /// The register's id. Some queries are pages of one register.
    pub fn register(self) -> u32 {
        self.address().1
    }

    fn start(self) -> usize {
        if self == Self::General { PAYLOAD } else { PAYLOAD + 4 }
    }

    /// The register in a reply to this query.
    pub fn answer(self, reply: &Packet) -> Result<Register<'_>, Refusal> {
        let (attribute, modifier, _) = self.address();
        if reply[..2] != [1, CLASS]
            || reply[3] != GET_RESPONSE
            || number(reply, 16, 2) != u64::from(attribute)
        {
            return Err(Refusal::Garbled);
        }
        match number(reply, 4, 2) as u16 {
            0 if number(reply, 20, 4) == u64::from(modifier) => {
                reply[self.start()..].first_chunk().map(Register).ok_or(Refusal::Garbled)
            }
            0 => Err(Refusal::Garbled),
            0x01 => Err(Refusal::Busy),
            0x04 | 0x08 | 0x0c => Err(Refusal::Unsupported),
            0x14 => Err(Refusal::UnknownRegister),
            0x1c => Err(Refusal::BadIndex),
            status => Err(Refusal::Other(status)),
        }
    }
}

/// The untrusted bytes of a register. It has a decoder for each [`Query`].
#[derive(Clone, Copy)]
pub struct Register<'a>(&'a [u8; BLOCK]);

impl Register<'_> {
    /// Bits `low` to `high` of the big-endian word at byte `at`.
    fn bits(self, at: usize, low: u32, high: u32) -> u32 {
        (number(self.0, at, 4) as u32) >> low & u32::MAX >> (31 - (high - low))
    }

    fn half(self, at: usize) -> u16 {
        number(self.0, at, 2) as u16
    }

    fn long(self, at: usize) -> u64 {
        number(self.0, at, 8)
    }

    /// Padded with zeros or spaces. A memory that was never written holds ones.
    fn text(self, at: usize, length: usize) -> String {
        let bytes = self.0[at..at + length].split(|byte| matches!(byte, 0 | 0xff)).next().unwrap_or_default();
        text::printable(&text::name(bytes.trim_ascii())).into_owned()
    }
}
