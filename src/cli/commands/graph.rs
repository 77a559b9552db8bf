//! `graph`: the order among resources, and the relations among their stored objects.

use std::collections::{BTreeMap, BTreeSet};

use clap::{Args, ValueEnum};

use crate::address::{BlockAddr, Mode};
use crate::cli::args::{StateFile, VariableFlags};
use crate::cli::context::Context;
use crate::diagnostic::Result;
use crate::engine::stored_relations;
use crate::order::{NodeId, References};
use crate::rules::RelationKind;

#[derive(Args)]
#[command(after_help = "An arrow leads from a resource to what it waits for. Dashed ones are relations in the state.

Examples:
  settle graph | dot -Tsvg > graph.svg
  settle graph -format=mermaid")]
pub struct Flags {
    /// The language to write
    #[arg(long, value_enum, default_value_t = Language::Dot)]
    format: Language,
    #[command(flatten)]
    state: StateFile,
    #[command(flatten)]
    variables: VariableFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    Dot,
    Mermaid,
}

/// The dependent, what it waits for, and the relation if it is not a reference.
type Arrow<'a> = (&'a BlockAddr, &'a BlockAddr, Option<RelationKind>);

pub async fn run(flags: Flags, context: Context) -> Result<()> {
    let context = &context.with_variables(&flags.variables);
    let project = context.load()?;
    let state = context.find_state(flags.state.path.as_deref()).await?.read(context).await?.unwrap_or_default();
    let references = References::new(&project.config, state.resources.keys().map(|address| address.block()))?;
    let relations = stored_relations(&project.rules, &state);

    let blocks: BTreeSet<&BlockAddr> = references.all().filter_map(|id| resource(&references, id)).collect();
    let mut arrows = direct_references(&references);
    arrows.extend(relations.iter().map(|(dependent, kind, target)| (dependent, target, Some(*kind))));
    let lines = match flags.format {
        Language::Dot => dot(&blocks, &arrows),
        Language::Mermaid => mermaid(&blocks, &arrows),
    };
    context.view.data(&lines.join("\n"));
    Ok(())
}

/// An action is not drawn. It only passes on what it refers to.
fn resource(references: &References, id: NodeId) -> Option<&BlockAddr> {
    references.node(id).block().filter(|block| block.name.mode != Mode::Action)
}

/// From each resource to those that it reaches without passing through another.
fn direct_references(references: &References) -> BTreeSet<Arrow<'_>> {
    let mut nearest: Vec<BTreeSet<&BlockAddr>> = Vec::new();
    let block = |id: NodeId| resource(references, id);
    for id in references.all() {
        let through = |&input: &NodeId| block(input).map_or_else(|| nearest[input].clone(), |block| [block].into());
        nearest.push(references.inputs(id).iter().flat_map(through).collect());
    }
    let from_blocks = references.all().zip(nearest).filter_map(|(id, targets)| Some((block(id)?, targets)));
    from_blocks.flat_map(|(from, targets)| targets.into_iter().map(move |to| (from, to, None))).collect()
}

fn words(kind: RelationKind) -> &'static str {
    match kind {
        RelationKind::Blocks => "is in",
        RelationKind::Cascades => "goes with",
        RelationKind::Uses => "uses",
        RelationKind::Needs => "needs",
    }
}

fn dot(blocks: &BTreeSet<&BlockAddr>, arrows: &BTreeSet<Arrow<'_>>) -> Vec<String> {
    let quoted = |block: &BlockAddr| format!("\"{}\"", block.to_string().replace('\\', "\\\\").replace('"', "\\\""));
    let mut lines = ["digraph G {", "  rankdir = \"RL\";", "  node [shape = rect];"].map(String::from).to_vec();
    lines.extend(blocks.iter().map(|block| format!("  {};", quoted(block))));
    lines.extend(arrows.iter().map(|(from, to, kind)| {
        let style = kind.map(|kind| format!(" [style = dashed, label = \"{}\"]", words(kind))).unwrap_or_default();
        format!("  {} -> {}{style};", quoted(from), quoted(to))
    }));
    lines.push("}".into());
    lines
}

fn mermaid(blocks: &BTreeSet<&BlockAddr>, arrows: &BTreeSet<Arrow<'_>>) -> Vec<String> {
    let escape =
        |c: char| if c.is_alphanumeric() || "._-".contains(c) { c.into() } else { format!("#{};", u32::from(c)) };
    let label = |block: &BlockAddr| block.to_string().chars().map(escape).collect::<String>();
    let numbers: BTreeMap<&BlockAddr, usize> = blocks.iter().copied().zip(0..).collect();
    let mut lines = vec!["flowchart RL".to_owned()];
    lines.extend(numbers.iter().map(|(block, number)| format!("  n{number}[\"{}\"]", label(block))));
    lines.extend(arrows.iter().map(|(from, to, kind)| {
        let arrow = kind.map_or("-->".into(), |kind| format!("-. {} .->", words(kind)));
        format!("  n{} {arrow} n{}", numbers[from], numbers[to])
    }));
    lines
}
