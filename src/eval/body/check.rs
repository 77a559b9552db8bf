//! Matches a body against a schema, and reports all that can be found without evaluating.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::{Argument, Blocks, CheckedBody, Dynamic, Slot, Written};
use crate::Str;
use crate::config::syntax::{self, Body, Expr, ExprKind};
use crate::diagnostic::{Diagnostic, Diagnostics, Span, did_you_mean};
use crate::eval::check_functions;
use crate::eval::evaluator::deeper;
use crate::schema::{Block, NestedBlock, Nesting};
use crate::value::Value;

const DYNAMIC: &str = "dynamic";

/// With `legacy`, an attribute that is a list or set of objects may be written as blocks.
pub(super) fn body(
    body: &Body,
    schema: &Block,
    legacy: bool,
    in_content: bool,
    errors: &mut Diagnostics,
) -> CheckedBody {
    let mut check = Check { schema, legacy, in_content, errors, slots: BTreeMap::new() };
    for attribute in &body.attributes {
        check.attribute(attribute);
    }
    for block in &body.blocks {
        deeper(|| check.block(block));
    }
    check.finish(&body.span)
}

struct Check<'a> {
    schema: &'a Block,
    legacy: bool,
    /// Within a `dynamic` block, where only evaluation finds a function that does not exist.
    in_content: bool,
    errors: &'a mut Diagnostics,
    slots: BTreeMap<Str, Slot>,
}

fn labels_of(nested: &NestedBlock) -> usize {
    usize::from(nested.nesting == Nesting::Map)
}

/// Whether `validate` may know the collection. If it does not, both peers hold the content to its schema in every run.
fn may_be_fixed(for_each: &Expr) -> bool {
    for_each.free_names().iter().all(|(root, _)| &**root == "local")
}

impl Blocks {
    fn new(nested: &NestedBlock) -> Self {
        let counted = matches!(nested.nesting, Nesting::Single | Nesting::List | Nesting::Set);
        Self {
            nesting: nested.nesting,
            element: nested.block.ty().clone(),
            ty: nested.ty(),
            empty: nested.empty(),
            min: if counted { nested.min_items } else { 0 },
            max: if counted { nested.max_items } else { 0 },
            written: Vec::new(),
        }
    }
}

impl<'a> Check<'a> {
    fn refuse(&mut self, span: &Span, summary: &str, detail: impl Into<String>) {
        self.errors.push(Diagnostic::error(summary, detail).at(span));
    }

    fn functions(&mut self, expr: &Expr) {
        if !self.in_content {
            self.errors.extend(check_functions(expr));
        }
    }

    fn attribute(&mut self, written: &syntax::Attribute) {
        let (name, span) = (&written.name, &written.name_span);
        let nested = self.schema.blocks.get(name);
        if let Some(attribute) = self.schema.attributes.get(name) {
            self.functions(&written.value);
            let (expr, constraint) = (written.value.clone(), attribute.constraint());
            let argument = Argument { expr, constraint, read_only: attribute.is_read_only() };
            if self.slots.insert(name.clone(), Slot::Argument(argument)).is_some() {
                self.refuse(span, "Duplicate argument", format!("The argument {name:?} is set more than once."));
            }
        } else if written.from_json && (nested.is_some() || &**name == DYNAMIC) {
            for block in self.errors.keep(written.json_blocks(nested.map_or(1, labels_of))).unwrap_or_default() {
                deeper(|| self.block(&block));
            }
        } else {
            let hint = match nested {
                Some(_) => format!(" It is a type of block: write {name} {{ ... }}, without the equals sign."),
                None => self.hint(name),
            };
            self.refuse(
                span,
                "Unsupported argument",
                format!("An argument named {name:?} is not expected here.{hint}"),
            );
        }
    }

    fn hint(&self, name: &str) -> String {
        let settable = self.schema.attributes.iter().filter(|(_, attribute)| !attribute.is_read_only());
        did_you_mean(name, settable.map(|(name, _)| name).chain(self.schema.blocks.keys()))
    }

    fn block(&mut self, block: &syntax::Block) {
        let span = &block.body.span;
        if &*block.kind == DYNAMIC && !self.schema.blocks.contains_key(DYNAMIC) {
            return match block.labels.as_slice() {
                [kind] => self.dynamic(kind, &block.body),
                _ => self.refuse(span, "Invalid dynamic block", "It takes one label: the type of the blocks to make."),
            };
        }
        let Some(nested) = self.block_type(&block.kind, span) else { return };
        self.check_labels(&block.kind, &nested, block.labels.len(), span);
        let literal = |label: &Str| Expr { kind: ExprKind::Literal(label.clone().into()), span: span.clone() };
        self.add(&block.kind, &nested, &block.body, block.labels.first().map(literal), None);
    }

