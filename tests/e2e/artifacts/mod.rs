//! Downloads, bundles and the cache, against servers on loopback.

mod bundles;
mod command;
mod downloads;
mod images;
mod proxy;
mod server;
mod site;
