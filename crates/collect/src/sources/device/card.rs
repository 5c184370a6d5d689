//! A card's part and serial number, from the vital product data of its PCI function.

use std::time::Duration;

use fabricwatch_model::device::{Card, FunctionKind};
use fabricwatch_model::{Reading, Snapshot};
use fabricwatch_wire::vpd;

use super::{CLASS, responsive};
use crate::Reader;
use crate::schedule::{Context, Period, Source, Target};

/// In bytes: all that PCI can address.
const MAX_SIZE: usize = 32 << 10;
const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Default)]
pub struct CardSource;

impl Source for CardSource {
    type Data = Card;
    /// The device's generation. Nothing else changes the data.
    type Trigger = u64;
    const NAME: &'static str = "card";
    const PERIOD: Period = Period::Configured(|_| YEAR);
    const OPTIONAL: bool = true;
    /// The kernel fetches four bytes at a time, and waits for the card's firmware each time.
    const BACKGROUND: Option<fn(&u64) -> Duration> = Some(|_| Duration::from_secs(10));

    fn targets(snapshot: &Snapshot, _: &Context) -> Vec<Target<u64>> {
        let cards = responsive(snapshot).filter(|device| {
            device.location.kind == FunctionKind::Physical && !device.location.is_guest_function()
        });
        cards.map(|device| Target::new(&device.name, device.location.generation).quiet_if(true)).collect()
    }

    /// Only root may read it, and no verdict depends on it. So an unreadable file is never reported as a failure.
    fn read(&mut self, reader: &mut Reader, device: &str, _: &u64) -> Reading<Card> {
        let path = format!("{CLASS}/{device}/device/vpd");
        let Some(card) = reader.unrecorded_file(&path, MAX_SIZE).ok().and_then(|bytes| vpd::decode(&bytes))
        else {
            return Reading::absent("the card gives no part or serial number, or only to root");
        };
        // The other fields may hold whatever the card's owner wrote there.
        reader.record(&path, || vpd::encode(&card));
        Reading::Present(card)
    }
}
