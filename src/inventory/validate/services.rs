//! Charts, operators and their sources.

use std::collections::BTreeSet;

use super::names::{self, is_quantity, must_be_label};
use crate::cluster::{Catalog, CatalogSource, Cluster, Helm, OLM_NAMESPACE, Operator, Service};
use crate::finding::{Finding, Id};
use crate::inventory::draft::{Problems, excerpt};
use crate::text::{decode, suggest};

/// One InstallPlan holds all of a namespace's operators, and etcd takes 1.5 MiB. A bundle can have hundreds of kB.
const MOST_IN_A_NAMESPACE: usize = 5;
/// Helm's limit.
const LONGEST_RELEASE: usize = 53;

pub fn check(cluster: &Cluster, problems: &mut Problems) {
    let (catalog, mut seen) = (&cluster.catalog, BTreeSet::new());
    for (index, entry) in catalog.sources.iter().enumerate() {
        let path = format!("catalog.sources.{index}");
        source(entry, &path, problems);
        if !seen.insert(&entry.name) {
            problems.bad_value(&format!("{path}.name"), "is already used by another source", "Give each its own name.");
        }
    }
    if !catalog.has_olm() && !catalog.sources.is_empty() {
        problems.bad_value("catalog.olm.enabled", "is false, but there are sources", "Take the sources out too.");
    } else if catalog.olm.enabled.is_none() && !catalog.has_olm() && !catalog.olm.manifests.is_empty() {
        problems.bad_value("catalog.olm.manifests", "would not be used", "Add a source, or set `enabled = true`.");
    }
    for (index, service) in catalog.services.iter().enumerate() {
        let path = format!("catalog.services.{index}");
        let kinds = [!service.manifests.is_empty(), service.helm.is_some(), service.operator.is_some()];
        if kinds.into_iter().filter(|is_given| *is_given).count() > 1 {
            let fix = "Make it several services, and order them with `needs`.";
            problems.bad_value(&path, "has more than one of `manifests`, `helm` and `operator`", fix);
        }
        if let Some(helm) = &service.helm {
            chart(service, helm, &path, problems);
        }
        if let Some(operator) = &service.operator {
            subscription(catalog, service, operator, &path, problems);
        }
    }
}

fn source(source: &CatalogSource, path: &str, problems: &mut Problems) {
    must_be_label(&source.name, &format!("{path}.name"), problems);
    if source.image.is_some() == source.address.is_some() {
        problems.bad_value(path, "needs either `image` or `address`", "Give the catalog's `image` alone.");
    }
    if source.memory.as_ref().is_some_and(|memory| !is_quantity(memory) || source.image.is_none()) {
        let fix = "Write a size such as \"512Mi\", beside `image`.";
        problems.bad_value(&format!("{path}.memory"), "cannot be used", fix);
    }
    names::must_allow_time(source.timeout, path, problems);
}

fn chart(service: &Service, helm: &Helm, path: &str, problems: &mut Problems) {
    if service.name.len() > LONGEST_RELEASE {
        problems.bad_value(&format!("{path}.name"), "is too long for a Helm release", "Use up to 53 characters.");
    }
    let path = format!("{path}.helm");
    let is_oci = |chart: &String| chart.starts_with("oci://");
    let mistake = match helm {
        Helm { path: Some(directory), chart: None, repository: None, version: None, .. } => (directory.is_dir()
            && !directory.join("Chart.yaml").is_file())
        .then_some(("names a directory without a Chart.yaml", "Name the chart's own directory, or its archive.")),
        Helm { path: Some(_), .. } | Helm { chart: None, .. } => {
            Some(("needs either `path` or `chart`", "Give `path` alone, or `chart`, `repository` and `version`."))
        }
        Helm { version: None, .. } => {
            Some(("has no `version`", "Name the chart's version, so that every run installs the same."))
        }
        Helm { chart: Some(chart), repository: None, .. } if is_oci(chart) => None,
        Helm { chart: Some(chart), repository: Some(url), .. } if names::is_flag(chart) && names::is_http_url(url) => {
            None
        }
        _ => {
            Some(("names no chart", "Give a plain `chart` name with its `repository`'s URL, or an `oci://` URL alone."))
        }
    };
    if let Some((complaint, fix)) = mistake {
        problems.bad_value(&path, complaint, fix);
    }
    // A missing file is reported with the other paths.
    for (index, file) in helm.values_files.iter().enumerate().filter(|(_, file)| file.exists()) {
        let text = file.is_file().then(|| decode(&std::fs::read(file).ok()?).ok()).flatten();
        let line = match text.map(|text| serde_saphyr::from_str::<serde_json::Value>(&text)) {
            Some(Ok(values)) if values.is_object() || values.is_null() => continue,
            Some(Err(error)) => error.location().map(|at| format!(" at line {}", at.line())),
            _ => None,
        };
        let complaint = format!("names {}, which is not a YAML mapping{}", file.display(), line.unwrap_or_default());
        problems.bad_value(&format!("{path}.values_files.{index}"), complaint, "Correct the file.");
    }
}

fn subscription(catalog: &Catalog, service: &Service, operator: &Operator, path: &str, problems: &mut Problems) {
    if catalog.source_of(operator).is_none() {
        let named = excerpt(operator.source.as_deref().unwrap_or_default());
        let fix = match catalog.sources.is_empty() {
            true => "Add `[[catalog.sources]]` with a `name` and an `image`.".to_owned(),
            false => suggest(&named, catalog.sources.iter().map(|it| &*it.name)),
        };
        problems.bad_value(&format!("{path}.operator.source"), "names none of `catalog.sources`", fix);
    }
    if let Some(account) = &operator.service_account {
        must_be_label(account, &format!("{path}.operator.service_account"), problems);
    }
    let namespace = service.namespace();
    if service.pod_network || namespace == OLM_NAMESPACE {
        let fix = "Install the pod network from a chart or manifests, and give an operator another namespace.";
        problems.bad_value(path, "is an operator, so it can be neither the pod network nor in `olm`", fix);
    }
    let Some((first, first_operator)) = catalog.operators_in(namespace).next() else { return };
    let shared = |it: &Operator| (it.watch, it.service_account.clone(), it.manual_approval);
    if shared(first_operator) != shared(operator) {
        let complaint = format!("differs from {} in `watch`, `service_account` or `manual_approval`", first.name);
        let fix = "OLM has one of each for a namespace. Make them the same, or leave `namespace` out.";
        problems.bad_value(&format!("{path}.operator"), complaint, fix);
    }
    let count = if first.name == service.name { catalog.operators_in(namespace).count() } else { 0 };
    if count > MOST_IN_A_NAMESPACE {
        let message = format!(
            "{count} operators share the namespace {namespace}, and so one InstallPlan, which may outgrow etcd's 1.5 MiB"
        );
        let finding = Finding::warning(Id::OlmInstallPlanTooLarge, message);
        problems.add(&format!("{path}.namespace"), finding.fix("Leave `namespace` out, which gives each its own."));
    }
}
