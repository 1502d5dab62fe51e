//! A lab's name, and what is named after it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::prerequisites;
use super::refusal::refuse;
use crate::finding::Id;

const DEFAULT_NAME: &str = "default";
pub(super) const LABS: &str = "/var/lib/installer-lab";

/// A lab's name and directory, whether or not it is up.
#[derive(Clone, Debug)]
pub struct Lab {
    pub(super) name: String,
}

impl Lab {
    pub fn named(name: &str) -> Result<Self> {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        if !is_plain || name.starts_with('-') || !(1..=40).contains(&name.len()) {
            let fix = "Use up to 40 letters, digits, dashes and underscores.";
            return Err(refuse(Id::LabName, format!("`{name}` cannot name a lab."), fix));
        }
        prerequisites::root()?;
        Ok(Self { name: name.to_owned() })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// A `lab` command line for this lab, to show to the user.
    pub fn command_line(&self, verb: &str) -> String {
        match self.name.as_str() {
            DEFAULT_NAME => format!("installer lab {verb}"),
            name => format!("installer lab {verb} --name {name}"),
        }
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        Path::new(LABS).join(&self.name).join(name)
    }

    pub(super) fn cgroup(&self) -> String {
        format!("installer-lab.{}", self.name)
    }
}
