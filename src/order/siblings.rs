//! The order among the instances of one block, whose provisioners may name one of them.

use std::collections::BTreeSet;

use crate::address::{InstanceKey, ResourceAddr};
use crate::config::{Reference, Resource, Subject};
use crate::diagnostic::Diagnostic;
use crate::value::Step;

/// The instances that every instance's provisioners read, and which must therefore be written first.
pub fn named(resource: &Resource) -> BTreeSet<InstanceKey> {
    references(resource).iter().filter_map(key_of).collect()
}

/// Fails if two of the `count` instances, of which `exists` tells, would each have to be made before the other.
pub fn refuse_cycle(
    resource: &Resource,
    address: &ResourceAddr,
    exists: impl Fn(&InstanceKey) -> bool,
    count: usize,
) -> Result<(), Diagnostic> {
    let mut keys = BTreeSet::new();
    for reference in references(resource) {
        let reads_all = match key_of(&reference) {
            Some(key) => {
                keys.extend(Some(key).filter(&exists));
                false
            }
            None => !names_own_instance(&reference),
        };
        if keys.len() > 1 || (reads_all && count > 1) {
            let detail = format!(
                "The provisioners of each instance of {address} need other instances of it, so none can come first. \
                 Write self for an instance's own object, and give what needs several to a terraform_data."
            );
            return Err(
                Diagnostic::error(format!("Cycle among the instances of {address}"), detail).at(&reference.span)
            );
        }
    }
    Ok(())
}

/// Those from its create-time provisioners to the block itself.
fn references(resource: &Resource) -> Vec<Reference> {
    let provisioners = resource.provisioners.iter().filter(|it| !it.on_destroy).map(|it| &it.body);
    let all = provisioners.chain(&resource.connections).flat_map(|body| body.references());
    all.filter(|reference| matches!(&reference.subject, Subject::Resource(name) if *name == resource.name)).collect()
}

fn key_of(reference: &Reference) -> Option<InstanceKey> {
    match reference.rest.0.first()? {
        Step::Index(index) => Some(InstanceKey::Int(*index)),
        Step::Key(key) => Some(InstanceKey::Str(key.clone())),
        Step::Attribute(_) => None,
    }
}

/// Another way to say `self`.
fn names_own_instance(reference: &Reference) -> bool {
    let key = reference.span.text().split(['[', ']']).nth(1);
    matches!(key.map(str::trim), Some("count.index" | "each.key"))
}
