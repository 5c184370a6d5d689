//! Queue pairs with their memory and their completions.

mod domain;
mod owned;
mod pages;

use std::ffi::{c_int, c_void};
use std::io;
use std::mem::zeroed;
use std::os::fd::{AsFd, BorrowedFd};
use std::ptr;
use std::sync::Arc;
use std::time::Instant;

use fabricwatch_wire::rdma_cm::QueuePairAttributes;
use rdma_sys::ibv_qp_state::{IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS};
use rdma_sys::ibv_qp_type::{IBV_QPT_RC, IBV_QPT_UD};
use rdma_sys::ibv_wr_opcode::{IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE, IBV_WR_SEND};
use rdma_sys::*;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;

use self::domain::address_attributes;
pub use self::domain::{Address, Domain};
use self::owned::{Owned, refused};
use self::pages::Pages;
use super::{Bytes, Completion, DATAGRAM_KEY, Failure, Grant, Origin, Pair, Remote, Work};
use crate::library::library;
use crate::verbs::check;

// As in `infiniband/verbs.h`. Posting and polling are not exported: they are called through the context.
library! {
    file: "libibverbs.so.1",
    remedy: "install libibverbs",
    unsafe fn ibv_alloc_pd(*mut ibv_context) -> *mut ibv_pd;
    unsafe fn ibv_dealloc_pd(*mut ibv_pd) -> c_int;
    unsafe fn ibv_create_ah(*mut ibv_pd, *mut ibv_ah_attr) -> *mut ibv_ah;
    unsafe fn ibv_init_ah_from_wc(*mut ibv_context, u8, *mut ibv_wc, *mut ibv_grh, *mut ibv_ah_attr) -> c_int;
    unsafe fn ibv_destroy_ah(*mut ibv_ah) -> c_int;
    unsafe fn ibv_reg_mr(*mut ibv_pd, *mut c_void, usize, c_int) -> *mut ibv_mr;
    unsafe fn ibv_dereg_mr(*mut ibv_mr) -> c_int;
    unsafe fn ibv_create_comp_channel(*mut ibv_context) -> *mut ibv_comp_channel;
    unsafe fn ibv_destroy_comp_channel(*mut ibv_comp_channel) -> c_int;
    unsafe fn ibv_create_cq(*mut ibv_context, c_int, *mut c_void, *mut ibv_comp_channel, c_int) -> *mut ibv_cq;
    unsafe fn ibv_destroy_cq(*mut ibv_cq) -> c_int;
    unsafe fn ibv_get_cq_event(*mut ibv_comp_channel, *mut *mut ibv_cq, *mut *mut c_void) -> c_int;
    unsafe fn ibv_ack_cq_events(*mut ibv_cq, u32);
    unsafe fn ibv_create_qp(*mut ibv_pd, *mut ibv_qp_init_attr) -> *mut ibv_qp;
    unsafe fn ibv_modify_qp(*mut ibv_qp, *mut ibv_qp_attr, c_int) -> c_int;
    unsafe fn ibv_destroy_qp(*mut ibv_qp) -> c_int;
}

/// Queue pairs that share one piece of registered memory and one completion queue.
/// Once [`Self::poll`] has returned None, the descriptor becomes readable with the next completion.
pub struct Queues {
    pairs: Vec<Owned<ibv_qp>>,
    completions: Owned<ibv_cq>,
    channel: Owned<ibv_comp_channel>,
    region: Owned<ibv_mr>,
    pages: Pages,
    grant: Grant,
    domain: Domain,
}

/// The bits of `ibv_access_flags` that the grant stands for.
fn remote_access(grant: Grant) -> u32 {
    match grant {
        Grant::Nothing => 0,
        Grant::Write => ibv_access_flags::IBV_ACCESS_REMOTE_WRITE.0,
        Grant::Read => ibv_access_flags::IBV_ACCESS_REMOTE_READ.0,
    }
}

