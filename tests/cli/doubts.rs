//! Creates that may have made an object, and the commands that settle the matter.

use serde_json::json;

use crate::retries::sim;
use crate::workspace::Workspace;
use crate::world::live;

const LOSSY: &str = "lag_seconds = 0\nlost_reply_rate = var.rate";

#[test]
fn a_doubtful_create_with_a_server_made_id_is_reported_until_it_is_cleared() {
    let w = sim(LOSSY, "resource \"sim_network\" \"n\" {\n name = \"n\"\n cidr = \"10.0.0.0/16\"\n}\n");
    w.fails("apply -auto-approve -var=rate=1")
        .says("settle import sim_network.n ID")
        .says("settle state rm sim_network.n");
    w.ok("plan").says("A create is in doubt: sim_network.n");
    w.fails("apply -auto-approve").says("does not send the create again");
    w.write("count.tf", "data \"sim_networks\" \"all\" {}\noutput \"ids\" { value = data.sim_networks.all.ids }\n")
        .apply("-refresh-only");
    let ids = w.outputs()["ids"].take();
    assert_eq!(ids.as_array().unwrap().len(), 1);
    w.ok(&format!("import sim_network.n {}", ids[0]));
    w.ok("plan -detailed-exitcode").never_says("doubt");
}

#[test]
fn a_doubtful_create_with_a_known_name_is_adopted_only_if_it_matches() {
    let parameter = |value| format!("resource \"sim_parameter\" \"p\" {{\n name = \"p\"\n value = \"{value}\"\n}}\n");
    let w = sim(LOSSY, "");
    w.write("p.tf", parameter("first")).fails("apply -auto-approve -var=rate=1 -strategy=strict");
    w.write("p.tf", parameter("other")).fails("apply -auto-approve").says("differs from the configuration in value");
    w.write("p.tf", parameter("first")).apply("").says("Adopted sim_parameter.p").says("1 added");
    w.ok("plan -detailed-exitcode").never_says("doubt");
}

#[test]
fn an_object_with_more_or_fewer_arguments_than_the_configuration_is_not_adopted() {
    let bucket = |arguments| format!("resource \"sim_bucket\" \"b\" {{\n name = \"b\"\n {arguments}\n}}\n");
    let tags = "tags = { owner = \"one\" }";
    for (theirs, ours) in [(tags, ""), ("", tags)] {
        let w = sim(LOSSY, "");
        w.write("b.tf", bucket(theirs)).fails("apply -auto-approve -var=rate=1 -strategy=strict");
        w.write("b.tf", bucket(ours)).fails("apply -auto-approve").says("differs from the configuration in tags");
        assert_eq!(w.instances(), [""; 0]);
    }
}

#[test]
fn an_argument_that_only_the_provider_keeps_does_not_prevent_adoption() {
    let w = sim(LOSSY, "resource \"sim_bucket\" \"b\" {\n name = \"b\"\n force_destroy = true\n}");
    w.fails("apply -auto-approve -var=rate=1 -strategy=strict");
    w.apply("").says("Adopted sim_bucket.b");
    w.expect_no_changes("");
}

#[test]
fn a_new_name_does_not_clear_the_doubt_about_an_object_that_does_not_show() {
    let role = |name| format!("resource \"sim_role\" \"r\" {{ name = \"{name}\" }}");
    let w = sim(LOSSY, "");
    w.write("r.tf", role("first")).fails("apply -auto-approve -var=rate=1 -strategy=strict");
    std::fs::remove_file(w.path(".terraform/settle/sim.json")).unwrap();
    w.write("r.tf", role("second")).fails("apply -auto-approve").says("another name");
    w.ok("plan").says("settle import sim_role.r first");
    w.write("r.tf", role("first")).apply("").says("1 added");
}

#[test]
fn a_doubt_follows_its_block_to_a_new_address() {
    let renamed = network("name = \"n\"").replacen("\"n\"", "\"m\"", 1);
    for (address, config) in [
        ("sim_network.n[0]", network("name = \"n\"\ncount = 1")),
        ("sim_network.m", renamed + "\nmoved {\n from = sim_network.n\n to = sim_network.m\n}"),
    ] {
        let w = sim(LOSSY, "");
        w.write("n.tf", network("name = \"n\"")).fails("apply -auto-approve -var=rate=1");
        w.write("n.tf", config).ok("plan").says("settle apply -refresh-only");
        w.apply("-refresh-only");
        w.ok(&format!("state rm -dry-run {address}")).says("Would clear the doubt");
        w.fails("apply -auto-approve").says(&format!("in doubt: {address}")).says("does not send the create again");
    }
}

#[test]
fn a_doubt_that_moves_to_another_type_is_not_looked_for_by_its_old_id() {
    let w = sim(LOSSY, "");
    w.write("r.tf", "resource \"sim_role\" \"x\" { name = \"x\" }");
    w.fails("apply -auto-approve -var=rate=1 -strategy=strict");
    w.write(
        "r.tf",
        "resource \"sim_bucket\" \"x\" { name = \"x\" }\nmoved {\n from = sim_role.x\n to = sim_bucket.x\n}",
    );
    w.fails("apply -auto-approve").says("in doubt: sim_bucket.x").says("does not send the create again");
}

