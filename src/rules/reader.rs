//! Reads the arguments and blocks of one body. Whatever was not asked for is an error when the body is finished.

use std::rc::Rc;
use std::time::Duration;

use super::formula::{Formula, Locals};
use crate::Str;
use crate::config::syntax::{Attribute, Block, Body, ExprKind};
use crate::diagnostic::{Diagnostic, Diagnostics, Span, did_you_mean};
use crate::eval;
use crate::scheduler::Pacing;
use crate::value::Value;

/// No wait that a rule or a marker asks for is longer. It keeps sums of times far from overflow.
pub const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Reader<'a> {
    body: &'a Body,
    locals: Rc<Locals>,
    arguments: Vec<&'a str>,
    blocks: Vec<&'static str>,
    problems: Diagnostics,
}

impl<'a> Reader<'a> {
    pub fn new(body: &'a Body) -> Self {
        Self { body, locals: Rc::new([]), arguments: Vec::new(), blocks: Vec::new(), problems: Diagnostics::default() }
    }

    /// Reads the `locals` blocks, for the formulas that are read after them.
    pub fn read_locals(&mut self) {
        let mut locals: Vec<(Str, Formula)> = Vec::new();
        self.blocks("locals", Labels::None, |_, block| {
            let body = block.body;
            for Attribute { name, name_span, value, .. } in &body.attributes {
                block.arguments.push(name);
                if locals.iter().any(|(earlier, _)| earlier == name) {
                    block.refuse(name_span, "Duplicate local", format!("An earlier block already sets {name:?}."));
                } else if let Some(formula) = block.problems.keep(Formula::new(value, &locals)) {
                    locals.push((name.clone(), formula));
                }
            }
            None::<()>
        });
        self.locals = locals.into();
    }

