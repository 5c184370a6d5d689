//! The checks, driven through the real collectors on simulated hosts, with a clock of our own.

mod manual;
