//! Builds a [`Diff`], by the schema where there is one, and otherwise as for JSON.

use std::collections::HashSet;
use std::mem::discriminant;

use super::pair::{Pair, items, present};
use super::{Blocks, Diff, Kind, Layout, Sensitivity, Shape, align, joined};
use crate::Str;
use crate::plan::Action;
use crate::render::json::known_json;
use crate::schema::{Attribute, Block, NestedBlock, Nesting};
use crate::value::{Data, Marks, Type, Value};

/// What is known of the form of the values being compared.
#[derive(Clone, Copy)]
enum Guide<'a> {
    Type(&'a Type),
    Block(&'a Block),
    /// One object of nested attributes.
    Attributes(&'a Block),
    /// A list, set or map of such objects.
    Nested(&'a NestedBlock),
}

const UNTYPED: Guide = Guide::Type(&Type::Dynamic);

type Entries = Vec<(Str, Diff)>;

fn is_sensitive(side: &Option<Value>) -> bool {
    side.as_ref().is_some_and(|value| value.marks().contains(Marks::SENSITIVE))
}

fn is_unknown(side: &Option<Value>) -> bool {
    side.as_ref().is_some_and(|value| !value.is_known())
}

/// The legacy SDK does not tell an empty string from a null, so in the attributes of a block neither do we.
fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.is_empty())
}

fn overall(start: Action, entries: &Entries) -> Action {
    entries.iter().fold(start, |action, (_, diff)| joined(action, diff.action))
}

fn share_a_line(a: &Value, b: &Value) -> bool {
    a.as_str().zip(b.as_str()).filter(|(a, b)| a.contains('\n') || b.contains('\n')).is_some_and(|(a, b)| {
        let lines: HashSet<_> = a.split('\n').collect();
        b.split('\n').any(|line| lines.contains(line))
    })
}

impl Pair<'_> {
    pub fn as_block(&self, block: &Block) -> Diff {
        self.compare(Guide::Block(block))
    }

    /// With `Type::Dynamic`, the values are compared as JSON would be.
    pub fn as_type(&self, ty: &Type) -> Diff {
        self.compare(Guide::Type(ty))
    }

    fn diff(&self, action: Action, kind: Kind) -> Diff {
        Diff { action, forces_replacement: self.forces_replacement(), kind }
    }

    fn compare(&self, guide: Guide) -> Diff {
        if is_sensitive(&self.before) || is_sensitive(&self.after) {
            return self.hiding(self.unmarked().compare(guide), matches!(guide, Guide::Block(_)));
        }
        if is_unknown(&self.after) {
            return self.unknown(guide);
        }
        let group = |shape, entries| self.group(Layout { shape, nested: !matches!(guide, Guide::Type(_)) }, entries);
        match guide {
            Guide::Type(Type::Dynamic) => self.untyped(),
            Guide::Type(Type::Bool | Type::Number | Type::String) => self.scalar(),
            Guide::Type(Type::List(element)) => {
                let are_objects = matches!(**element, Type::Object(_));
                group(Shape::List, self.in_order(Guide::Type(element), |_, _| are_objects))
            }
            Guide::Type(Type::Tuple(types)) => {
                let entries = types.iter().enumerate().map(|(at, ty)| (Str::default(), self.element(at).as_type(ty)));
                group(Shape::List, entries.collect())
            }
            Guide::Type(Type::Set(element)) => group(Shape::Set, self.by_value(Guide::Type(element))),
            Guide::Type(Type::Map(element)) => group(Shape::Map, self.by_key(Guide::Type(element))),
            Guide::Type(Type::Object(object)) => {
                let entries = object.attributes.iter().filter_map(|(name, ty)| {
                    let field = self.field(name).without(Value::is_null);
                    (!field.is_absent()).then(|| (name.clone(), field.as_type(ty)))
                });
                group(Shape::Object, entries.collect())
            }
            Guide::Attributes(block) => {
                let mut entries = self.attributes(block, Value::is_null);
                entries.retain(|(_, diff)| diff.action != Action::NoOp || !matches!(diff.kind, Kind::WriteOnly));
                group(Shape::Object, entries)
            }
            Guide::Nested(nested) => {
                let (shape, entries) = self.objects(nested.nesting, Guide::Attributes(&nested.block));
                group(shape, entries)
            }
            Guide::Block(block) => self.block(block),
        }
    }

    fn unmarked(&self) -> Self {
        self.with(self.before.as_ref().map(Value::unmarked_deep), self.after.as_ref().map(Value::unmarked_deep))
    }

    fn hiding(&self, inner: Diff, of_block: bool) -> Diff {
        let (before, after) = (is_sensitive(&self.before), is_sensitive(&self.after));
        let action = if inner.action == Action::NoOp && before != after { Action::Update } else { inner.action };
        Diff {
            action,
            forces_replacement: self.forces_replacement(),
            kind: Kind::Sensitive(Box::new(inner), Sensitivity { before, after, of_block }),
        }
    }

    fn unknown(&self, guide: Guide) -> Diff {
        if present(&self.before).is_none() {
            return self.diff(Action::Create, Kind::Unknown(None));
        }
        let after = match guide {
            Guide::Block(block) | Guide::Attributes(block) => {
                Some(Value::object(block.attributes.keys().map(|name| (name.clone(), Value::unknown(Type::Dynamic)))))
            }
            Guide::Type(_) | Guide::Nested(_) => None,
        };
        let before = Diff { forces_replacement: false, ..self.with(self.before.clone(), after).compare(guide) };
        self.diff(Action::Update, Kind::Unknown(Some(Box::new(before))))
    }

    fn scalar(&self) -> Diff {
        let action = match (&self.before, &self.after) {
            (None, Some(_)) => Action::Create,
            (Some(_), None) => Action::Delete,
            (Some(a), Some(b)) if a.data() != b.data() && !(a.is_null() && b.is_null()) => Action::Update,
            _ => Action::NoOp,
        };
        self.diff(action, Kind::Scalar(self.before.clone(), self.after.clone()))
    }

    fn group(&self, layout: Layout, entries: Entries) -> Diff {
        self.diff(overall(self.outer_action(), &entries), Kind::Group(layout, entries))
    }

    fn untyped(&self) -> Diff {
        let same_kind = |a: &Value, b: &Value| {
            discriminant(a.data()) == discriminant(b.data())
                || a.items().and(b.items()).is_some()
                || a.fields().and(b.fields()).is_some()
        };
        let group = |shape, entries| self.group(Layout { shape, nested: false }, entries);
        match (&self.before, &self.after) {
            (Some(before), Some(after)) if !same_kind(before, after) => {
                let sides = [self.with(self.before.clone(), None), self.with(None, self.after.clone())];
                let sides = sides.map(|side| Diff { forces_replacement: false, ..side.untyped() });
                self.diff(Action::Update, Kind::Retyped(Box::new(sides)))
            }
            (before, after) => match before.as_ref().or(after.as_ref()).map(Value::data) {
                Some(Data::Map(..) | Data::Object(_)) => group(Shape::Object, self.by_key(UNTYPED)),
                Some(Data::List(..) | Data::Set(..) | Data::Tuple(_)) => {
                    group(Shape::List, self.in_order(UNTYPED, |a, b| a.fields().and(b.fields()).is_some()))
                }
                _ => self.scalar(),
            },
        }
    }

    fn by_key(&self, guide: Guide) -> Entries {
        self.keys().into_iter().map(|key| (key.clone(), self.field(key).compare(guide))).collect()
    }

    fn by_position(&self, guide: Guide) -> Entries {
        let count = items(&self.before).len().max(items(&self.after).len());
        (0..count).map(|at| (Str::default(), self.element(at).compare(guide))).collect()
    }

    /// `align` is given what each element looks like, which leaves out types and marks.
    fn aligned(&self, guide: Guide, align: impl FnOnce(&[String], &[String]) -> Vec<align::Match>) -> Entries {
        if items(&self.before).is_empty() || items(&self.after).is_empty() {
            let (removed, added) = (0..items(&self.before).len(), 0..items(&self.after).len());
            let matches = removed.map(|at| (Some(at), None)).chain(added.map(|at| (None, Some(at))));
            return matches.map(|each| (Str::default(), self.matched(each).compare(guide))).collect();
        }
        let [old, new] = [&self.before, &self.after].map(|side| items(side).iter().map(known_json).collect::<Vec<_>>());
        align(&old, &new).into_iter().map(|each| (Str::default(), self.matched(each).compare(guide))).collect()
    }

    fn by_value(&self, guide: Guide) -> Entries {
        self.aligned(guide, align::by_value)
    }

    fn in_order(&self, guide: Guide, are_akin: impl Fn(&Value, &Value) -> bool) -> Entries {
        let (old, new) = (items(&self.before), items(&self.after));
        let are_akin = |i: usize, j: usize| are_akin(&old[i], &new[j]) || share_a_line(&old[i], &new[j]);
        self.aligned(guide, |old, new| align::in_order(old, new, are_akin))
    }

    fn objects(&self, nesting: Nesting, guide: Guide) -> (Shape, Entries) {
        match nesting {
            Nesting::Single | Nesting::Group => (Shape::Object, vec![(Str::default(), self.compare(guide))]),
            Nesting::List => (Shape::List, self.by_position(guide)),
            Nesting::Set => (Shape::Set, self.by_value(guide)),
            Nesting::Map => (Shape::Map, self.by_key(guide)),
        }
    }

    fn attribute(&self, attribute: &Attribute, is_nothing: fn(&Value) -> bool) -> Option<Diff> {
        let guide = match attribute.nested.as_deref() {
            Some(nested) if nested.nesting.is_single() => Guide::Attributes(&nested.block),
            Some(nested) => Guide::Nested(nested),
            None => Guide::Type(&attribute.ty),
        };
        let sensitive = is_sensitive(&self.before) || is_sensitive(&self.after);
        let plain = if sensitive { self.unmarked() } else { self.clone() }.without(is_nothing);
        let diff = (!plain.is_absent()).then(|| plain.compare(guide))?;
        Some(if sensitive { self.hiding(diff, false) } else { diff })
    }

    fn attributes(&self, block: &Block, is_nothing: fn(&Value) -> bool) -> Entries {
        let (write_only, stored): (Vec<_>, Vec<_>) = block.attributes.iter().partition(|(_, each)| each.write_only);
        let mut entries: Entries = stored
            .into_iter()
            .filter_map(|(name, attribute)| Some((name.clone(), self.field(name).attribute(attribute, is_nothing)?)))
            .collect();
        // Their values are never kept, so they are shown as doing what their neighbours do.
        let action = overall(self.outer_action(), &entries);
        entries.extend(write_only.into_iter().map(|(name, _)| {
            let field = self.field(name);
            let is_cause = action == Action::NoOp && field.forces_replacement();
            (name.clone(), field.diff(if is_cause { Action::Update } else { action }, Kind::WriteOnly))
        }));
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries
    }

    fn block(&self, block: &Block) -> Diff {
        let attributes = self.attributes(block, is_blank);
        let mut action = overall(self.outer_action(), &attributes);
        let mut all = Vec::new();
        for (name, nested) in &block.blocks {
            let field = self.field(name).without(Value::is_null);
            if !field.is_absent() {
                let entries = field.blocks(nested);
                action = joined(action, overall(field.outer_action(), &entries));
                all.push(Blocks { name: name.clone(), labelled: nested.nesting == Nesting::Map, entries });
            }
        }
        self.diff(action, Kind::Block(attributes, all))
    }

    fn blocks(&self, nested: &NestedBlock) -> Entries {
        let guide = Guide::Block(&nested.block);
        let mut entries = if nested.nesting.is_single() {
            self.objects(nested.nesting, guide).1
        } else if is_sensitive(&self.before) || is_sensitive(&self.after) {
            let entries = self.unmarked().blocks(nested).into_iter();
            // The labels of a sensitive map are part of its secret.
            entries.map(|(_, diff)| (Str::default(), self.hiding(diff, true))).collect()
        } else if is_unknown(&self.after) {
            let mut entries = self.with(self.before.clone(), None).objects(nested.nesting, guide).1;
            entries.push((Str::default(), self.diff(Action::Create, Kind::Unknown(None))));
            entries
        } else {
            self.objects(nested.nesting, guide).1
        };
        for (_, diff) in &mut entries {
            diff.forces_replacement |= self.forces_replacement();
        }
        entries
    }
}