    pub fn span(&self) -> &'a Span {
        &self.body.span
    }

    pub fn refuse(&mut self, span: &Span, summary: &str, detail: impl Into<String>) {
        self.problems.push(Diagnostic::error(summary, detail).at(span));
    }

    pub fn argument(&mut self, name: &'static str) -> Option<&'a Attribute> {
        self.arguments.push(name);
        self.body.attribute(name)
    }

    pub fn require(&mut self, name: &str) {
        if self.body.attribute(name).is_none() {
            self.refuse(self.span(), "Missing required argument", format!("The argument {name:?} is required."));
        }
    }

    /// Reads each block of a kind with `read`, which is given its labels. `labels` says what they stand for.
    pub fn blocks<T>(
        &mut self,
        kind: &'static str,
        labels: Labels,
        mut read: impl FnMut(&'a [Str], &mut Reader<'a>) -> Option<T>,
    ) -> Vec<T> {
        self.blocks.push(kind);
        let mut all = Vec::new();
        for block in self.body.blocks.iter().filter(|block| &*block.kind == kind) {
            if let Some(wanted) = labels.unmet_by(block) {
                self.refuse(&block.body.span, "Wrong number of labels", format!("A {kind} block takes {wanted}."));
                continue;
            }
            let mut inner = Reader { locals: self.locals.clone(), ..Reader::new(&block.body) };
            all.extend(read(&block.labels, &mut inner));
            self.problems.extend(inner.finish());
        }
        all
    }

    fn constant<T>(&mut self, name: &'static str, wanted: &str, take: impl FnOnce(&Value) -> Option<T>) -> Option<T> {
        let expr = &self.argument(name)?.value;
        let taken = take(&self.problems.keep(eval::constant(expr))?);
        if taken.is_none() {
            self.refuse(&expr.span, "Invalid value", format!("The argument {name:?} must be {wanted}."));
        }
        taken
    }

    pub fn flag(&mut self, name: &'static str) -> Option<bool> {
        self.constant(name, "true or false", Value::as_bool)
    }

    pub fn text(&mut self, name: &'static str) -> Option<Str> {
        self.constant(name, "a string", |value| value.as_str().cloned())
    }

    pub fn count(&mut self, name: &'static str) -> Option<u32> {
        self.constant(name, "a whole number, at least 1", |value| {
            u32::try_from(value.as_number()?.to_i64()?).ok().filter(|&count| count > 0)
        })
    }

    pub fn seconds(&mut self, name: &'static str) -> Option<Duration> {
        self.constant(name, &format!("a number from 0 to {}", LONGEST_WAIT.as_secs()), |value| {
            Duration::try_from_secs_f64(value.as_number()?.to_f64()).ok().filter(|&time| time <= LONGEST_WAIT)
        })
    }

    /// The arguments that pace the attempts of a rule or a wait.
    pub fn pacing(&mut self) -> Pacing {
        let pacing = Pacing {
            max_attempts: self.count("max_attempts"),
            interval: self.seconds("interval_seconds"),
            max_interval: self.seconds("max_interval_seconds"),
            patience: self.seconds("patience_seconds"),
            ..Pacing::default()
        };
        if pacing.interval.zip(pacing.max_interval).is_some_and(|(first, longest)| first > longest) {
            self.refuse(self.span(), "Contradictory rule", "interval_seconds is greater than max_interval_seconds.");
        }
        pacing
    }

    /// Like [`Self::texts`], for a list that may be empty.
    pub fn list(&mut self, name: &'static str) -> Vec<(Str, &'a Span)> {
        match self.argument(name).map(|argument| &argument.value.kind) {
            Some(ExprKind::Tuple(items)) if items.is_empty() => Vec::new(),
            _ => self.texts(name),
        }
    }

    /// A string or a list of them, each with its own place.
    pub fn texts(&mut self, name: &'static str) -> Vec<(Str, &'a Span)> {
        let Some(argument) = self.argument(name) else { return Vec::new() };
        let items = match &argument.value.kind {
            ExprKind::Tuple(items) if !items.is_empty() => items.as_slice(),
            _ => std::slice::from_ref(&*argument.value),
        };
        let mut texts = Vec::new();
        for item in items {
            let Some(value) = self.problems.keep(eval::constant(item)) else { continue };
            match value.as_str() {
                Some(text) => texts.push((text.clone(), &item.span)),
                None => self.refuse(
                    &item.span,
                    "Invalid value",
                    format!("The argument {name:?} must be a string, or a list of at least one string."),
                ),
            }
        }
        texts
    }

    pub fn choose<T: Copy>(&mut self, given: &str, span: &Span, choices: &[(&str, T)]) -> Option<T> {
        let chosen = choices.iter().find(|(word, _)| *word == given).map(|(_, choice)| *choice);
        if chosen.is_none() {
            let words: Vec<&str> = choices.iter().map(|(word, _)| *word).collect();
            let detail = format!("{given:?} is not one of: {}.{}", words.join(", "), did_you_mean(given, &words));
            self.refuse(span, "Invalid value", detail);
        }
        chosen
    }

    pub fn choice<T: Copy>(&mut self, name: &'static str, choices: &[(&str, T)]) -> Option<T> {
        let given = self.text(name)?;
        self.choose(&given, &self.body.attribute(name)?.value.span, choices)
    }

    pub fn formula(&mut self, name: &'static str) -> Option<Formula> {
        let formula = Formula::new(&self.argument(name)?.value, &self.locals);
        self.problems.keep(formula)
    }

    pub fn formula_over(&mut self, name: &'static str, symbols: &[&str]) -> Option<Formula> {
        let formula = self.formula(name)?;
        self.problems.extend(formula.unknown_names(symbols));
        Some(formula)
    }

    /// Whether the body holds some of these arguments, and nothing else.
    pub fn has_only(&self, names: &[&str]) -> bool {
        let Body { attributes, blocks, .. } = self.body;
        blocks.is_empty() && !attributes.is_empty() && attributes.iter().all(|it| names.contains(&&*it.name))
    }

    pub fn names(&mut self, name: &'static str) -> Vec<Str> {
        self.texts(name).into_iter().map(|(text, _)| text).collect()
    }

    pub fn finish(mut self) -> Diagnostics {
        let body = self.body;
        for argument in &body.attributes {
            let name = &*argument.name;
            if !self.arguments.contains(&name) {
                let hint = match self.blocks.contains(&name) {
                    true => format!(" Write it as a block: {name} {{ ... }}."),
                    false => did_you_mean(name, &self.arguments),
                };
                let detail = format!("An argument named {name:?} is not expected here.{hint}");
                self.refuse(&argument.name_span, "Unsupported argument", detail);
            }
        }
        for block in &body.blocks {
            let kind = &*block.kind;
            if !self.blocks.contains(&kind) {
                let hint = match self.arguments.contains(&kind) {
                    true => format!(" Write it as an argument: {kind} = ..."),
                    false => did_you_mean(kind, &self.blocks),
                };
                let detail = format!("A block of type {kind:?} is not expected here.{hint}");
                self.refuse(&block.body.span, "Unsupported block type", detail);
            }
        }
        self.problems
    }
}

/// The labels that a kind of block takes, with words for what they are.
#[derive(Clone, Copy)]
pub enum Labels {
    None,
    One(&'static str),
    Several(&'static str),
}

impl Labels {
    fn unmet_by(self, block: &Block) -> Option<String> {
        match (self, block.labels.len()) {
            (Self::None, 0) | (Self::One(_), 1) | (Self::Several(_), 1..) => None,
            (Self::None, _) => Some("no label".into()),
            (Self::One(what), _) => Some(format!("one label: {what}")),
            (Self::Several(what), _) => Some(format!("one or more labels: {what}")),
        }
    }
}
