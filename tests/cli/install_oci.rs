//! Modules and providers from OCI registries.

use serde_json::json;

use crate::install_modules::{calling, installed};
use crate::oci_server::{MODULE, Oci, SECRET, encoded_login};
use crate::server::{PLATFORM, Server, answer, sha256, zip};
use crate::workspace::Workspace;

fn registry() -> (Oci, Workspace) {
    let oci = Oci::start();
    oci.push_module("acme/net", "latest", &[("main.tf", "# latest")]);
    let workspace = Workspace::with(&calling(&format!("oci://{}/acme/net", oci.front.host), ""));
    let workspace = oci.front.serve(&workspace).env("NO_PROXY", "127.0.0.1");
    (oci, workspace)
}

#[test]
fn a_module_is_chosen_by_its_tag_or_its_digest() {
    let (oci, workspace) = registry();
    let first = oci.push_module("acme/net", "v1", &[("main.tf", "# first"), ("inner/main.tf", "# inner")]);
    let source = |rest: &str| calling(&format!("oci://{}/acme/net{rest}", oci.front.host), "");
    let by_digest = format!("?digest={}", first["digest"].as_str().unwrap());
    for (rest, expected) in
        [("", "# latest"), ("?tag=v1", "# first"), ("//inner?tag=v1", "# inner"), (&by_digest, "# first")]
    {
        workspace.write("main.tf", source(rest)).ok("init");
        assert_eq!(installed(&workspace, "a"), expected, "{rest}");
    }

    oci.push("acme/net", Some("image"), "application/other", &[zip(&[])]);
    oci.push("acme/net", Some("two"), MODULE, &[zip(&[("a", "")]), zip(&[("b", "")])]);
    let swapped = oci.push_module("acme/net", "swapped", &[("main.tf", "# signed for")]);
    let swapped = swapped["digest"].as_str().unwrap();
    let blob = sha256(&zip(&[("main.tf", "# signed for")]));
    oci.store().files.get_mut(&format!("/v2/acme/net/blobs/sha256:{blob}")).unwrap().1 = zip(&[("main.tf", "# other")]);
    oci.store().files.get_mut(&format!("/v2/acme/net/manifests/{swapped}")).unwrap().1.push(b' ');
    for (rest, cause) in [
        ("?tag=missing", "404"),
        ("?tag=image", "artifact type \"application/other\""),
        ("?tag=two", "has 2 archive/zip layers"),
        ("?tag=swapped", "does not have the digest in its manifest"),
        (&format!("?digest={swapped}"), "does not have its digest"),
        ("?tag=../../x", "not a valid tag"),
        ("?digest=v1", "not a digest"),
        ("?tag=v1&digest=v1", "takes one parameter"),
        ("?ref=v1", "takes one parameter"),
        (":v1", "without a tag"),
    ] {
        workspace.write("main.tf", source(rest)).fails("init").says(cause);
    }
    assert_eq!(installed(&workspace, "a"), "# first");
}

