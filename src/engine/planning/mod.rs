//! Walks the configuration, asks providers, and puts a plan together.
//!
//! Invariant: a node is planned only after all of its inputs, and results are kept by address, so the plan does not
//! depend on timing, the seed or the strategy.

mod ahead;
mod assemble;
mod connections;
mod context;
mod data;
mod deferrals;
mod doubts_command;
mod draft;
mod earlier;
mod expand;
mod foresee;
mod generate_command;
mod import_blocks;
mod import_command;
mod invocations;
mod invocations_wanted;
mod jobs;
mod managed;
mod orphans;
mod passes;
mod planner;
mod query_command;
mod refresher;
mod relevant;
mod resource_blocks;
mod single_instances;
mod triggers;

pub use doubts_command::look_for_doubted;
pub use earlier::EarlierRounds;
pub use generate_command::generate;
pub use import_command::import;
pub use passes::plan;
pub use query_command::{Found, Listing, query};
