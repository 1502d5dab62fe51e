//! Mistakes in the platform's settings, which are found before anything connects.

use super::PLATFORM;
use crate::support::{Scratch, installer};

#[test]
fn each_mistake_is_named_with_its_line() {
    let files = Scratch::new();
    files.write("text.pem", "not a certificate");
    files.write("values.yaml", "password: hunter2: x");
    let service = "[[catalog.services]]\nname = 'x'\n";
    for (more, said) in [
        ("[api.certificate]\ncert = 'text.pem'\nkey = 'text.pem'".to_owned(), "holds no certificate in PEM"),
        ("[[access.openid]]\nissuer = 'http://id.test'\nclient_id = 'a'".into(), "cannot be an issuer"),
        ("[[access.bindings]]\nrole = 'view'".into(), "names nobody"),
        ("[hosted.registry]\nvolume = 'images'".into(), "names none of `nfs.volumes`"),
        ("[hosted.registry]\nusers.node = 'hunter2'".into(), "cannot be a login"),
        ("[[nfs.volumes]]\nname = 'b'\nsize = '10 GB'".into(), "size` cannot be used"),
        ("[[nfs.volumes]]\nname = 'b'\nsize = '1G'\noptions = '* (rw)'".into(), "options` cannot be used"),
        ("[[nfs.volumes]]\nname = 'b'\nsize = '1G'\ndirectory = '/a b'".into(), "directory` cannot be used"),
        (format!("{service}operator = {{}}"), "names none of `catalog.sources`"),
        (format!("{service}helm.path = 'services'"), "without a Chart.yaml"),
        (format!("{service}helm.chart = 'oci://registry.test/x'"), "has no `version`"),
        (
            format!("{service}helm = {{path = 'services/greeter', values_files = ['values.yaml']}}"),
            "not a YAML mapping",
        ),
    ] {
        let inventory = files.edited(PLATFORM, |text| text + &more);
        let run = installer(&["plan", "-i", &inventory, "--output", "json"]).exits(2).says(said);
        assert!(run.findings()[0].location.as_ref().unwrap().line > 50 && !run.stdout.contains("hunter2"), "{run}");
    }
}

#[test]
fn many_operators_in_one_namespace_draw_a_warning() {
    let files = Scratch::new();
    let check = |namespace: &str| {
        let service = |index| format!("[[catalog.services]]\nname = 'op{index}'\noperator = {{}}\n{namespace}\n");
        let source = "[[catalog.sources]]\nname = 'a'\nimage = 'registry.test/a:1'\n";
        let inventory = files.edited(PLATFORM, |text| text + source + &(0..6).map(service).collect::<String>());
        installer(&["inventory", "check", "-i", &inventory, "--output", "json"]).ok()
    };
    check("namespace = 'operators'").finding("olm.install-plan-too-large");
    assert_eq!(check("").findings(), []);
}
