//! `provider` and `type` blocks: what is known of a provider's configurations and of its resource types.

use super::document::Origin;
use super::error_rule::Patterns;
use super::formula::Formula;
use super::reader::{Labels, Reader};
use crate::Str;
use crate::address::ProviderSource;
use crate::config::syntax::{Expr, ExprKind, TemplatePart};
use crate::diagnostic::{Diagnostic, Span, did_you_mean};
use crate::value::Value;

#[derive(Clone)]
pub struct ProviderEntry {
    /// Forks and private copies that the entry, and the pack of its name, also speak for.
    pub(super) sources: Vec<ProviderSource>,
    /// Over `self`, for types that have no such mark.
    pub(super) takes_over: Option<Formula>,
    /// Attributes that name their own object. `metadata.name` is `name` in the block `metadata`.
    pub(super) name_attributes: Vec<Str>,
    /// Arguments that describe their own object, and so are often equal to a neighbour's name by chance.
    pub(super) label_arguments: Vec<Str>,
    /// What the provider and its SDK say whatever the objects are called.
    pub(super) fixed_phrases: Patterns,
    /// Where a message has the name of an object.
    pub(super) name_places: Patterns,
    /// Where a message has a word of the cloud's own, such as the error's code.
    pub(super) code_places: Patterns,
    /// Where a message has the name of something that does not exist.
    pub(super) missing_names: Patterns,
    /// Errors that a process of the provider keeps, and gives again without asking the cloud.
    pub(super) remembered_errors: Patterns,
    pub(super) repeatable: Option<bool>,
    /// What its IDs start with, in place of its name, so that providers of one system can name the same objects.
    pub(super) id_prefix: Option<Str>,
    /// IDs that differ only in case name one object.
    pub(super) ignore_case: Option<bool>,
    /// Over `config`. An empty result says that the IDs need no location.
    pub(super) location: Option<Formula>,
    /// Over `config`. Objects of different realms are never the same, but the realm is no part of their IDs.
    pub(super) realm: Option<Formula>,
    /// Over `self`, for types without an entry.
    pub(super) fallback_id: Option<Formula>,
    pub facts: Vec<Fact>,
}

/// Something that all objects of one provider configuration share and that their IDs need, such as the account.
#[derive(Clone)]
pub struct Fact {
    pub name: Str,
    /// Read without arguments.
    pub data_source: Option<Str>,
    /// An attribute by which an object says otherwise for itself.
    pub(super) attribute: Option<Str>,
    /// Over `config`: the data source must not be read.
    pub(super) unless: Option<Formula>,
    /// Over `config` and the data source's `result`.
    pub(super) value: Option<Formula>,
    /// Over `self`, a stored object: for when the provider cannot be asked.
    pub(super) stored: Option<Formula>,
    /// Over the fact itself: what an import id ends with if the object says otherwise than its provider.
    pub(super) import_suffix: Option<Formula>,
}

#[derive(Clone)]
pub struct TypeEntry {
    pub(super) name: Str,
    /// Each `self.name` that the user wrote. A pack may name what only other versions of the provider have.
    users_attributes: Vec<(Str, Span)>,
    pub(super) repeatable: Option<bool>,
    pub(super) lagging: Option<bool>,
    pub(super) id: Option<Formula>,
    /// The path of the file on this machine that the object is.
    pub(super) file: Option<Formula>,
    /// The arguments that give an object its name.
    pub named_by: Vec<Str>,
    pub(super) import_id: Option<Formula>,
    pub(super) created_at: Option<Formula>,
    pub(super) force_destroy: Option<Formula>,
    pub(super) survives_delete: Option<Formula>,
    pub(super) may_share: Option<Formula>,
    /// The object is a whole list: it removes each entry whose ID this does not give.
    pub(super) lists: Option<Formula>,
    /// The whole lists that the object would be an entry of.
    pub(super) listed_in: Option<Formula>,
    /// The data source of a lookup that finds something which the cloud made for this object, and whose ID is not told.
    pub(super) unnamed_part: Option<Formula>,
    /// The types of which one object must be in this one's container, or in that one's, as a gateway in a network.
    pub(super) needs_beside: Option<Formula>,
    pub(super) relations: Vec<RelationRule>,
    pub lookups: Vec<Lookup>,
}