    fn block_type(&mut self, kind: &Str, span: &Span) -> Option<Cow<'a, NestedBlock>> {
        if let Some(nested) = self.schema.blocks.get(kind) {
            return Some(Cow::Borrowed(nested));
        }
        let hint = match self.schema.attributes.get(kind) {
            Some(attribute) => match attribute.as_blocks().filter(|_| self.legacy) {
                Some(nested) => return Some(Cow::Owned(nested)),
                None => format!(" It is an argument: write {kind} = ..., with an equals sign."),
            },
            None => self.hint(kind),
        };
        self.refuse(span, "Unsupported block type", format!("Blocks of type {kind:?} are not expected here.{hint}"));
        None
    }

    fn check_labels(&mut self, kind: &str, nested: &NestedBlock, given: usize, span: &Span) {
        if given != labels_of(nested) {
            let wanted = if labels_of(nested) == 0 { "no labels" } else { "one label, which is its key" };
            self.refuse(span, "Wrong number of block labels", format!("A {kind:?} block takes {wanted}."));
        }
    }

    fn add(
        &mut self,
        kind: &Str,
        nested: &NestedBlock,
        content: &Body,
        label: Option<Expr>,
        mut dynamic: Option<Dynamic>,
    ) {
        let as_attribute = self.schema.attributes.get(kind);
        let legacy = self.legacy && (as_attribute.is_none() || nested.block.could_be_legacy());
        let in_content = self.in_content || dynamic.is_some();
        let errors = match &mut dynamic {
            Some(dynamic) if may_be_fixed(&dynamic.for_each) => &mut dynamic.latent_errors,
            _ => &mut *self.errors,
        };
        let checked = body(content, &nested.block, legacy, in_content, errors);
        let slot = self.slots.entry(kind.clone()).or_insert_with(|| {
            let blocks = Blocks::new(nested);
            // An attribute for which no block is made counts as not set.
            Slot::Blocks(match as_attribute {
                Some(attribute) => Blocks { empty: Value::null(attribute.ty.clone()), ..blocks },
                None => blocks,
            })
        });
        match slot {
            Slot::Blocks(blocks) => blocks.written.push(Written { checked, label, dynamic }),
            _ => {
                let detail = format!("{kind:?} is set as an argument too. Use only one of the two forms.");
                self.refuse(&content.span, "Unsupported block type", detail);
            }
        }
    }

    fn dynamic(&mut self, kind: &Str, spec: &Body) {
        let span = &spec.span;
        let Some(nested) = self.block_type(kind, span) else { return };
        let contents = self.contents(spec);
        let iterator = spec.attribute("iterator").and_then(|attribute| {
            let name = attribute.value.as_keyword();
            if name.is_none() {
                self.refuse(&attribute.value.span, "Invalid dynamic iterator name", "It must be one bare name.");
            }
            name
        });
        let labels = match spec.attribute("labels").map(|attribute| &*attribute.value) {
            None => &[][..],
            Some(Expr { kind: ExprKind::Tuple(labels), .. }) => labels,
            Some(other) => {
                return self.refuse(&other.span, "Invalid dynamic block labels", "A list in [ ] is required.");
            }
        };
        self.check_labels(kind, &nested, labels.len(), span);
        let Some(for_each) = spec.attribute("for_each").map(|attribute| attribute.value.clone()) else {
            return self.missing("for_each", span);
        };
        self.functions(&for_each);
        let [content] = contents.as_slice() else {
            return self.refuse(span, "Invalid dynamic block", "It must have exactly one \"content\" block.");
        };
        let dynamic = Dynamic {
            for_each,
            iterator: iterator.unwrap_or_else(|| kind.clone()),
            latent_errors: Diagnostics::default(),
        };
        self.add(kind, &nested, content, labels.first().cloned(), Some(dynamic));
    }

    /// The `content` blocks of a dynamic block. Whatever else does not belong in it is reported.
    fn contents<'b>(&mut self, spec: &'b Body) -> Vec<Cow<'b, Body>> {
        const ARGUMENTS: [&str; 3] = ["for_each", "iterator", "labels"];
        let mut contents = Vec::new();
        for attribute in spec.attributes.iter().filter(|attribute| !ARGUMENTS.contains(&&*attribute.name)) {
            let name = &*attribute.name;
            if attribute.from_json && name == "content" {
                let blocks = self.errors.keep(attribute.json_blocks(0)).unwrap_or_default();
                contents.extend(blocks.into_iter().map(|block| Cow::Owned(block.body)));
            } else {
                let hint = did_you_mean(name, ARGUMENTS);
                let detail = format!("A dynamic block has no argument {name:?}, except inside its content.{hint}");
                self.refuse(&attribute.name_span, "Unsupported argument", detail);
            }
        }
        for block in &spec.blocks {
            if &*block.kind == "content" && block.labels.is_empty() {
                contents.push(Cow::Borrowed(&block.body));
            } else {
                let detail = "A dynamic block holds only a \"content\" block, without labels.";
                self.refuse(&block.body.span, "Unsupported block type", detail);
            }
        }
        contents
    }

    fn missing(&mut self, name: &str, span: &Span) {
        self.refuse(span, "Missing required argument", format!("The argument {name:?} is required, but is not set."));
    }

    fn finish(mut self, span: &Span) -> CheckedBody {
        for (name, attribute) in &self.schema.attributes {
            if !self.slots.contains_key(name) {
                if attribute.required {
                    self.missing(name, span);
                }
                self.slots.insert(name.clone(), Slot::Unset(Value::null(attribute.ty.clone())));
            }
        }
        for (name, nested) in &self.schema.blocks {
            let slot = self.slots.entry(name.clone()).or_insert_with(|| Slot::Blocks(Blocks::new(nested)));
            if let Slot::Blocks(blocks) = slot
                && blocks.is_static()
            {
                self.errors.extend(blocks.check_count(name, blocks.written.len(), span));
                if blocks.written.is_empty() {
                    *slot = Slot::Unset(blocks.empty.clone());
                }
            }
        }
        CheckedBody { slots: self.slots, span: span.clone() }
    }
}
