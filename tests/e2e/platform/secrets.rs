//! Secrets under names that nobody would guess, in a release that fails.

use serde_json::json;

use super::Cluster;

const REPOSITORY: &str = "172.30.99.99";

/// No two are alike in form, and each has `mellon` in it.
const POD: &str = r#"
apiVersion: v1
kind: Secret
metadata: {name: odd}
stringData: {left: {{ .Values.nested.list | first }}, file: "user = app\nsalt = mellonF1le77\n"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: odd
  annotations: {kubernetes.io/change-cause: "deploy --as mellon-cause-1", note: "{{ .Values.note }}"}
spec:
  selector: {matchLabels: {app: odd}}
  template:
    metadata: {labels: {app: odd, build: "{{ .Values.build }}"}}
    spec:
      terminationGracePeriodSeconds: 0
      volumes: [{name: odd, secret: {secretName: odd}}]
      initContainers:
        - {name: first, image: "docker.io/library/busybox:1.37.0", command: [echo, mellon-init-2]}
      containers:
        - name: odd
          image: docker.io/library/busybox:1.37.0
          command:
            - sh
            - -c
            - >-
              echo started with "$@" $SECRET_KEY_BASE $DB_PASSWORD_2 $DBPASS $FLAVOUR $DSN $FROM_FILE $LEFT $PIN mellon5cript;
              cat /odd/file; echo $FLAVOUR | tee /dev/termination-log; printf $DBPASS | base64; exit 3
            - sh
          args: [--requirepass, mellonredis, --seed=mellon/seed+3, -pmellon4, mellon positional]
          env:
            - {name: SECRET_KEY_BASE, value: mellon0123abcd}
            - {name: DB_PASSWORD_2, value: "mellon & friends"}
            - {name: DBPASS, value: mellon!db}
            - {name: FLAVOUR, value: mellonword}
            - {name: DSN, value: "postgres://app:mel/mellon9@db/app"}
            - {name: FROM_FILE, value: "{{ .Values.fromFile }}"}
            - {name: PIN, value: "{{ .Values.pin }}"}
            - {name: LEFT, valueFrom: {secretKeyRef: {name: odd, key: left}}}
          readinessProbe:
            httpGet: {port: 80, path: "/health?k=mellon-query", httpHeaders: [{name: X-Shibboleth, value: mellon-header}]}
          lifecycle: {preStop: {exec: {command: [echo, mellon-hook]}}}
          volumeMounts: [{name: odd, mountPath: /odd}]
"#;

pub fn none_reaches_a_bundle_a_report_a_journal_the_output_or_the_process_list(cluster: &Cluster) {
    cluster.files.write("odd/templates/odd.yaml", POD);
    cluster.files.write("odd/Chart.yaml", "{apiVersion: v2, name: odd, version: 1.0.0}");
    cluster.files.write("odd-values.yaml", "fromFile: mellon from a file\nbuild: mellon-label7\n");
    let serve = "echo /:ci:mel''lon-repo >/tmp/conf; exec httpd -f -c /tmp/conf -h /charts";
    let container = json!({"name": "a", "image": "docker.io/library/busybox:1.37.0", "command": ["sh", "-c", serve],
        "volumeMounts": [{"name": "a", "mountPath": "/charts"}]});
    let spec = json!({"terminationGracePeriodSeconds": 0, "containers": [container],
        "volumes": [{"name": "a", "configMap": {"name": "charts"}}]});
    let repository = format!(
        "helm package odd -d charts; helm repo index charts
        kubectl -n shop create configmap charts --from-file charts
        kubectl -n shop run charts --image a --overrides {}
        kubectl -n shop expose pod charts --port 80 --cluster-ip {REPOSITORY}
        kubectl -n shop wait --for condition=Ready pod/charts",
        installer::text::quote(json!({"spec": spec}).to_string())
    );
    cluster.seat(&repository).ok();
    let is_served = || cluster.lab.host("master1", &format!("timeout 2 bash -c ': </dev/tcp/{REPOSITORY}/80'"));
    crate::support::eventually("the repository", || is_served().succeeded().then_some(()));
    let service = format!(
        r#"
        [[catalog.services]]
        name = "odd"
        timeout = 15
        [catalog.services.helm]
        repository = "http://ci:mellon-repo@{REPOSITORY}"
        chart = "odd"
        version = "1.0.0"
        values_files = ["odd-values.yaml"]
        values = {{ note = "mellon-note", pin = "90817263", nested.list = ["mellon_in_a_list"] }}"#
    );
    let text = std::fs::read_to_string(cluster.files.path("lab-platform.toml")).unwrap();
    let inventory = cluster.files.write("lab-platform.toml", text + &service);

    let watch = "systemd-run -q --unit watch bash -c 'while sleep 0.02; do cat /proc/[0-9]*/cmdline; done >/run/seen'";
    cluster.lab.host("master1", watch).ok();
    let run = cluster.apply(&inventory, &["--phase", "service-catalog", "-vv"]).exits(1);
    let processes = cluster.lab.host("master1", r"systemctl stop watch; tr '\0' '\n' </run/seen | sort -u").text();
    assert!(processes.contains("source/odd"), "helm was not seen");
    assert!(run.finding("pod.exits").message.contains("code 3"), "{run}");

    let [bundle, report] = ["bundle", "report"].map(|name| run.finished()[name].as_str().unwrap().to_owned());
    let read = |command: String| cluster.seat(&command).text();
    let bundle = read(format!("tar -xzOf {bundle} | tr -cd '[:print:]\\n'"));
    assert!(bundle.contains("started with --requirepass ******** --seed=********"));
    let log = read(format!("cat $(dirname {report})/debug.log"));
    for text in [&log, &run.stderr] {
        assert!(text.lines().any(|line| line.contains("run helm host=") && line.contains(" exit_status=0")), "{text}");
        assert!(text.contains("helm upgrade --install odd source/odd") && text.contains("/api/v1/namespaces/odd/pods"));
    }
    let status = cluster.lab.installer(&["status", "-i", &inventory]);
    for (name, text) in [
        ("bundle", bundle),
        (
            "report, journal and debug log",
            read(format!("cat {report} $(dirname {report})/{{journal.jsonl,debug.log}}")),
        ),
        ("output", format!("{}{}{}{}", run.stdout, run.stderr, status.stdout, status.stderr)),
        ("process list", processes),
    ] {
        let leaks =
            text.lines().filter(|line| ["mellon", "90817263", "bWVsbG9uIWRi"].iter().any(|it| line.contains(it)));
        assert_eq!(leaks.collect::<Vec<_>>(), [""; 0], "in the {name}");
    }
    cluster.seat("kubectl delete --wait=false namespace odd agent legacy shop blue-shop shop-dev").ok();
    cluster.seat("kubectl -n kube-system delete configmap installer.service.odd installer.service.agent").ok();
}
