//! Stands in for `live.rs` in a build without the feature.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

use fabricwatch_wire::rdma_cm::{AddressVector, QueuePairAttributes};

use super::{Bytes, Completion, Grant, Origin, Pair, ROUTING_HEADER, Remote, Work};
use crate::verbs::Device;

/// Cannot be constructed. An empty enum would say that more simply, but would make the compiler warn of unreachable
/// code.
#[derive(Clone)]
pub struct Domain(std::sync::Arc<std::convert::Infallible>);
pub enum Address {}
pub enum Queues {}

impl Domain {
    pub fn open(device: &str) -> io::Result<Self> {
        Device::open(device).map(|device| match device {})
    }

    pub fn device(&self) -> &Device {
        match *self.0 {}
    }

    pub fn way_back(&self, _port: u8, _: Origin, _: [u8; ROUTING_HEADER]) -> io::Result<AddressVector> {
        match *self.0 {}
    }

    pub fn address(&self, _: &AddressVector) -> io::Result<Address> {
        match *self.0 {}
    }
}

impl Queues {
    pub fn new(domain: &Domain, _bytes: usize, _: Grant, _completions: u32) -> io::Result<Self> {
        match *domain.0 {}
    }

    pub fn add_datagram(
        &mut self,
        _port: u8,
        _partition: u16,
        _sends: u32,
        _receives: u32,
    ) -> io::Result<Pair> {
        match *self {}
    }

    pub fn add_reliable(&mut self, _sends: u32, _receives: u32) -> io::Result<Pair> {
        match *self {}
    }

    pub fn remove(&mut self, _: Pair) {
        match *self {}
    }

    pub fn change(&mut self, _: Pair, _: &QueuePairAttributes) -> io::Result<()> {
        match *self {}
    }

    pub fn remote(&self) -> Remote {
        match *self {}
    }

    pub fn store(&mut self, _offset: usize, _: &[u8]) {
        match *self {}
    }

    pub fn load(&self, _: Bytes) -> Vec<u8> {
        match *self {}
    }

    pub fn post(&mut self, _: Pair, _id: u64, _: Bytes, _: Work) -> io::Result<()> {
        match *self {}
    }

    pub fn post_split(&mut self, _: Pair, _id: u64, _: [Bytes; 2], _: Work) -> io::Result<()> {
        match *self {}
    }

    pub fn poll(&mut self) -> io::Result<Option<Completion>> {
        match *self {}
    }

    pub fn wait(&mut self, _deadline: Instant) -> io::Result<Option<Completion>> {
        match *self {}
    }
}

impl AsFd for Queues {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match *self {}
    }
}
