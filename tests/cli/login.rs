//! `login`, `logout` and credentials helpers.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::login_server::{CREDENTIALS, LoginHost, TOKEN, at_home, log_in, visit};
use crate::server::Server;
use crate::workspace::Workspace;

fn saved(workspace: &Workspace) -> serde_json::Value {
    serde_json::from_str(&workspace.read(CREDENTIALS)).unwrap()
}

/// Notes each call in `calls`, and keeps what it is given in `kept`.
fn with_helper(workspace: &Workspace) -> Workspace {
    let script = "#!/bin/sh\nPATH=/usr/bin:/bin\necho \"$*\" >>calls\n[ -e locked ] && { echo the vault is locked >&2; exit 3; }\n\
                  case $2 in get) cat kept 2>/dev/null || echo {} ;; store) cat >kept ;; forget) rm -f kept ;; esac\n";
    let program = "../home/.terraform.d/plugins/terraform-credentials-vault_v1.0.0";
    workspace
        .write(program, script)
        .write("../home/.tofurc", "credentials_helper \"vault\" { args = [\"--an argument\"] }");
    std::fs::set_permissions(workspace.path(program), PermissionsExt::from_mode(0o755)).unwrap();
    at_home(workspace)
}

#[test]
fn a_browser_login_saves_a_private_token_and_logout_removes_only_that() {
    let (host, workspace) = LoginHost::with_oauth();
    let others = json!({ "credentials": { "other.test": { "token": "kept", "more": 1 } }, "disable_checkpoint": true });
    workspace.write(CREDENTIALS, format!("\u{feff}{others}\r\n"));
    let run = log_in(&workspace, &host.name, |page| {
        let answer = host.approve(page);
        assert_eq!(visit(&answer.replace("state=", "state=x")), 400);
        assert_eq!(visit(&answer), 200);
    });
    run.exits(0).says("Success!").never_says(TOKEN);
    assert_eq!(saved(&workspace)["credentials"][&host.name], json!({ "token": TOKEN }));
    assert_eq!(workspace.path(CREDENTIALS).metadata().unwrap().permissions().mode() & 0o777, 0o600);

    workspace.ok(&format!("logout {}", host.name)).says("Success!");
    assert_eq!(saved(&workspace), others);
    workspace.ok(&format!("logout {}", host.name)).says("No credentials");
}

#[test]
fn a_login_that_is_refused_or_cancelled_saves_nothing() {
    let (host, workspace) = LoginHost::with_oauth();
    let answered =
        |change: &str| log_in(&workspace, &host.name, |page| _ = visit(&host.approve(page).replace("code=", change)));
    answered("error=access_denied&x=").exits(1).says("the host refused: access_denied");
    answered("code=wrong").exits(1).says("gave no token: 400");
    let login = format!("login {}", host.name);
    workspace.run_with_input(&login, "no\n").exits(1).says("Login cancelled");
    workspace.fails(&login).says("Standard input ended");
    workspace.env("TF_INPUT", "0").fails(&login).says("interactive command");
    workspace.fails(&format!("login https://{}/", host.name)).says("Invalid host name");
    workspace.fails("login").says("<HOST>");
    assert!(!workspace.exists(CREDENTIALS));

    workspace.write("../home/.tofurc", format!("credentials {:?} {{ token = \"{TOKEN}\" }}", host.name));
    for command in ["login", "logout"] {
        workspace
            .fails(&format!("{command} {}", host.name))
            .says("configured by hand")
            .says(".tofurc")
            .never_says(TOKEN);
    }
}

#[test]
fn a_host_must_offer_a_login_that_is_sound() {
    let oauth = |name: &str, value| {
        let mut offer = json!({ "client": "cli", "authz": "/a", "token": "/t" });
        offer[name] = value;
        json!({ "login.v1": offer })
    };
    for (services, cause) in [
        (json!({ "modules.v1": "/" }), "does not support login"),
        (oauth("grant_types", json!(["password"])), "only authz_code"),
        (oauth("token", json!("http://other.test/t")), "without TLS"),
        (oauth("authz", json!("file:///a")), "not http or https"),
        (oauth("ports", json!([80, 81])), "not a range"),
        (oauth("client", json!(null)), "has no client"),
    ] {
        let (host, workspace) = LoginHost::offering(services);
        workspace.fails(&format!("login {}", host.name)).says(cause);
    }
}

#[test]
fn a_pasted_token_is_checked_before_it_is_saved() {
    let (host, workspace) = LoginHost::offering(json!({ "tfe.v2": "/api/v2/" }));
    let login = format!("login {}", host.name);
    workspace.run_with_input(&login, "yes\nwrong\n").exits(1).says("does not accept that token");
    assert!(!workspace.exists(CREDENTIALS));
    let run = workspace.env("TF_CLI_CONFIG_FILE", "/dev/null").run_with_input(&login, &format!("yes\r\n {TOKEN}\r\n"));
    run.exits(0).says("/app/settings/tokens").says("that of robin").says("is not read").never_says(TOKEN);
    assert_eq!(saved(&workspace), json!({ "credentials": { &host.name: { "token": TOKEN } } }));
}

#[test]
fn a_credentials_helper_keeps_the_token_in_place_of_the_file() {
    let (host, workspace) = LoginHost::with_oauth();
    let workspace = with_helper(&workspace);
    log_in(&workspace, &host.name, |page| _ = visit(&host.approve(page))).exits(0);
    assert_eq!(workspace.read("kept"), json!({ "token": TOKEN }).to_string());
    workspace.ok(&format!("logout {}", host.name));
    assert_eq!(workspace.read("calls"), format!("--an argument store {0}\n--an argument forget {0}\n", host.name));
    assert!(!workspace.exists("kept") && !workspace.exists(CREDENTIALS));

    workspace.write("../home/.tofurc", "credentials_helper \"absent\" {}");
    workspace.fails(&format!("login {}", host.name)).says("has no terraform-credentials-absent");
}

#[test]
fn a_credentials_helper_is_asked_once_and_only_if_nothing_else_has_a_token() {
    let server = Server::start();
    server.publish(&["1.0.0"]);
    let workspace = with_helper(&Server::trusted_by(&Workspace::with(&server.requiring("1.0.0"))));
    let shown = |workspace: &Workspace| {
        workspace.ok("init -upgrade").never_says(TOKEN);
        server.take_requests().remove(0).authorization
    };
    assert_eq!(shown(&workspace), None);
    assert_eq!(workspace.read("calls"), format!("--an argument get {}\n", server.host));
    assert_eq!(shown(workspace.write("kept", json!({ "token": TOKEN }).to_string())), Some(format!("Bearer {TOKEN}")));
    workspace.write("kept", TOKEN).fails("init -upgrade").says("did not answer with a JSON object").never_says(TOKEN);
    workspace.write("locked", "").fails("init -upgrade").says("the vault is locked");

    workspace.write(CREDENTIALS, json!({ "credentials": { &server.host: { "token": "filed" } } }).to_string());
    assert_eq!(shown(&workspace).as_deref(), Some("Bearer filed"));
}
