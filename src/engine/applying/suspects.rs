//! Finds the operations that may explain a refusal. It only reads the plan, and decides nothing.
//!
//! The indexes are built at the first refusal, so a run that meets none pays nothing for them.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};

use crate::address::BlockAddr;
use crate::engine::run::Run;
use crate::order::{NodeId, Op, OpTable, References};
use crate::plan::{Action, Change, Plan};
use crate::rules::{Token, mentioned_in_value};
use crate::scheduler::OpId;
use crate::value::Value;

/// A name that more objects than this share, such as "default", points at none of them.
const MOST_NAMESAKES: usize = 32;

/// Enough to wait for, without making each refusal cost as much as the whole plan.
const MOST_SUSPECTS: usize = 256;

type ByName = HashMap<Token, Vec<OpId>>;

pub struct SuspectIndex<'a> {
    run: &'a Run,
    references: &'a References,
    plan: &'a Plan,
    ops: &'a OpTable,
    changing: &'a BTreeSet<NodeId>,
    /// The operations that write or delete an object of each name.
    by_name: OnceCell<RefCell<ByName>>,
    /// Objects that were written since `by_name` was brought up to date, and so have names that the plan did not know.
    newly_written: RefCell<Vec<(OpId, Value)>>,
    /// For each delete, the deletes and updates of objects whose stored values mention its object.
    holders: OnceCell<HashMap<OpId, Vec<OpId>>>,
    /// The blocks that deleted or updated objects depended on.
    released: OnceCell<BTreeSet<NodeId>>,
    grants: OnceCell<Vec<OpId>>,
}

/// What may explain one error.
#[derive(Default)]
pub struct Suspects {
    ops: BTreeSet<OpId>,
    /// It names something that this run, or one just before it, has written or deleted.
    pub names_recent_write: bool,
}

impl Suspects {
    /// At most [`MOST_SUSPECTS`], and not the refused operation itself.
    pub fn other_than(&self, refused: OpId) -> Vec<OpId> {
        self.ops.iter().copied().filter(|&op| op != refused).take(MOST_SUSPECTS).collect()
    }
}

impl<'a> SuspectIndex<'a> {
    pub fn new(
        run: &'a Run,
        references: &'a References,
        plan: &'a Plan,
        ops: &'a OpTable,
        changing: &'a BTreeSet<NodeId>,
    ) -> Self {
        Self {
            run,
            references,
            plan,
            ops,
            changing,
            by_name: OnceCell::new(),
            newly_written: RefCell::default(),
            holders: OnceCell::new(),
            released: OnceCell::new(),
            grants: OnceCell::new(),
        }
    }

    /// Takes note of a write or a delete that has been made.
    pub fn note_done(&self, op: OpId, object: &Value) {
        let change = self.change(op);
        if change.action == Action::Read {
            return;
        }
        self.remember(op, change, object);
        if !self.is_delete(op) {
            self.newly_written.borrow_mut().push((op, object.clone()));
        }
    }

    /// The deletes that free the name which `op` asks for with these `arguments`.
    pub fn freeing_the_name(&self, op: OpId, arguments: &Value) -> Vec<OpId> {
        let mut found = Suspects::default();
        for name in self.names_of(self.change(op), arguments) {
            found.ops.extend(self.named(name).into_iter().filter(|&op| self.is_delete(op)));
        }
        // Its own old object may have a name that the rules cannot see.
        if let Some(Op::Write(index)) = self.ops.get(op)
            && self.change(op).action == Action::DeleteThenCreate
            && let Some(delete) = self.ops.id(Op::Delete(index))
        {
            found.ops.insert(delete);
        }
        found.other_than(op)
    }

    /// The operations whose objects the error's text names.
    pub fn named_by_error(&self, op: OpId, arguments: &Value, message: &str) -> Suspects {
        let change = self.change(op);
        let own = self.names_of(change, arguments);
        let mut found = Suspects::default();
        let mut add = |name| self.add_mention(&mut found, &own, name);
        self.run.rules().mentioned_in_error(&change.provider.config.source, message, &mut add);
        found
    }

    /// Those, and the ones that its arguments name, and for a delete the ones that may be holding on to its object.
    pub fn of_refusal(&self, op: OpId, arguments: &Value, message: &str) -> Suspects {
        let own = self.names_of(self.change(op), arguments);
        let mut found = self.named_by_error(op, arguments, message);
        mentioned_in_value(arguments, &mut |name| self.add_mention(&mut found, &own, name));
        if let Some(holders) = self.is_delete(op).then(|| self.holders().get(&op)).flatten() {
            found.ops.extend(holders.iter().take(MOST_SUSPECTS));
        }
        found
    }

    /// Whether the order has put a related change before this operation, so that its effect may still be spreading.
    pub fn follows_a_change(&self, op: OpId) -> bool {
        if self.is_delete(op) {
            return self.released().contains(&self.block(op));
        }
        self.change(op).action == Action::DeleteThenCreate || self.changed_before(op).next().is_some()
    }

    /// The blocks that a write depends on and that the plan changes.
    pub fn changed_before(&self, op: OpId) -> impl Iterator<Item = &BlockAddr> {
        let changing = self.references.reached(self.block(op)).filter(|id| self.changing.contains(id));
        changing.filter_map(|id| self.references.node(id).block())
    }

