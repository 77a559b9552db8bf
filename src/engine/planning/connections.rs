//! Fails a plan whose provisioners would need a connection that settle cannot make, before anything has been changed.

use crate::config::Provisioner;
use crate::diagnostic::Diagnostic;
use crate::engine::walk::Walk;
use crate::lifecycle::Connection;
use crate::plan::{Action, Change, Plan};

/// A `type` that is not known yet is left to the apply.
pub fn refuse_unsupported(walk: &Walk, plan: &Plan) {
    for changes in plan.changes.chunk_by(|a, b| a.address.resource == b.address.resource) {
        let block = walk.run.config().resource(&changes[0].address.resource.block());
        for provisioner in block.into_iter().flat_map(|block| &block.provisioners) {
            let Some(kind) = provisioner.connection.as_ref().and_then(|body| body.attribute("type")) else { continue };
            let refusal = changes.iter().filter(|change| runs(walk, provisioner, change)).find_map(|change| {
                let object = if provisioner.on_destroy { &change.before } else { &change.after };
                let scope = walk.names.scope_after_removal(&change.address).with_self(object.clone());
                Some((change, Connection::refusal(&scope.evaluate(&kind.value).ok()?)?))
            });
            if let Some((change, detail)) = refusal {
                let error = Diagnostic::error("Unsupported connection type", detail);
                walk.reporter.report(error.at(&kind.value.span).about(&change.address));
            }
        }
    }
}

fn runs(walk: &Walk, provisioner: &Provisioner, change: &Change) -> bool {
    if !provisioner.on_destroy {
        return change.action.creates();
    }
    // A deposed or tainted object is deleted without its provisioners.
    let state = walk.state.borrow();
    let is_tainted = state.instance(&change.address).and_then(|it| it.current.as_ref()).is_some_and(|it| it.tainted);
    matches!(change.action, Action::Delete | Action::DeleteThenCreate) && change.deposed.is_none() && !is_tainted
}
