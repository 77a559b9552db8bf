//! Installing providers from a registry, from mirrors and from the plugin cache.

use serde_json::json;

use crate::server::{OTHER_PLATFORM, PLATFORM, Server, answer, sha256, strangers_signature, zip};
use crate::workspace::Workspace;

const LOCK: &str = ".terraform.lock.hcl";

fn registry() -> (Server, Workspace) {
    let server = Server::start();
    server.publish(&["1.0.0", "1.2.0", "1.3.0-beta", "2.0.0"]);
    let workspace = Server::trusted_by(&Workspace::with(&server.requiring("~> 1.0")));
    (server, workspace)
}

fn archive() -> String {
    format!("/tool/1.2.0/{}.zip", *PLATFORM)
}

fn installed(server: &Server) -> String {
    format!(".terraform/providers/{}/acme/tool/1.2.0/{}/terraform-provider-tool", server.host, *PLATFORM)
}

fn start_afresh(workspace: &Workspace) {
    std::fs::remove_dir_all(workspace.path(".terraform")).unwrap();
}

#[test]
fn the_newest_allowed_release_is_verified_locked_and_kept_until_an_upgrade() {
    let (server, workspace) = registry();
    workspace.ok("init").says("acme/tool v1.2.0 (signed, key ID");
    assert_eq!(workspace.read(&installed(&server)), format!("1.2.0 {}", *PLATFORM));
    let lock = workspace.read(LOCK);
    assert!(lock.contains(&format!("zh:{}", sha256(&server.body(&archive())))), "{lock}");
    assert_eq!((lock.matches("\"h1:").count(), lock.matches("\"zh:").count()), (1, 2));

    server.publish(&["1.2.0", "1.4.0"]);
    server.take_requests();
    workspace.ok("init").says("previously-installed");
    assert!(server.take_requests().is_empty());
    workspace.ok("init -upgrade").says("v1.4.0");
    assert!(!workspace.read(LOCK).contains(&sha256(&server.body(&archive()))));

    workspace.write("main.tf", server.requiring("1.2.0")).fails("init").says("holds it at 1.4.0").says("init -upgrade");
    workspace.write("main.tf", server.requiring("> 3")).fails("init -upgrade").says("The newest there: 1.4.0, 1.2.0");
    workspace.write("main.tf", "").ok("init");
    assert!(!workspace.read(LOCK).contains("provider"));
}

#[test]
fn a_package_that_the_registry_has_not_signed_for_is_not_installed() {
    let other = zip(&[("terraform-provider-tool", "other")]);
    let download = format!("/providers/acme/tool/1.2.0/download/{}", PLATFORM.replace('_', "/"));
    let edit = |server: &Server, field: &str, value| {
        let mut document: serde_json::Value = serde_json::from_slice(&server.body(&download)).unwrap();
        document[field] = value;
        server.json(&download, &document);
    };
    let (sums, signature) = ("/tool/1.2.0/sums", "/tool/1.2.0/signature");
    type Damage<'a> = &'a dyn Fn(&Server);
    let cases: [(Damage, &str); 7] = [
        (&|server| server.file(&archive(), &other), "does not have the checksum"),
        (&|server| server.file(sums, &[server.body(sums), b"\n".into()].concat()), "not signed by any key"),
        (&|server| server.file(signature, &strangers_signature(&server.body(sums))), "not signed by any key"),
        (&|server| server.file(signature, b""), "signature cannot be read"),
        (&|server| edit(server, "signing_keys", json!({"gpg_public_keys": []})), "gives no key"),
        (&|server| edit(server, "shasum", json!(sha256(&other))), "does not vouch for"),
        (&|server| edit(server, "protocols", json!(["4.0"])), "plugin protocol 4.0"),
    ];
    for (spoil, cause) in cases {
        let (server, workspace) = registry();
        spoil(&server);
        workspace.fails("init").says(cause);
        assert!(!workspace.exists(&installed(&server)) && !workspace.exists(LOCK), "{cause}");
    }
}

