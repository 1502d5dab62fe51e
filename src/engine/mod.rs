//! Carries out a plan: reads the hosts, checks them, takes the lock, runs the steps, and on a failure
//! gathers the evidence. It reports through events and never prints.

mod accepted_losses;
mod admission;
pub mod certificates;
pub mod endpoint;
mod foresight;
pub mod health;
mod identity;
mod lock;
mod prerequisites;
mod recorder;
mod run;
mod scheduler;
pub mod settings;
mod step;
mod turns;

#[cfg(test)]
mod simulation;

pub use accepted_losses::AcceptedLosses;
pub use admission::{obstacles, settle};
pub use recorder::{Recorder, Sink};
pub use run::{Ending, Report, Run};
