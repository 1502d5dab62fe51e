//! What an unknown name was meant to be, or where it belongs.

use super::component::Component;
use super::table::{Fields, Table, Type};
use crate::inventory::draft::child;
use crate::text::{closest, list};

/// The kubelet's flags that have no field, and the key that does their job.
const KUBELET_FLAGS: [(&str, &str); 3] =
    [("nodelabels", "hosts.labels"), ("nodeip", "hosts.address"), ("hostnameoverride", "hosts.name")];

/// `max-pods`, `max_pods` and `maxPods` come to the same.
fn letters(name: &str) -> String {
    name.chars().filter(|c| !matches!(c, '-' | '_' | ' ')).take(100).flat_map(char::to_lowercase).collect()
}

/// The candidate in another style, a near miss, or the only one that starts so.
pub fn meant<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = letters(name);
    let mut known: Vec<(String, &str)> = candidates.into_iter().map(|known| (letters(known), known)).collect();
    // `-ttl` turns a controller off, and `ttl` turns it on.
    known.sort_by_key(|(_, known)| known.starts_with('-') != name.starts_with('-'));
    let longer: Vec<&str> = known.iter().map(|(it, _)| it.as_str()).filter(|it| it.starts_with(&word)).collect();
    let found = match longer[..] {
        [only] if word.len() >= 4 => only,
        _ => closest(&word, known.iter().map(|(letters, _)| letters.as_str()))?,
    };
    known.iter().find(|(letters, _)| letters == found).map(|(_, known)| *known)
}

/// The fix for a key that the component lacks. `parents` leads from its top to `here`, the table that the key is in.
pub fn fix(table: &Table, component: Component, parents: &[String], here: &Fields, key: &str) -> String {
    let (word, names) = (letters(key), || here.keys().map(String::as_str));
    if let Some(name) = names().find(|name| letters(name) == word) {
        return format!("Did you mean `{name}`?");
    }
    if let Some(name) = names().find(|name| name.strip_prefix(key).is_some_and(|rest| rest.starts_with('.'))) {
        return format!("A key that holds a dot needs quotes: `\"{name}\" = …`.");
    }
    if let Some(fix) = other_versions(table, |other| below(other.fields(component), parents).contains_key(key)) {
        return fix;
    }
    if let Some((_, setting)) = KUBELET_FLAGS.iter().find(|(flag, _)| component == Component::Kubelet && *flag == word)
    {
        return format!("Use `{setting}`.");
    }
    // Components of the same kind come first: a flag is more likely another program's flag than a field.
    let mut others = Component::ALL;
    others.sort_by_key(|other| other.takes_flags() != component.takes_flags());
    let at_the_top =
        |other: Component| Some((other, table.fields(other).keys().find(|name| letters(name) == word)?.clone()));
    let further_in = || Some((component, find(table.fields(component), &word, "")?));
    let home = others.into_iter().find_map(at_the_top).or_else(further_in).filter(|_| parents.is_empty());
    let home = home.map(|(other, path)| format!("{} has it: write `{}.{path}`.", other.program(), other.setting()));
    match (meant(key, names()), home) {
        (Some(name), Some(home)) => format!("Did you mean `{name}`? Otherwise, {home}"),
        (Some(name), None) => format!("Did you mean `{name}`?"),
        (None, Some(home)) => home,
        (None, None) if here.len() <= 12 => format!("Use one of: {}.", list(names(), 12)),
        (None, None) if component.takes_flags() => {
            format!("Remove it, or find the name in `{} --help`.", component.program())
        }
        (None, None) => format!("Remove it, or find the name in the {} configuration reference.", component.program()),
    }
}

/// The fix for a name that only other versions have.
pub fn other_versions(table: &Table, has_it: impl Fn(&Table) -> bool) -> Option<String> {
    let minors: Vec<String> = Table::all().filter(|other| has_it(other)).map(|it| it.minor.to_string()).collect();
    let (minors, this) = (list(minors, 9), table.minor);
    (!minors.is_empty()).then(|| format!("Kubernetes {minors} has it, and {this} does not. Remove it for {this}."))
}

fn below<'a>(fields: &'a Fields, parents: &[String]) -> &'a Fields {
    static NONE: Fields = Fields::new();
    parents.iter().fold(fields, |fields, parent| match fields.get(parent) {
        Some(Type::Fields(fields)) => fields,
        _ => &NONE,
    })
}

/// The dotted path of a field with these letters, at any depth.
fn find(fields: &Fields, word: &str, path: &str) -> Option<String> {
    let here = fields.keys().find(|name| letters(name) == word).map(|name| child(path, name));
    here.or_else(|| {
        fields.iter().find_map(|(name, below)| match below {
            Type::Fields(below) => find(below, word, &child(path, name)),
            _ => None,
        })
    })
}
