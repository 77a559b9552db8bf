//! What the targets in `fuzz/` run. Each takes any bytes, and panics only if it has found a bug.
//!
//! This is not public API: it exists only under the `fuzzing` feature, and in tests.

mod schedule;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

pub use schedule::scheduler;

use crate::address::{InstanceAddr, ModulePath, ProviderInstanceAddr, Target};
use crate::config::syntax::Expr;
use crate::config::{self, Files, Module, ModuleCall, Subject};
use crate::diagnostic::{Diagnostics, Result, Source, Span};
use crate::eval::{self, Environment, Scope};
use crate::order::References;
use crate::plan::saved::SavedPlan;
use crate::rules::{Activity, Failure, Rules};
use crate::state::State;
use crate::value::{Marks, Type, Value};

fn source(name: &str, bytes: &[u8]) -> Arc<Source> {
    Source::new(name, String::from_utf8_lossy(bytes))
}

/// Every reference has a value, of a kind that its name picks, and nothing can be fetched.
struct Anything(Environment);

impl Scope for Anything {
    fn environment(&self) -> &Environment {
        &self.0
    }

    fn resolve(&self, subject: &Subject, _: &Span) -> Result<Value> {
        Ok(match subject {
            Subject::Variable(name) => Value::from(name.clone()).marked(Marks::SENSITIVE),
            Subject::Local(_) => Value::unknown(Type::String).not_null(),
            Subject::Resource(_) => Value::unknown(Type::list(Type::Number)),
            _ => Value::unknown(Type::Dynamic),
        })
    }
}

impl config::Host for Anything {
    fn locate(&mut self, _: &ModulePath, _: &ModuleCall) -> Result<PathBuf> {
        Err(Diagnostics::default())
    }

    fn evaluate(&mut self, modules: &[&Module], expr: &Expr) -> Result<Value> {
        eval::early(expr, modules, &BTreeMap::new(), "default", &self.0)
    }
}

/// Loads the file as a module, and evaluates its top-level attributes.
fn load_and_evaluate(source: &Arc<Source>) {
    let mut scope = Anything(Environment { dir: "/nonexistent".into(), ..Environment::default() });
    let files = BTreeMap::from([(PathBuf::from(&source.name), source.text.clone())]);
    if let Ok((config, _)) = config::load(Files::Saved(&files), &mut scope) {
        References::new(&config, []).ok();
    }
    // The machine's own files are no part of the input.
    let reads_files = source.text.contains("file");
    for attribute in config::parse_body(source).into_iter().flat_map(|body| body.attributes).filter(|_| !reads_files) {
        attribute.value.references();
        eval::evaluate(&attribute.value, &scope).ok();
    }
}

/// Lowering, loading, evaluation and `fmt` of native syntax.
pub fn language(bytes: &[u8]) {
    let source = source("main.tf", bytes);
    load_and_evaluate(&source);
    if let Ok(formatted) = config::format(&source) {
        config::parse_body(&Source::new("main.tf", formatted)).expect("fmt keeps a file valid");
    }
}

/// The reader of `.tf.json`.
pub fn json_syntax(bytes: &[u8]) {
    load_and_evaluate(&source("main.tf.json", bytes));
}

/// Values as providers send them. The type is dynamic, so the input says what it is.
pub fn msgpack(bytes: &[u8]) {
    if let Ok(value) = Value::from_msgpack(bytes, &Type::Dynamic) {
        let encoded = value.to_msgpack(&Type::Dynamic).expect("what was read can be written");
        Value::from_msgpack(&encoded, &Type::Dynamic).expect("what was written can be read");
    }
}

/// The state file.
pub fn state(bytes: &[u8]) {
    if let Ok(state) = State::decode(bytes) {
        let again = State::decode(&state.encode()).expect("what was written can be read");
        assert_eq!(again.instances().count(), state.instances().count());
    }
}

/// The journal, as given and with each line under a good checksum, which the fuzzer would never find.
pub fn journal(bytes: &[u8]) {
    let line =
        |json: &[u8]| [format!("{:08x} {:08x} ", json.len(), crc32fast::hash(json)).as_bytes(), json, b"\n"].concat();
    let framed = [b"settle journal 1\n".to_vec()].into_iter().chain(bytes.split(|&byte| byte == b'\n').map(line));
    for bytes in [bytes, &framed.flatten().collect::<Vec<_>>()] {
        let mut state = State::default();
        for entry in crate::store::journal::parse(bytes).into_iter().flat_map(|contents| contents.entries) {
            if let crate::store::journal::Entry::Record(record) = entry {
                state.apply(&record);
            }
        }
        state.encode();
    }
}

/// A saved plan, as given and under a good checksum.
pub fn saved_plan(bytes: &[u8]) {
    let framed = [format!("settle-plan 1 {:08x}\n", crc32fast::hash(bytes)).as_bytes(), bytes].concat();
    for saved in [bytes, &framed].into_iter().filter_map(|bytes| SavedPlan::decode(bytes).ok()) {
        saved.encode().expect("what was read can be written");
    }
}

/// `settle.hcl`, and the same bytes as an error to classify.
pub fn rules(bytes: &[u8]) {
    let source = source("settle.hcl", bytes);
    let failure = Failure {
        provider: &crate::address::ProviderSource::sim(),
        arguments: None,
        type_name: "sim_role",
        address: None,
        activity: Activity::Create,
        message: &source.text,
    };
    Rules::new(Some(&source)).or_else(|_| Rules::new(None)).expect("the built-in rules are valid").classify(&failure);
}

/// Each kind of address prints as text that reads back the same.
pub fn address(bytes: &[u8]) {
    fn round_trip<A: FromStr + Display + Debug + PartialEq>(text: &str) {
        if let Ok(address) = text.parse::<A>() {
            assert_eq!(address.to_string().parse::<A>().ok(), Some(address));
        }
    }
    let text = String::from_utf8_lossy(bytes);
    round_trip::<InstanceAddr>(&text);
    round_trip::<Target>(&text);
    round_trip::<ProviderInstanceAddr>(&text);
}
