//! `apply`, `resume`, `status` and `kubeconfig` on real hosts.

mod ha;
mod offline;
mod recovery;
mod settings;
mod single;
mod transfers;

use serde_json::Value;

use crate::support::{Lab, Run};

const ETCDCTL: &str = "cd /etc/kubernetes/pki/etcd && etcdctl --cacert ca.crt --cert healthcheck-client.crt \
    --key healthcheck-client.key --endpoints https://127.0.0.1:2379";

/// An inventory of `(short name, roles)` under `lab.test`, after some settings. A host without roles
/// is left out, and the others keep their addresses.
pub fn inventory(settings: &str, hosts: &[(&str, &str)]) -> String {
    let host = |(index, (name, roles)): (usize, &(&str, &str))| {
        if roles.is_empty() {
            return String::new();
        }
        let roles: Vec<&str> = roles.split(' ').collect();
        format!("[[hosts]]\nname = '{name}.lab.test'\naddress = '198.18.0.{}'\nroles = {roles:?}\n", 11 + index)
    };
    format!("name = 'test'\nssh.user = 'root'\n{settings}\n{}", hosts.iter().enumerate().map(host).collect::<String>())
}

/// The names of the steps with an outcome, sorted.
pub fn steps(run: &Run, outcome: &str) -> Vec<String> {
    let ended =
        run.events().into_iter().filter(|event| event["event"] == "step_finished" && event["outcome"] == outcome);
    let mut names: Vec<String> = ended.map(|event| event["step"].as_str().unwrap().to_owned()).collect();
    names.sort();
    names
}

/// Changes whenever one of the cluster's units on these hosts is started.
pub fn invocations(lab: &Lab, hosts: &[&str]) -> Vec<String> {
    let units = installer::cluster::paths::UNITS.join(" ");
    hosts.iter().map(|host| lab.host(host, &format!("systemctl show -p Id -p InvocationID {units}")).text()).collect()
}

/// The status of every etcd member, as `etcdctl` on a member sees it.
pub fn etcd_status(lab: &Lab, member: &str) -> Vec<Value> {
    serde_json::from_str(&lab.host(member, &format!("{ETCDCTL} endpoint status --cluster -w json")).text()).unwrap()
}