#[test]
fn a_name_that_somebody_else_holds_is_not_retried_or_adopted() {
    let w = sim("lag_seconds = 0", "resource \"sim_role\" \"r\" { name = \"r\" }");
    w.apply("");
    w.ok("state rm sim_role.r");
    w.fails("apply -auto-approve")
        .says("AlreadyExists")
        .never_says("Not ready yet")
        .says("this run may also have made it")
        .says("settle import sim_role.r r");
    w.fails("apply -auto-approve").never_says("doubt");
    assert_eq!(w.instances(), [""; 0]);
}

fn network(arguments: &str) -> String {
    format!(
        "resource \"sim_network\" \"n\" {{\n cidr = \"10.0.0.0/16\"\n lifecycle {{ create_before_destroy = true }}\n{arguments}\n}}"
    )
}

/// The network "old" is in the state, and its successor "new" exists but is in doubt.
fn with_doubtful_successor() -> Workspace {
    let w = sim(LOSSY, "");
    w.write("n.tf", network("name = \"old\"")).apply("");
    w.write("n.tf", network("name = \"new\"")).fails("apply -auto-approve -refresh=false -var=rate=1").says("in doubt");
    w
}

#[test]
fn clearing_the_doubt_about_a_successor_keeps_the_old_object() {
    let w = with_doubtful_successor();
    w.ok("state rm sim_network.n").says("Cleared the doubt");
    w.ok("plan").never_says("doubt").says("1 to add, 0 to change, 1 to destroy");
}

#[test]
fn a_doubtful_successor_is_imported_with_the_commands_shown() {
    let w = with_doubtful_successor();
    let make_room = "state mv sim_network.n sim_network.n_replaced";
    w.ok("plan").says(make_room);
    w.write(
        "id.tf",
        "data \"sim_network\" \"new\" { name = \"new\" }\noutput \"id\" { value = data.sim_network.new.id }",
    );
    w.apply("-refresh-only");
    w.ok(make_room);
    w.ok(&format!("import sim_network.n {}", w.outputs()["id"]));
    w.apply("").never_says("doubt").says("0 added, 0 changed, 1 destroyed");
}

#[test]
fn updating_the_old_object_leaves_the_doubt_about_its_successor() {
    let w = with_doubtful_successor();
    w.write("n.tf", network("name = \"old\"\ntags = { a = \"b\" }")).fails("apply -auto-approve").says("1 changed");
    w.ok("plan").says("A create is in doubt: sim_network.n");
}

#[test]
fn an_import_block_clears_a_doubt() {
    let w = sim(LOSSY, "resource \"sim_role\" \"r\" { name = \"r\" }");
    w.fails("apply -auto-approve -var=rate=1 -strategy=strict").says("A create is in doubt: sim_role.r");
    w.write("import.tf", "import {\n to = sim_role.r\n id = \"r\"\n}").apply("").says("1 imported");
    w.ok("plan -detailed-exitcode").never_says("doubt");
}

#[test]
fn a_secret_in_the_id_of_a_doubt_is_not_shown_even_when_its_block_has_gone() {
    let w = sim(LOSSY, "locals { name = sensitive(\"hunter2\") }");
    w.write("r.tf", "resource \"sim_role\" \"r\" { name = local.name }");
    w.fails("apply -auto-approve -var=rate=1 -strategy=strict").never_says("hunter2");
    w.write("r.tf", "").ok("plan").says("settle import sim_role.r ID").never_says("hunter2");
}

const NETWORK: &str = "resource \"sim_network\" \"n\" {\n name = \"n\"\n cidr = \"10.0.0.0/16\"\n}\n";

fn gateways(count: usize, name: &str) -> String {
    format!(
        "resource \"sim_gateway\" \"g\" {{\n count = {count}\n name = \"{name}\"\n network_id = sim_network.n.id\n}}"
    )
}

/// The network is in the state, and each object of `stack` exists but is in doubt.
fn with_doubts_about(stack: &str) -> Workspace {
    let w = sim(LOSSY, NETWORK);
    w.apply("");
    w.write("lost.tf", stack).fails("apply -auto-approve -refresh=false -var=rate=1 -strategy=strict").says("in doubt");
    w
}

#[test]
fn the_only_match_in_a_container_of_the_state_is_adopted() {
    let w = with_doubts_about(&gateways(2, "g${count.index}"));
    w.apply("-consolidate-warnings=false").says("Adopted sim_gateway.g[0]").says("Adopted sim_gateway.g[1]");
    w.expect_no_changes("");
    assert_eq!(live(&w).len(), 3);
}

