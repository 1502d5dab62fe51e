//! A lab whose inventory is edited as the test goes on.

use super::run;
use crate::install::{etcd_status, inventory, steps};
use crate::support::{Lab, Run, Scratch};

pub struct Site {
    pub lab: Lab,
    pub files: Scratch,
    pub path: String,
    pub settings: String,
    /// A host without roles is not in the inventory.
    pub hosts: Vec<(&'static str, &'static str)>,
}

impl Site {
    /// Bare hosts.
    pub fn new(settings: &str, hosts: &[(&'static str, &'static str)], files: Scratch) -> Self {
        let path = files.write("site.toml", inventory(settings, hosts));
        Self { lab: Lab::fresh(&path), files, path, settings: settings.to_owned(), hosts: hosts.to_vec() }
    }

    pub fn set(&mut self, host: &str, roles: &'static str) {
        self.hosts.iter_mut().find(|(name, _)| *name == host).unwrap().1 = roles;
    }

    /// Writes the inventory, with more settings.
    pub fn write(&self, more: &str) {
        self.files.write("site.toml", inventory(&format!("{}\n{more}", self.settings), &self.hosts));
    }

    pub fn run(&self, words: &[&str]) -> Run {
        self.run_with("", words)
    }

    pub fn run_with(&self, more: &str, words: &[&str]) -> Run {
        self.write(more);
        run(&self.lab, &self.path, words)
    }

    /// Installs the cluster, with a Secret that must outlive whatever follows.
    pub fn install(&self) {
        self.run(&["apply"]).ok();
        self.lab.host("m1", "kubectl create secret generic marker --from-literal=word=remembered").ok();
    }

    /// One run gets there, and leaves nothing for the next.
    #[track_caller]
    pub fn converges(&self, words: &[&str]) -> Run {
        let done = self.run(words).ok();
        assert_eq!(steps(&self.run(&["apply", "--dry-run"]).ok(), "would_change"), [""; 0]);
        self.has_its_data();
        done
    }

    #[track_caller]
    pub fn has_its_data(&self) {
        let word = self.lab.host("m1", "kubectl get secret marker -o jsonpath={.data.word} | base64 -d");
        assert_eq!(word.text(), "remembered");
    }

    /// How many members a member knows. All must be of one cluster.
    #[track_caller]
    pub fn members(&self, host: &str) -> usize {
        let all = etcd_status(&self.lab, host);
        let id = |member: &serde_json::Value| member["Status"]["header"]["cluster_id"].clone();
        assert!(all.iter().all(|member| id(member) == id(&all[0])), "{all:?}");
        all.len()
    }

    /// A bad setting fails on one host, which goes back. No host is left with it, and no other has restarted the unit.
    #[track_caller]
    pub fn stops_at_the_first_host(&self, setting: &str, unit: &str, file: &str, hosts: &[&str]) -> Run {
        let each = |script: &str| hosts.iter().map(|host| self.lab.host(host, script).text()).collect::<Vec<_>>();
        let [content, start] = [format!("cat {file}"), format!("systemctl show -p InvocationID {unit}")];
        let (contents, starts) = (each(&content), each(&start));
        let failed = self.run_with(setting, &["apply"]).exits(1).says("runs with its last working configuration again");
        assert_eq!(steps(&failed, "failed").len(), 1, "{failed}");
        assert_eq!(failed.findings().iter().find(|finding| finding.is_error()).unwrap().id, "step.rolled-back");
        assert_eq!(each(&content), contents);
        assert_eq!(each(&start).iter().zip(&starts).filter(|(now, then)| now != then).count(), 1);
        each(&format!("systemctl is-active {unit}"));
        failed
    }
}
