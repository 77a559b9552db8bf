//! Versions of modules, buckets, OCI registries, `-from-module` and `login`, each beside OpenTofu.

use serde_json::{Value as Json, json};

use crate::backend_settings::both_engines;
use crate::google_server::Google;
use crate::login_server::{CREDENTIALS, LoginHost, TOKEN, log_in, visit};
use crate::moto::Moto;
use crate::oci_server::{Oci, SECRET};
use crate::server::{Server, answer, zip};
use crate::workspace::Workspace;

const MANIFEST: &str = ".terraform/modules/modules.json";

fn calls(arguments: impl IntoIterator<Item = String>) -> String {
    arguments.into_iter().enumerate().map(|(at, each)| format!("module \"m{at:02}\" {{\n{each}\n}}\n")).collect()
}

/// Each file under `dir`, with its text.
fn files(workspace: &Workspace, dir: &str) -> Vec<(String, String)> {
    let walk = walkdir::WalkDir::new(workspace.path(dir)).sort_by_file_name().into_iter().map(Result::unwrap);
    let name = |entry: walkdir::DirEntry| entry.path().strip_prefix(workspace.path("")).unwrap().display().to_string();
    let names = walk.filter(|entry| entry.file_type().is_file()).map(name);
    // Go's JSON escapes an ampersand.
    names.map(|name| (name.clone(), workspace.read(&name).replace("\\u0026", "&"))).collect()
}

/// Both engines install these sources alike. Gives the manifest.
#[track_caller]
fn install_alike(settle: &Workspace, main_tf: &str) -> Json {
    settle.write("main.tf", main_tf).tofu().ok("get");
    let theirs = files(settle, ".terraform/modules");
    settle.ok("get").never_says("Downloading");
    std::fs::remove_dir_all(settle.path(".terraform")).unwrap();
    settle.ok("get");
    assert_eq!(files(settle, ".terraform/modules"), theirs);
    serde_json::from_str(&settle.read(MANIFEST)).unwrap()
}

#[test]
fn both_engines_choose_the_same_version_of_a_module() {
    let server = Server::start();
    let versions = "0.9 v1.1.0 1.2.3.4 1.2.3.7 5.0.0 5.2.0 5.2.1+build 5.2.1+other 6.0.0 6.1.0-rc.1 6.1.0beta 2023.12.31 2024.02.01 latest";
    server.publish_module("acme/net/sim", &versions.split(' ').collect::<Vec<_>>());
    // OpenTofu asks only by the normal form. For the last, so must we.
    for (normal, listed) in [("0.9.0", "0.9"), ("1.1.0", "v1.1.0"), ("2024.2.1", "2024.02.01")] {
        let location = json!({ "location": server.url(&format!("/acme/net/sim/{listed}.zip")) });
        server.json(&format!("/modules/acme/net/sim/{normal}/download"), &location);
    }
    server.set("/modules/acme/net/sim/2024.02.01/download", answer(404, "", b""));
    let constraints = "~> 5, < 7|~> 5|~> 5.0|~> 5.2.0|< 1|1.1|= v1.1.0|~> 1.2.3.0|< 1.2.3.5|~> 1.2.3|2024.02.01|2024.2.1|\
        ~> 2023.01|6.1.0-rc.1|>5,!=6.0.0,<2000|5.2.1|<= 5.2";
    let call = |version: &str| format!("source = \"{}/acme/net/sim\"\nversion = {version:?}", server.host);
    let settle = Server::trusted_by(&Workspace::new());
    let manifest = install_alike(&settle, &calls(constraints.split('|').map(call)));
    assert_eq!(manifest["Modules"][1]["Version"], "6.0.0");
    for version in [">= 6.1.0-rc.0, < 7", "~> 6.0.0-rc1", "^5", "5.*", ">= 5 < 6"] {
        settle.write("main.tf", calls([call(version)]));
        assert_eq!([&settle, &settle.tofu()].map(|engine| engine.run("get -update").code), [Some(1); 2], "{version}");
    }
}

#[test]
fn both_engines_fetch_modules_from_s3() {
    let moto = Moto::start();
    let put = |path: &str, body: &str| moto.request("s3", "PUT", path, &[("content-type", "text/plain")], body);
    moto.s3("PUT", "/modules");
    put("/modules?versioning", "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>");
    for (key, text) in [("net/main.tf", "# folder"), ("net/a%20b/main.tf", "# inner"), ("net/empty/", "")] {
        put(&format!("/modules/{key}"), text);
    }
    let upload = |text: &str| {
        let request =
            reqwest::Client::builder().no_proxy().build().unwrap().put(format!("{}/modules/net.zip", moto.url));
        let request =
            request.header("authorization", "AWS4-HMAC-SHA256 Credential=test/20250101/us-east-1/s3/aws4_request");
        let sent =
            request.header("content-type", "application/zip").body(zip(&[("main.tf", text), ("inner/main.tf", text)]));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async { sent.send().await }).unwrap().headers()["x-amz-version-id"]
            .to_str()
            .unwrap()
            .to_owned()
    };
    let (first, _) = (upload("# first"), upload("# second"));

    let settle = moto.serve(&Workspace::new());
    // AWS's own hosts give way to AWS_ENDPOINT_URL.
    let own = |rest: &str| format!("s3::https://s3.amazonaws.com/modules/{rest}");
    let sources = [
        own("net.zip"),
        own(&format!("net.zip//inner?version={first}")),
        own("net.zip?aws_access_key_id=a&aws_access_key_secret=b"),
        own("net/"),
        "s3::https://s3-eu-west-1.amazonaws.com/modules/net.zip".into(),
        "s3::https://modules.s3.eu-west-1.amazonaws.com/net.zip".into(),
        "modules.s3-eu-west-1.amazonaws.com/net.zip//inner".into(),
        "s3.amazonaws.com/modules/net/".into(),
    ];
    install_alike(&settle, &calls(sources.map(|source| format!("source = {source:?}"))));
    assert_eq!(settle.read(".terraform/modules/m01/inner/main.tf"), "# first");
    assert_eq!(settle.read(".terraform/modules/m03/a b/main.tf"), "# inner");

    // OpenTofu speaks only HTTPS to another host.
    settle.write("main.tf", calls([format!("source = \"s3::{}/modules/net\"", moto.url)]));
    settle.env("AWS_ENDPOINT_URL", "http://127.0.0.1:1").ok("get");
    assert_eq!(settle.read(".terraform/modules/m00/main.tf"), "# folder");
}

