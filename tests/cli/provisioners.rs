//! What can be said of `remote-exec` and `file` without a host. `tests/interop/ssh.rs` has one.

use crate::workspace::Workspace;

fn resource(body: &str) -> Workspace {
    Workspace::with(&format!("variable \"n\" {{ default = 1 }}\nresource \"terraform_data\" \"a\" {{\n{body}\n}}"))
}

#[test]
fn winrm_is_refused_only_for_an_instance_that_would_use_it_and_before_it_is_made() {
    let w = resource(
        r#"count = var.n
        connection {
          type     = "winrm"
          host     = "127.0.0.1"
          use_ntlm = true
        }
        provisioner "remote-exec" { inline = ["dir"] }"#,
    );
    w.ok("validate");
    w.apply("-var=n=0");
    w.fails("apply -no-color -auto-approve").says("does not connect over WinRM").says("main.tf line 5");
    assert_eq!(w.instances(), [""; 0]);
}

#[test]
fn a_provisioner_without_a_connection_taints_its_object() {
    let w = resource(r#"provisioner "remote-exec" { inline = ["true"] }"#);
    w.fails("apply -no-color -auto-approve").says("Missing connection configuration");
    w.ok("plan -no-color").says("is tainted");
}

#[test]
fn validation_finds_what_is_wrong_in_a_provisioner_or_its_connection() {
    let exec = r#"provisioner "remote-exec" { inline = ["true"] }"#;
    for (body, words) in [
        (r#"provisioner "remote-exec" {}"#.to_owned(), "exactly one of inline, script and scripts"),
        ("provisioner \"remote-exec\" {\ninline = []\nscript = \"a\"\n}".into(), "exactly one of inline"),
        (r#"provisioner "file" { destination = "a" }"#.into(), "exactly one of source and content"),
        (r#"provisioner "file" { content = "a" }"#.into(), "destination"),
        (format!("connection {{ user = \"a\" }}\n{exec}"), "\"host\""),
        (format!("connection {{\nhost = \"a\"\nprivat_key = \"b\"\n}}\n{exec}"), "private_key"),
        (format!("connection {{\nhost = \"a\"\nport = \"b\"\n}}\n{exec}"), "number"),
        (r#"provisioner "chef" {}"#.into(), "does not run the chef provisioner"),
    ] {
        resource(&body).fails("validate -no-color").says(words);
    }
}