#[test]
fn the_lock_file_guards_both_what_is_installed_and_what_is_run() {
    let (server, workspace) = registry();
    workspace.fails("providers schema -json").says("is not in .terraform.lock.hcl");
    workspace.fails("init -lockfile=readonly").says("has no entry for");
    workspace.ok("init");
    workspace.write(&installed(&server), "changed").fails("providers schema -json").says("matches no checksum");
    workspace.ok("init -lockfile=readonly").says("Installed");
    assert_ne!(workspace.read(&installed(&server)), "changed");

    let mirrored = format!("mirror/{}/acme/tool/1.2.0/{}/terraform-provider-tool", server.host, *PLATFORM);
    start_afresh(workspace.write(&mirrored, "another build"));
    workspace.fails("init -plugin-dir=mirror").says("matches no checksum");
    workspace.fails("providers schema -json").says("Run `settle init`");
}

#[test]
fn passing_failures_are_retried() {
    let (server, workspace) = registry();
    server.first("/providers/acme/tool/versions", answer(503, "", b""));
    let whole = answer(200, "", &server.body(&archive()));
    server.first(&archive(), whole[..whole.len() - 10].to_vec());
    workspace.ok("init");
    assert_eq!(server.take_requests().iter().filter(|request| request.path == archive()).count(), 2);
}

#[test]
fn a_token_goes_to_its_registry_and_nowhere_else() {
    let ((server, workspace), elsewhere) = (registry(), Server::start());
    let redirect = |to: String| answer(302, &format!("Location: {to}\r\n"), b"");
    let versions = "/providers/acme/tool/versions";
    elsewhere.file("/second", &server.body(versions));
    elsewhere.set("/first", redirect("/second".into()));
    server.set(versions, redirect(elsewhere.url("/first")));
    let workspace =
        workspace.with_cli_configuration(&format!("credentials {:?} {{ token = \"hunter2\" }}", server.host));
    workspace.env("TF_LOG", "debug").ok("init").never_says("hunter2");
    for request in server.take_requests() {
        let expected = (!request.path.starts_with("/tool")).then_some("Bearer hunter2");
        assert_eq!(request.authorization.as_deref(), expected, "{}", request.path);
    }
    assert_eq!(
        elsewhere.take_requests().into_iter().map(|request| request.authorization).collect::<Vec<_>>(),
        [None, None]
    );
}

#[test]
fn a_mirror_that_we_wrote_serves_from_disk_and_over_the_network() {
    let (server, workspace) = registry();
    let platforms = format!("-platform={} -platform={OTHER_PLATFORM}", *PLATFORM);
    workspace.ok(&format!("providers mirror {platforms} mirror"));
    workspace.ok(&format!("providers lock -fs-mirror=mirror {platforms}"));
    assert_eq!(workspace.read(LOCK).matches("\"h1:").count(), 2);
    workspace.fails("providers lock -platform=other_os").says("has no package for other_os");

    let (mirror, dir) = (Server::start(), format!("{}/acme/tool", server.host));
    for file in std::fs::read_dir(workspace.path("mirror").join(&dir)).unwrap().map(Result::unwrap) {
        mirror.file(&format!("/m/{dir}/{}", file.file_name().display()), &std::fs::read(file.path()).unwrap());
    }
    server.take_requests();
    let network = format!("network_mirror {{ url = {:?} }}", mirror.url("/m/"));
    for (method, assurance) in
        [("filesystem_mirror { path = \"mirror\" }", "unauthenticated"), (&network, "verified checksum")]
    {
        let settings = format!("provider_installation {{\n direct {{ exclude = [\"*/acme/*\"] }}\n {method}\n}}");
        workspace.with_cli_configuration(&settings).ok("init -upgrade").says(assurance);
        assert!(workspace.exists(&installed(&server)));
        start_afresh(&workspace);
    }
    std::fs::remove_file(workspace.path(LOCK)).unwrap();
    workspace.ok(&format!("providers lock -net-mirror={} {platforms}", mirror.url("/m/"))).says("verified checksum");
    assert_eq!(workspace.read(LOCK).matches("\"h1:").count(), 2);
    assert!(server.take_requests().is_empty());
}

