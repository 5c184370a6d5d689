//! Limits how many settings are kept. A setting of a few bytes takes a kilobyte once it is parsed, so a limit on a
//! file's size is not enough.

/// As many as the NFS mounts that are judged.
pub const IN_ONE_FILE: usize = 20_000;
pub const FOR_NFS: usize = 50_000;
pub const FOR_INTERFACES: usize = 10_000;
pub const FOR_CEPH: usize = 10_000;
/// A longer word counts as one more setting for each this many bytes.
const WORD_BYTES: usize = 128;

/// What is left for the file that is being read.
pub struct Room {
    allowed: usize,
    pub used: usize,
}

impl Room {
    pub fn new(allowed: usize) -> Self {
        Self { allowed, used: 0 }
    }

    pub fn is_exceeded(&self) -> bool {
        self.used > self.allowed
    }

    /// Stops after the first item that does not fit. That one is kept, so that the reduced copy is refused too.
    pub fn fill<T>(&mut self, items: impl Iterator<Item = T>, count: impl Fn(&T) -> usize) -> Vec<T> {
        let mut kept = Vec::new();
        for item in items {
            self.used += count(&item).max(1);
            kept.push(item);
            if self.is_exceeded() {
                break;
            }
        }
        kept
    }
}

/// How many settings a text of this many bytes counts for.
pub fn by_length(bytes: usize) -> usize {
    1 + bytes / WORD_BYTES
}

/// The same for a value that may be a list.
pub fn by_words(value: &str) -> usize {
    value.split_ascii_whitespace().map(|word| by_length(word.len())).sum::<usize>().max(1)
}
