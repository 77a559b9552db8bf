//! What global IDs and relations mean for a plan and for its order.
//!
//! The engine calls in at these points:
//! - [`review`], after each walk of a plan, while providers are still up. It may edit the changes (set `global_ids`,
//!   turn a delete into a forget), report errors and warnings to the world, and name more instances to replace. The
//!   configuration is then walked again with those, reusing all reads, and reviewed again.
//! - [`order`], before a plan is applied, for order and hints that no reference gives.
//! - [`import_id`] and [`predates`], around a create, so that a doubtful one can be looked for.
//!
//! `World::visit` gives a configured provider for any address, a made-up data source included.

use std::collections::BTreeMap;

use super::world::World;
use crate::address::InstanceAddr;
use crate::order::Extra;
use crate::plan::{Change, Plan, Why};
use crate::value::Value;

pub async fn review(world: &World<'_>, plan: &mut Plan) -> BTreeMap<InstanceAddr, Why> {
    BTreeMap::new()
}

pub fn order(world: &World<'_>, plan: &Plan) -> Extra {
    Extra::default()
}

/// The id by which the object that `planned` describes could be imported, if it can be predicted.
pub async fn import_id(world: &World<'_>, change: &Change, planned: &Value) -> Option<String> {
    None
}

/// Whether anything shows that `found` was there before a create that was sent at `sent_at`.
pub fn predates(world: &World<'_>, change: &Change, found: &Value, sent_at: i64) -> bool {
    false
}
