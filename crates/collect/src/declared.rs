//! Lets the readers of other programs' configuration files see the host.

use fabricwatch_hostconf::Files;
use fabricwatch_model::Reading;

use crate::Reader;

const LIMIT: usize = 4 << 20;

impl Files for Reader {
    fn read(&mut self, path: &str) -> Reading<Vec<u8>> {
        self.unrecorded_file(path, LIMIT)
    }

    fn list(&mut self, dir: &str) -> Reading<Vec<String>> {
        Reader::list(self, dir)
    }

    fn link(&mut self, path: &str) -> Option<String> {
        Reader::link(self, path)
    }

    fn keep(&mut self, path: &str, needed: &dyn Fn() -> Vec<u8>) {
        self.record(path, needed);
    }
}
