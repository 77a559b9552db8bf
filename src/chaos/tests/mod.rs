//! Whole lives on the simulated cloud, in virtual time.

mod crashes;
mod remote_journal;
mod same_as_clean;
mod slow_cloud;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;

use super::*;
use crate::address::{ModulePath, ProviderSource};
use crate::config::syntax::Expr;
use crate::config::{self, Files, Module, ModuleCall};
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::provider::{Provider, Providers};
use crate::schema::Schemas;
use crate::value::Value;

/// These configurations have no modules, and no provider but `sim`.
struct NothingElse;

impl config::Host for NothingElse {
    fn locate(&mut self, path: &ModulePath, _: &ModuleCall) -> Result<PathBuf> {
        panic!("{path} is called")
    }

    fn evaluate(&mut self, _: &[&Module], _: &Expr) -> Result<Value> {
        panic!("a module is called")
    }
}

#[async_trait]
impl Providers for NothingElse {
    async fn schemas(&self, source: &ProviderSource) -> Result<Arc<dyn Schemas>, Diagnostic> {
        panic!("{source} is used")
    }

    async fn start(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostic> {
        panic!("{source} is used")
    }

    fn installed(&self, source: &ProviderSource) -> (ProviderSource, Option<String>) {
        (source.clone(), None)
    }
}

/// The change sets `var.release` to 2.
fn subject(provider: &str, resources: &str) -> Subject {
    let head = r#"terraform {
      required_providers {
        sim = { source = "settle/sim" }
      }
    }
    variable "release" { default = 1 }"#;
    let files =
        BTreeMap::from([("main.tf".into(), format!("{head}\nprovider \"sim\" {{\n{provider}\n}}\n{resources}"))]);
    Subject {
        tests: None,
        config: config::load(Files::Saved(&files), &mut NothingElse).unwrap().0.into(),
        inputs: BTreeMap::new(),
        changed: Some([("release".into(), (Value::from(2_i64), None))].into()),
        rules: Default::default(),
        providers: Arc::new(NothingElse),
        policy: Default::default(),
        surroundings: Surroundings { dir: ".".into(), ..Surroundings::default() },
        workspace: "default".into(),
        configured: Default::default(),
        reset: None,
        untracked: Default::default(),
    }
}

/// An id that the server assigns, a create of two calls, an update, and a replacement in each order.
const SMALL: &str = r#"
resource "sim_network" "main" {
  name = "main"
  cidr = "10.0.0.0/16"
  tags = { release = var.release }
}
resource "sim_bucket" "assets" {
  name       = "assets-${var.release}"
  versioning = true
}
resource "sim_role" "web" {
  name = "web-${var.release}"
  lifecycle { create_before_destroy = true }
}
"#;

fn search(subject: &Subject, search: Search, layers: &[Layer]) -> Report {
    let kinds = layers.iter().flat_map(|&layer| Fault::ALL.map(|fault| (layer, fault))).collect();
    Campaign { subject, search, kinds, shrink_runs: 100, progress: &|_| true }.run().unwrap()
}

#[test]
fn every_planted_bug_is_found_shrunk_and_replayed() {
    let mut dropped = 0;
    for (bug, oracle, cause) in [
        ("duplicate_on_retry", Oracle::NoDuplicate, Some(Fault::LostReply)),
        ("drops_half_made", Oracle::NoLostObject, Some(Fault::Throttle)),
        ("forgets_on_stale_read", Oracle::NoLostObject, Some(Fault::Stale)),
        ("delete_leaks", Oracle::NoLeak, Some(Fault::Throttle)),
        ("ghost", Oracle::NoGhost, Some(Fault::ServerError)),
        ("crash", Oracle::NoCrash, Some(Fault::ServerError)),
        ("perpetual_diff", Oracle::EmptyPlan, None),
        ("breaks_plan_contract", Oracle::PlanContract, None),
    ] {
        let subject = subject(&format!("bugs = [{bug:?}]\nlag_seconds = 0"), SMALL);
        let faults = [Fault::Delay, Fault::Refusal].map(|it| (Layer::Provider, it));
        let kinds = faults.into_iter().chain(cause.map(|it| (Layer::Sim, it))).collect();
        let sample = Search::Sample { seeds: 1..13, rate: 0.25 };
        let report =
            Campaign { subject: &subject, search: sample, kinds, shrink_runs: 100, progress: &|_| true }.run().unwrap();
        let found =
            report.findings.iter().find(|it| it.oracle == oracle).unwrap_or_else(|| panic!("{bug}: {report:#?}"));
        assert_eq!(found.faults.iter().map(|it| it.fault).collect::<Vec<_>>(), Vec::from_iter(cause), "{bug}");
        assert!(found.reproduced && found.resource.is_some() && found.call.is_some(), "{bug}: {found:#?}");
        dropped += found.shrunk_from - found.faults.len();

        let again = search(&subject, Search::Replay { seed: found.seed, faults: found.faults.clone() }, &[]);
        assert_eq!((again.findings[0].oracle, &again.findings[0].message), (oracle, &found.message), "{bug}");
    }
    assert!(dropped > 20, "shrinking dropped only {dropped} faults");
}

