//! Whether a workload meets the `baseline` Pod Security Standard. The API server judges only pods, so it cannot say
//! this of a CronJob between its runs, or of what is yet to be applied.

use serde_json::Value;

use super::{items, text_at};

const CAPABILITIES: &str = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID \
    SETPCAP SETUID SYS_CHROOT";
const SELINUX_TYPES: &str = "container_t container_init_t container_kvm_t container_engine_t";
const SYSCTLS: &str = "kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.ip_unprivileged_port_start \
    net.ipv4.tcp_syncookies net.ipv4.ping_group_range net.ipv4.ip_local_reserved_ports net.ipv4.tcp_keepalive_time \
    net.ipv4.tcp_fin_timeout net.ipv4.tcp_keepalive_intvl net.ipv4.tcp_keepalive_probes net.ipv4.tcp_rmem \
    net.ipv4.tcp_wmem";
const HANDLERS: [&str; 5] =
    ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle/postStart", "lifecycle/preStop"];

/// The `metadata` and `spec` of the pods that an object stands for. Custom resources often keep them in the same place.
pub fn pod_template(object: &Value) -> Option<&Value> {
    let places = ["", "/spec/template", "/spec/jobTemplate/spec/template"];
    places.into_iter().filter_map(|place| object.pointer(place)).find(|it| it["spec"]["containers"].is_array())
}

/// The first field for which `baseline` refuses the pod.
pub fn beyond_baseline(pod: &Value) -> Option<&'static str> {
    let spec = &pod["spec"];
    let containers: Vec<&Value> =
        ["/containers", "/initContainers", "/ephemeralContainers"].iter().flat_map(|at| items(spec, at)).collect();
    let any_container = |test: &dyn Fn(&Value) -> bool| containers.iter().any(|container| test(container));
    let any_context =
        |test: &dyn Fn(&Value) -> bool| containers.iter().chain([&spec]).any(|it| test(&it["securityContext"]));
    let is_outside = |text: &str, allowed: &str| !text.is_empty() && !allowed.split(' ').any(|word| word == text);
    let mut annotations = pod["metadata"]["annotations"].as_object().into_iter().flatten();
    let is_unconfined = annotations.any(|(key, value)| {
        key.starts_with("container.apparmor.security.beta.kubernetes.io/") && value == "unconfined"
    });
    let names_host = |container: &Value, at| !text_at(container, &format!("/{at}/host")).is_empty();
    let checks = [
        ("privileged", any_context(&|it| it["privileged"] == true)),
        ("hostNetwork", spec["hostNetwork"] == true),
        ("hostPID", spec["hostPID"] == true),
        ("hostIPC", spec["hostIPC"] == true),
        ("hostPath", items(spec, "/volumes").iter().any(|volume| volume["hostPath"].is_object())),
        ("hostPort", any_container(&|it| items(it, "/ports").iter().any(|port| port["hostPort"].as_u64() > Some(0)))),
        (
            "capabilities",
            any_context(&|it| {
                items(it, "/capabilities/add").iter().any(|it| is_outside(text_at(it, ""), CAPABILITIES))
            }),
        ),
        ("seccompProfile", any_context(&|it| it["seccompProfile"]["type"] == "Unconfined")),
        ("appArmorProfile", is_unconfined || any_context(&|it| it["appArmorProfile"]["type"] == "Unconfined")),
        (
            "seLinuxOptions",
            any_context(&|it| {
                let option = |name| text_at(&it["seLinuxOptions"], name);
                is_outside(option("/type"), SELINUX_TYPES) || !option("/user").is_empty() || !option("/role").is_empty()
            }),
        ),
        ("procMount", any_context(&|it| is_outside(text_at(it, "/procMount"), "Default"))),
        (
            "sysctls",
            any_context(&|it| items(it, "/sysctls").iter().any(|it| is_outside(text_at(it, "/name"), SYSCTLS))),
        ),
        (
            "a probe's host",
            any_container(&|it| {
                HANDLERS
                    .iter()
                    .any(|at| ["httpGet", "tcpSocket"].iter().any(|way| names_host(it, format!("{at}/{way}"))))
            }),
        ),
    ];
    checks.into_iter().find_map(|(field, is_refused)| is_refused.then_some(field))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_the_field_that_baseline_refuses() {
        let context = |context| json!({"initContainers": [{"securityContext": context}]});
        let cases = [
            (json!({"hostNetwork": false, "volumes": [{"emptyDir": {}, "hostPath": null}]}), None),
            (context(json!({"runAsUser": 0, "capabilities": {"add": ["CHOWN", "SETGID", "SETPCAP"]}})), None),
            (json!({"securityContext": {"sysctls": [{"name": "net.ipv4.tcp_syncookies"}]}}), None),
            (json!({"containers": [{"ports": [{"containerPort": 80, "hostPort": 0}]}]}), None),
            (json!({"containers": [{"ports": [{"hostPort": 80}]}]}), Some("hostPort")),
            (json!({"volumes": [{"hostPath": {"path": "/"}}]}), Some("hostPath")),
            (json!({"securityContext": {"sysctls": [{"name": "kernel.msgmax"}]}}), Some("sysctls")),
            (json!({"securityContext": {"seLinuxOptions": {"type": "spc_t"}}}), Some("seLinuxOptions")),
            (json!({"containers": [{"lifecycle": {"preStop": {"httpGet": {"host": "a"}}}}]}), Some("a probe's host")),
            (context(json!({"privileged": true})), Some("privileged")),
            (context(json!({"capabilities": {"add": ["NET_RAW"]}})), Some("capabilities")),
            (context(json!({"seccompProfile": {"type": "Unconfined"}})), Some("seccompProfile")),
        ];
        for (spec, field) in cases {
            assert_eq!(beyond_baseline(&json!({"spec": spec})), field, "{spec}");
        }
    }
}
