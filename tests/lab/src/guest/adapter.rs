//! The stub InfiniBand adapter of `stub/labhca.c`.

use std::fmt::Display;
use std::path::Path;

use super::Guest;

/// The stub drives this card of QEMU's, because it has PCIe link registers and AER.
pub(crate) const CARD: &str = "e1000e,id=card,bus=root-port,romfile=";

/// An adapter whose port values are made up. The files that show them are the real ib_core's and ib_ipoib's.
pub struct Adapter<'a>(&'a Guest);

impl Guest {
    /// Loads the driver, which creates `lab0` and `ib0`. Needs [`Machine::with_adapter`](crate::Machine).
    pub fn stub_adapter(&self) -> Adapter<'_> {
        self.sh("modprobe -a ib_ipoib ib_uverbs aer_inject; insmod /lab/labhca.ko");
        let adapter = Adapter(self);
        adapter.wait_until_present();
        adapter
    }
}

impl Adapter<'_> {
    pub const DEVICE: &'static str = "lab0";
    pub const PORT: &'static str = "lab0/1";
    pub const PCI_ADDRESS: &'static str = "0000:01:00.0";

    /// Sets one of the values that `stub/labhca.c` lists, such as `width` or `symbol_error`.
    /// Text that is set as `log` becomes a kernel message about the card.
    pub fn set(&self, name: &str, value: impl Display) {
        self.0.log(format_args!("adapter: {name} = {value}"));
        self.0.write(&format!("/sys/kernel/debug/labhca/{}/{name}", Self::PCI_ADDRESS), &value.to_string());
    }

    /// Has the kernel's AER driver handle an error from the card. Each argument is that status register.
    pub fn inject_aer(&self, correctable: u32, uncorrectable: u32) {
        // struct aer_error_inj: bus, device and function padded to a word; both statuses; a header log; the domain.
        let words = [u32::from_ne_bytes([1, 0, 0, 0]), uncorrectable, correctable, 0, 0, 0, 0, 0];
        std::fs::write("/dev/aer_inject", words.map(u32::to_ne_bytes).as_flattened())
            .expect("AER is injected");
    }

    /// Presses the slot's button, and waits until the kernel has let go of the card.
    pub fn unplug(&self) {
        assert_eq!(self.0.monitor("device_del card"), "");
        let card = Path::new("/sys/bus/pci/devices").join(Self::PCI_ADDRESS);
        self.0.wait_until("the card is gone", || !card.exists());
    }

    /// Puts the same card back, with its values at their defaults.
    pub fn plug(&self) {
        // QEMU frees the slot only once the kernel has powered it off, a second after the card went.
        self.0.wait_for("the slot takes the card", || {
            let complaint = self.0.monitor(&format!("device_add {CARD}"));
            if complaint.is_empty() { Ok(()) } else { Err(complaint) }
        });
        self.wait_until_present();
    }

    fn wait_until_present(&self) {
        self.0.wait_until("ib0 exists", || Path::new("/sys/class/net/ib0/mode").exists());
    }
}
