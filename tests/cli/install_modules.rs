//! Installing modules from a registry, from git and from archives.

use serde_json::json;

use crate::server::{Server, answer, sha256, zip};
use crate::web_server::{WebServer, parameter, reply};
use crate::workspace::Workspace;

pub fn calling(source: &str, more: &str) -> String {
    format!("module \"a\" {{\n source = {source:?}\n {more}\n}}\n")
}

/// The `main.tf` of the module that the manifest has under `key`.
pub fn installed(workspace: &Workspace, key: &str) -> String {
    let manifest: serde_json::Value = serde_json::from_str(&workspace.read(".terraform/modules/modules.json")).unwrap();
    let record = manifest["Modules"].as_array().unwrap().iter().find(|record| record["Key"] == key).unwrap();
    workspace.read(&format!("{}/main.tf", record["Dir"].as_str().unwrap()))
}

fn tar_gz(name: &str, contents: &str) -> Vec<u8> {
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    let mut header = tar::Header::new_gnu();
    header.set_size(contents.len() as u64);
    tar.append_data(&mut header, name, contents.as_bytes()).unwrap();
    tar.into_inner().unwrap().finish().unwrap()
}

#[test]
fn a_registry_module_is_fetched_once_and_again_when_its_version_must_change() {
    let server = Server::start();
    let versions = ["1.0.0", "v1.1.0", "2.0.0"].map(|version| json!({"version": version}));
    server.json("/modules/acme/net/sim/versions", &json!({"modules": [{"versions": versions}]}));
    server
        .set("/modules/acme/net/sim/v1.1.0/download", answer(204, "X-Terraform-Get: /one//*?archive=tar.gz\r\n", b""));
    server.file("/one", &tar_gz("net-1a2b/inner/main.tf", "# one"));
    server.json("/modules/acme/net/sim/2.0.0/download", &json!({"location": server.url("/two.zip")}));
    server.file("/two.zip", &zip(&[("inner/main.tf", "module \"b\" { source = \"../b\" }"), ("b/main.tf", "# two")]));

    let source = format!("{}/acme/net/sim//inner", server.host);
    let call = calling(&source, "version = \"~> 1.0\"");
    let workspace = Server::trusted_by(&Workspace::with(&format!("{call}{}", call.replace("\"a\"", "\"twin\""))));
    workspace.fails("providers").says("Module not installed");
    workspace.ok("init");
    workspace.ok("init");
    assert_eq!([installed(&workspace, "a"), installed(&workspace, "twin")], ["# one", "# one"]);
    assert_eq!(server.take_requests().iter().filter(|request| request.path == "/one").count(), 1);

    workspace.write("main.tf", calling(&source, "version = \"2.0.0\"")).fails("providers").says("does not match");
    workspace.ok("get");
    assert_eq!(installed(&workspace, "a.b"), "# two");
    workspace.write("main.tf", calling(&source, "version = \"3.0.0\"")).fails("get").says("The newest is 2.0.0");
    assert_eq!(installed(&workspace, "a.b"), "# two");
}

#[test]
fn get_fetches_only_modules_and_again_only_when_asked() {
    let server = Server::start();
    let publish = |text: &str| server.file("/net.zip", &zip(&[("main.tf", &(server.requiring("1.0.0") + text))]));
    let workspace = Server::trusted_by(&Workspace::with("variable \"url\" {}\nmodule \"a\" { source = var.url }"));
    let get = |flags: &str| workspace.run(&format!("get -var url={} {flags}", server.url("/net.zip")));
    publish("# first");
    get("").exits(0).says("Downloading");
    publish("# second");
    get("").exits(0).never_says("Downloading");
    assert!(installed(&workspace, "a").ends_with("# first"));
    assert!(get("-update -json").exits(0).messages().iter().any(|each| each["type"] == "log"));
    assert!(installed(&workspace, "a").ends_with("# second"));

    server.file("/net.zip", b"not an archive");
    get("-update").exits(1).says("cannot be unpacked");
    assert!(installed(&workspace, "a").ends_with("# second"));
    assert!(server.take_requests().iter().all(|request| request.path == "/net.zip"));
}