#[test]
fn what_can_never_be_made_does_not_converge() {
    let hopeless = "resource \"sim_gateway\" \"main\" {\n name = \"main\"\n network_id = \"net-typo\"\n}";
    let report = search(&subject("", hopeless), Search::Sample { seeds: 0..3, rate: 0.1 }, &Layer::ALL);
    let [found] = &report.findings[..] else { panic!("{report:#?}") };
    assert_eq!((found.oracle, found.resource.as_deref()), (Oracle::Converges, Some("sim_gateway.main")));
    assert!(found.faults.is_empty() && found.message.contains("net-typo"), "{found:#?}");
}

#[test]
fn no_single_fault_at_any_call_harms_a_correct_provider() {
    let report = search(&subject("", SMALL), Search::Sweep { seed: 0 }, &Layer::ALL);
    assert!(report.findings.is_empty(), "{report:#?}");
    assert!(report.runs > 100 && report.faults as u64 == report.runs, "{report:#?}");
}

#[test]
fn postponed_reads_and_rounds_hold_under_faults() {
    let subject = subject(
        "",
        r#"
        resource "sim_network" "main" {
          name = "main-${var.release}"
          cidr = "10.0.0.0/16"
        }
        data "sim_network" "found" {
          id = sim_network.main.id
        }
        resource "sim_role" "for_network" {
          for_each = toset([data.sim_network.found.id])
          name     = "role-${each.key}"
        }
        data "sim_role" "found" {
          for_each = sim_role.for_network
          name     = each.value.id
        }
        resource "sim_parameter" "roles" {
          name  = "roles"
          value = join(",", values(data.sim_role.found)[*].id)
        }"#,
    );
    let report = search(&subject, Search::Sample { seeds: 0..40, rate: 0.03 }, &Layer::ALL);
    assert!(report.findings.is_empty(), "{report:#?}");
    assert!(report.runs == 40 && report.faults > 100 && report.doubtful_runs == 0, "{report:#?}");
}

#[test]
fn a_replay_file_of_version_1_still_finds_its_bug() {
    let text = include_str!("../../../tests/fixtures/replay-v1.json");
    let replay = Replay::read(&Source::new("replay.json", text)).unwrap();
    assert_eq!(replay.to_json().unwrap(), text);
    let [Injection { fault, call, .. }] = &replay.faults[..] else { panic!("{replay:?}") };
    assert_eq!((*fault, call.step, call.layer), (Fault::LostReply, LifeStep::Apply, Layer::Sim));
    let subject = subject("bugs = [\"duplicate_on_retry\"]", SMALL);
    let report = search(&subject, Search::Replay { seed: replay.seed, faults: replay.faults }, &[]);
    assert_eq!((report.findings[0].oracle, &report.findings[0].resource), (replay.oracle, &replay.resource));

    for (from, to, complaint) in [("\"settle_replay\": 1", "\"settle_replay\": 3", "version 3"), ("}\n", "", "damaged")]
    {
        let error = Replay::read(&Source::new("replay.json", text.replace(from, to))).unwrap_err();
        assert!(error.detail.contains(complaint), "{error:?}");
    }
}
