//! A write that is refused in the middle of a create or an update must not change what the cloud ends up holding.

use super::*;
use crate::rules::Rules;

const FIREWALL: &str = r#"
resource "sim_firewall" "web" {
  name    = "web"
  ingress = ["443", "800${var.release}"]
}"#;

fn lag_errors(subject: &Subject, search: Search) -> Report {
    let kinds = [(Layer::Sim, Fault::LagError)].into();
    Campaign { subject, search, kinds, shrink_runs: 100, progress: &|_| true }.run().unwrap()
}

#[test]
fn a_type_that_is_wrongly_finished_in_place_is_found_shrunk_and_replayed() {
    let marks = Source::new("settle.hcl", "version = 1\ntype \"sim_firewall\" {\n finish_in_place = true\n}");
    let rules = Arc::new(Rules::new(Some(&marks)).unwrap());
    let subject = Subject { rules, ..subject("lag_seconds = 0", &format!("{FIREWALL}{SMALL}")) };
    let report = lag_errors(&subject, Search::Sample { seeds: 0..10, rate: 0.3 });
    let [found] = &report.findings[..] else { panic!("{report:#?}") };
    assert_eq!((found.oracle, found.resource.as_deref()), (Oracle::SameAsClean, Some("sim_firewall.web")));
    assert!(found.message.contains("another allows_all_egress") && found.reproduced, "{found:#?}");
    assert_eq!(found.faults.iter().map(|it| &*it.call.action).collect::<Vec<_>>(), ["restrict"]);

    let text = include_str!("../../../tests/fixtures/replay-v2.json");
    let replay = Replay::read(&Source::new("replay.json", text)).unwrap();
    assert_eq!((&replay.to_json().unwrap()[..], &replay.faults), (text, &found.faults));
    let again = lag_errors(&subject, Search::Replay { seed: replay.seed, faults: replay.faults });
    assert_eq!((again.findings[0].oracle, &again.findings[0].message), (replay.oracle, &found.message));
}
