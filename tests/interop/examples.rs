//! The examples that need stock providers.

use std::net::TcpStream;

use crate::moto::Moto;
use crate::workspace::Workspace;

#[test]
fn the_aws_example_converges_under_lag_and_opentofu_finds_nothing_to_change() {
    let moto = Moto::start();
    let ours = moto.serve(&Workspace::with(include_str!("../../examples/aws/main.tf")));
    ours.init_from_mirror("");

    // A create that fails halfway, and one that meets lag, as EC2 reports them.
    moto.refuse_once("ModifyVpcAttribute", "InvalidVpcID.NotFound");
    moto.refuse_once("CreateSubnet", "InvalidVpcID.NotFound");
    let applied = ours.apply("").says("8 added, 0 changed, 0 destroyed");
    applied.says("aws_vpc.main (create): propagating, 2 attempts").says("\"] (create): propagating, 2 attempts");
    ours.tofu().expect_no_changes("");
    ours.destroy("").says("8 destroyed");
    assert_eq!(ours.instances(), [""; 0]);
}

#[test]
fn a_database_server_and_its_roles_come_up_in_one_apply_and_go_down_in_one_destroy() {
    let ours = Workspace::with(include_str!("../../examples/postgres/main.tf"));
    ours.write("server.sh", include_str!("../../examples/postgres/server.sh")).init_from_mirror("");
    ours.ok("plan -no-color").says("postgresql_role.team").says("provider's configuration is not yet known");
    let applied = ours.apply("").says("8 added");

    let outputs = ours.outputs();
    let (port, password) = (outputs["server"]["port"].to_string(), outputs["password"].as_str().unwrap());
    applied.never_says(password);
    let owners = "select datname, pg_get_userbyid(datdba) from pg_database where datdba <> 10 order by 1";
    let psql = ours.with_program("psql").env("PGPASSWORD", password);
    psql.ok(&format!("-h 127.0.0.1 -p {port} -U postgres -At -c '{owners}'")).says("billing|billing search|search");
    ours.expect_no_changes("");

    ours.destroy("").says("8 destroyed");
    assert!(TcpStream::connect(format!("127.0.0.1:{port}")).is_err(), "the server is still up");
}
