//! Carries out a plan: reads the hosts, checks them, takes the lock, runs the steps, and on a failure
//! gathers the evidence. It reports through events and never prints.

mod accepted_losses;
pub mod certificates;
mod dry_run;
pub mod endpoint;
pub mod exec;
mod gate;
pub mod health;
mod identity;
pub mod keyring;
mod lock;
mod prerequisites;
mod recorder;
pub mod route;
mod run;
mod run_input;
pub mod scheduled_backups;
mod scheduler;
pub mod settings;
mod step;
mod turns;

#[cfg(test)]
mod simulation;

pub use accepted_losses::AcceptedLosses;
pub use gate::{obstacles, settle};
pub use recorder::{Recorder, Sink};
pub use run_input::{Ending, Report, Run};
