//! Reads the user's manifests.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{items, text_at};
use crate::finding::{Finding, Id, Location};
use crate::store::read_text;

/// The objects in files and directories, or every mistake in them.
pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Value>, Vec<Finding>> {
    let (mut objects, mut mistakes) = (Vec::new(), Vec::new());
    for path in paths {
        let files = files_in(path).map_err(|error| vec![mistake(&path.display().to_string(), 0, error.to_string())])?;
        for file in files {
            let name = file.display().to_string();
            let text = read_text(&file).map_err(|error| vec![mistake(&name, 0, error.to_string())]);
            match text.and_then(|text| parse(&name, &text)) {
                Ok(found) => objects.extend(found),
                Err(found) => mistakes.extend(found),
            }
        }
    }
    if mistakes.is_empty() { Ok(objects) } else { Err(mistakes) }
}

/// The objects in a stream of YAML documents, with lists unpacked.
pub fn parse(file: &str, text: &str) -> Result<Vec<Value>, Vec<Finding>> {
    let documents: Vec<serde_saphyr::Spanned<Value>> =
        serde_saphyr::from_multiple_with_options(text, as_kubectl_reads()).map_err(|error| {
            let line = error.location().map_or(0, |location| location.line() as usize);
            vec![mistake(file, line, format!("it is not valid YAML: {error}"))]
        })?;
    let (mut objects, mut mistakes) = (Vec::new(), Vec::new());
    for document in documents.into_iter().filter(|document| !document.value.is_null()) {
        let line = document.referenced.line() as usize;
        let is_list = text_at(&document.value, "/kind").ends_with("List") && document.value["items"].is_array();
        for object in if is_list { items(&document.value, "/items").to_vec() } else { vec![document.value] } {
            let fields = ["apiVersion", "kind", "metadata/name"];
            match fields.iter().find(|field| text_at(&object, &format!("/{field}")).is_empty()) {
                Some(field) => {
                    mistakes.push(mistake(file, line, format!("an object has no `{}`", field.replace('/', "."))));
                }
                None => objects.push(object),
            }
        }
    }
    if mistakes.is_empty() { Ok(objects) } else { Err(mistakes) }
}

/// What identifies an object.
pub fn stub(object: &Value) -> Value {
    let (name, namespace) = (&object["metadata"]["name"], &object["metadata"]["namespace"]);
    let metadata = serde_json::json!({"name": name, "namespace": namespace});
    serde_json::json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata})
}

fn as_kubectl_reads() -> serde_saphyr::Options {
    let mut options = serde_saphyr::Options::default();
    options.legacy_octal_numbers = true;
    // The line of an error may hold a Secret's data.
    options.with_snippet = false;
    if let Some(budget) = &mut options.budget {
        // Operators' CRDs run to megabytes.
        budget.max_nodes = 4_000_000;
        budget.max_events = 8_000_000;
        budget.max_depth = budget.max_depth.max(128);
    }
    options
}

fn mistake(file: &str, line: usize, message: String) -> Finding {
    Finding::error(Id::CatalogManifest, format!("The manifest cannot be used: {message}"))
        .at(Location { file: file.to_owned(), line })
        .fix("Make it Kubernetes objects in YAML or JSON, each with `apiVersion`, `kind` and `metadata.name`.")
}

fn files_in(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = fs_err::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| {
        file.extension().is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending == *known))
    });
    files.sort();
    if files.is_empty() {
        return Err(std::io::Error::other("the directory holds no .yaml, .yml or .json file"));
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unpacks_lists_and_passes_over_empty_documents() {
        let text = "---\n# nothing\n---\napiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Pod, metadata: {name: a}}\n";
        let objects = parse("m.yaml", text).unwrap();
        assert_eq!(objects.iter().map(super::super::describe).collect::<Vec<_>>(), ["Pod a"]);
    }

    #[test]
    fn reads_file_modes_as_kubectl_does() {
        let objects = parse("m.yaml", "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nmode: 0400\n").unwrap();
        assert_eq!(objects[0]["mode"], 256);
    }

    #[test]
    fn a_mistake_has_its_line_but_not_its_text() {
        let nameless = parse("m.yaml", "---\n\napiVersion: v1\nkind: Pod\n").unwrap_err();
        assert_eq!(nameless[0].location.as_ref().unwrap().to_string(), "m.yaml:3");
        let broken = parse("m.yaml", "kind: Secret\ndata:\n  a: hunter2: x\n").unwrap_err();
        assert_eq!(broken[0].location.as_ref().unwrap().line, 3);
        assert!(!broken[0].message.contains("hunter2"));
    }
}