#[test]
fn git_sources_take_a_ref_a_depth_and_a_directory() {
    let workspace = Workspace::new();
    let git = workspace.with_program("git");
    let commit = |text: &str| {
        workspace.write("repo/inner/main.tf", text);
        git.ok("-C repo add .");
        git.ok("-C repo -c user.name=test -c user.email=test@example.com commit -m change");
        git.ok("-C repo rev-parse HEAD").stdout.trim().to_owned()
    };
    git.ok("init repo");
    let first = commit("# first");
    commit("# tagged");
    git.ok("-C repo tag v1");
    git.ok("-C repo branch topic/x");
    commit("# newest");

    let repository = format!("git::file://{}", workspace.path("repo").display());
    for (query, expected) in [
        ("", "# newest"),
        ("?ref=v1", "# tagged"),
        (&format!("?ref={first}"), "# first"),
        ("?ref=topic/x", "# tagged"),
        ("?depth=1&ref=v1", "# tagged"),
    ] {
        workspace.write("main.tf", calling(&format!("{repository}//inner{query}"), "")).ok("init");
        assert_eq!(installed(&workspace, "a"), expected, "{query}");
    }
    for (rest, cause) in [
        ("?ref=--orphan=x", "must not start with a dash"),
        ("?ref=missing", "git failed"),
        ("?depth=--help", "whole number"),
        ("?sshkey=hunter2", "the parameter \"sshkey\""),
        ("//missing", "has no directory missing"),
    ] {
        workspace.write("main.tf", calling(&format!("{repository}{rest}"), "")).fails("init").says(cause);
    }
}

#[test]
fn archives_come_from_a_file_or_a_server_and_stay_in_their_folder() {
    let (server, archive) = (Server::start(), zip(&[("main.tf", "# zipped")]));
    let workspace = Server::trusted_by(&Workspace::new());
    workspace.write("net.zip", &archive);
    server.file("/net.zip", &archive);
    server.file("/page", format!("<meta name=\"terraform-get\" content=\"{}\">", server.url("/net.zip")).as_bytes());
    server.file("/escape.zip", &zip(&[("../../../../escaped", "")]));
    for source in [
        workspace.path("net.zip").display().to_string(),
        server.url(&format!("/net.zip?checksum=sha256:{}", sha256(&archive))),
        server.url("/page"),
    ] {
        workspace.write("main.tf", calling(&source, "")).ok("init").says("Downloading");
        assert_eq!(installed(&workspace, "a"), "# zipped");
    }
    for (source, cause) in [
        (server.url(&format!("/net.zip?checksum=sha256:{}", sha256(b""))), "SHA-256 is"),
        (server.url("/escape.zip"), "outside the archive's folder"),
        (server.url("/missing.zip"), "404"),
        (server.url("/net.tar.xz"), "does not support tar.xz"),
        ("hg::https://example.com/net".into(), "does not support modules from hg::"),
    ] {
        workspace.write("main.tf", calling(&source, "")).fails("init").says(cause);
    }
    assert!(!workspace.exists("escaped"));
}

#[test]
fn a_modules_versions_are_read_as_loosely_as_the_peers_read_them() {
    let server = Server::start();
    server.publish_module("acme/net/sim", &["v1.1", "1.2.3.4", "5.2.0", "6.0.0", "6.1.0-rc1", "2024.02.01", "latest"]);
    let (workspace, source) = (Server::trusted_by(&Workspace::new()), format!("{}/acme/net/sim", server.host));
    let get = |constraints: &str| {
        workspace.write("main.tf", calling(&source, &format!("version = {constraints:?}"))).run("get -update")
    };
    for (constraints, expected) in [
        ("~> 5, < 7", "6.0.0"),
        ("~> 5.0", "5.2.0"),
        ("~> 5", "2024.2.1"),
        ("2024.02.01", "2024.2.1"),
        ("~> 1.2.3.0", "1.2.3.4"),
        ("< 1.2", "1.1.0"),
        ("6.1.0-rc1", "6.1.0-rc1"),
    ] {
        get(constraints).exits(0).says("what is not a version: \"latest\"");
        assert_eq!(workspace.ok("modules -json").json()["modules"][0]["version"], expected, "{constraints}");
    }
    get("> 6, < 7").exits(1).says("The newest is 2024.02.01").says("\"latest\"");
    get("^5").exits(1).says("is not a version constraint");
}

