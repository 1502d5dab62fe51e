//! kube-proxy fields that are well formed, and yet would stop it or do nothing.

use super::review::Review;
use super::table::Table;

pub fn check(review: &mut Review, table: &Table) {
    review.needs_gate("logging.options", "LoggingAlphaOptions", table);
    review.hidden_metrics("showHiddenMetricsForVersion", table);
    modes(review);
    for name in ["winkernel", "windowsRunAsService"] {
        if review.is_on(name) {
            review.no_effect(name, "it is for Windows", "Remove it.");
        }
    }
    if review.has("hostnameOverride") {
        review.conflict(&["hostnameOverride"], "each node's kube-proxy needs that node's own name", "Remove it.");
    }
    let addresses = review.get("nodePortAddresses").as_array();
    if addresses.is_some_and(|addresses| addresses.len() > 1 && addresses.iter().any(|item| item == "primary")) {
        review.conflict(&["nodePortAddresses"], "`primary` must stand alone", "Remove it, or the ranges.");
    }
    for (mode, name) in
        [("BridgeInterface", "detectLocal.bridgeInterface"), ("InterfaceNamePrefix", "detectLocal.interfaceNamePrefix")]
    {
        match (review.text("detectLocalMode") == mode, review.is_on(name)) {
            (true, false) => review.conflict(&["detectLocalMode"], "no interface is named", &format!("Add `{name}`.")),
            (false, true) => {
                review.no_effect(name, "it is for another mode", &format!("Add `detectLocalMode = \"{mode}\"`."));
            }
            _ => {}
        }
    }
}

fn modes(review: &mut Review) {
    let mode = match review.get("mode").as_str() {
        None => "nftables",
        Some("") => "iptables",
        Some(mode) => mode,
    };
    for section in ["iptables", "ipvs", "nftables"].into_iter().filter(|section| *section != mode) {
        // IPVS masquerades through iptables, and by its settings.
        let is_borrowed = |key: &&str| (mode, section) == ("ipvs", "iptables") && key.starts_with("masquerade");
        for key in review.keys(section).filter(|key| !is_borrowed(key)) {
            let fix = format!("Set `mode = \"{section}\"`, or use the fields under `{mode}`.");
            review.no_effect(&format!("{section}.{key}"), &format!("kube-proxy runs in {mode} mode"), &fix);
        }
    }
    let (least, most) = (format!("{mode}.minSyncPeriod"), format!("{mode}.syncPeriod"));
    let period = review.seconds(&most).filter(|period| *period > 0.0).unwrap_or(30.0);
    if review.seconds(&least).is_some_and(|least| least > period) {
        let complaint = format!("minSyncPeriod must not be more than syncPeriod ({period}s)");
        review.conflict(&[&least], &complaint, "Change one of them.");
    }
}
