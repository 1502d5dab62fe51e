//! The lab itself.

mod hosts;
mod life_cycle;
mod replica;
