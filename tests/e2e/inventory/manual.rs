//! Keeps the generated files in step with the code. `UPDATE=1` rewrites them.

use installer::inventory::{reference, schema};

use super::project;

const MARK: &str = "<!-- Generated below this line: UPDATE=1 cargo test --test e2e inventory::manual -->\n";

fn keep_in_step(file: &str, expected: impl Fn(&str) -> String) {
    let present = fs_err::read_to_string(project(file)).unwrap_or_default();
    let expected = expected(&present);
    if std::env::var_os("UPDATE").is_some() {
        return fs_err::write(project(file), expected).unwrap();
    }
    assert!(present == expected, "{file} is out of date. Run: UPDATE=1 cargo test --test e2e inventory::manual");
}

fn with_tables(page: &str, tables: &str) -> String {
    format!("{}{MARK}{tables}", page.split(MARK).next().unwrap())
}

#[test]
fn the_json_schema_is_current() {
    keep_in_step("docs/inventory.schema.json", |_| schema::json());
}

#[test]
fn the_reference_of_keys_is_current() {
    keep_in_step("docs/inventory.md", |page| with_tables(page, &reference::keys()));
}

#[test]
fn the_reference_of_variables_is_current() {
    keep_in_step("docs/ansible.md", |page| with_tables(page, &reference::variables()));
}
