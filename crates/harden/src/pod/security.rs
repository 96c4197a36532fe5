//! The security contexts. The container's wins over the pod's, so changes go there.

use serde_json::{Value, json};

use super::edit::{Pod, items, items_mut, remove, set};
use crate::Ids;

const CONTEXT: &str = "securityContext";
const SECCOMP: &str = "seccompProfile";
const APPARMOR: &str = "appArmorProfile";
const SELINUX: &str = "seLinuxOptions";

impl Pod {
    pub(super) fn secure(&mut self, key: &str, value: impl Into<Value>) {
        set(&mut self.container, &[CONTEXT, key], value);
    }

    pub(super) fn run_as(&mut self, ids: Ids) {
        self.secure("runAsUser", ids.user);
        // A group that was chosen may be what opens a volume.
        if self.effective("runAsGroup").as_u64().is_none_or(|group| group == 0) {
            self.secure("runAsGroup", ids.group);
        }
        self.refuse_root(ids.user);
    }

    pub(super) fn refuse_root(&mut self, user: u32) {
        if *self.effective("runAsNonRoot") != true {
            self.secure("runAsNonRoot", true);
            // The kubelet refuses an image that gives its user by name.
            if self.effective("runAsUser").is_null() {
                self.secure("runAsUser", user);
            }
        }
        self.remove_from_pod("runAsUser", |user| *user == 0);
        self.remove_from_pod("runAsNonRoot", |refuses| *refuses == false);
    }

    pub(super) fn drop_capabilities(&mut self) {
        self.unprivilege();
        if items(&self.container[CONTEXT]["capabilities"]["add"]).next().is_some() {
            remove(&mut self.container, &[CONTEXT, "capabilities", "add"]);
        }
        if !items(&self.container[CONTEXT]["capabilities"]["drop"]).any(|cap| cap == "ALL") {
            set(&mut self.container, &[CONTEXT, "capabilities", "drop"], json!(["ALL"]));
        }
    }

    pub(super) fn take_devices(&mut self) {
        self.unprivilege();
        if self.container[CONTEXT]["procMount"] == "Unmasked" {
            remove(&mut self.container, &[CONTEXT, "procMount"]);
        }
        self.detach("volumeDevices", |_| true);
    }

    pub(super) fn use_default_profiles(&mut self) {
        let default = || json!({ "type": "RuntimeDefault" });
        let is_off = |profile: &Value| profile["type"] == "Unconfined";
        // Unlike a Docker container, a pod has no seccomp filter unless it asks for one.
        if self.effective(SECCOMP).is_null() || is_off(self.effective(SECCOMP)) {
            self.secure(SECCOMP, default());
        }
        self.remove_from_pod(SECCOMP, is_off);

        // A node without AppArmor refuses a pod that asks for it, so it is asked for only to
        // outvote the pod's own context.
        if is_off(&self.container[CONTEXT][APPARMOR]) {
            remove(&mut self.container, &[CONTEXT, APPARMOR]);
        }
        self.remove_from_pod(APPARMOR, is_off);
        if is_off(self.effective(APPARMOR)) {
            self.secure(APPARMOR, default());
        }

        let is_free = |label: &Value| label["type"] == "spc_t" || label["type"] == "unconfined_t";
        if is_free(&self.container[CONTEXT][SELINUX]) {
            remove(&mut self.container, &[CONTEXT, SELINUX]);
        }
        self.remove_from_pod(SELINUX, is_free);
    }

    fn unprivilege(&mut self) {
        if self.container[CONTEXT]["privileged"] != true {
            return;
        }
        self.secure("privileged", false);
        // Only a privileged container may mount things for the node.
        for mount in items_mut(&mut self.container, "volumeMounts") {
            if mount["mountPropagation"] == "Bidirectional" {
                mount["mountPropagation"] = "HostToContainer".into();
            }
        }
    }

    fn effective(&self, key: &str) -> &Value {
        match &self.container[CONTEXT][key] {
            Value::Null => &self.spec[CONTEXT][key],
            own => own,
        }
    }

    /// Removes a lax pod-level setting, which `restricted` refuses even if the container overrides
    /// it. It stays if there are other containers, which may need it and were not tried.
    fn remove_from_pod(&mut self, key: &str, is_lax: impl Fn(&Value) -> bool) {
        if is_lax(&self.spec[CONTEXT][key]) && self.others().next().is_none() {
            remove(&mut self.spec, &[CONTEXT, key]);
        }
    }
}