impl Queues {
    /// `completions` must be at least all the work that can be outstanding on all queue pairs.
    pub fn new(domain: &Domain, bytes: usize, grant: Grant, completions: u32) -> io::Result<Self> {
        let (api, context) = (domain.0.api, domain.0.device.context());
        let pages = Pages::new(bytes)?;
        let access = ibv_access_flags::IBV_ACCESS_LOCAL_WRITE.0 | remote_access(grant);
        // SAFETY: each object is made from live ones, and is dropped before them, here and in `Self`.
        let (region, channel, completions) = unsafe {
            let region = (api.ibv_reg_mr)(domain.0.domain.get(), pages.start.cast(), bytes, access as c_int);
            let region = Owned::new(region, api.ibv_dereg_mr, "register memory")?;
            let channel = (api.ibv_create_comp_channel)(context);
            let channel = Owned::new(channel, api.ibv_destroy_comp_channel, "make a completion channel")?;
            let queue = (api.ibv_create_cq)(context, completions as c_int, ptr::null_mut(), channel.get(), 0);
            let queue = Owned::new(queue, api.ibv_destroy_cq, "make a completion queue")?;
            (region, channel, queue)
        };
        let queues =
            Self { pairs: Vec::new(), completions, channel, region, pages, grant, domain: domain.clone() };
        rustix::io::ioctl_fionbio(&queues, true)?;
        queues.arm()?;
        Ok(queues)
    }

    /// Ready to use, with [`DATAGRAM_KEY`]. `partition` is an index into the port's P_Key table.
    pub fn add_datagram(&mut self, port: u8, partition: u16, sends: u32, receives: u32) -> io::Result<Pair> {
        use ibv_qp_attr_mask as Mask;
        let pair = self.add(IBV_QPT_UD, sends, receives)?;
        for (qp_state, mask) in [
            (IBV_QPS_INIT, (Mask::IBV_QP_PKEY_INDEX | Mask::IBV_QP_PORT | Mask::IBV_QP_QKEY).0),
            (IBV_QPS_RTR, 0),
            (IBV_QPS_RTS, Mask::IBV_QP_SQ_PSN.0),
        ] {
            // SAFETY: the structure holds only integers.
            let blank = unsafe { zeroed() };
            let attributes =
                ibv_qp_attr { qp_state, port_num: port, pkey_index: partition, qkey: DATAGRAM_KEY, ..blank };
            self.modify(pair, attributes, mask | Mask::IBV_QP_STATE.0)?;
        }
        Ok(pair)
    }

    /// To be taken through its states with [`Self::change`].
    pub fn add_reliable(&mut self, sends: u32, receives: u32) -> io::Result<Pair> {
        self.add(IBV_QPT_RC, sends, receives)
    }

    /// Its work must have completed, since adapters differ in what becomes of the rest.
    pub fn remove(&mut self, pair: Pair) {
        self.pairs.retain(|own| own.number() != pair);
    }

    fn add(&mut self, qp_type: u32, sends: u32, receives: u32) -> io::Result<Pair> {
        let api = self.domain.0.api;
        let pieces = if qp_type == IBV_QPT_UD { 2 } else { 1 };
        let mut attributes = ibv_qp_init_attr {
            qp_context: ptr::null_mut(),
            send_cq: self.completions.get(),
            recv_cq: self.completions.get(),
            srq: ptr::null_mut(),
            cap: ibv_qp_cap {
                max_send_wr: sends.max(1),
                max_recv_wr: receives.max(1),
                max_send_sge: pieces,
                max_recv_sge: pieces,
                max_inline_data: 0,
            },
            qp_type,
            sq_sig_all: 1,
        };
        // SAFETY: the domain and the completion queue outlive the queue pair.
        let pair = unsafe { (api.ibv_create_qp)(self.domain.0.domain.get(), &mut attributes) };
        let pair = Owned::new(pair, api.ibv_destroy_qp, "make a queue pair")?;
        let number = pair.number();
        self.pairs.push(pair);
        Ok(number)
    }

