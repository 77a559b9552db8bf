//! Finds the `time_sleep` blocks whose only visible purpose is to wait out lag that settle would retry through.

use std::collections::{BTreeMap, BTreeSet};

use crate::address::{BlockAddr, Mode};
use crate::config::Config;
use crate::diagnostic::Span;
use crate::order::{Node, NodeId, References};
use crate::rules::Rules;

pub struct NeedlessSleep {
    pub block: BlockAddr,
    pub span: Span,
    /// What it follows, and what it holds back.
    pub after: Vec<BlockAddr>,
    pub before: Vec<BlockAddr>,
}

pub fn needless_sleeps(config: &Config, rules: &Rules, references: &References) -> Vec<NeedlessSleep> {
    let resource = |id: NodeId| config.resource(references.node(id).block()?);
    let is_sleep = |id: NodeId| resource(id).is_some_and(|it| &*it.name.type_name == "time_sleep");
    if !references.all().any(is_sleep) {
        return Vec::new();
    }

    // The blocks that each node reaches without passing through another, and so what waits for each sleep.
    let mut nearest: Vec<BTreeSet<NodeId>> = Vec::new();
    let mut waiters: BTreeMap<NodeId, Vec<NodeId>> = BTreeMap::new();
    for id in references.all() {
        let through = |&input: &NodeId| if resource(input).is_some() { [input].into() } else { nearest[input].clone() };
        let reached: BTreeSet<NodeId> = references.inputs(id).iter().flat_map(through).collect();
        let is_waiter = match references.node(id) {
            Node::Resource(_) | Node::Provider(_) | Node::Check(..) => true,
            Node::Output(module, _) => module.is_root(),
            _ => false,
        };
        for &sleep in reached.iter().filter(|&&other| is_waiter && is_sleep(other)) {
            waiters.entry(sleep).or_default().push(id);
        }
        nearest.push(reached);
    }

    // A script, a read or another stack may see an old world and succeed, and then nothing would be retried.
    let is_refused_if_early = |&id: &NodeId| {
        resource(id).is_some_and(|it| {
            it.name.mode == Mode::Managed
                && it.provisioners.is_empty()
                && rules.knows_lag_of(&it.provider.config.source)
        })
    };
    let block = |&id: &NodeId| references.node(id).block().cloned();
    let mut found = Vec::new();
    for (id, before) in waiters {
        let Some(sleep) = resource(id) else { continue };
        let after: Vec<NodeId> =
            nearest[id].iter().copied().filter(|&other| references.mode(other) == Some(Mode::Managed)).collect();
        if !after.is_empty() && after.iter().chain(&before).all(is_refused_if_early) {
            found.push(NeedlessSleep {
                block: references.node(id).module().block(&sleep.name),
                span: sleep.span.clone(),
                after: after.iter().filter_map(block).collect(),
                before: before.iter().filter_map(block).collect(),
            });
        }
    }
    found
}
