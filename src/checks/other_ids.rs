//! The ids that come from neither preflight nor a diagnosis.

use crate::diagnose::Entry;

/// One entry in three lines: the id and title, the explanation, the fix.
macro_rules! entries {
    ($($id:literal $title:literal $explanation:literal $fix:literal;)*) => {
        &[$(Entry { id: $id, title: $title, explanation: $explanation, fix: $fix }),*]
    };
}

pub(super) const INVENTORY: &[Entry] = entries! {
    "inventory.unreadable" "A file cannot be read"
    "The inventory, or a file that it needs, is missing, is not a file, or is not yours to read."
    "Correct the path or the permissions.";

    "inventory.encoding" "A file is not text"
    "Its bytes are not valid UTF-8 or UTF-16."
    "Save it as UTF-8.";

    "inventory.syntax" "A file is not valid TOML, INI or YAML"
    "Reading stopped at the line shown. The mistake is often just before it: an open quote or bracket."
    "Correct that line.";

    "inventory.version" "The inventory's format is another release's"
    "Its `version` is not one that this installer reads."
    "Use the installer that it was written for.";

    "inventory.unknown-key" "A setting does not exist"
    "An unknown key is refused, because a misspelt setting would otherwise be lost in silence."
    "Take the suggested spelling, or see docs/inventory.md.";

    "inventory.no-effect" "A setting would do nothing"
    "The component would start, and ignore this field or flag: it is obsolete, is for another mode, or gives way to \
        something that the installer sets."
    "Remove it, or use the setting that the message names.";

    "inventory.missing-key" "A required setting is missing"
    "The table at the line shown lacks a key that has no default."
    "Add it.";

    "inventory.value" "A setting has a value that cannot be used"
    "It has the wrong type or form, is out of range, or contradicts another setting."
    "Write it as the message says.";

    "inventory.duplicate" "Two hosts or services share a name or address"
    "Each must be unique. The finding gives both places."
    "Merge the two, or change one.";

    "inventory.topology" "The hosts' roles do not make a cluster"
    "For example, there is no master, or several masters have neither a balancer nor an API name."
    "Add the role or the setting that the message names.";

    "inventory.limit" "The input is too large"
    "A file, a host range, a nesting or the number of findings passed its limit."
    "Check that it is the file that you meant, and correct the findings shown first.";

    "inventory.unused-settings" "Settings name a host that the inventory lacks"
    "A host in a `--settings` file is laid over the inventory's host of that name, and there is none."
    "Correct the name, or give it `roles` to add it.";

    "inventory.masked-secret" "A password is only a mask"
    "`inventory convert` writes asterisks in place of passwords."
    "Fill them in, or convert with `--show-secrets`.";

    "inventory.usage" "A flag does not fit the inventory or the command"
    "For example, `-e` was given with a TOML inventory, or `init` would overwrite a file."
    "Change the command line as the message says.";

    "inventory.conflict" "An Ansible setting is given twice, and one is lost"
    "Ansible keeps one of the values without a word. The installer keeps the same one, and says so."
    "Set it once.";

    "inventory.comment-in-value" "A comment is part of an Ansible value"
    "Under `[group:vars]`, Ansible takes everything after `=` as the value, a `#` included."
    "Move the comment to a line of its own, or quote the value.";

    "inventory.wrapped-line" "A line of an Ansible inventory seems to be broken in two"
    "Ansible takes the second half for a host or a variable of its own."
    "Join the lines.";

    "inventory.empty-range" "A host range runs backwards"
    "A pattern such as `node[5:1]` stands for no host."
    "Put the smaller number first.";

    "inventory.group-as-host" "A group is listed as a host"
    "Ansible would take its name for a host's. The installer uses the group's hosts."
    "List it under `[group:children]`.";

    "inventory.skipped-key" "Ansible skips a key of a YAML inventory"
    "A group holds only `hosts`, `vars` and `children`. Anything else is usually indented wrongly."
    "Move it under one of those.";

    "inventory.unknown-group" "A group's name is nearly one of the cluster's"
    "Its hosts get no role and are left alone."
    "Correct the name, if they were meant to take part.";

    "inventory.outside-osev3" "A group of the cluster is not a child of `OSEv3`"
        "Its hosts get none of the variables under `[OSEv3:vars]`, the login among them."
        "Add it to `[OSEv3:children]`.";
    "inventory.unknown-variable" "A variable's name is nearly one that is read"
    "Nothing reads it as it is written."
    "Take the suggested spelling.";

    "inventory.undefined" "A template uses a variable that is not set"
    "A value that the install needs refers to a variable that no file and no `-e` defines."
    "Define it, or write the value out.";

    "inventory.jinja" "A template cannot be evaluated"
    "It refers to itself, or uses Jinja that docs/ansible.md does not list."
    "Write the value out, in the file or with `-e`.";

    "inventory.vault" "An Ansible vault cannot be opened"
    "The password is missing or wrong, or the encrypted text is damaged."
    "Give `--vault-password-file`.";

    "inventory.release" "Kubernetes is installed in place of the OpenShift release named"
    "OpenShift 3 is past its end of life."
    "To choose the version, set `kubernetes.version` in a `--settings` file.";

    "inventory.unsupported" "An Ansible setting cannot be honoured as it is written"
    "The message says what is done instead."
    "Use the equivalent that the finding names.";

    "inventory.default" "A default of the old installer is used"
    "The inventory does not set it, so the cluster gets the value that openshift-ansible would have chosen."
    "Set the variable that the finding names.";

    "inventory.ignored" "Some Ansible variables have no effect"
    "They configure parts of OpenShift 3 that the install does not have."
    "`installer inventory check` lists each with the reason.";

    "inventory.ignored-security" "An ignored setting bears on security"
    "The cluster would be less protected than the inventory or the old installer's defaults ask, so `apply` needs \
    your consent, once."
    "Do what the finding says, or accept the loss with `installer apply --yes`.";

    "inventory.ignored-data" "An ignored setting bears on data"
    "Data would not be kept where the inventory asks, so `apply` needs your consent, once."
    "Do what the finding says, or accept the loss with `installer apply --yes`.";

    "inventory.needs-consent" "Ignored settings need your consent"
    "Settings that bear on security or data would be ignored, the masters have no record that this was accepted, \
    and it was not accepted at a terminal."
    "Read those findings, then give `--yes`.";
};