    /// Applies what the connection manager asks for, except that the far end gets no more than our [`Grant`].
    pub fn change(&mut self, pair: Pair, change: &QueuePairAttributes) -> io::Result<()> {
        let attributes = ibv_qp_attr {
            qp_state: change.qp_state,
            path_mtu: change.path_mtu,
            qkey: change.qkey,
            rq_psn: change.rq_psn,
            sq_psn: change.sq_psn,
            dest_qp_num: change.dest_qp_num,
            qp_access_flags: change.qp_access_flags & remote_access(self.grant),
            ah_attr: address_attributes(&change.address),
            pkey_index: change.pkey_index,
            max_rd_atomic: change.max_rd_atomic,
            max_dest_rd_atomic: change.max_dest_rd_atomic,
            min_rnr_timer: change.min_rnr_timer,
            port_num: change.port_num,
            timeout: change.timeout,
            retry_cnt: change.retry_cnt,
            rnr_retry: change.rnr_retry,
            // SAFETY: the structure holds only integers.
            ..unsafe { zeroed() }
        };
        self.modify(pair, attributes, change.mask)
    }

    fn modify(&self, pair: Pair, mut attributes: ibv_qp_attr, mask: u32) -> io::Result<()> {
        // SAFETY: the queue pair is live, and the attributes are only read.
        let status =
            unsafe { (self.domain.0.api.ibv_modify_qp)(self.find(pair)?, &mut attributes, mask as c_int) };
        check(status).map_err(|error| refused("set up a queue pair", error))
    }

    fn find(&self, pair: Pair) -> io::Result<*mut ibv_qp> {
        Ok(self.pairs.iter().find(|own| own.number() == pair).ok_or(Errno::INVAL)?.get())
    }

    fn operations(&self) -> &ibv_context_ops {
        // SAFETY: the context is open, and its table does not change.
        unsafe { &(*self.domain.0.device.context()).ops }
    }

    /// What a peer needs in order to use the [`Grant`].
    pub fn remote(&self) -> Remote {
        // SAFETY: the region is live.
        Remote { address: self.pages.start as u64, key: unsafe { (*self.region.get()).rkey } }
    }

    /// Panics outside the memory, as do `load` and `post`.
    pub fn store(&mut self, offset: usize, data: &[u8]) {
        let to = self.pages.at(&(offset..offset + data.len()));
        // SAFETY: the range is mapped, and no slice can point into it.
        unsafe { ptr::copy_nonoverlapping(data.as_ptr(), to, data.len()) };
    }

    pub fn load(&self, bytes: Bytes) -> Vec<u8> {
        let from = self.pages.at(&bytes);
        let mut data = vec![0; bytes.len()];
        // SAFETY: as above. Any bytes are valid, whatever the adapter is doing to them.
        unsafe { ptr::copy_nonoverlapping(from, data.as_mut_ptr(), data.len()) };
        data
    }

    /// Fails with ENOMEM while the queue is full.
    pub fn post(&mut self, pair: Pair, id: u64, bytes: Bytes, work: Work) -> io::Result<()> {
        self.post_split(pair, id, [bytes, 0..0], work)
    }

    /// For a datagram that lies in two pieces. Many can then share the memory for what nobody reads.
    pub fn post_split(&mut self, pair: Pair, id: u64, pieces: [Bytes; 2], work: Work) -> io::Result<()> {
        let (pair, operations) = (self.find(pair)?, self.operations());
        u32::try_from(pieces[0].len().max(pieces[1].len())).map_err(|_| Errno::MSGSIZE)?;
        // Some adapters take a length of 0 for 2 GiB.
        let num_sge = pieces.iter().take_while(|piece| !piece.is_empty()).count() as c_int;
        // SAFETY: the pieces lie in the registered memory, which outlives the queue pair. Requests are copied before
        // the calls return. Zero is valid for each of their fields.
        check(unsafe {
            let lkey = (*self.region.get()).lkey;
            let mut pieces = pieces.map(|piece| ibv_sge {
                addr: self.pages.at(&piece) as u64,
                length: piece.len() as u32,
                lkey,
            });
            let sg_list = pieces.as_mut_ptr();
            let mut send = ibv_send_wr { wr_id: id, sg_list, num_sge, ..zeroed() };
            // The provider reads the union by the queue pair's type, and would take anything for an address handle.
            if !matches!(work, Work::Receive)
                && matches!(work, Work::Datagram { .. }) != ((*pair).qp_type == IBV_QPT_UD)
            {
                return Err(Errno::INVAL.into());
            }
            match work {
                Work::Receive => {
                    let mut receive = ibv_recv_wr { wr_id: id, next: ptr::null_mut(), sg_list, num_sge };
                    let post = operations.post_recv.ok_or(Errno::OPNOTSUPP)?;
                    return check(post(pair, &mut receive, &mut ptr::null_mut()));
                }
                Work::Datagram { to, .. } if !Arc::ptr_eq(&to.domain.0, &self.domain.0) => {
                    return Err(Errno::INVAL.into());
                }
                Work::Datagram { to, pair, key } => {
                    send.opcode = IBV_WR_SEND;
                    send.wr.ud = ud_t { ah: to.handle.get(), remote_qpn: pair, remote_qkey: key };
                }
                Work::Send => send.opcode = IBV_WR_SEND,
                Work::Write(remote) | Work::Read(remote) => {
                    send.opcode =
                        if matches!(work, Work::Read(_)) { IBV_WR_RDMA_READ } else { IBV_WR_RDMA_WRITE };
                    send.wr.rdma = rdma_t { remote_addr: remote.address, rkey: remote.key };
                }
            }
            operations.post_send.ok_or(Errno::OPNOTSUPP)?(pair, &mut send, &mut ptr::null_mut())
        })
    }

