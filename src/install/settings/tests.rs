//! The CLI configuration, as people write it.

use super::*;

fn load(files: &[(&str, &str)], variables: &[(&str, &str)]) -> Result<Settings> {
    let home = tempfile::tempdir().unwrap();
    for (name, text) in files {
        crate::install::files::write(&home.path().join(name), text).unwrap();
    }
    let variables = variables.iter().copied().chain([("HOME", home.path().to_str().unwrap())]);
    Settings::load(variables.map(|(name, value)| (name.into(), value.into())).collect())
}

fn source(text: &str) -> ProviderSource {
    text.parse().unwrap()
}

const FULL: &str = r#"
# A comment, and /* another */
plugin_cache_dir = "$BASE/a/${BASE}"  // and a third
disable_checkpoint = true
credentials "Example.com" { token = "from//file" }
host "example.com" { services = { "providers.v1" = "https://example.com/p/", "login.v1" = { ports = [1, 2] } } }
provider_installation {
  dev_overrides { "acme/tool" = "/src/tool" }
  filesystem_mirror { path = "/mirror" include = ["example.com/*/*", "acme/*",] }
  direct {
    exclude = ["acme/*"]
  }
}"#;

#[test]
fn a_file_reads_the_same_with_a_byte_order_mark_and_crlf() {
    for text in [FULL.to_owned(), format!("\u{feff}{}\r\n", FULL.replace('\n', "\r\n"))] {
        let settings = load(&[(".terraformrc", &text)], &[("BASE", "/b")]).unwrap();
        assert_eq!(settings.warnings, Diagnostics::default());
        assert_eq!(settings.plugin_cache, Some("/b/a//b".into()));
        assert_eq!(settings.tokens.get("example.com").unwrap().unwrap(), "from//file");
        assert_eq!(settings.hosts["example.com"]["providers.v1"], "https://example.com/p/");
        assert_eq!(settings.dev_overrides[&source("acme/tool")], Path::new("/src/tool"));
        for (address, expected) in [
            ("acme/a", [true, false]),
            ("registry.terraform.io/acme/a", [true, false]),
            ("other.com/acme/a", [false, true]),
            ("example.com/b/c", [true, true]),
        ] {
            let covered = settings.methods.iter().flatten().map(|method| method.covers(&source(address)));
            assert_eq!(covered.collect::<Vec<_>>(), expected, "{address}");
        }
    }
}

#[test]
fn variables_win_over_files() {
    let login = r#"{"credentials": {"a-b.example.com": {"token": "file"}, "c.example.com": {"token": "kept"}}}"#;
    let running = r#"{"acme/tool":{"Protocol":"grpc","ProtocolVersion":6,"Addr":{"Network":"unix","String":"/s"}}}"#;
    let settings = load(
        &[(".terraform.d/credentials.tfrc.json", login), (".tofurc", "plugin_cache_dir = \"/file\"")],
        &[
            ("TF_TOKEN_a__b_example_com", "variable"),
            ("TF_PLUGIN_CACHE_DIR", "/variable"),
            ("TF_REATTACH_PROVIDERS", running),
        ],
    )
    .unwrap();
    assert_eq!(settings.tokens.get("a-b.example.com").unwrap().unwrap(), "variable");
    assert_eq!(settings.tokens.get("c.example.com").unwrap().unwrap(), "kept");
    assert_eq!(settings.tokens.get("example.com").unwrap(), None);
    assert_eq!(settings.plugin_cache, Some("/variable".into()));
    let expected = Location::Running { protocol: 6, network: "unix".into(), address: "/s".into() };
    assert_eq!(settings.running[&source("acme/tool")], expected);
}

#[test]
fn mistakes_are_named_with_their_line_and_without_the_text() {
    for (text, expected) in [
        ("credentials \"a\" {\n token = \"hunter2\n}", "line 2: expected a value"),
        ("credentials \"a\" {\n token = \"hunter2\"\n", "line 3: expected a name"),
        ("provider_installation {\n oci_mirror {}\n}", "line 2: oci_mirror needs a repository_template"),
        ("provider_installation { network_mirror { url = \"http://a/\" } }", "needs an https url"),
        ("provider_installation { direct { include = [\"a\"] } }", "include has \"a\""),
        ("provider_installation { direct { exclud = [] } }", "exclud is not supported in direct"),
        ("credentials_helper \"vault\" {}", "has no terraform-credentials-vault"),
        ("credential \"a\" {}", "credential has no effect"),
        (&format!("a = {}", "[".repeat(100_000)), "levels of nesting"),
        (&"a ".repeat(100_000), "levels of nesting"),
    ] {
        let said = load(&[(".tofurc", text)], &[]).map_or_else(|errors| errors, |settings| settings.warnings);
        assert!(said[0].detail.contains(expected) && !said[0].detail.contains("hunter2"), "{said:?}");
    }
}
