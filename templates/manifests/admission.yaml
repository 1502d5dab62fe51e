# What the users of a namespace cannot do. None of it binds an administrator, who is anyone that may create a DaemonSet
# in kube-system and so is root on every node. On an update, what the object had before is always allowed.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: installer-namespaces}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [namespaces, namespaces/status, namespaces/finalize]
  matchConditions:
    - name: by-a-user
      expression: "!authorizer.group('apps').resource('daemonsets').namespace('kube-system').check('create').allowed()"
  variables:
    - name: labels
      expression: "[object, oldObject].map(it, it == null ? {} : it.metadata.?labels.orValue({}))"
    - name: annotations
      expression: "[object, oldObject].map(it, it == null ? {} : it.metadata.?annotations.orValue({}))"
  validations:
    - expression: >-
        ['pod-security.kubernetes.io/enforce', 'pod-security.kubernetes.io/enforce-version', 'installer/allow-masters',
        'installer/allow-nfs'].all(key, variables.labels[0][?key].orValue('') == variables.labels[1][?key].orValue('') ||
        oldObject == null && variables.labels[0][key] in ['baseline', 'restricted', 'latest'])
      message: only an administrator may change what a namespace's pods are allowed
      reason: Forbidden
    - expression: >-
        ['installer/host-names', 'installer/kept-for'].all(key,
        variables.annotations[0][?key].orValue('') == variables.annotations[1][?key].orValue(''))
      message: only an administrator may change the annotations installer/host-names and installer/kept-for
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: installer-namespaces}
spec:
  policyName: installer-namespaces
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: installer-pods}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}
        - {key: pod-security.kubernetes.io/enforce, operator: NotIn, values: [privileged]}
  matchConditions:
    - name: not-a-mirror-pod
      expression: "!('system:nodes' in request.userInfo.groups)"
    - name: by-a-user
      expression: "!authorizer.group('apps').resource('daemonsets').namespace('kube-system').check('create').allowed()"
  variables:
    - name: labels
      expression: namespaceObject.metadata.labels
    - name: masters
      expression: >-
        dyn({{json admission.masters}})
  validations:
    - expression: >-
        variables.labels[?'installer/allow-masters'].orValue('') == 'true' ||
        (oldObject != null || !(object.spec.?nodeName.orValue('') in variables.masters)) &&
        [object, oldObject].map(pod, pod != null && pod.spec.?tolerations.orValue([]).exists(it,
        it.?key.orValue('') in ['', 'node-role.kubernetes.io/control-plane'] &&
        it.?effect.orValue('') in ['', 'NoSchedule'])) != [true, false]
      message: >-
        this namespace's pods may not run on masters. Name no master in nodeName, and do not tolerate the control-plane
        taint or all taints. An administrator can label the namespace installer/allow-masters=true
      reason: Forbidden
    # The node would mount it with its own address, which every export admits.
    - expression: >-
        variables.labels[?'installer/allow-nfs'].orValue('') == 'true' || oldObject != null ||
        !object.spec.?volumes.orValue([]).exists(volume, has(volume.nfs))
      message: >-
        this namespace's pods may not name an NFS export. Use a PersistentVolumeClaim. An administrator can label the
        namespace installer/allow-nfs=true
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: installer-pods}
spec:
  policyName: installer-pods
  validationActions: [Deny]
---
# kube-proxy would send the Service whatever is meant for such an address, be it a router's.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: installer-external-ips}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [services]}
  matchConditions:
    - name: has-external-ips
      expression: has(object.spec.externalIPs)
    - name: by-a-user
      expression: "!authorizer.group('apps').resource('daemonsets').namespace('kube-system').check('create').allowed()"
  validations:
    - expression: oldObject != null && object.spec.externalIPs.all(ip, ip in oldObject.spec.?externalIPs.orValue([]))
      message: only an administrator may give a Service externalIPs
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: installer-external-ips}
spec:
  policyName: installer-external-ips
  validationActions: [Deny]
