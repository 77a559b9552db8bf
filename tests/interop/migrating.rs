//! The steps of `docs/migrating.md`, from a directory that Terraform initialised, and Terragrunt's provider cache.
//! Both public registries are servers on loopback.

use crate::server::{PLATFORM, PublicRegistries, zip};
use crate::workspace::{Workspace, peers};

const LOCK: &str = ".terraform.lock.hcl";
const FIRST: &str = "resource \"null_resource\" \"first\" {}\n";

/// Each registry has its own build of two stock providers: a script that starts the real one.
fn registries() -> PublicRegistries {
    let registries = PublicRegistries::start();
    for (name, version) in [("null", "3.3.0"), ("random", "3.9.0")] {
        let dir = peers().join(format!("mirror/registry.terraform.io/hashicorp/{name}/{version}/{}", *PLATFORM));
        let program = std::fs::read_dir(dir).unwrap().next().unwrap().unwrap().path();
        for (server, builder) in [(&registries.terraform, "Terraform"), (&registries.opentofu, "OpenTofu")] {
            let script = format!("#!/bin/sh\n# Built for {builder}.\nexec '{}'\n", program.display());
            let archive = zip(&[(&format!("terraform-provider-{name}_v{version}"), &script)]);
            server.publish_packages(&format!("hashicorp/{name}"), &[version], &|_, _| archive.clone());
        }
    }
    registries
}

fn check_out_afresh(workspace: &Workspace) {
    std::fs::remove_dir_all(workspace.path(".terraform")).unwrap();
}

#[test]
fn a_directory_of_terraforms_goes_there_and_back() {
    let registries = registries();
    let settle = registries.serve(&Workspace::with(FIRST));
    let terraform = settle.with_program(peers().join("env/bin/terraform"));
    terraform.ok("init");
    terraform.apply("");
    let theirs = settle.read(LOCK);
    registries.terraform.take_requests();

    // In the directory as it is, nothing is fetched and nothing changes.
    settle.expect_no_changes("");
    settle.ok("init");
    assert_eq!(settle.read(LOCK), theirs);
    assert!(registries.opentofu.take_requests().is_empty());
    terraform.expect_no_changes("");

    // In a pipeline, where a provider is added later.
    check_out_afresh(&settle);
    settle.ok("init").says("is OpenTofu's build");
    settle.expect_no_changes("");
    settle.write(
        "more.tf",
        "resource \"random_id\" \"later\" { byte_length = 4 }\nresource \"null_resource\" \"later\" {}",
    );
    settle.ok("init");
    settle.apply("");
    check_out_afresh(&settle);
    settle.ok("init -lockfile=readonly");
    settle.expect_no_changes("");
    assert!(registries.terraform.take_requests().is_empty());
    assert!(!settle.read("terraform.tfstate").contains("opentofu.org"));

    // Back again. Terraform still holds its own checksums against what it downloads.
    registries.opentofu.take_requests();
    terraform.ok("init").says("Reusing previous version of hashicorp/random");
    assert!(settle.read(LOCK).starts_with(&theirs), "{}", settle.read(LOCK));
    assert!(registries.opentofu.take_requests().is_empty());
    terraform.expect_no_changes("");
    settle.expect_no_changes("");
    terraform.destroy("").says("3 destroyed");
}

#[test]
fn a_directory_that_began_here_moves_to_terraform_with_one_command() {
    let registries = registries();
    let settle = registries.serve(&Workspace::with(FIRST));
    let terraform = settle.with_program(peers().join("env/bin/terraform"));
    settle.ok("init");
    settle.apply("");
    settle.ok("state replace-provider -auto-approve registry.opentofu.org/hashicorp/null registry.terraform.io/hashicorp/null");
    registries.opentofu.take_requests();
    terraform.ok("init");
    terraform.expect_no_changes("");
    assert!(registries.opentofu.take_requests().is_empty());
}

#[test]
fn terragrunts_provider_cache_downloads_a_provider_once_for_all_units() {
    let registries = registries();
    let settle = registries.serve(&Workspace::new());
    for unit in ["new", "locked"] {
        settle.write(&format!("{unit}/main.tf"), FIRST).write(&format!("{unit}/terragrunt.hcl"), "");
    }
    settle.with_program(peers().join("env/bin/terraform")).ok("-chdir=locked providers lock");
    registries.terraform.take_requests();

    let terragrunt =
        settle.with_program(peers().join("env/bin/terragrunt")).env("TG_TF_PATH", env!("CARGO_BIN_EXE_settle"));
    let cache = format!("--provider-cache --provider-cache-dir={}", settle.path("cache").display());
    terragrunt.ok(&format!("run --all --non-interactive {cache} -- apply")).says("1 added");
    terragrunt.ok(&format!("run --all --non-interactive {cache} -- plan -detailed-exitcode"));
    assert!(settle.exists("cache/registry.opentofu.org/hashicorp/null/3.3.0"));
    let downloads = registries.opentofu.take_requests().into_iter().filter(|request| request.path.ends_with(".zip"));
    assert_eq!(downloads.count(), 1);
    assert!(registries.terraform.take_requests().is_empty());
}