/// How one object, the dependent, is tied to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RelationKind {
    /// It is in the other, which cannot be deleted until it has gone.
    Blocks,
    /// It is in the other, whose delete takes it along.
    Cascades,
    /// It is attached to the other, which cannot be deleted until it lets go. It may be replaced to that end.
    Uses,
    /// The other must exist for as long as it refers to it. This gives order and nothing more.
    Needs,
}

#[derive(Clone)]
pub(super) struct RelationRule {
    pub kind: RelationKind,
    /// The object with the entry is the container, and `id` names its contents.
    pub contains: bool,
    /// What it needs cannot be deleted until it lets go.
    pub blocks_delete: bool,
    pub id: Formula,
}

/// A data source that lists what a container holds.
#[derive(Clone)]
pub struct Lookup {
    pub data_source: Str,
    /// What it finds is made and removed by the cloud itself, so does not count.
    pub ignore: bool,
    pub(super) arguments: Option<Formula>,
    /// Over `result`: the names of the contents.
    pub(super) found: Formula,
    /// Over `each`, one such name.
    pub(super) id: Formula,
}

impl ProviderEntry {
    pub(super) fn read(reader: &mut Reader<'_>, origin: Origin) -> Self {
        let mut sources = Vec::new();
        for (text, span) in reader.texts("source") {
            match text.parse() {
                Ok(source) => sources.push(source),
                Err(error) => reader.refuse(span, "Invalid provider source", format!("{error}.")),
            }
        }
        Self {
            sources,
            takes_over: reader.formula_over("takes_over", &["self"]),
            name_attributes: reader.names("name_attributes"),
            label_arguments: reader.names("label_arguments"),
            fixed_phrases: Patterns::read("fixed_phrases", reader, origin),
            name_places: Patterns::read("name_places", reader, origin),
            code_places: Patterns::read("code_places", reader, origin),
            remembered_errors: Patterns::read("remembered_errors", reader, origin),
            missing_names: Patterns::read("missing_names", reader, origin),
            repeatable: reader.flag("repeatable"),
            id_prefix: reader.text("id_prefix"),
            ignore_case: reader.flag("ignore_case"),
            location: reader.formula("location"),
            realm: reader.formula("realm"),
            fallback_id: reader.formula("fallback_id"),
            facts: reader.blocks("fact", Labels::One("its name"), |labels, block| {
                block.require("value");
                Some(Fact {
                    name: labels.first()?.clone(),
                    data_source: block.text("data_source"),
                    attribute: block.text("attribute"),
                    unless: block.formula("unless"),
                    value: block.formula("value"),
                    stored: block.formula("stored"),
                    import_suffix: block.formula("import_suffix"),
                })
            }),
        }
    }

    pub(super) fn inherit(&mut self, base: &Self) {
        inherit(&mut self.repeatable, &base.repeatable);
        inherit(&mut self.id_prefix, &base.id_prefix);
        inherit(&mut self.ignore_case, &base.ignore_case);
        inherit(&mut self.location, &base.location);
        inherit(&mut self.realm, &base.realm);
        inherit(&mut self.fallback_id, &base.fallback_id);
        let unsaid = |fact: &&Fact| self.facts.iter().all(|own| own.name != fact.name);
        let inherited: Vec<Fact> = base.facts.iter().filter(unsaid).cloned().collect();
        self.facts.extend(inherited);
    }

    pub(super) fn unknown_names(&self) -> Vec<Diagnostic> {
        let mut formulas =
            vec![(&self.location, &["config"][..]), (&self.realm, &["config"]), (&self.fallback_id, &["self"])];
        for fact in &self.facts {
            formulas.push((&fact.unless, &["config"]));
            formulas.push((&fact.value, &["config", "result"]));
            formulas.push((&fact.stored, &["self"]));
        }
        let unknown = |(formula, known): (&Option<Formula>, _)| Some(formula.as_ref()?.unknown_names(known));
        let in_suffix = |fact: &Fact| Some(fact.import_suffix.as_ref()?.unknown_names(&[&fact.name]));
        formulas.into_iter().filter_map(unknown).chain(self.facts.iter().filter_map(in_suffix)).flatten().collect()
    }
}

