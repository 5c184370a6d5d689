//! Answers that clients have yet to read. Each poll makes new ones, so clients that stop reading would each hold
//! another in memory.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll};

use axum::body::Bytes;
use hyper::body::{Body, Frame, SizeHint};

use crate::table::{Slot, Stage};

/// An answer is handed over in pieces of this size, which shows whether its client reads.
pub const PIECE_BYTES: usize = 16 << 10;
const MAX_BYTES: usize = 16 << 20;
/// This many different answers may always be in progress, whatever their size.
const ALWAYS_ALLOWED: usize = 4;

struct Answer {
    bytes: Bytes,
    slot: Arc<Slot>,
}

#[derive(Default)]
pub struct Unsent(Mutex<Vec<Weak<Answer>>>);

impl Unsent {
    pub fn add(&self, bytes: Bytes, slot: Arc<Slot>) -> Sending {
        slot.reach(Stage::Reading);
        let answer = Arc::new(Answer { bytes, slot });
        let mut all = self.0.lock().unwrap();
        all.retain(|answer| answer.strong_count() > 0);
        all.push(Arc::downgrade(&answer));
        Sending { answer, sent: 0 }
    }

    /// Closes the connections that have gone longest without reading, until the rest fit. Gives their addresses.
    pub fn trim(&self) -> Vec<IpAddr> {
        let mut all = self.0.lock().unwrap();
        let mut answers = Vec::from_iter(all.iter().filter_map(Weak::upgrade));
        answers.sort_by_key(|answer| std::cmp::Reverse(answer.slot.last_active()));
        let mut closed = Vec::new();
        while !fit(&answers)
            && let Some(stalest) = answers.pop()
        {
            stalest.slot.close();
            closed.push(stalest.slot.peer);
        }
        *all = answers.iter().map(Arc::downgrade).collect();
        closed
    }
}

/// Clients of one poll share its bytes, which count once.
fn fit(answers: &[Arc<Answer>]) -> bool {
    let sizes: HashMap<_, _> =
        answers.iter().map(|answer| (answer.bytes.as_ptr(), answer.bytes.len())).collect();
    sizes.len() <= ALWAYS_ALLOWED || sizes.values().sum::<usize>() <= MAX_BYTES
}

pub struct Sending {
    answer: Arc<Answer>,
    sent: usize,
}

impl Body for Sending {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        // A copy, because a slice that waits in the connection's buffer would hold the whole answer.
        let piece = self.answer.bytes[self.sent..].chunks(PIECE_BYTES).next().map(Bytes::copy_from_slice);
        self.sent += piece.as_ref().map_or(0, Bytes::len);
        self.answer.slot.reach(Stage::Reading);
        Poll::Ready(piece.map(|piece| Ok(Frame::data(piece))))
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact((self.answer.bytes.len() - self.sent) as u64)
    }
}

impl Drop for Sending {
    fn drop(&mut self) {
        self.answer.slot.reach(Stage::Admitted);
    }
}
