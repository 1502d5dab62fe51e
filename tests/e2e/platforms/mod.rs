//! Hosts that are not friendly: their firewalls, package managers, proxies and registries.

mod closed_site;
mod debian_12;
mod firewalls;
mod red_hat;
mod virtual_machine;