#[test]
fn a_match_that_may_be_somebody_elses_is_only_shown() {
    let w = with_doubts_about(&gateways(1, "g"));
    w.write("lost.tf", gateways(1, "other"))
        .fails("apply -auto-approve")
        .says("differs from the configuration in name");
    w.write("lost.tf", gateways(2, "g")).fails("apply -auto-approve").never_says("Adopted").says("Candidates");

    // The container is not this state's.
    let w = with_doubts_about(&gateways(1, "g"));
    let (id, _) = live(&w).into_iter().find(|(_, address)| address == "sim_network.n").unwrap();
    w.ok("state rm sim_network.n");
    w.write("main.tf", w.read("main.tf").replace(NETWORK, ""));
    w.write("lost.tf", gateways(1, "g").replace("sim_network.n.id", &format!("{id:?}")));
    w.fails("apply -auto-approve").says("it matches the configuration").says("not somebody else's");
    assert_eq!((w.instances().len(), live(&w).len()), (0, 2));
}

#[test]
fn an_object_that_the_state_holds_is_no_candidate_and_two_matches_are_not_chosen_from() {
    let w = with_doubts_about(&NETWORK.replacen("\"n\" {", "\"twin\" {\n count = 2", 1));
    let listed = w.ok("doubts -json").json();
    let candidates = listed["doubts"][0]["candidates"].as_array().unwrap();
    assert_eq!(candidates.iter().map(|it| &it["matches"]).collect::<Vec<_>>(), [true, true]);
    w.ok("doubts import -all").says("Still in doubt: sim_network.twin[0], sim_network.twin[1]");
    w.fails("doubts import sim_network.twin[0]").says("No single object matches");

    w.ok(&format!("doubts import sim_network.twin[0] {}", candidates[0]["id"]));
    let outcome = w.ok("doubts import sim_network.twin[1] -json").json();
    assert_eq!(outcome["imported"], json!([{ "address": "sim_network.twin[1]", "id": candidates[1]["id"] }]));
    w.ok("plan -detailed-exitcode").never_says("doubt");
    w.ok("doubts").says("No create is in doubt");
}

#[test]
fn all_doubts_are_imported_or_cleared_only_with_approval() {
    let w = with_doubts_about(&(gateways(1, "g") + "\nresource \"sim_role\" \"r\" { name = \"r\" }"));
    w.write("lost.tf", w.read("lost.tf").replace("name = \"g\"", "name = \"changed\""));
    w.ok("doubts").says("r: it matches the configuration").says("differs from the configuration in name");
    let before = w.read("terraform.tfstate");
    for verb in ["import", "clear"] {
        w.run_with_input(&format!("doubts {verb} -all"), "no\n").exits(1).says("sim_role.r").says("Cancelled");
        w.fails(&format!("doubts {verb} -all -json")).says("-auto-approve");
        w.fails(&format!("doubts {verb} sim_network.n")).says("No create is in doubt at sim_network.n");
        w.fails(&format!("doubts {verb}"));
    }
    assert_eq!(w.read("terraform.tfstate"), before);

    w.run_with_input("doubts import -all", "yes\n").exits(0).says("Imported r as sim_role.r");
    let outcome = w.ok("doubts clear -all -auto-approve -json").json();
    assert_eq!((&outcome["cleared"], &outcome["remaining"]), (&json!(["sim_gateway.g[0]"]), &json!([])));
    assert_eq!(w.instances(), ["sim_network.n", "sim_role.r"]);
}

#[test]
fn the_command_makes_room_for_a_successor() {
    let w = with_doubtful_successor();
    w.ok("doubts import sim_network.n");
    w.apply("").never_says("doubt").says("0 added, 0 changed, 1 destroyed");
    assert_eq!(live(&w).len(), 1);
}

#[test]
fn the_object_of_a_doubt_whose_block_has_gone_is_imported_and_then_deleted() {
    for import in ["import", "doubts import"] {
        let w = with_doubts_about("resource \"sim_role\" \"r\" { name = \"r\" }");
        w.write("lost.tf", "").ok("doubts import -all").says("no such instance").says("Still in doubt: sim_role.r");
        w.ok(&format!("{import} sim_role.r r"));
        w.apply("").says("1 destroyed");
        assert_eq!(live(&w).len(), 1);
    }
}

#[test]
fn the_command_does_not_show_an_id_that_is_made_from_a_secret() {
    let w = with_doubts_about("resource \"sim_role\" \"r\" { name = sensitive(\"hunter2\") }");
    for command in ["doubts", "doubts -json", "doubts import -all -auto-approve"] {
        w.ok(command).says("sim_role.r").never_says("hunter2");
    }
    assert_eq!(w.instances(), ["sim_network.n", "sim_role.r"]);
}

#[test]
fn a_search_of_the_users_own_replaces_the_packs() {
    let w = with_doubts_about(&gateways(1, "g"));
    let search = |source| format!("search \"sim_gateway\" {{\n data_source = \"{source}\"\n found = result.ids\n}}");
    w.write("settle.hcl", search("sim_absent")).ok("doubts").says("sim_absent cannot be asked");
    w.write("settle.hcl", search("sim_gateways")).fails("apply -auto-approve").says("The match was not adopted");
    w.write("settle.hcl", search("sim_gateways").replace("result", "reply")).fails("doubts").says("Unknown name");
}
