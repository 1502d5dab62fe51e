//! Which host fetches an artifact from which. Each host that has it serves two more at a time, so the time grows with
//! the logarithm of their number.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::Ipv4Addr;

const RECEIVERS_AT_ONCE: usize = 2;
/// After this many failures with different partners, and no success, the fault is taken to be the host's own.
const FAILURES_TO_BLAME: usize = 2;
/// With this many hosts that nobody reached, and no success at all, the network lets none through.
const CLOSED_TO_GIVE_UP: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Holder {
    pub address: Ipv4Addr,
    pub path: String,
    pub is_shared: bool,
    receivers: usize,
}

#[derive(Default)]
struct Copies {
    holders: BTreeMap<Ipv4Addr, Holder>,
    /// The hosts that are getting it from outside the cluster.
    seeders: Vec<Ipv4Addr>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Host(Holder),
    /// The mirror, the publisher or this machine.
    Outside,
}

#[derive(Default)]
pub struct Holders {
    by_digest: HashMap<String, Copies>,
    /// By holder, the receivers that it failed.
    failed: HashMap<Ipv4Addr, HashSet<Ipv4Addr>>,
    /// The holders that have served somebody.
    proven: HashSet<Ipv4Addr>,
}

impl Holders {
    pub fn add(&mut self, digest: &str, address: Ipv4Addr, path: String) {
        let holders = &mut self.by_digest.entry(digest.to_owned()).or_default().holders;
        holders.entry(address).or_insert(Holder { address, path, is_shared: false, receivers: 0 });
    }

    /// `None` while a copy is on its way, or all are in use. A source is held until it is [released](Self::release).
    pub fn choose(&mut self, digest: &str, receiver: Ipv4Addr) -> Option<Source> {
        let (is_alone, avoided) = (self.is_alone(receiver), self.avoided_by(receiver));
        let is_usable = |address: &Ipv4Addr| !is_alone && !avoided.contains(address);
        let copies = self.by_digest.entry(digest.to_owned()).or_default();
        if !copies.holders.keys().chain(&copies.seeders).any(is_usable) {
            copies.seeders.push(receiver);
            return Some(Source::Outside);
        }
        let free = copies.holders.values_mut().filter(|it| is_usable(&it.address) && it.receivers < RECEIVERS_AT_ONCE);
        // The same /24 first, as it is likely the same rack or zone. A host that listens already is cheaper.
        let distance = |holder: &Holder| ((holder.address.to_bits() ^ receiver.to_bits()) >> 8).checked_ilog2();
        let holder = free.min_by_key(|holder| (distance(holder), holder.receivers, !holder.is_shared))?;
        holder.receivers += 1;
        Some(Source::Host(holder.clone()))
    }

    pub fn release(&mut self, digest: &str, receiver: Ipv4Addr, source: &Source) {
        let copies = self.by_digest.entry(digest.to_owned()).or_default();
        match source {
            Source::Outside => copies.seeders.retain(|seeder| *seeder != receiver),
            Source::Host(used) => drop(copies.holders.entry(used.address).and_modify(|holder| holder.receivers -= 1)),
        }
    }

    pub fn served(&mut self, digest: &str, holder: Ipv4Addr) {
        self.proven.insert(holder);
        self.by_digest.entry(digest.to_owned()).or_default().holders.entry(holder).and_modify(|it| it.is_shared = true);
    }

    pub fn failed(&mut self, holder: Ipv4Addr, receiver: Ipv4Addr) {
        self.failed.entry(holder).or_default().insert(receiver);
    }

    fn is_closed(&self, holder: &Ipv4Addr) -> bool {
        !self.proven.contains(holder) && self.failed[holder].len() >= FAILURES_TO_BLAME
    }

    fn avoided_by(&self, receiver: Ipv4Addr) -> HashSet<Ipv4Addr> {
        let avoided =
            self.failed.iter().filter(|(holder, failed)| failed.contains(&receiver) || self.is_closed(holder));
        avoided.map(|(holder, _)| *holder).collect()
    }

    /// Whether trying more hosts would only cost it time.
    fn is_alone(&self, receiver: Ipv4Addr) -> bool {
        let own =
            self.failed.iter().filter(|(holder, failed)| self.proven.contains(holder) && failed.contains(&receiver));
        let closed = self.failed.keys().filter(|holder| self.is_closed(holder));
        own.count() >= FAILURES_TO_BLAME || (self.proven.is_empty() && closed.count() >= CLOSED_TO_GIVE_UP)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Default)]
    struct Cost {
        rounds: usize,
        from_outside: usize,
        failures: usize,
    }

    /// Every transfer takes one round. `reaches` is given the receiver's number and the holder's.
    fn spread(hosts: u32, reaches: impl Fn(u32, u32) -> bool) -> Cost {
        let (mut holders, mut cost) = (Holders::default(), Cost::default());
        let mut waiting: Vec<Ipv4Addr> = (0..hosts).map(Ipv4Addr::from_bits).collect();
        while !waiting.is_empty() {
            cost.rounds += 1;
            let chosen: Vec<_> = waiting.drain(..).map(|host| (host, holders.choose("a", host))).collect();
            assert!(chosen.iter().any(|(_, source)| source.is_some()), "every host waits for another");
            for (host, source) in chosen {
                match &source {
                    None => waiting.push(host),
                    Some(Source::Host(holder)) if !reaches(host.to_bits(), holder.address.to_bits()) => {
                        cost.failures += 1;
                        holders.failed(holder.address, host);
                        waiting.push(host);
                    }
                    Some(Source::Host(holder)) => holders.served("a", holder.address),
                    Some(Source::Outside) => cost.from_outside += 1,
                }
                source.inspect(|source| holders.release("a", host, source));
                if waiting.last() != Some(&host) {
                    holders.add("a", host, String::new());
                }
            }
        }
        cost
    }

    #[test]
    fn one_copy_comes_from_outside_and_triples_in_each_round() {
        for (hosts, rounds) in [(1, 1), (3, 2), (27, 4), (729, 7)] {
            let cost = spread(hosts, |_, _| true);
            assert_eq!((cost.from_outside, cost.rounds), (1, rounds));
        }
    }

    #[test]
    fn a_host_that_is_cut_off_costs_one_more_copy() {
        for odd in [0, 1, 50] {
            assert_eq!(spread(100, |receiver, holder| receiver != odd && holder != odd).from_outside, 2, "{odd}");
        }
    }

    #[test]
    fn where_no_host_reaches_another_few_try() {
        let cost = spread(200, |_, _| false);
        assert_eq!((cost.from_outside, cost.failures), (200, 6));
    }
}
