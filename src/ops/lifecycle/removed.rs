//! A dead host that was removed still has its kubelet's key. An admission policy keeps it from registering again.

use anyhow::Result;
use serde_json::json;

use crate::digest::sha256_hex;
use crate::kube::Api;

const VERSION: &str = "admissionregistration.k8s.io/v1";

fn name_for(node: &str) -> String {
    format!("installer-removed-{}", &sha256_hex(node)[..12])
}

/// Of the policy, and of its binding.
fn paths(node: &str) -> [String; 2] {
    ["policies", "policybindings"].map(|kind| format!("/apis/{VERSION}/validatingadmission{kind}/{}", name_for(node)))
}

pub(super) async fn bar(api: &Api, node: &str) -> Result<()> {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["nodes"]});
    let validation = json!({
        "expression": format!("object.metadata.name != {}", json!(node)),
        "message": format!("{node} was removed. To let it join again, put it in the inventory and run `installer apply`"),
    });
    let objects = [
        (
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}),
        ),
        ("ValidatingAdmissionPolicyBinding", json!({"policyName": name_for(node), "validationActions": ["Deny"]})),
    ];
    for ((kind, spec), path) in objects.into_iter().zip(paths(node)) {
        let object = json!({"apiVersion": VERSION, "kind": kind, "metadata": {"name": name_for(node)}, "spec": spec});
        api.apply(&path, &object, false).await?;
    }
    Ok(())
}

pub async fn readmit(api: &Api, node: &str) -> Result<()> {
    for path in paths(node).iter().rev() {
        api.delete(path).await?;
    }
    Ok(())
}
