//! Graphs of about 2,000 operations, about ten deep, for the tests of the scheduler and of the whole engine.

use std::time::Duration;

use rand::RngExt;
use rand::rngs::ChaCha8Rng;

const DEPTH: usize = 10;

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// Layers, in which each operation waits for two of the layer before.
    Mesh,
    /// Chains that never meet.
    Chains,
    /// Layers, each of which waits for the whole of the one before.
    Stages,
    /// A binary tree, from the root to the leaves.
    FanOut,
    /// The same from the leaves to the root, as in its destroy.
    FanIn,
    /// Stages, of which the first has most of the operations.
    Funnel,
    /// A narrow mesh, beside many operations that wait for nothing.
    Spine,
}

/// Operations that wait for the same others, as the instances of one block do.
pub struct Group {
    pub size: usize,
    /// The positions of earlier groups.
    pub after: Vec<usize>,
}

impl Shape {
    pub const ALL: [Self; 7] =
        [Self::Mesh, Self::Chains, Self::Stages, Self::FanOut, Self::FanIn, Self::Funnel, Self::Spine];

    pub fn groups(self, rng: &mut ChaCha8Rng) -> Vec<Group> {
        const TREE: usize = 2000;
        let single = |after: Option<usize>| Group { size: 1, after: Vec::from_iter(after) };
        match self {
            Self::Mesh => mesh(200, rng),
            Self::Chains => (0..DEPTH * 200).map(|n| single(n.checked_sub(200))).collect(),
            Self::Stages => stages(|_| 200),
            Self::FanOut => (1..=TREE).map(|node| single((node / 2).checked_sub(1))).collect(),
            Self::FanIn => {
                let children = |node: usize| (2 * node..=2 * node + 1).filter_map(|child| TREE.checked_sub(child));
                (1..=TREE).rev().map(|node| Group { size: 1, after: children(node).collect() }).collect()
            }
            Self::Funnel => stages(|layer| if layer == 0 { 1100 } else { 100 }),
            Self::Spine => mesh(50, rng).into_iter().chain((0..1500).map(|_| single(None))).collect(),
        }
    }
}

pub fn mesh(width: usize, rng: &mut ChaCha8Rng) -> Vec<Group> {
    let group = |n: usize| {
        let layer_before = (n / width).checked_sub(1);
        let mut pick = |layer: usize| layer * width + rng.random_range(0..width);
        Group { size: 1, after: layer_before.map(|layer| vec![pick(layer), pick(layer)]).unwrap_or_default() }
    };
    (0..DEPTH * width).map(group).collect()
}

fn stages(width_of: fn(usize) -> usize) -> Vec<Group> {
    const GROUPS: usize = 10;
    let group = |n: usize| {
        let first_of_layer = n - n % GROUPS;
        let after = first_of_layer.saturating_sub(GROUPS)..first_of_layer;
        Group { size: width_of(n / GROUPS) / GROUPS, after: after.collect() }
    };
    (0..DEPTH * GROUPS).map(group).collect()
}

/// No run is quicker than its critical path, or than its calls at `rate` a second.
/// `slowest` has, for each group, the time that its slowest operation takes.
pub fn lower_bound(groups: &[Group], slowest: &[Duration], rate: u32) -> Duration {
    let mut ends: Vec<Duration> = Vec::new();
    for (group, &takes) in groups.iter().zip(slowest) {
        ends.push(takes + group.after.iter().map(|&earlier| ends[earlier]).max().unwrap_or_default());
    }
    let calls: usize = groups.iter().map(|group| group.size).sum();
    ends.into_iter().fold(Duration::from_secs(calls as u64) / rate, Duration::max)
}
