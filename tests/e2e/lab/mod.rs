//! The lab itself.

mod demo;
mod hosts;
mod life_cycle;
mod rehearsal;
mod replica;
