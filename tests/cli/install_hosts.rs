//! Which of the two public registries a provider comes from. Both are servers on loopback here.

use crate::server::{PLATFORM, PublicRegistries, zip};
use crate::workspace::Workspace;

const LOCK: &str = ".terraform.lock.hcl";
const OPT_IN: &str = "SETTLE_TERRAFORM_REGISTRY";

fn requiring(sources: &[&str]) -> String {
    let entry = |source: &&str| format!("{} = {{ source = {source:?} }}\n", source.rsplit('/').next().unwrap());
    format!("terraform {{\n required_providers {{\n {} }}\n}}\n", sources.iter().map(entry).collect::<String>())
}

/// Each registry has its own build of `hashicorp/tool`, and both have the same ones of `acme/same`.
fn publish(registries: &PublicRegistries, versions: &[&str]) {
    for (server, builder) in [(&registries.terraform, "Terraform"), (&registries.opentofu, "OpenTofu")] {
        let built = |version: &str, _: &str| zip(&[("terraform-provider-tool", &format!("{builder} {version}"))]);
        server.publish_packages("hashicorp/tool", versions, &built);
        server.publish_packages("acme/same", versions, &|version, _| zip(&[("terraform-provider-same", version)]));
    }
}

/// A fresh checkout with the lock file that Terraform wrote at version 1.0.0, since when 1.1.0 has come out.
fn checkout(sources: &[&str]) -> (PublicRegistries, Workspace) {
    let registries = PublicRegistries::start();
    let workspace = registries.serve(&Workspace::with(&requiring(sources)));
    publish(&registries, &["1.0.0"]);
    workspace.env(OPT_IN, "1").ok("providers lock");
    workspace.write(LOCK, workspace.read(LOCK).replace("tofu init", "terraform init"));
    publish(&registries, &["1.0.0", "1.1.0"]);
    assert!(registries.opentofu.take_requests().is_empty() && !registries.terraform.take_requests().is_empty());
    (registries, workspace)
}

