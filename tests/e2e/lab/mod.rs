//! The lab itself.

mod demo;
mod hosts;
mod life_cycle;
mod migration;
mod rehearsal;
mod replica;
