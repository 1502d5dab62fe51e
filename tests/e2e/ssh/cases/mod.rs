//! Each case has an sshd of its own, on the one host of a shared lab.

mod host_keys;
mod login;
mod routes;
mod scripts;
mod sessions;
mod speed;
mod sudo;