#[test]
fn each_kind_of_credentials_logs_in() {
    let (oci, workspace) = registry();
    let host = &oci.front.host;
    let keeper = format!(r#"[ "$1 $(cat)" = "get https://{host}" ] && echo '{{"Username":"me","Secret":"{SECRET}"}}'"#);
    let workspace = workspace.with_script("docker-credential-keeper", &keeper);
    let workspace =
        workspace.with_script("docker-credential-empty", "echo credentials not found in native keychain; exit 1");
    let block = |prefix: &str, body: &str| format!("oci_credentials \"{host}{prefix}\" {{ {body} }}\n");
    let (right, wrong) = (format!("username = \"me\" password = \"{SECRET}\""), "username = \"me\" password = \"no\"");
    let in_docker = json!({ "auths": { host: { "auth": encoded_login() } } });
    let attempt = |settings: &str, docker: &serde_json::Value| {
        workspace.write("../home/.docker/config.json", docker.to_string());
        workspace.with_cli_configuration(settings).env("TF_LOG", "debug").run("get -update").never_says(SECRET)
    };

    oci.store().login = Some("Bearer");
    for (settings, docker) in [
        (block("", &right), json!({})),
        (block("", wrong) + &block("/acme", &right) + &block("/acme/ne", wrong), json!({})),
        (block("", "access_token = \"granted\" refresh_token = \"unused\""), json!({})),
        (block("", "docker_credentials_helper = \"keeper\""), json!({})),
        ("oci_default_credentials { docker_credentials_helper = \"keeper\" }".into(), json!({})),
        (String::new(), in_docker.clone()),
        (String::new(), json!({ "auths": { format!("https://{host}/v1/"): { "identitytoken": SECRET } } })),
        (String::new(), json!({ "auths": { host: {} }, "credsStore": "keeper" })),
        (String::new(), json!({ "credHelpers": { host: "keeper" }, "credsStore": "empty" })),
        (block("", wrong), json!({ "auths": { format!("{host}/acme/net"): { "auth": encoded_login() } } })),
    ] {
        attempt(&settings, &docker).exits(0);
    }
    for (settings, docker, cause) in [
        (block("", wrong), &in_docker, "401 Unauthorized. Check that"),
        ("oci_default_credentials { discover_ambient_credentials = false }".into(), &in_docker, "401"),
        (String::new(), &json!({ "credsStore": "empty" }), "401"),
        (String::new(), &json!({ "credsStore": "absent" }), "docker-credential-absent could not be run"),
        (String::new(), &json!({ "auths": SECRET }), "config.json line 1"),
        (block("", &format!("password = \"{SECRET}\"")), &json!({}), "needs either username and password"),
    ] {
        attempt(&settings, docker).exits(1).says(cause);
    }
    oci.store().login = Some("Basic");
    attempt("", &in_docker).exits(0);
}

#[test]
fn credentials_do_not_follow_a_blob_to_another_server() {
    let ((oci, workspace), storage) = (registry(), Server::start());
    let both = workspace.read("server.pem") + &Server::trusted_by(&workspace).read("server.pem");
    workspace.write("server.pem", both);
    let archive = zip(&[("main.tf", "# latest")]);
    let path = format!("/v2/acme/net/blobs/sha256:{}", sha256(&archive));
    storage.file(&path, &archive);
    oci.store().login = Some("Bearer");
    oci.store().blob_host = Some(storage.host.clone());
    let login = format!("oci_credentials {:?} {{ username = \"me\" password = \"{SECRET}\" }}", oci.front.host);
    let workspace = workspace.with_cli_configuration(&login);
    workspace.ok("get");
    storage.set(&path, answer(401, &format!("WWW-Authenticate: Bearer realm=\"{}\"\r\n", storage.url("/token")), b""));
    workspace.fails("get -update").says("401");
    let shown: Vec<_> = storage.take_requests().into_iter().map(|request| request.authorization).collect();
    assert_eq!(shown, [None, None]);
}

#[test]
fn an_oci_mirror_serves_the_newest_allowed_provider() {
    let (oci, workspace) = registry();
    for tag in ["1.0.0", "1.2.0_build", "2.0.0", "latest"] {
        oci.push_provider("mirror/acme/tool", tag);
    }
    let requiring = |name: &str| {
        let required = format!("tool = {{ source = \"example.test/acme/{name}\", version = \"~> 1.0\" }}");
        workspace.write("main.tf", format!("terraform {{\n required_providers {{\n {required}\n }}\n}}"));
    };
    let mirror = |template: &str, include: &str| {
        let method = format!("repository_template = \"{}/{template}\"\n include = [{include:?}]", oci.front.host);
        workspace.with_cli_configuration(&format!("provider_installation {{\n oci_mirror {{\n {method}\n }}\n}}"))
    };
    requiring("tool");
    mirror("mirror/${namespace}/${type}", "example.test/*/*").ok("init").says("v1.2.0+build (verified checksum)");
    let program =
        format!(".terraform/providers/example.test/acme/tool/1.2.0+build/{}/terraform-provider-tool", *PLATFORM);
    assert_eq!(workspace.read(&program), format!("1.2.0_build {}", *PLATFORM));
    mirror(r#"${ {"example.test" = "mirror"}[hostname] }/acme/${type}"#, "*/acme/*").ok("init -upgrade");

    mirror("mirror/${type}", "example.test/*/*").fails("init").says("must have ${namespace}");
    mirror("${name}", "example.test/acme/tool").fails("init").says("uses \"name\"");
    mirror("Upper", "example.test/acme/tool").fails("init -upgrade").says("is not an OCI repository");
    requiring("other");
    mirror("mirror/${namespace}/${type}", "example.test/*/*")
        .fails("init")
        .says("was not found in")
        .says("mirror/acme/other");
}