    /// Whether any part of `text` names an object that this run, or one just before it, writes or deletes.
    pub fn is_being_written(&self, text: &str) -> bool {
        let mut found = Suspects::default();
        mentioned_in_value(&Value::string(text), &mut |name| self.add_mention(&mut found, &[], name));
        found.names_recent_write || !found.ops.is_empty()
    }

    /// The writes that grant access: at most [`MOST_SUSPECTS`], and none that is `refused` itself.
    pub fn grants(&self, refused: Option<OpId>) -> Vec<OpId> {
        let is_grant = |&op: &OpId| {
            let change = self.change(op);
            let (source, type_name) = (&change.provider.config.source, change.address.type_name());
            !self.is_delete(op) && self.run.rules().grants_access(source, type_name, &change.after)
        };
        let all = self.grants.get_or_init(|| self.mutations().filter(is_grant).collect());
        all.iter().copied().filter(|&op| Some(op) != refused).take(MOST_SUSPECTS).collect()
    }

    pub fn is_delete(&self, op: OpId) -> bool {
        matches!(self.ops.get(op), Some(Op::Delete(_)))
    }

    pub fn change(&self, op: OpId) -> &'a Change {
        let (Some(Op::Write(index)) | Some(Op::Delete(index))) = self.ops.get(op) else {
            unreachable!("only writes and deletes have suspects")
        };
        &self.plan.changes[index]
    }

    /// Leaves word for later runs and other stacks.
    fn remember(&self, op: OpId, change: &Change, object: &Value) {
        let (rules, recent) = (self.run.rules(), &self.run.recent);
        let (source, type_name) = (&change.provider.config.source, change.address.type_name());
        if rules.traits(source, type_name).repeatable {
            recent.add_nameless();
        } else if self.is_delete(op) {
            recent.add_deleted(&rules.name_texts(source, type_name, object), object);
        } else {
            recent.add_written(&rules.name_texts(source, type_name, object));
        }
        if !rules.grants_access(source, type_name, object) {
            return;
        }
        if self.is_delete(op) { recent.add_revocation() } else { recent.add_grant(object) }
    }

    fn add_mention(&self, found: &mut Suspects, own: &[Token], name: Token) {
        // An error names its own object, which explains nothing.
        if !own.contains(&name) {
            found.ops.extend(self.named(name));
            found.names_recent_write |= self.run.recent.contains(name);
        }
    }

    /// The operations whose objects have this name.
    fn named(&self, name: Token) -> Vec<OpId> {
        let mut by_name = self.by_name.get_or_init(|| RefCell::new(self.index_planned_names())).borrow_mut();
        for (op, object) in self.newly_written.take() {
            self.index_names(&mut by_name, op, &object);
        }
        by_name.get(&name).filter(|ops| ops.len() <= MOST_NAMESAKES).cloned().unwrap_or_default()
    }

    fn index_planned_names(&self) -> ByName {
        let mut by_name = ByName::new();
        for op in self.mutations() {
            let change = self.change(op);
            self.index_names(&mut by_name, op, if self.is_delete(op) { &change.before } else { &change.after });
        }
        by_name
    }

    fn index_names(&self, by_name: &mut ByName, op: OpId, object: &Value) {
        for name in self.names_of(self.change(op), object) {
            // One more than the limit is kept, which marks the name as too common.
            let ops = by_name.entry(name).or_default();
            if ops.len() <= MOST_NAMESAKES && !ops.contains(&op) {
                ops.push(op);
            }
        }
    }

    fn holders(&self) -> &HashMap<OpId, Vec<OpId>> {
        self.holders.get_or_init(|| {
            let mut holders: HashMap<OpId, Vec<OpId>> = HashMap::new();
            for holder in self.letting_go() {
                let change = self.change(holder);
                let own = self.names_of(change, &change.before);
                let mut mentioned = Suspects::default();
                mentioned_in_value(&change.before, &mut |name| self.add_mention(&mut mentioned, &own, name));
                for held in mentioned.ops.into_iter().filter(|&op| self.is_delete(op)) {
                    holders.entry(held).or_default().push(holder);
                }
            }
            holders
        })
    }

    fn released(&self) -> &BTreeSet<NodeId> {
        self.released.get_or_init(|| {
            let dependencies = self.letting_go().flat_map(|op| self.change(op).dependencies.iter());
            dependencies.filter_map(|name| self.references.named(name)).collect()
        })
    }

    /// Each create, update and delete, in the order of the plan.
    fn mutations(&self) -> impl Iterator<Item = OpId> {
        let mutating = (0..self.plan.changes.len()).filter(|&index| self.plan.changes[index].action != Action::Read);
        mutating.flat_map(|index| [Op::Write(index), Op::Delete(index)]).filter_map(|op| self.ops.id(op))
    }

    /// The deletes, and the updates in place, which are what can let go of an object.
    fn letting_go(&self) -> impl Iterator<Item = OpId> {
        self.mutations().filter(|&op| self.is_delete(op) || self.change(op).action == Action::Update)
    }

    fn block(&self, op: OpId) -> NodeId {
        let block = self.references.block_id(self.change(op).address.resource.block());
        block.expect("the graph has every block of the plan")
    }

    pub fn names_of(&self, change: &Change, object: &Value) -> Vec<Token> {
        self.run.rules().names_of(&change.provider.config.source, change.address.type_name(), object)
    }
}
