//! What is written to a machine's disk before its first boot.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use fs_err as fs;

use super::spec::INIT;

/// These would act on the machine's kernel or devices, or only cost time or the inotify instances that hosts share.
const MASKED_UNITS: &[&str] = &[
    "apt-daily-upgrade.timer",
    "apt-daily.timer",
    "console-getty.service",
    "dev-hugepages.mount",
    "dpkg-db-backup.timer",
    "fstrim.timer",
    "getty.target",
    "kmod-static-nodes.service",
    "ldconfig.service",
    "proc-sys-fs-binfmt_misc.automount",
    "sys-fs-fuse-connections.mount",
    "sys-kernel-config.mount",
    "sys-kernel-debug.mount",
    "sys-kernel-tracing.mount",
    "systemd-ask-password-console.path",
    "systemd-ask-password-wall.path",
    "systemd-binfmt.service",
    "systemd-firstboot.service",
    "systemd-journal-catalog-update.service",
    "systemd-logind.service",
    "systemd-modules-load.service",
    "systemd-pstore.service",
    "systemd-udevd.service",
];
pub const HOSTS_FILE: &str = "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n";

pub struct Disk<'a>(pub &'a Path);

impl Disk<'_> {
    /// What every machine gets.
    pub fn prepare(&self) -> Result<()> {
        self.write_with_mode(INIT, include_str!("scripts/init.sh"), 0o755)?;
        self.write("/etc/hosts", HOSTS_FILE)?;
        // The machine's kernel log is not this one's.
        self.write("/etc/systemd/journald.conf.d/lab.conf", "[Journal]\nReadKMsg=no\nAudit=no\n")?;
        // Logins then work as soon as sshd listens.
        self.link("/etc/tmpfiles.d/systemd-nologin.conf", "/dev/null")?;
        MASKED_UNITS.iter().try_for_each(|unit| self.mask(unit))
    }

    pub fn mask(&self, unit: &str) -> Result<()> {
        self.link(&format!("/etc/systemd/system/{unit}"), "/dev/null")
    }

    pub fn read(&self, path: &str) -> Result<String> {
        Ok(fs::read_to_string(self.0.join(path.trim_start_matches('/')))?)
    }

    pub fn write(&self, path: &str, content: &str) -> Result<()> {
        self.write_with_mode(path, content, 0o644)
    }

    pub fn write_with_mode(&self, path: &str, content: &str, mode: u32) -> Result<()> {
        let file = self.make_room(path)?;
        fs::write(&file, content)?;
        Ok(fs::set_permissions(file, std::fs::Permissions::from_mode(mode))?)
    }

    pub fn link(&self, path: &str, target: &str) -> Result<()> {
        Ok(fs::os::unix::fs::symlink(target, self.make_room(path)?)?)
    }

    /// Removes the old file, as a link there would be followed on the machine itself.
    fn make_room(&self, path: &str) -> Result<std::path::PathBuf> {
        let file = self.0.join(path.trim_start_matches('/'));
        fs::create_dir_all(file.parent().unwrap_or(self.0))?;
        let _ = fs::remove_file(&file);
        Ok(file)
    }
}