pub(super) const COMMANDS: &[Entry] = entries! {
    "usage.phase" "There is no such phase"
    "`--from` and `--phase` take the id of a phase."
    "`installer plan` lists them.";

    "usage.limit" "`--limit` names no host"
    "Each item must match a host of the inventory."
    "`installer inventory list` shows the hosts.";

    "check.skip" "A check cannot be skipped"
    "`--skip-check` or `checks.skip` names host.foreign-cluster, or an id that is no preflight check."
    "Use another id that `installer explain` lists under \"Before any change\".";

    "explain.unknown-id" "There is no such id"
    "An id is what stands in square brackets after `error`, `warning` or `info`."
    "Run `installer explain` alone for the list.";

    "catalog.manifest" "A service's manifest cannot be used"
    "It is not YAML or JSON, or an object lacks `apiVersion`, `kind` or `metadata.name`."
    "Correct the file at the line shown.";

    "playbook.invalid" "A playbook cannot be used"
    "It does not parse, names something that does not exist, or its steps need each other in a circle."
    "Correct the file at the line shown.";

    "template.invalid" "A template cannot be used"
    "It does not parse, or uses a value that does not exist."
    "Correct the file at the line shown.";

    "cluster.immutable" "A setting that cannot change was edited"
    "The address ranges, the node prefix, the DNS domain and the like are fixed once the cluster has run."
    "Put the installed value back.";

    "cluster.edit" "An edit of the inventory is carried out"
    "A host, a role or the API's endpoint differs from the running cluster's. The message says what will happen."
    "Nothing, if that is what you meant. `--dry-run` shows each step.";

    "cluster.edit-refused" "An edit cannot be carried out in one step"
    "It would take down the control plane or strand data. Nothing was changed."
    "Take the way that the finding describes, or undo the edit.";

    "usage.host" "The host cannot be removed"
    "It is unknown, or it is the last of its kind or the API endpoint."
    "Do as the finding says first.";

    "host.alive" "The host to remove is running, but SSH does not reach it"
    "Its kubelet still reports to the API. It could be neither drained nor cleaned, and its pods would go on running."
    "Repair SSH. If it cannot be repaired, switch the host off and run `installer remove` again.";

    "host.holds-data" "A host that would leave holds data that no other has"
    "It exports the NFS volumes, stores the registry's images, or has local PersistentVolumes under its name."
    "Move the data as the finding says, or take what uses it out of the inventory.";

    "host.left-out" "A dead worker was left out"
    "Everything else was done."
    "Bring it back and run `installer resume`, or take it out with `installer remove`.";

    "restore.unfinished" "A restore was cut short"
    "Some etcd members have the backup's data and others their own, so no other operation can run."
    "Run `installer resume`, or `installer restore` again.";

    "restore.superseded" "A later restore has been made"
    "Restores are ordered by the operator's clock, and an earlier one is never carried on."
    "Run `installer restore` anew, on a machine whose clock is right.";

    "cluster.version" "The inventory's Kubernetes version is not the cluster's"
    "Only `upgrade` changes the version, by at most one minor version. `restore` needs the backup's."
    "Run `installer upgrade`, or set `kubernetes.version` back.";

    "cluster.host-missing" "A host of the cluster is not in the inventory"
    "It is left as it is, and keeps its address and pod range."
    "Put it back, or take it out with `installer remove`.";

    "etcd.data-lost" "etcd's data is gone"
    "etcd is created once in a cluster's life. No host in the inventory has its data, or too few for a quorum."
    "Mount the disk or put the members back in the inventory. If the data is lost, run `installer restore FILE`.";

    "etcd.quorum" "A removal would leave etcd without a quorum"
    "More than half of the members that stay must be healthy."
    "Bring the unhealthy members back, or remove those first.";

    "node.cordoned" "An operation stopped with nodes cordoned"
    "They were drained for an upgrade or a removal that did not finish."
    "Run `installer resume`, or `kubectl uncordon NODE`.";

    "pki.own-ca" "The inventory's CA cannot be used"
    "It must be one valid CA certificate and its unencrypted key, each in a PEM file."
    "Correct `ca.certificate` and `ca.key`.";

    "backup.needs-key" "Nothing was given to encrypt a backup with"
    "A backup holds the CAs' keys and every Secret, so it is encrypted unless you say otherwise."
    "Give --recipient, --recipients-file or --passphrase-file, or type a passphrase at a terminal.";

    "backup.unusable" "A backup, its key or its passphrase cannot be used"
    "It is damaged, encrypted with another passphrase or key, of another cluster, or would replace a file."
    "Name another file.";

    "usage.name" "The administrator has no name"
    "An administrator's certificate names the person, and this account has no login name."
    "Give --admin NAME.";

    "kubeconfig.bypasses-rbac" "A certificate would have a component's rights"
    "Kubernetes itself gives rights to names such as `system:masters` and `system:node:NAME`. They last until the \
        certificate expires."
    "Use an administrator's kubeconfig, or a user with a role binding. To go on, give --yes and a short --ttl.";

    "operation.destroys" "The operation destroys data"
    "`remove`, `restore` and `reset` say what will be lost before they ask. So do an upgrade that deletes `emptyDir` \
        data, and an `apply` that renames the cluster or leaves etcd with fewer members."
    "Take a backup first if you may want it back.";

    "operation.needs-consent" "An operation was not confirmed"
    "It destroys data, or issues a certificate that no role binding can limit. Nothing was changed."
    "Type the cluster's name when asked, or give --yes.";

    "plan.missing-dependency" "The chosen steps need others that have not been done"
    "`--from`, `--phase` or `--limit` left out work that the rest stands on."
    "Run `installer apply` without them.";

    "plan.left-out" "Steps that were left out are out of date"
    "The chosen steps can run, but the hosts will not fully match the inventory."
    "Apply everything when you can.";

    "lock.held" "Another installer is at work"
    "One run at a time may change a cluster. The finding names the holder."
    "Wait for it to end.";

    "lock.lost" "Another installer has taken the lock"
    "This run did not renew its lease for 60 s, as when its machine sleeps, and another run took over. This one stops."
    "Wait for the other run to end, then run `installer resume`.";

    "lock.failed" "The lock cannot be taken"
    "A host was lost, or its /run cannot be written."
    "See that the host is up and that /run is writable.";

    "pki.unread" "No CA is created while a host that may hold one is unread"
    "A second CA would split the cluster, so every master and etcd member must be read first."
    "Make the named hosts reachable.";

    "pki.lost" "No master has one of the cluster's keys"
    "The CAs, the service-account key and the key that encrypts Secrets are made once. A new one would lock the cluster out of its own data."
    "Put a copy back in /etc/kubernetes/pki on one master and run `installer apply`, or run `installer restore FILE`.";

    "state.version" "The state folder is from a newer installer"
    "Its journal has a format that this release does not read."
    "Use the newer installer, or another `--state-dir`.";

    "state.unwritable" "The journal cannot be written"
    "No change is made that the journal has not recorded first."
    "Make room in the state folder, or give another `--state-dir`.";

    "rules.invalid" "A site's diagnosis rule cannot be used"
    "A file in the `site.rules` folder does not parse, or a rule's pattern is no regular expression."
    "Correct the file at the line shown.";

    "diagnose.left-out" "There are too many findings to show"
    "Only the 500 most likely are shown."
    "Diagnose one namespace or one log at a time.";

    "evidence.refused" "An archive is not read"
    "It is damaged, unpacks past 1 GiB or 50,000 files, has a path that leaves its folder, or is of another version."
    "Get the file again from whoever made it, or unpack the parts that you trust and diagnose those.";

    "evidence.empty" "There is nothing to diagnose"
    "The input is empty, or holds only white space or binary data. A command that failed often leaves such a file."
    "Check that the file, directory or pipe holds logs, kubectl's output or an evidence bundle.";

    "evidence.binary" "The input is not text, or does not end"
    "Only text, tar and gzip are read. A pipe or a device may give up to 1 GiB; a file may be of any size."
    "Save the text as a UTF-8 file, and diagnose that. For a journal, use `journalctl --no-pager > FILE`.";

    "evidence.unreadable" "A file cannot be opened"
    "A path that was given for a diagnosis does not exist or may not be read."
    "Check the path and its permissions.";

    "bundle.destination" "The bundle cannot be written"
    "Its folder is missing or not writable, or the path is a folder."
    "Give `-o` a file in a folder that you can write to.";

    "artifact.always-pulled" "A bundled image would still be pulled"
    "Its container's pull policy is `Always`, which is the default for the tag `latest`."
    "Set `imagePullPolicy: IfNotPresent`.";

    "lab.needs-root" "The lab needs root"
    "It makes namespaces, mounts and cgroups."
    "Run the same command with sudo.";

    "lab.prerequisite" "This machine cannot run the lab"
    "The lab needs Linux and a few programs."
    "Install what the message names. docs/lab.md has the list.";

    "lab.name" "A lab cannot have that name"
    "The name becomes part of paths and cgroups."
    "Use a short name of letters, digits and dashes.";

    "lab.already-up" "A lab of that name is already up"
    "Each lab needs a name of its own."
    "Run `installer lab down`, or give another `--name`.";

    "lab.not-up" "The lab is not up"
    "No lab of that name is running."
    "Run `installer lab up`, or give the right `--name`.";

    "lab.inventory" "The lab cannot hold this inventory"
    "It has too many hosts, or an address that no host can have."
    "Rehearse with an edited copy.";

    "lab.host" "The lab's host cannot be used"
    "The name fits no host or several, or the host is stopped."
    "`installer lab status` lists the hosts.";

    "lab.dns" "The lab's DNS record cannot be set or removed"
    "The name is not a DNS name, or there is no such record."
    "Correct the name.";

    "lab.image" "An image cannot be added to the lab"
    "The file given to `--image` is not an image archive that the lab can read."
    "Give an archive as the message describes.";

    "security.exempt-namespace" "A namespace keeps more rights than the default"
    "Its workloads are older than the admission rules and would be refused by them, so it was labelled to allow them."
    "Change the workloads and remove the label, or remove the annotation `installer/kept-for` to accept it.";

    "security.shared-namespace" "A privileged service shares its namespace with users"
    "The service's pods need access to the node, so its namespace admits such pods from anyone who may edit it."
    "Give the service its own namespace, and remove the Pod Security label from this one.";

    "security.host-name" "An Ingress can take requests that are meant for others"
    "It is older than the admission rules, and has a rule for any host or for one of the cluster's own names."
    "Give each rule a host of its own, or delete the Ingress.";

    "catalog.left-over" "The cluster has something that the inventory no longer names"
    "A service, an add-on, a volume or one of their objects was installed and has left the inventory. It goes on running."
    "See what would go with `apply --prune --dry-run`, then run it without --dry-run.";

    "olm.approval-needed" "An operator's InstallPlan waits for approval"
    "The service has `manual_approval`, so OLM installs or upgrades nothing until someone approves the plan."
    "Run the command that the finding gives.";

    "output.unwritable" "The result could not be written"
    "Standard output failed, most often because its disk is full. What was written is incomplete. A command that \
        changes the cluster has still run to its end."
    "Free some space or redirect the output elsewhere, and run the command again.";

    "installer.failed" "Something unexpected went wrong"
    "No more specific id applies. The message gives the chain of causes, outermost first."
    "Act on the last cause in the message.";
};
