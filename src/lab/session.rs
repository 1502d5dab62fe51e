//! The lab's commands as the user sees them: what each does, and what it then says.

use std::ffi::OsString;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use serde_json::{Value, json};

use super::host::Host;
use super::{Lab, Materials, Power, Topology};
use crate::artifacts::Progress;
use crate::cluster::Cluster;
use crate::inventory;
use crate::inventory::Source;
use crate::text::{count, list};
use crate::ui::Printer;

pub struct Session {
    pub lab: Lab,
    pub printer: Printer,
}

impl Session {
    pub fn up(&self, source: &Source, materials: &Materials) -> Result<()> {
        let topology = self.bring_up(&inventory::load(source)?.cluster, materials)?;
        let (tables, json) = self.describe(&topology);
        let inventory = arguments_of(source);
        let text = format!(
            "{tables}\n\nThese records are derived from the inventory. The real site's DNS may differ: \
             copy its records\nin with `{} NAME ADDRESS`.\n\n\
             Rehearse:  {} -- installer apply {inventory}\nRemove:    {}",
            self.lab.command_line("dns set"),
            self.lab.command_line("exec"),
            self.lab.command_line("down"),
        );
        self.printer.result(&text, json);
        Ok(())
    }

    pub(super) fn bring_up(&self, cluster: &Cluster, materials: &Materials) -> Result<Topology> {
        let (printer, start) = (self.printer, Instant::now());
        let progress: Progress = Arc::new(move |line| printer.progress(&line));
        let topology = self.lab.up(cluster, materials, &progress)?;
        let (hosts, seconds) = (count(topology.hosts.len(), "bare host"), start.elapsed().as_secs_f64());
        printer.progress(&format!("{hosts} up in {seconds:.1} s, sealed off from every other network"));
        Ok(topology)
    }

    pub fn status(&self) -> Result<()> {
        let (tables, json) = self.describe(&self.lab.topology()?);
        self.printer.result(&tables, json);
        Ok(())
    }

    pub fn down(&self) -> Result<()> {
        let (name, removed) = (self.lab.name(), self.lab.down()?);
        let text = if removed { format!("Removed the lab `{name}`.") } else { format!("There is no lab `{name}`.") };
        self.printer.result(&text, json!({"event": "lab_down", "name": name, "removed": removed}));
        Ok(())
    }

    /// Returns only when the command could not be started, with the status that a shell would give.
    pub fn exec(&self, host: Option<&str>, command: &[OsString]) -> Result<u8> {
        let shell = OsString::from("bash");
        let (program, arguments) = command.split_first().unwrap_or((&shell, &[]));
        let error = self.lab.exec(host, program, arguments)?;
        self.printer.progress(&format!("could not run {}: {error}", program.display()));
        Ok(if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 })
    }

    pub fn set_record(&self, name: &str, addresses: &[IpAddr]) -> Result<()> {
        self.lab.edit_records(|records| records.set(name, addresses))?;
        let text = format!("{name} now resolves to {}.", joined(addresses));
        self.printer.result(&text, json!({"event": "lab_record", "name": name, "addresses": addresses}));
        Ok(())
    }

    pub fn remove_record(&self, name: &str) -> Result<()> {
        self.lab.edit_records(|records| records.remove(name))?;
        let json = json!({"event": "lab_record", "name": name, "addresses": []});
        self.printer.result(&format!("Removed the record {name}."), json);
        Ok(())
    }

    pub fn power(&self, action: Power, names: &[String]) -> Result<()> {
        let hosts = self.lab.power(action, names)?;
        let verb = match action {
            Power::Stop => "Stopped",
            Power::Start => "Started",
            Power::Reboot => "Rebooted",
        };
        let json = json!({"event": "lab_power", "hosts": hosts, "running": action != Power::Stop});
        self.printer.result(&format!("{verb} {}.", list(&hosts, 10)), json);
        Ok(())
    }

    fn describe(&self, topology: &Topology) -> (String, Value) {
        let mut rows = vec![["HOST", "ADDRESS", "LOGIN", "STATE"].map(str::to_owned)];
        let mut hosts = Vec::new();
        for Host { replica, machine, .. } in Host::all(&self.lab, topology) {
            let (name, address, running) = (&replica.name, replica.address.addr(), machine.pid().is_some());
            let (user, port) = (&replica.user, replica.ssh_port);
            let login = if port == 22 { user.clone() } else { format!("{user}, port {port}") };
            let state = if running { "running" } else { "stopped" };
            rows.push([name.clone(), address.to_string(), login, state.to_owned()]);
            hosts.push(json!({"name": name, "address": address, "user": user, "port": port, "running": running}));
        }

        let mut records = vec![["OTHER DNS NAME", "ADDRESS", ""].map(str::to_owned)];
        for (name, addresses) in topology.records.iter() {
            let target = topology.hosts.iter().find(|host| *addresses == [IpAddr::from(host.address.addr())]);
            let is_stand_in = topology.stand_in.is_some_and(|stand_in| *addresses == [IpAddr::from(*stand_in.ip())]);
            let note = match target {
                Some(host) if [&host.name, &host.hostname].contains(&name) => continue,
                Some(host) => &host.name,
                None if is_stand_in => "the stand-in balancer",
                None => "",
            };
            records.push([name.clone(), joined(addresses), note.to_owned()]);
        }

        let mut parts = vec![table(&rows)];
        parts.extend((records.len() > 1).then(|| table(&records)));
        parts.extend(topology.stand_in.map(|address| {
            format!("The inventory has no balancer host, so a TCP balancer at {address} stands in for the site's own.")
        }));
        let json = json!({
            "event": "lab",
            "name": self.lab.name(),
            "hub": topology.hub,
            "hosts": hosts,
            "records": topology.records,
            "stand_in": topology.stand_in,
        });
        (parts.join("\n\n"), json)
    }
}

/// The arguments that name the same cluster again. Values of `-e` may be secrets, and are left out.
fn arguments_of(source: &Source) -> String {
    let files = [("-i", &source.inventory)].into_iter().chain(source.settings.iter().map(|file| ("--settings", file)));
    let files = files.chain(source.vault_password_file.iter().map(|file| ("--vault-password-file", file)));
    let words =
        files.map(|(flag, file)| format!("{flag} {}", shlex::try_quote(&file.to_string_lossy()).unwrap_or_default()));
    words.chain(source.extra_vars.first().map(|_| "-e ...".to_owned())).collect::<Vec<_>>().join(" ")
}

fn joined(addresses: &[IpAddr]) -> String {
    list(addresses.iter().map(IpAddr::to_string), addresses.len())
}

pub(super) fn table<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &[String; COLUMNS]| {
        let cells: Vec<String> = (0..COLUMNS).map(|column| format!("{:1$}", row[column], width(column))).collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
