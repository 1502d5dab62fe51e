//! Seeded properties of the readers, and a mutation fuzzer.

use std::path::Path;
use std::time::{Duration, Instant};

use installer::inventory::{self, Source, summary};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::{Value, json};

use super::{fixture, project, public_samples};

const PIECES: &[&str] = &[
    "\n",
    "\n",
    " ",
    "  ",
    "\t",
    "\r",
    "=",
    ":",
    ": ",
    ",",
    ".",
    "-",
    "- ",
    "#",
    ";",
    "'",
    "\"",
    "\\",
    "[",
    "]",
    "{",
    "}",
    "(",
    ")",
    "[[hosts]]\n",
    "[masters]\n",
    "[all:vars]\n",
    "[all:children]\n",
    "[kube-master]\n",
    "all:\n",
    "hosts:",
    "masters",
    "[0:9]",
    "[a:",
    "{{ ",
    " }}",
    "{% if ",
    "%}",
    "| default(",
    "groups",
    "hostvars",
    "&a ",
    "*a",
    "<<: ",
    "!vault ",
    "!unsafe ",
    "---\n",
    "0",
    "1e999",
    "0x",
    "99999999999999999999",
    "é",
    "\u{feff}",
    "None",
    "ansible_user=",
    "ansible_host=",
    "openshift_ip=",
    "openshift_node_labels=",
    "loadbalancer_apiserver=",
    "roles = ",
    "name = ",
    "$ANSIBLE_VAULT;1.1;AES256\n",
];

fn runner(cases: u32) -> TestRunner {
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
}

/// Whatever the bytes: a refusal says why, and a cluster survives conversion. Returns whether it was one.
fn exercise(bytes: &[u8], directory: &Path) -> bool {
    let source = Source::new(directory.join("input"));
    fs_err::write(&source.inventory, bytes).unwrap();
    let _ = inventory::list(&source, false);
    let result = inventory::examine(&source).and_then(|examined| {
        examined.account.as_ref().map(summary::variables);
        examined.result
    });
    match result {
        Err(bad) => {
            assert!(bad.0[0].is_error() && bad.0.iter().all(|finding| !finding.fix.is_empty()), "{bad:?}");
            false
        }
        Ok(loaded) => {
            let converted = Source::new(directory.join("converted.toml"));
            fs_err::write(&converted.inventory, inventory::convert(&source, true).unwrap().0).unwrap();
            assert_eq!(json!(inventory::load(&converted).unwrap().cluster), json!(loaded.cluster));
            true
        }
    }
}

fn python(value: &Value) -> String {
    let joined = |items: Vec<String>| items.join(", ");
    match value {
        Value::Null => "None".to_owned(),
        Value::Bool(flag) => if *flag { "True" } else { "False" }.to_owned(),
        Value::Array(items) => format!("[{}]", joined(items.iter().map(python).collect())),
        Value::Object(map) => {
            format!("{{{}}}", joined(map.iter().map(|(key, item)| format!("'{key}': {}", python(item))).collect()))
        }
        _ => value.to_string(),
    }
}

#[test]
fn a_value_reads_back_the_same_from_a_host_line_a_vars_line_and_yaml() {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        "[ -~é\t\n]{0,12}".prop_map(Value::from)
    ];
    let values = leaf.prop_recursive(3, 16, 4, |inner| {
        let map = prop::collection::btree_map("[a-z]{1,3}", inner.clone(), 0..4).prop_map(Value::from_iter);
        prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Value::from), map]
    });
    let directory = tempfile::tempdir().unwrap();
    let source = Source::new(directory.path().join("hosts"));
    let property = |value: Value| {
        let literal = python(&value);
        let on_host_line = format!("h x={}", installer::text::quote(&literal));
        for text in
            [on_host_line, format!("h\n[all:vars]\nx={literal}"), format!("all:\n  hosts:\n    h:\n      x: {value}")]
        {
            fs_err::write(&source.inventory, &text).unwrap();
            let (listing, _) = inventory::list(&source, true).unwrap();
            prop_assert_eq!(listing.pointer("/_meta/hostvars/h/x"), Some(&value), "{}", text);
        }
        Ok(())
    };
    runner(300).run(&values, property).unwrap();
}

#[test]
fn any_run_of_syntax_gives_a_cluster_or_a_reason() {
    let starts = prop::sample::select(&[
        "",
        "[masters]\nm ",
        "[masters]\nm\n[all:vars]\nansible_user=",
        "all:\n  ",
        "[[hosts]]\n",
    ]);
    let texts = (starts, prop::collection::vec(prop::sample::select(PIECES), 0..16));
    let directory = tempfile::tempdir().unwrap();
    let property = |(start, pieces): (&str, Vec<&str>)| {
        exercise((start.to_owned() + &pieces.concat()).as_bytes(), directory.path());
        Ok(())
    };
    runner(1000).run(&texts, property).unwrap();
}

#[test]
#[ignore = "slow: mutates inventories for a minute; FUZZ_SEED chooses another run"]
fn fuzz_the_readers() {
    let own = ["ha-catalog.ini", "ini/hosts", "yaml/hosts"].map(fixture).into_iter();
    let paths = own.chain(["inventories/site-own-balancer.toml", "inventories/site-separate-etcd.toml"].map(project));
    let corpus: Vec<Vec<u8>> = paths
        .chain(cfg!(shared_inputs).then(public_samples).into_iter().flatten().map(|(_, path)| path))
        .map(|path| fs_err::read(path).unwrap())
        .collect();
    let mut state: u64 = std::env::var("FUZZ_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut below = move |limit: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % limit.max(1)
    };
    // Kept on a panic, so that the input can be read.
    let directory = tempfile::tempdir().unwrap().keep();
    println!("the input is {}/input", directory.display());
    let (start, mut runs, mut clusters, mut slowest) = (Instant::now(), 0, 0, Duration::ZERO);
    while start.elapsed() < Duration::from_secs(60) {
        let mut bytes = corpus[below(corpus.len())].clone();
        for _ in 0..=below(4) {
            let (at, other) = (below(bytes.len()), &corpus[below(corpus.len())]);
            let end = bytes.len().min(at + below(3) * below(20));
            let insert = match below(6) {
                0 => vec![below(256) as u8],
                1 => other[below(other.len())..].iter().copied().take(below(200)).collect(),
                2 => PIECES[below(PIECES.len())].repeat(below(300)).into_bytes(),
                3 => Vec::new(),
                _ => PIECES[below(PIECES.len())].into(),
            };
            bytes.splice(at..end, insert);
        }
        let began = Instant::now();
        clusters += usize::from(exercise(&bytes, &directory));
        (runs, slowest) = (runs + 1, slowest.max(began.elapsed()));
    }
    println!("{runs} inputs, {clusters} of them valid clusters; the slowest took {slowest:?}");
    fs_err::remove_dir_all(directory).unwrap();
}
