//! A temporary directory for a test's files. The lab's seat sees it too.

use std::path::Path;

pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// An absolute path in it, as a command's argument.
    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    /// Returns the file's path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        std::fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// Writes an edited copy of an inventory under the same file name, and returns its path.
    /// The manifests of the project's own inventories are found from there too.
    pub fn edited(&self, inventory: &str, edit: impl FnOnce(String) -> String) -> String {
        let project = Path::new(env!("CARGO_MANIFEST_DIR"));
        let original = project.join(inventory);
        let _ = std::os::unix::fs::symlink(project.join("inventories/services"), self.path("services"));
        let text = edit(std::fs::read_to_string(&original).unwrap());
        self.write(original.file_name().unwrap().to_str().unwrap(), text)
    }
}