#[test]
fn locking_adds_checksums_for_other_platforms_and_installs_nothing() {
    let (server, workspace) = registry();
    let counts = || ["\"h1:", "\"zh:"].map(|kind| workspace.read(LOCK).matches(kind).count());
    workspace.ok(&format!("providers lock -platform={OTHER_PLATFORM}")).says("v1.2.0 for plan9_arm (signed");
    assert_eq!(counts(), [1, 2]);
    server.publish(&["1.2.0", "1.4.0"]);
    workspace.ok(&format!("providers lock {}/acme/tool", server.host)).says("v1.2.0").never_says("1.4.0");
    assert_eq!(counts(), [2, 2]);
    assert!(!workspace.exists(".terraform"));

    let locked = workspace.read(LOCK);
    for (args, cause) in [
        ("acme/other", "does not require"),
        ("-platform=linux", "is not OS_ARCH"),
        ("-platform=../a_b", "is not OS_ARCH"),
        ("-net-mirror=http://127.0.0.1:1/", "needs an https URL"),
        ("-fs-mirror=empty -net-mirror=https://127.0.0.1:1/", "cannot be used with"),
        ("-fs-mirror=empty", "has no package"),
    ] {
        workspace.fails(&format!("providers lock {args}")).says(cause);
    }
    workspace.ok("init -lockfile=readonly").never_says("Warning");
    assert_eq!(workspace.read(LOCK), locked);
}

#[test]
fn a_mirror_takes_the_locked_version_and_keeps_what_it_has() {
    let (server, workspace) = registry();
    let file = |name: &str| format!("mirror/{}/acme/tool/{name}", server.host);
    let listed = |name: &str, field: &str| {
        let document: serde_json::Value = serde_json::from_str(&workspace.read(&file(name))).unwrap();
        document[field].as_object().unwrap().keys().cloned().collect::<Vec<_>>()
    };
    workspace.ok("providers lock");
    server.publish(&["1.2.0", "1.4.0"]);
    workspace.ok("providers mirror mirror");
    workspace.ok(&format!("providers mirror -platform={OTHER_PLATFORM} mirror"));
    assert_eq!(listed("index.json", "versions"), ["1.2.0"]);
    assert_eq!(listed("1.2.0.json", "archives"), [&**PLATFORM, OTHER_PLATFORM]);

    std::fs::remove_file(workspace.path(LOCK)).unwrap();
    let newer = format!("/tool/1.4.0/{}.zip", *PLATFORM);
    server.first(&newer, answer(200, "", &zip(&[("terraform-provider-tool", "other")])));
    workspace.fails("providers mirror mirror").says("does not have the checksum");
    assert!(!workspace.exists(&file(&format!("terraform-provider-tool_1.4.0_{}.zip", *PLATFORM))));
    workspace.ok("providers mirror mirror");
    assert_eq!(listed("index.json", "versions"), ["1.2.0", "1.4.0"]);
    assert!(!workspace.exists(LOCK) && !workspace.exists(".terraform"));
}

#[test]
fn the_plugin_cache_saves_the_second_download() {
    let (server, workspace) = registry();
    let workspace = workspace.env("TF_PLUGIN_CACHE_DIR", workspace.path("cache"));
    workspace.ok("init");
    start_afresh(&workspace);
    server.take_requests();
    workspace.ok("init").says("from the shared cache");
    assert!(server.take_requests().is_empty());

    workspace.write(&installed(&server), "changed in the cache").ok("init").says("Installed");
    assert_eq!(workspace.read(&installed(&server)), format!("1.2.0 {}", *PLATFORM));
}

#[test]
fn a_mirror_made_for_terraform_keeps_its_host() {
    let workspace = Workspace::with("resource \"tool_thing\" \"a\" {}");
    let file =
        format!("terraform.d/plugins/registry.terraform.io/hashicorp/tool/1.0.0/{}/terraform-provider-tool", *PLATFORM);
    workspace.write(&file, "").ok("init").says("Incomplete lock file information");
    assert!(workspace.read(LOCK).contains("provider \"registry.terraform.io/hashicorp/tool\""));
}

#[test]
fn a_configuration_without_plugins_reads_no_settings_and_writes_no_lock_file() {
    let workspace = Workspace::with("resource \"terraform_data\" \"a\" {}").with_cli_configuration("{{{");
    workspace.ok("init");
    assert!(!workspace.exists(LOCK));
}