/// Each entry as its host's second word, its name and its version, with `?` if it has no checksums.
fn entries(workspace: &Workspace) -> Vec<String> {
    let entry =
        regex::Regex::new(r#"provider "registry\.(\w+)\.\w+/\w+/(\w+)" \{\s+version\s+= "(.*)"([^}]*)"#).unwrap();
    let describe = |found: regex::Captures| {
        format!("{} {} {}{}", &found[1], &found[2], &found[3], if found[4].contains("hashes") { "" } else { "?" })
    };
    entry.captures_iter(&workspace.read(LOCK)).map(describe).collect()
}

fn program(workspace: &Workspace, host: &str, version: &str) -> String {
    workspace
        .read(&format!(".terraform/providers/{host}/hashicorp/tool/{version}/{}/terraform-provider-tool", *PLATFORM))
}

#[test]
fn the_version_that_terraform_locked_comes_from_opentofus_registry() {
    let (registries, workspace) = checkout(&["hashicorp/tool"]);
    let theirs = workspace.read(LOCK);
    workspace.fails("init -lockfile=readonly").says("once without -lockfile=readonly");
    workspace.ok("init").says("is OpenTofu's build");
    assert_eq!(program(&workspace, "registry.opentofu.org", "1.0.0"), "OpenTofu 1.0.0");
    assert_eq!(entries(&workspace), ["opentofu tool 1.0.0", "terraform tool 1.0.0"]);
    let both = workspace.read(LOCK);
    assert!(both.ends_with(&theirs[theirs.find("provider").unwrap()..]), "{both}");

    // From here on the new entry guards the package.
    std::fs::remove_dir_all(workspace.path(".terraform")).unwrap();
    workspace.ok("init -lockfile=readonly").never_says("Warning");
    std::fs::remove_dir_all(workspace.path(".terraform")).unwrap();
    registries.opentofu.publish_packages("hashicorp/tool", &["1.0.0", "1.1.0"], &|_, _| {
        zip(&[("terraform-provider-tool", "swapped")])
    });
    workspace.fails("init").says("matches no checksum");

    workspace.ok("init -upgrade");
    assert_eq!(entries(&workspace), ["opentofu tool 1.1.0", "terraform tool 1.1.0?"]);
    assert!(registries.terraform.take_requests().is_empty());
}

#[test]
fn a_package_that_is_the_same_in_both_keeps_terraforms_entry() {
    let (registries, workspace) = checkout(&["acme/same"]);
    let theirs = workspace.read(LOCK);
    workspace.ok("init -lockfile=readonly").never_says("Warning");
    workspace.ok("init").says("previously-installed");
    assert_eq!(workspace.read(LOCK), theirs);
    assert!(workspace.exists(".terraform/providers/registry.terraform.io/acme/same/1.0.0"));
    workspace.ok("providers lock").never_says("Warning");
    assert!(registries.terraform.take_requests().is_empty());
}

#[test]
fn terraforms_registry_is_asked_if_the_source_names_it_or_the_user_opts_in() {
    for (source, opt_in) in [("registry.terraform.io/hashicorp/tool", "0"), ("hashicorp/tool", "1")] {
        let (registries, workspace) = checkout(&[source]);
        let theirs = workspace.read(LOCK);
        workspace.env(OPT_IN, opt_in).ok("init").never_says("Warning");
        assert_eq!(program(&workspace, "registry.terraform.io", "1.0.0"), "Terraform 1.0.0");
        assert_eq!(workspace.read(LOCK), theirs);
        assert!(registries.opentofu.take_requests().is_empty());
        workspace.env(OPT_IN, "perhaps").fails("init").says("must be 1 or 0");
    }
}

#[test]
fn a_provider_that_is_added_is_locked_for_terraform_too() {
    let (registries, workspace) = checkout(&["acme/same"]);
    workspace.write("main.tf", requiring(&["acme/same", "hashicorp/tool"])).ok("init").never_says("Warning");
    assert_eq!(entries(&workspace), ["opentofu tool 1.1.0", "terraform same 1.0.0", "terraform tool 1.1.0?"]);
    workspace.write("main.tf", requiring(&["acme/same"])).ok("init");
    workspace.write("main.tf", requiring(&["acme/same", "registry.opentofu.org/hashicorp/tool"])).ok("init");
    assert_eq!(entries(&workspace), ["opentofu tool 1.1.0", "terraform same 1.0.0"]);

    // Nothing says that Terraform works here.
    std::fs::remove_file(workspace.path(LOCK)).unwrap();
    workspace.write("main.tf", requiring(&["hashicorp/tool"])).ok("init");
    assert_eq!(entries(&workspace), ["opentofu tool 1.1.0"]);
    std::fs::remove_file(workspace.path(LOCK)).unwrap();
    workspace.env("SETTLE_DIALECT", "terraform").ok("init");
    assert_eq!(entries(&workspace), ["opentofu tool 1.1.0", "terraform tool 1.1.0?"]);
    assert!(registries.terraform.take_requests().is_empty());
}

#[test]
fn terraforms_state_does_not_send_us_to_its_registry() {
    let (registries, workspace) = checkout(&["hashicorp/tool"]);
    let resource = |name: &str| {
        let provider = format!("provider[\"registry.terraform.io/{name}\"]");
        let instances = [serde_json::json!({ "schema_version": 0, "attributes": {} })];
        serde_json::json!({ "mode": "managed", "type": name.replace('/', "_"), "name": "a", "provider": provider, "instances": instances })
    };
    let resources = ["hashicorp/tool", "acme/same"].map(resource);
    let state = serde_json::json!({ "version": 4, "terraform_version": "1.15.5", "serial": 1, "lineage": "a", "resources": resources });
    std::fs::remove_file(workspace.path(LOCK)).unwrap();
    workspace.write("terraform.tfstate", state.to_string()).ok("init");
    let expected = ["opentofu same 1.1.0", "opentofu tool 1.1.0", "terraform same 1.1.0?", "terraform tool 1.1.0?"];
    assert_eq!(entries(&workspace), expected);
    workspace.ok("init").says("previously-installed").never_says("Installing");
    assert!(registries.terraform.take_requests().is_empty());
}

#[test]
fn locking_and_mirroring_leave_terraforms_registry_alone_too() {
    let (registries, workspace) = checkout(&["hashicorp/tool"]);
    let theirs = workspace.read(LOCK);
    workspace.ok("providers mirror mirror");
    workspace.ok("providers lock");
    assert_eq!(entries(&workspace), ["opentofu tool 1.0.0", "terraform tool 1.0.0"]);
    workspace.write(LOCK, theirs).ok("init -plugin-dir=mirror");
    assert_eq!(program(&workspace, "registry.opentofu.org", "1.0.0"), "OpenTofu 1.0.0");
    assert!(registries.terraform.take_requests().is_empty());
}

#[test]
fn what_terraform_installed_or_mirrored_is_used_as_it_is() {
    let (registries, workspace) = checkout(&["hashicorp/tool"]);
    let theirs = workspace.read(LOCK);
    workspace.env(OPT_IN, "1").ok("providers mirror terraform.d/plugins");
    registries.terraform.take_requests();
    workspace.ok("init -upgrade").never_says("Warning");
    std::fs::remove_dir_all(workspace.path("terraform.d")).unwrap();
    workspace.ok("init").says("previously-installed");
    assert_eq!(workspace.read(LOCK), theirs);
    assert!(registries.terraform.take_requests().is_empty() && registries.opentofu.take_requests().is_empty());
}

#[test]
fn a_version_that_only_terraform_has_or_that_differs_is_explained() {
    let (_registries, workspace) = checkout(&["hashicorp/tool"]);
    let theirs = workspace.read(LOCK);
    workspace.write(LOCK, theirs.replace("1.0.0", "0.9.0")).fails("init").says("asked only if the source names it");
    workspace.write(LOCK, theirs).ok("init");
    let both = workspace.read(LOCK);
    let (ours, theirs) = both.split_at(both.find("registry.terraform.io").unwrap());
    workspace
        .write(LOCK, ours.to_owned() + &theirs.replace("1.0.0", "1.1.0"))
        .ok("init")
        .says("locked at two versions");
    assert_eq!(entries(&workspace), ["opentofu tool 1.0.0", "terraform tool 1.1.0"]);
}
