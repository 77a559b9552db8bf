//! Random stacks of `terraform_data`, and random edits to them.

use std::collections::BTreeMap;

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, IteratorRandom};

#[derive(Clone, Copy, PartialEq)]
enum Repetition {
    Single,
    Count(u8),
    /// One bit for each of the keys a, b and c.
    Each(u8),
}

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Input,
    ThroughLocal,
    Replaces,
    DependsOn,
    TriggeredBy,
}

#[derive(Clone)]
struct Block {
    name: String,
    repetition: Repetition,
    input: u32,
    generation: u32,
    create_before_destroy: bool,
    /// By the id of the block that this one depends on.
    links: BTreeMap<u32, Link>,
}

/// All names start with the prefix, so that many stacks can share one configuration.
#[derive(Clone)]
pub struct Stack {
    pub prefix: String,
    blocks: BTreeMap<u32, Block>,
    moved: Vec<(String, String)>,
    names_used: u32,
}

fn repetition(rng: &mut ChaCha8Rng) -> Repetition {
    match rng.random_range(0..4) {
        0 => Repetition::Count(rng.random_range(0..3)),
        1 => Repetition::Each(rng.random_range(0..8)),
        _ => Repetition::Single,
    }
}

fn link(rng: &mut ChaCha8Rng) -> Link {
    *[Link::Input, Link::ThroughLocal, Link::Replaces, Link::DependsOn, Link::TriggeredBy].choose(rng).unwrap()
}

impl Stack {
    pub fn new(seed: u64, rng: &mut ChaCha8Rng) -> Self {
        let mut stack = Self { prefix: format!("s{seed}_"), blocks: BTreeMap::new(), moved: Vec::new(), names_used: 0 };
        (0..rng.random_range(2..5)).for_each(|_| stack.add(rng));
        stack
    }

    fn fresh_name(&mut self) -> String {
        self.names_used += 1;
        format!("{}r{}", self.prefix, self.names_used)
    }

    fn add(&mut self, rng: &mut ChaCha8Rng) {
        let links = self.blocks.keys().filter_map(|&id| rng.random_bool(0.5).then(|| (id, link(rng)))).collect();
        let (name, repetition, create_before_destroy) = (self.fresh_name(), repetition(rng), rng.random_bool(0.25));
        self.blocks
            .insert(self.names_used, Block { name, repetition, input: 0, generation: 0, create_before_destroy, links });
    }

    fn reaches(&self, from: u32, to: u32) -> bool {
        from == to || self.blocks[&from].links.keys().any(|&next| self.reaches(next, to))
    }

    pub fn edited(&self, rng: &mut ChaCha8Rng) -> Self {
        let mut next = Self { moved: Vec::new(), ..self.clone() };
        (0..rng.random_range(1..5)).for_each(|_| next.edit(rng));
        next
    }

    fn edit(&mut self, rng: &mut ChaCha8Rng) {
        let Some(&id) = self.blocks.keys().choose(rng) else { return self.add(rng) };
        let other = *self.blocks.keys().choose(rng).unwrap();
        let (new_name, may_link) = (self.fresh_name(), !self.reaches(other, id));
        let block = self.blocks.get_mut(&id).unwrap();
        match rng.random_range(0..10) {
            0 => self.add(rng),
            1 => {
                self.blocks.remove(&id);
                self.blocks.values_mut().for_each(|block| block.links.retain(|&used, _| used != id));
            }
            2 => block.repetition = repetition(rng),
            3 => self.moved.push((std::mem::replace(&mut block.name, new_name.clone()), new_name)),
            4 | 5 => block.generation += 1,
            6 => block.input += 1,
            7 => block.create_before_destroy ^= true,
            8 if may_link => drop(block.links.insert(other, link(rng))),
            _ => {
                if let Some((used, link)) = block.links.pop_first()
                    && !self.reaches(id, used)
                {
                    self.blocks.get_mut(&used).unwrap().links.insert(id, link);
                }
            }
        }
    }

    pub fn text(&self) -> String {
        let moved = self
            .moved
            .iter()
            .map(|(from, to)| format!("moved {{\n from = terraform_data.{from}\n to = terraform_data.{to}\n}}\n"));
        self.blocks.values().map(|block| self.block_text(block)).chain(moved).collect()
    }

    fn block_text(&self, block: &Block) -> String {
        let list = |kind: Link, show: fn(&Block) -> Option<String>| {
            let used =
                block.links.iter().filter(|(_, link)| **link == kind).filter_map(|(id, _)| show(&self.blocks[id]));
            used.collect::<Vec<_>>().join(", ")
        };
        let Block { name, input, generation, create_before_destroy, .. } = block;
        let repetition = match block.repetition {
            Repetition::Single => String::new(),
            Repetition::Count(count) => format!("count = {count}"),
            Repetition::Each(bits) => {
                let keys: Vec<_> = ["a", "b", "c"]
                    .into_iter()
                    .enumerate()
                    .filter(|(bit, _)| bits >> bit & 1 == 1)
                    .map(|it| it.1)
                    .collect();
                format!("for_each = toset({keys:?})")
            }
        };
        format!(
            "locals {{ {name} = [{}] }}\n\
             resource \"terraform_data\" \"{name}\" {{\n {repetition}\n input = [{input}, local.{name}, {}]\n \
             triggers_replace = [{generation}, {}]\n depends_on = [{}]\n \
             lifecycle {{\n create_before_destroy = {create_before_destroy}\n replace_triggered_by = [{}]\n }}\n}}\n",
            list(Link::ThroughLocal, Block::ids),
            list(Link::Input, Block::ids),
            list(Link::Replaces, Block::ids),
            list(Link::DependsOn, Block::address),
            list(Link::TriggeredBy, Block::trigger),
        )
    }
}

impl Block {
    fn address(&self) -> Option<String> {
        Some(format!("terraform_data.{}", self.name))
    }

    /// OpenTofu refuses a trigger that has no instances.
    fn trigger(&self) -> Option<String> {
        self.address().filter(|_| !matches!(self.repetition, Repetition::Count(0) | Repetition::Each(0)))
    }

    fn ids(&self) -> Option<String> {
        self.address().map(|address| match self.repetition {
            Repetition::Single => format!("{address}.id"),
            Repetition::Count(_) => format!("{address}[*].id"),
            Repetition::Each(_) => format!("[for each in {address} : each.id]"),
        })
    }
}