impl TypeEntry {
    pub(super) fn read(reader: &mut Reader<'_>, origin: Origin) -> Self {
        let mut relations = Vec::new();
        for (keyword, contains) in [("is_in", false), ("contains", true)] {
            relations.extend(reader.blocks(keyword, Labels::One("\"blocks\" or \"cascades\""), |labels, block| {
                let kinds = [("blocks", RelationKind::Blocks), ("cascades", RelationKind::Cascades)];
                let (kind, id) = (block.choose(labels.first()?, block.span(), &kinds), related_id(block));
                Some(RelationRule { kind: kind?, contains, blocks_delete: false, id: id? })
            }));
        }
        for (keyword, kind) in [("uses", RelationKind::Uses), ("needs", RelationKind::Needs)] {
            relations.extend(reader.blocks(keyword, Labels::None, |_, block| {
                let blocks_delete = kind == RelationKind::Needs && block.flag("blocks_delete").unwrap_or(false);
                Some(RelationRule { kind, contains: false, blocks_delete, id: related_id(block)? })
            }));
        }
        let mut entry = Self {
            name: Str::default(),
            users_attributes: Vec::new(),
            repeatable: reader.flag("repeatable"),
            lagging: reader.flag("lagging"),
            id: reader.formula("id"),
            file: reader.formula("file"),
            named_by: reader.names("named_by"),
            import_id: reader.formula("import_id"),
            created_at: reader.formula("created_at"),
            force_destroy: reader.formula("force_destroy"),
            survives_delete: reader.formula("survives_delete"),
            may_share: reader.formula("may_share"),
            lists: reader.formula("lists"),
            listed_in: reader.formula("listed_in"),
            unnamed_part: reader.formula("unnamed_part"),
            needs_beside: reader.formula("needs_beside"),
            relations,
            lookups: reader.blocks("lookup", Labels::One("a data source"), |labels, block| {
                block.require("found");
                block.require("id");
                let (ignore, arguments) = (block.flag("ignore").unwrap_or(false), block.formula("arguments"));
                let (found, id) = (block.formula("found"), block.formula("id"));
                Some(Lookup { data_source: labels.first()?.clone(), ignore, arguments, found: found?, id: id? })
            }),
        };
        if origin == Origin::User {
            entry.users_attributes = entry.attributes().map(|(name, span)| (name.clone(), span.clone())).collect();
        }
        entry
    }

    /// Each argument, and each kind of block, that this entry leaves out is taken from `base`.
    pub(super) fn inherit(&mut self, base: &Self) {
        inherit(&mut self.repeatable, &base.repeatable);
        inherit(&mut self.lagging, &base.lagging);
        inherit(&mut self.id, &base.id);
        inherit(&mut self.file, &base.file);
        inherit(&mut self.import_id, &base.import_id);
        inherit(&mut self.created_at, &base.created_at);
        inherit(&mut self.force_destroy, &base.force_destroy);
        inherit(&mut self.survives_delete, &base.survives_delete);
        inherit(&mut self.may_share, &base.may_share);
        inherit(&mut self.lists, &base.lists);
        inherit(&mut self.listed_in, &base.listed_in);
        inherit(&mut self.unnamed_part, &base.unnamed_part);
        inherit(&mut self.needs_beside, &base.needs_beside);
        if self.named_by.is_empty() {
            self.named_by.clone_from(&base.named_by);
        }
        if self.lookups.is_empty() {
            self.lookups.clone_from(&base.lookups);
        }
        let sort = |relation: &RelationRule| (relation.kind, relation.contains);
        let own: Vec<_> = self.relations.iter().map(sort).collect();
        self.relations.extend(base.relations.iter().filter(|relation| !own.contains(&sort(relation))).cloned());
    }

    /// Whether the entry speaks of IDs at all. If not, the fallback does.
    pub fn has_id(&self) -> bool {
        self.id.is_some() || self.file.is_some()
    }

    /// Whether its objects remove whatever they do not list.
    pub fn is_whole_list(&self) -> bool {
        self.lists.is_some()
    }

    /// Whether a create may be known by its arguments alone.
    pub fn can_be_predicted(&self) -> bool {
        !self.named_by.is_empty() || self.import_id.is_some()
    }