#[test]
fn a_signature_by_another_key_may_come_first() {
    let (server, workspace) = registry();
    let (sums, signature) = (server.body("/tool/1.2.0/sums"), server.body("/tool/1.2.0/signature"));
    server.file("/tool/1.2.0/signature", &[strangers_signature(&sums), signature].concat());
    workspace.ok("init").says("signed, key ID");
}

#[test]
fn a_registrys_warnings_are_shown_whenever_it_is_asked() {
    let (server, workspace) = registry();
    let listing = |versions| json!({"versions": versions, "warnings": ["It has moved to acme/other.\u{1b}[2J"]});
    server.json("/providers/acme/tool/versions", &listing(json!([{"version": "1.2.0"}])));
    workspace.ok("init").says("- It has moved to acme/other.").never_says("\u{1b}");
    start_afresh(&workspace);
    for command in ["init", "providers lock", "providers mirror mirror"] {
        workspace.ok(command).says("It has moved");
    }
    server.json("/providers/acme/tool/versions", &listing(json!(null)));
    workspace.fails("init -upgrade").says("was not found").says("It has moved");
}

#[test]
fn the_user_says_how_often_to_retry() {
    let direct = |count| format!("provider_installation {{ direct {{ download_retry_count = {count} }} }}");
    let versions = "/providers/acme/tool/versions".to_owned();
    for (settings, variable, path, attempts) in [
        (direct("0"), "TF_PROVIDER_DOWNLOAD_RETRY", archive(), 1),
        (direct("2"), "UNUSED", archive(), 3),
        (String::new(), "TF_PROVIDER_DOWNLOAD_RETRY", archive(), 2),
        ("registry_protocols { retry_count = 0 }".into(), "UNUSED", versions.clone(), 1),
        ("registry_protocols { retry_count = 0 }".into(), "TF_REGISTRY_DISCOVERY_RETRY", versions, 2),
    ] {
        let (server, workspace) = registry();
        server.set(&path, answer(503, "", b""));
        workspace.with_cli_configuration(&settings).env(variable, "1").fails("init").says("503").never_says("Warning");
        assert_eq!(
            server.take_requests().iter().filter(|request| request.path == path).count(),
            attempts,
            "{settings}"
        );
    }
    registry().1.with_cli_configuration(&direct("-1")).fails("init").says("line 1");
}

/// `SETTLE_FIRST_BYTE_SECONDS=45` makes the wait longer than a registry's own limit.
#[test]
fn a_download_may_be_slow_to_start_but_a_silent_registry_is_given_up() {
    let (server, workspace) = registry();
    let seconds = std::env::var("SETTLE_FIRST_BYTE_SECONDS").map_or(1, |seconds| seconds.parse().unwrap());
    server.delay(&archive(), seconds);
    workspace.env("TF_PROVIDER_DOWNLOAD_RETRY", "0").ok("init");
    server.delay("/providers/acme/tool/versions", 3600);
    let impatient =
        workspace.with_cli_configuration("registry_protocols {\n retry_count = 0\n request_timeout_seconds = 1\n}");
    impatient.fails("init -upgrade").says("sent nothing for 1 s");
}

#[test]
fn a_trusted_mirror_gives_the_checksums_of_all_platforms() {
    let (server, workspace) = registry();
    let own = json!({"url": archive(), "hashes": [format!("zh:{}", sha256(&server.body(&archive())))]});
    let archives = json!({&**PLATFORM: own, OTHER_PLATFORM: {"url": "other.zip", "hashes": ["h1:other"]}});
    server.json(&format!("/m/{}/acme/tool/index.json", server.host), &json!({"versions": {"1.2.0": {}}}));
    server.json(&format!("/m/{}/acme/tool/1.2.0.json", server.host), &json!({"archives": archives}));
    for trusts in [false, true] {
        let mirror = format!("network_mirror {{ url = {:?} trust_all_hashes = {trusts} }}", server.url("/m/"));
        workspace
            .with_cli_configuration(&format!("plugin_cache_dir = \"\"\nprovider_installation {{ {mirror} }}"))
            .ok("init");
        assert_eq!(workspace.read(LOCK).contains("h1:other"), trusts);
        assert!(!workspace.exists(&server.host), "an empty plugin_cache_dir is no cache");
        start_afresh(&workspace);
    }
}
