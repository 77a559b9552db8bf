//! Checks the references of `list` blocks, and of the locals that read them.

use super::{Checker, Place};
use crate::config::QueryStep;
use crate::config::query::step_named;
use crate::config::walk::Walk;

impl Checker<'_> {
    pub(super) fn query(&mut self) {
        let steps = || self.module.query.iter().flatten();
        let addresses: Vec<String> = steps().map(QueryStep::address).collect();
        for step in Vec::from_iter(steps()) {
            let (mut outside, mut inside, mut place) = (Walk::default(), Walk::default(), Place::default());
            match step {
                QueryStep::Local(local) => outside.expr(&local.value),
                QueryStep::List(list) => {
                    list.repetition.expr().into_iter().for_each(|expr| outside.expr(expr));
                    list.arguments().for_each(|expr| inside.expr(expr));
                    inside.body(&list.body);
                    place = Place::within(&list.repetition);
                }
            }
            self.found_in_query(outside, Place::default(), &addresses);
            self.found_in_query(inside, place, &addresses);
        }
    }

    fn found_in_query(&mut self, mut walk: Walk, place: Place<'_>, addresses: &[String]) {
        let mut others = Vec::new();
        let mut guarded = Vec::new();
        for (position, reference) in std::mem::take(&mut walk.references).into_iter().enumerate() {
            match step_named(&reference) {
                Some(address) if addresses.contains(&address) => {}
                Some(address) if reference.subject.listed_type().is_some() => {
                    let detail = format!("No list block declares {address}.");
                    self.report.misspelt(&reference.span, "Reference to undeclared list", detail, &address, addresses);
                }
                _ => {
                    if walk.guarded.contains(&position) {
                        guarded.push(others.len());
                    }
                    others.push(reference);
                }
            }
        }
        walk.references = others;
        walk.guarded = guarded.into_iter().collect();
        self.found(walk, place);
    }
}