    /// The attributes that a user's entry names but the type lacks.
    pub fn misspelt_attributes(&self, type_name: &str, object: &Value) -> Vec<Diagnostic> {
        let Some(fields) = object.fields() else { return Vec::new() };
        let missing = self.users_attributes.iter().filter(|(name, _)| fields.get(name).is_none());
        let explain = |(name, span): &(Str, _)| {
            let detail = format!("{type_name} has no attribute named {name:?}.{}", did_you_mean(name, fields.keys()));
            Diagnostic::error("Unsupported attribute", detail).at(span)
        };
        missing.map(explain).collect()
    }

    /// Each formula, with the names that it may use besides `self`, `type` and the facts.
    fn formulas(&self) -> impl Iterator<Item = (&Formula, &'static [&'static str])> {
        let naming = [&self.id, &self.file].into_iter().flatten().map(|formula| (formula, &[][..]));
        let plain = [
            &self.import_id,
            &self.created_at,
            &self.force_destroy,
            &self.survives_delete,
            &self.may_share,
            &self.lists,
            &self.listed_in,
            &self.unnamed_part,
            &self.needs_beside,
        ];
        let plain = plain.into_iter().flatten().chain(self.relations.iter().map(|relation| &relation.id));
        let plain = plain.chain(self.lookups.iter().filter_map(|lookup| lookup.arguments.as_ref()));
        let found =
            self.lookups.iter().flat_map(|it| [(&it.found, &["id", "result"][..]), (&it.id, &["id", "each"][..])]);
        naming.chain(plain.map(|formula| (formula, &["id"][..]))).chain(found)
    }

    pub(super) fn uses(&self, name: &str) -> bool {
        self.formulas().any(|(formula, _)| formula.uses(name))
    }

    /// Every `self.name` in the entry.
    pub(super) fn attributes(&self) -> impl Iterator<Item = (&Str, &Span)> {
        self.formulas().flat_map(|(formula, _)| formula.attributes())
    }

    pub(super) fn unknown_names(&self, provider: Option<&ProviderEntry>) -> Vec<Diagnostic> {
        let facts = provider.into_iter().flat_map(|provider| &provider.facts).map(|fact| &*fact.name);
        let known: Vec<&str> = ["self", "type"].into_iter().chain(facts).collect();
        let unknown = |(formula, more): (&Formula, &[&str])| formula.unknown_names(&[&known[..], more].concat());
        self.formulas().flat_map(unknown).collect()
    }

    /// Refuses each relation whose ID is written with another provider's prefix.
    pub(super) fn foreign_relations<'a>(&self, own: &str, providers: impl Iterator<Item = &'a str>) -> Vec<Diagnostic> {
        let others: Vec<&str> = providers.filter(|provider| *provider != own).collect();
        let ids = self.relations.iter().flat_map(|relation| relation.id.alternatives());
        let foreign = ids.filter(|id| written_prefix(id).is_some_and(|prefix| others.contains(&prefix)));
        foreign.map(|id| Diagnostic::error(ACROSS_PROVIDERS, ONE_PROVIDER).at(&id.span)).collect()
    }
}

const ACROSS_PROVIDERS: &str = "Relation between different providers";
const ONE_PROVIDER: &str =
    "A relation can name only an object of the same provider. Use a reference or depends_on to order the two.";

fn related_id(block: &mut Reader<'_>) -> Option<Formula> {
    if let Some(provider) = block.argument("provider") {
        block.refuse(&provider.name_span, ACROSS_PROVIDERS, ONE_PROVIDER);
    }
    block.require("id");
    block.formula("id")
}

fn written_prefix(id: &Expr) -> Option<&str> {
    let start = match &id.kind {
        ExprKind::Literal(value) => value.as_str()?,
        ExprKind::Template(parts) => match parts.first()? {
            TemplatePart::Text(text) => text,
            _ => return None,
        },
        _ => return None,
    };
    start.split_once(':').map(|(prefix, _)| prefix)
}

fn inherit<T: Clone>(own: &mut Option<T>, base: &Option<T>) {
    if own.is_none() {
        own.clone_from(base);
    }
}