#[test]
fn a_bucket_gives_an_archive_or_a_folder_that_stays_in_its_place() {
    let server = Server::start();
    let workspace = Server::trusted_by(&Workspace::new()).env("STORAGE_EMULATOR_HOST", server.url(""));
    let (s3, gcs) = (format!("s3::{}", server.url("/b")), "gcs::https://www.googleapis.com/storage/v1/b");
    let list = |keys: &[&str]| {
        let contents: String = keys.iter().map(|key| format!("<Contents><Key>{key}</Key></Contents>")).collect();
        server.file("/b", format!("<ListBucketResult>{contents}</ListBucketResult>").as_bytes());
        server.json(
            "/storage/v1/b/b/o",
            &json!({"items": keys.iter().map(|key| json!({"name": key})).collect::<Vec<_>>()}),
        );
    };
    for path in ["/b/net.zip", "/storage/v1/b/b/o/net.zip"] {
        server.file(path, &zip(&[("main.tf", "# zipped")]));
    }
    for path in ["/b/net/a/main.tf", "/storage/v1/b/b/o/net%2Fa%2Fmain.tf"] {
        server.file(path, b"# loose");
    }
    let init = |source: String| workspace.write("main.tf", calling(&source, "")).run("init -upgrade");
    for bucket in [&*s3, gcs] {
        init(format!("{bucket}/net.zip")).exits(0);
        assert_eq!(installed(&workspace, "a"), "# zipped");
        list(&["net/a/", "net/a/main.tf"]);
        init(format!("{bucket}/net//a")).exits(0);
        assert_eq!(installed(&workspace, "a"), "# loose");

        init(format!("{bucket}/missing.zip")).exits(1).says("has no object missing.zip");
        init(format!("{bucket}/net.zip?checksum=sha256:{}", sha256(b""))).exits(1).says("SHA-256 is");
        init(format!("{bucket}/net.zip?ref=v1")).exits(1).says("the parameter \"ref\"");
        list(&["net/../../../../escaped"]);
        init(format!("{bucket}/net")).exits(1).says("is not a path within the folder");
        list(&[]);
        init(format!("{bucket}/net")).exits(1).says("has 0 objects under net/");
    }

    server.take_requests();
    let keys = "region=eu-north-1&aws_access_key_id=AKIDOWN&aws_access_key_secret=hunter2";
    init(format!("{s3}/net.zip?{keys}")).exits(0).never_says("hunter2");
    let signature = server.take_requests().remove(0).authorization.unwrap();
    assert!(signature.contains("Credential=AKIDOWN/") && signature.contains("/eu-north-1/s3/"), "{signature}");
    init("s3://b/net.zip".into()).exits(1).says("s3::https://");
}

#[test]
fn from_module_fills_an_empty_directory_and_no_other() {
    let server = Server::start();
    server.publish_module("acme/net/sim", &["1.0.0", "2.0.0"]);
    let uses_parent = calling("../b", "");
    server.file(
        "/net.zip",
        &zip(&[("a/main.tf", &uses_parent), ("b/main.tf", &calling(&format!("{}/acme/net/sim", server.host), ""))]),
    );
    let workspace = Server::trusted_by(&Workspace::new());
    let init = |dir: &str, source: &str| {
        std::fs::create_dir_all(workspace.path(dir).join(".terraform")).unwrap();
        workspace.run(&format!("-chdir={dir} init -from-module={source}"))
    };
    init("newest", &format!("{}/acme/net/sim", server.host)).exits(0).says("successfully initialized");
    assert_eq!(workspace.read("newest/main.tf"), "# 2.0.0");
    init("newest", &server.url("/net.zip//b")).exits(1).says("this one has main.tf");
    assert_eq!(workspace.read("newest/main.tf"), "# 2.0.0");

    init("calls", &server.url("/missing.zip")).exits(1).says("404");
    init("calls", &server.url("/net.zip//b")).exits(0);
    assert_eq!(workspace.read("calls/.terraform/modules/a/main.tf"), "# 2.0.0");
    workspace.write("b/main.tf", "# a stranger");
    init("parent", &server.url("/net.zip//a")).exits(1).says("refers to its parent directory");

    workspace.write("b/.git/config", "");
    init("b/within", "..").exits(0);
    let mut names: Vec<_> = workspace.path("b/within").read_dir().unwrap().map(|it| it.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, [".terraform", "main.tf"]);
}

#[test]
fn an_archive_in_cloud_storage_is_chosen_by_its_generation() {
    let storage = WebServer::start(|request| {
        reply(200, zip(&[("main.tf", &format!("# {}", parameter(&request, "generation").unwrap_or_default()))]))
    });
    let workspace = Workspace::with(&calling("gcs::https://www.googleapis.com/storage/v1/b/net.zip#17", ""));
    workspace.env("STORAGE_EMULATOR_HOST", &storage.host).ok("get");
    assert_eq!(installed(&workspace, "a"), "# 17");
}