---
# It is evaluated once for each namespace of the cluster, as `params`. That is how it knows the others' names.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: installer-host-names}
spec:
  paramKind: {apiVersion: v1, kind: Namespace}
  matchConstraints:
    resourceRules:
      - {apiGroups: [networking.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [ingresses]}
  matchConditions:
    - name: has-apps-domain
      expression: >-
        {{json admission.domain}} != ''
    - name: by-a-user
      expression: "!authorizer.group('apps').resource('daemonsets').namespace('kube-system').check('create').allowed()"
  variables:
    - name: own
      expression: request.namespace
    - name: other
      expression: params.metadata.name
    - name: domain
      expression: >-
        '.' + {{json admission.domain}}
    - name: inventory
      expression: >-
        dyn({{json admission.host_names}})
    # This namespace's names, and the other's.
    - name: given
      expression: >-
        [dyn(namespaceObject.metadata), dyn(params.metadata)].map(it,
        (has(it.annotations) && 'installer/host-names' in it.annotations ?
        string(it.annotations['installer/host-names']).replace(' ', '').split(',') : []) +
        (it.name in variables.inventory ? variables.inventory[it.name] : []))
    # The object's, and the old one's. A rule without a host, like a default backend, takes any.
    - name: hosts
      expression: >-
        [object, oldObject].map(it, it == null ? [] :
        it.spec.?rules.orValue([]).map(rule, rule.?host.orValue('*')) + (has(it.spec.rules) ? [] : ['*']) +
        it.spec.?tls.orValue([]).map(tls, tls.?hosts.orValue([]).join(',')).join(',').split(','))
    - name: unchanged
      expression: >-
        oldObject != null && object.spec == oldObject.spec &&
        object.metadata.?annotations.orValue({}).all(key, !key.startsWith('traefik.') ||
        oldObject.metadata.?annotations[?key].orValue('') == object.metadata.annotations[key])
    - name: claimed
      expression: >-
        variables.hosts[0].filter(host, host != '' && !(host in variables.given[0]) &&
        !(host in variables.hosts[1] && (variables.unchanged || !host.startsWith('*'))))
    - name: foreign
      expression: >-
        variables.claimed.filter(host, host in dyn({{json admission.reserved_names}}) ||
        !(host.contains('.') && ('*' + host.substring(host.indexOf('.'))) in variables.given[0] ||
        host.endsWith('-' + variables.own + variables.domain) && host.substring(host.indexOf('.')) == variables.domain))
    - name: taken
      expression: >-
        variables.other == variables.own ? [] : variables.claimed.filter(host, host in variables.given[1] ||
        host.endsWith('-' + variables.other + variables.domain) &&
        !variables.own.endsWith('-' + variables.other))
    # The router joins a namespace and a name with a hyphen, so `b-c` in `a` would replace `c` in `a-b`.
    - name: keys
      expression: >-
        [object, oldObject].map(it, it == null ? [] :
        it.spec.?tls.orValue([]).map(tls, tls.?secretName.orValue('')) +
        it.spec.?rules.orValue([]).map(rule, it.metadata.name + '-' + rule.?host.orValue('')) +
        it.spec.?rules.orValue([]).map(rule, rule.?http.paths.orValue([]).filter(path, has(path.backend.service)).map(path,
        path.backend.service.name + '-' + path.backend.service.port.?name.orValue('')).join(',')).join(',').split(','))
  validations:
    - expression: size(variables.foreign) == 0
      messageExpression: >-
        'the namespace ' + variables.own + ' may not use ' +
        (variables.foreign[0] == '*' ? 'a rule without a host' : 'the host name ' + variables.foreign[0]) +
        '. Use NAME-' + variables.own + variables.domain + ', or ask an administrator for the name'
      reason: Forbidden
    - expression: size(variables.taken) == 0
      messageExpression: "'the host name ' + variables.taken[0] + ' belongs to the namespace ' + variables.other"
      reason: Forbidden
    - expression: >-
        !variables.other.startsWith(variables.own + '-') || variables.keys[0].all(key, key in variables.keys[1] ||
        !(variables.own + '-' + key.findAll('[a-z0-9]+').join('-') + '-').startsWith(variables.other + '-'))
      messageExpression: >-
        'the router would confuse this with an object of the namespace ' + variables.other +
        '. Give the Ingress, its Services and its Secrets names that do not start with ' +
        variables.other.substring(size(variables.own) + 1)
      reason: Forbidden
    # The router offers a certificate for every name in it, and no policy can read those.
    - expression: >-
        variables.given[0].exists(name, name != '') || object.spec.?tls.orValue([]).all(tls, !has(tls.secretName) ||
        oldObject != null && oldObject.spec.?tls.orValue([]).exists(old, old.?secretName.orValue('') == tls.secretName))
      message: >-
        only a namespace that has been given a host name may bring its own certificate. Leave out secretName: the
        router's certificate covers the apps domain
      reason: Forbidden
    # The router writes this annotation into its rule as it is.
    - expression: >-
        variables.unchanged || object.metadata.?annotations.orValue({}).all(key,
        !key.lowerAscii().contains('pathmatcher') || object.metadata.annotations[key] in ['Path', 'PathPrefix', 'PathRegexp'])
      message: the annotation router.pathmatcher must be Path, PathPrefix or PathRegexp
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: installer-host-names}
spec:
  policyName: installer-host-names
  validationActions: [Deny]
  paramRef: {selector: {}, parameterNotFoundAction: Deny}
