//! What a PCI function is, by its id, its class or its board.

use crate::rate::Mbps;

/// The `vendor` and `device` files of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PciId {
    pub vendor: u16,
    pub device: u16,
}

pub const MELLANOX: u16 = 0x15b3;
const AMD: u16 = 0x1022;
const AMD_GRAPHICS: u16 = 0x1002;
const BROADCOM: u16 = 0x14e4;
const HABANA: u16 = 0x1da3;
const INTEL: u16 = 0x8086;
const MICROSOFT: u16 = 0x1414;
const NVIDIA: u16 = 0x10de;
const QEMU: u16 = 0x1b36;
const QLOGIC: u16 = 0x1077;
const TEXAS_INSTRUMENTS: u16 = 0x104c;
const VMWARE: u16 = 0x15ad;

/// The board ids of the ConnectX-7 through which HGX B200 and B300 boards manage their NVSwitches.
pub const NVSWITCH_BOARDS: [&str; 2] = ["MT_0000001121", "NVD0000000079"];
/// What the vital product data of such a bridge holds.
pub const NVSWITCH_MARK: &[u8] = b"SMDL=SW_MNG";
/// The rate of its ports.
pub const NVSWITCH_RATE: Mbps = Mbps(100_000);

/// What sets a function apart from an ordinary card or bridge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// In a guest, nothing but the id tells it from a card.
    VirtualFunction,
    /// Part of a chipset or processor. It reports 2.5 GT/s x1, whatever it can carry.
    ChipsetFunction,
    /// A port of a Thunderbolt or USB4 controller. Those that face a tunnel report fixed figures.
    TunnelBridge,
    /// A hypervisor's bridge, whose link figures are invented.
    EmulatedBridge,
}

impl PciId {
    pub fn role(self) -> Option<Role> {
        Some(match (self.vendor, self.device) {
            // ConnectX-2 and -3, Connect-IB, ConnectX-4 to -6, and the one id of all later cards.
            (MELLANOX, 0x1002 | 0x1004 | 0x1012 | 0x1014 | 0x1016 | 0x1018 | 0x101a | 0x101c | 0x101e)
            // BlueField.
            | (MELLANOX, 0xa2d3)
            | (BROADCOM, 0x1606 | 0x1607 | 0x1608 | 0x1609 | 0x16bd | 0x16c1 | 0x16cb)
            | (BROADCOM, 0x16d3 | 0x16dc | 0x16e1 | 0x16e5 | 0x16e6 | 0x1806..=0x1809 | 0x1819 | 0x181b | 0xd800)
            // X722, the 800 series, and the IPU.
            | (INTEL, 0x37cd | 0x37d9 | 0x0dd5 | 0x1889 | 0x145c)
            | (QLOGIC, 0x1664 | 0x8090)
            // Azure's MANA.
            | (MICROSOFT, 0x00ba) => Role::VirtualFunction,

            // X722, then E822, E823 and E825.
            (INTEL, 0x37cc | 0x37ce..=0x37d4 | 0x0dda)
            | (INTEL, 0x124c..=0x124f | 0x151d | 0x188a..=0x188e | 0x1890..=0x1894 | 0x1897..=0x189a)
            | (INTEL, 0x579c..=0x579f) => Role::ChipsetFunction,

            // Thunderbolt 2, then 3 (Alpine and Titan Ridge), then 4 and 5.
            (INTEL, 0x156b | 0x156d | 0x157e | 0x1576 | 0x1578 | 0x15c0 | 0x15d3 | 0x15da)
            | (INTEL, 0x15e7 | 0x15ea | 0x15ef | 0x0b26 | 0x1136 | 0x5780 | 0x5786)
            // The root ports of AMD's USB4 controllers.
            | (AMD, 0x14cd | 0x14ef | 0x150a) => Role::TunnelBridge,

            // QEMU also emulates Intel's ioh3420 root port and a switch of Texas Instruments.
            (QEMU | VMWARE | MICROSOFT, _) | (INTEL, 0x3420) | (TEXAS_INSTRUMENTS, 0x8232 | 0x8233) => {
                Role::EmulatedBridge
            }
            _ => return None,
        })
    }

    pub fn is_virtual_function(self) -> bool {
        self.role() == Some(Role::VirtualFunction)
    }

    pub fn is_intel(self) -> bool {
        self.vendor == INTEL
    }

    pub fn is_amd_graphics(self) -> bool {
        self.vendor == AMD_GRAPHICS
    }

    /// The Rage XL, Radeon 7000 and ES1000, which drive the console of older servers.
    pub fn is_console_chip(self) -> bool {
        self.vendor == AMD_GRAPHICS && matches!(self.device, 0x4752 | 0x5159 | 0x515e)
    }

    /// The root port by which a Grace processor manages its GPU.
    pub fn is_grace_gpu_port(self) -> bool {
        self == Self { vendor: NVIDIA, device: 0x22b1 }
    }

    /// NVSwitch bridges have the id of any ConnectX-7.
    pub fn may_manage_nvswitch(self) -> bool {
        self == Self { vendor: MELLANOX, device: 0x1021 }
    }
}

/// `class` has all three bytes. The maker matters, since a server's management chip is a display too.
pub fn is_gpu(vendor: u16, class: u32) -> bool {
    let is_display = class >> 16 == 0x03;
    let is_accelerator = class >> 16 == 0x12;
    matches!(vendor, NVIDIA | AMD_GRAPHICS | INTEL | HABANA) && (is_display || is_accelerator)
}