#[test]
fn both_engines_fetch_modules_from_cloud_storage() {
    let google = Google::start();
    google.put("net.zip", zip(&[("main.tf", "# zipped")]));
    for name in ["tree/main.tf", "tree/a/main.tf", "tree/a/b/main.tf"] {
        google.put(name, format!("# {name}").into());
    }
    let settle = google.serve(&Workspace::new()).env("GOOGLE_OAUTH_ACCESS_TOKEN", "hunter2");
    let place = "www.googleapis.com/storage/v1/states";
    let sources =
        [format!("gcs::https://{place}/net.zip"), format!("gcs::https://{place}/tree//a"), format!("{place}/net.zip")];
    let main_tf = calls(sources.map(|source| format!("source = {source:?}")));
    install_alike(&settle, &main_tf);
    assert_eq!(settle.read(".terraform/modules/m01/a/b/main.tf"), "# tree/a/b/main.tf");
    settle.env("GOOGLE_OAUTH_ACCESS_TOKEN", "wrong").fails("get -update").says("Invalid Credentials");
}

#[test]
fn both_engines_install_from_an_oci_registry() {
    let oci = Oci::start();
    let host = &oci.front.host;
    oci.store().login = Some("Bearer");
    let digest =
        oci.push_module("acme/net", "latest", &[("main.tf", "# latest"), ("inner/main.tf", "# inner")])["digest"]
            .clone();
    ["1.0.0", "1.2.0", "latest"].iter().for_each(|tag| oci.push_provider("mirror/acme/tool", tag));
    let settle = oci.front.serve(&Workspace::new()).with_cli_configuration(&format!(
        "oci_credentials \"{host}\" {{\n username = \"me\"\n password = \"{SECRET}\"\n}}\nprovider_installation {{\n oci_mirror {{\n\
         repository_template = \"{host}/mirror/${{namespace}}/${{type}}\"\n include = [\"example.test/*/*\"]\n}}\n}}"
    ));
    let endings = [String::new(), "//inner?tag=latest".into(), format!("?digest={}", digest.as_str().unwrap())];
    install_alike(&settle, &calls(endings.map(|rest| format!("source = \"oci://{host}/acme/net{rest}\""))));

    settle
        .write("main.tf", "terraform {\n required_providers {\n tool = { source = \"example.test/acme/tool\" }\n }\n}");
    let locked = [settle.tofu(), settle.clone()].map(|engine| {
        engine.ok("init");
        let locked = engine.read(".terraform.lock.hcl");
        crate::install::start_afresh(&engine);
        locked
    });
    assert_eq!(locked[0], locked[1]);
}

#[test]
fn both_engines_start_from_the_same_copy_of_a_module() {
    let server = Server::start();
    let main_tf = "module \"a\" { source = \"./inner\" }";
    server.file(
        "/net.zip",
        &zip(&[("net/main.tf", main_tf), ("net/inner/main.tf", ""), ("net/.hidden", ""), ("other.tf", "")]),
    );
    for source in [server.url("/net.zip//net"), "../local".into()] {
        let copies = both_engines().map(|engine| {
            let engine = Server::trusted_by(&engine);
            engine.write("local/main.tf", main_tf).write("local/inner/main.tf", "").write("local/.git/config", "");
            std::fs::create_dir(engine.path("copy")).unwrap();
            engine.ok(&format!("-chdir=copy init -from-module={source}"));
            engine.fails(&format!("-chdir=copy init -from-module={source}"));
            let mut copied = files(&engine, "copy");
            copied.retain(|(name, _)| !name.contains(".terraform/"));
            copied
        });
        assert_eq!(copies[0], copies[1]);
        assert_eq!(copies[0].len(), 2);
    }
}

#[test]
fn either_engine_logs_out_what_the_other_logged_in() {
    let (host, settle) = LoginHost::with_oauth();
    for (first, second) in [(settle.clone(), settle.tofu()), (settle.tofu(), settle.clone())] {
        let saved = || serde_json::from_str::<Json>(&first.read(CREDENTIALS)).unwrap();
        log_in(&first, &host.name, |page| assert_eq!(visit(&host.approve(page)), 200)).exits(0);
        assert_eq!(saved(), json!({ "credentials": { &host.name: { "token": TOKEN } } }));
        second.ok(&format!("logout {}", host.name));
        assert_eq!(saved(), json!({ "credentials": {} }));
    }
}