    /// The next completion, without waiting.
    pub fn poll(&mut self) -> io::Result<Option<Completion>> {
        if let Some(completion) = self.take()? {
            return Ok(Some(completion));
        }
        let api = self.domain.0.api;
        let (mut queue, mut context) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the channel is live and does not block, and its events are all for our queue.
        unsafe {
            if (api.ibv_get_cq_event)(self.channel.get(), &mut queue, &mut context) != 0 {
                let error = io::Error::last_os_error();
                return if error.kind() == io::ErrorKind::WouldBlock { Ok(None) } else { Err(error) };
            }
            (api.ibv_ack_cq_events)(queue, 1);
        }
        // What completed before the queue was armed again brings no event.
        self.arm()?;
        self.take()
    }

    /// The next completion, or None at the deadline. It sleeps meanwhile.
    pub fn wait(&mut self, deadline: Instant) -> io::Result<Option<Completion>> {
        loop {
            let completion = self.poll()?;
            let left = deadline.saturating_duration_since(Instant::now());
            if completion.is_some() || left.is_zero() {
                return Ok(completion);
            }
            let left = Timespec::try_from(left).map_err(io::Error::other)?;
            match rustix::event::poll(&mut [PollFd::new(self, PollFlags::IN)], Some(&left)) {
                Ok(_) | Err(Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn arm(&self) -> io::Result<()> {
        let notify = self.operations().req_notify_cq.ok_or(Errno::OPNOTSUPP)?;
        // SAFETY: the queue is live.
        check(unsafe { notify(self.completions.get(), 0) })
    }

    fn take(&self) -> io::Result<Option<Completion>> {
        let poll = self.operations().poll_cq.ok_or(Errno::OPNOTSUPP)?;
        // SAFETY: the queue is live, and there is room for the one entry, which holds only integers.
        let (count, entry) = unsafe {
            let mut entry: ibv_wc = zeroed();
            (poll(self.completions.get(), 1, &mut entry), entry)
        };
        if count < 0 {
            return Err(io::Error::other("the completion queue has failed"));
        }
        Ok((count > 0).then_some(Completion {
            id: entry.wr_id,
            pair: Pair(entry.qp_num),
            outcome: if entry.status == 0 { Ok(()) } else { Err(Failure(entry.status)) },
            bytes: entry.byte_len as usize,
            sender: entry.src_qp,
            origin: Origin {
                lid: entry.slid,
                service_level: entry.sl,
                path_bits: entry.dlid_path_bits,
                has_header: entry.wc_flags & ibv_wc_flags::IBV_WC_GRH.0 != 0,
            },
        }))
    }
}

impl Owned<ibv_qp> {
    fn number(&self) -> Pair {
        // SAFETY: the queue pair is live, and its number does not change.
        Pair(unsafe { (*self.get()).qp_num })
    }
}

impl AsFd for Queues {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the channel owns this descriptor until it is destroyed.
        unsafe { BorrowedFd::borrow_raw((*self.channel.get()).fd) }
    }
}
