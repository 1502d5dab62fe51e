//! Lines in the sysctl files that are read after ours and undo it.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::host::Reply;

const NEEDED: [&str; 5] = [
    "net.ipv4.ip_forward",
    "net.ipv4.conf.all.forwarding",
    "net.ipv4.conf.default.forwarding",
    "net.ipv4.conf.*.forwarding",
    "net.bridge.bridge-nf-call-iptables",
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContrarySysctl {
    pub file: String,
    pub line: usize,
    pub key: String,
}

/// The files come in the order of the directories' precedence. Of files with one name only the first counts, and of
/// values for one key the last by file name.
pub(super) fn contrary(reply: &Reply) -> Vec<ContrarySysctl> {
    let mut names = HashSet::new();
    let name_of = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let mut files: Vec<_> = reply.each("sysctl").filter(|(path, _)| names.insert(name_of(path))).collect();
    // ufw applies its file when it starts, which is later still.
    files.sort_by_key(|(path, _)| (path.starts_with("/etc/ufw/"), name_of(path)));
    let mut last = BTreeMap::new();
    for (file, text) in files {
        for (index, line) in text.lines().enumerate() {
            let Some((key, value)) = line.split_once('=') else { continue };
            let key = key.trim().trim_start_matches(['-', '/']).replace('/', ".");
            if NEEDED.contains(&key.as_str()) {
                let is_off = value.split(['#', ';']).next().unwrap_or_default().trim() == "0";
                let found = ContrarySysctl { file: file.to_owned(), line: index + 1, key: key.clone() };
                last.insert(key, is_off.then_some(found));
            }
        }
    }
    last.into_values().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_line_that_wins_counts() {
        let found = |output: &str| -> Vec<String> {
            contrary(&Reply::of(output)).iter().map(|it| format!("{}:{} {}", it.file, it.line, it.key)).collect()
        };
        let off = "\x1esysctl /usr/lib/sysctl.d/zzz.conf\n# net.ipv4.ip_forward = 0\n-net/ipv4/ip_forward=0\r\n";
        assert_eq!(found(off), ["/usr/lib/sysctl.d/zzz.conf:2 net.ipv4.ip_forward"]);
        assert_eq!(found(&format!("\x1esysctl /etc/sysctl.d/zzz.conf\n{off}")), [""; 0]);
        assert_eq!(found(&format!("\x1esysctl /etc/sysctl.d/zzzz.conf\nnet.ipv4.ip_forward = 1\n{off}")), [""; 0]);
        assert_eq!(found(&format!("\x1esysctl /etc/sysctl.d/zzy.conf\nnet.ipv4.ip_forward = 1\n{off}")).len(), 1);
    }
}
