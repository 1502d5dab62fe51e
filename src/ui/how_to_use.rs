//! What a finished install tells its operator to do next.

use super::Printer;

impl Printer {
    /// Prints nothing without `urls`.
    pub fn how_to_use(&self, urls: &[(&str, String)], kubeconfig_command: &str) {
        if urls.is_empty() {
            return;
        }
        self.text("\nTo use the cluster for the next eight hours:");
        self.text(&format!("  (umask 077; {kubeconfig_command} > admin.kubeconfig)"));
        self.text("  kubectl --kubeconfig admin.kubeconfig get nodes\n");
        for (title, url) in urls {
            let hint = if *title == "Apps" { ", for an Ingress with that host" } else { "" };
            self.text(&format!("{:<9} {url}{hint}", format!("{title}:")));
        }
    }
}
