//! Decodes `moved`, `removed` and `import` blocks.

use super::Decoder;
use super::content::Content;
use super::statics::Traversal;
use crate::Str;
use crate::address::{Mode, ModuleAddr, ModulePath, ResourceName, Target};
use crate::config::syntax::{Access, Block, Body, Expr};
use crate::config::{Dialect, Import, Moved, Removed};
use crate::diagnostic::Span;

/// The address of a module or resource, with its keys not yet evaluated.
struct Address {
    calls: Vec<(Str, Option<Expr>)>,
    resource: Option<(ResourceName, Option<Expr>)>,
    span: Span,
}

impl Address {
    fn parse(Traversal { root, steps, span }: Traversal) -> Option<Self> {
        let mut parts = vec![(root, None)];
        for step in steps {
            match step {
                Access::Attribute(name, _) => parts.push((name, None)),
                Access::Index(key) if parts.last()?.1.is_none() => parts.last_mut()?.1 = Some(key),
                _ => return None,
            }
        }
        let (mut calls, mut rest) = (Vec::new(), parts.as_slice());
        while let [(word, None), call, after @ ..] = rest
            && &**word == "module"
        {
            calls.push(call.clone());
            rest = after;
        }
        let (mode, rest) = match rest {
            [] => return Some(Self { calls, resource: None, span }),
            [(word, None), rest @ ..] if &**word == "data" => (Mode::Data, rest),
            [(word, None), rest @ ..] if &**word == "ephemeral" => (Mode::Ephemeral, rest),
            _ => (Mode::Managed, rest),
        };
        let [(type_name, None), (name, key)] = rest else { return None };
        let name = ResourceName { mode, type_name: type_name.clone(), name: name.clone() };
        Some(Self { calls, resource: Some((name, key.clone())), span })
    }

    fn keys(&self) -> impl Iterator<Item = &Option<Expr>> {
        self.calls.iter().map(|(_, key)| key).chain(self.resource.iter().map(|(_, key)| key))
    }

    fn mode(&self) -> Option<Mode> {
        self.resource.as_ref().map(|(name, _)| name.mode)
    }

    /// `None` unless every key is literal.
    fn target(&self) -> Option<Target> {
        let literal = |key: &Option<Expr>| key.as_ref().map_or(Some(Default::default()), Expr::as_instance_key);
        let calls = self.calls.iter().map(|(call, key)| Some((call.clone(), literal(key)?)));
        let module = ModuleAddr(calls.collect::<Option<_>>()?);
        Some(match &self.resource {
            Some((name, key)) => Target::Resource(module.resource(name).instance(literal(key)?)),
            None => Target::Module(module),
        })
    }
}

impl Decoder<'_> {
    fn address(&mut self, content: &mut Content, name: &'static str) -> Option<Address> {
        let written = content.require(name, self.report)?.value;
        let expr = self.native(&written)?;
        let detail = "Write TYPE.NAME or module.NAME, with a key or enclosing modules where needed.";
        Address::parse(self.traversal(expr, "address")?).or_else(|| self.invalid(&written.span, "address", detail))
    }

    fn move_end(&mut self, content: &mut Content, name: &'static str) -> Option<Target> {
        let address = self.address(content, name)?;
        if address.mode() == Some(Mode::Ephemeral) {
            return self.invalid(&address.span, "address", "An ephemeral resource is never stored, so it cannot move.");
        }
        let detail = "A key here must be a literal string or whole number.";
        address.target().or_else(|| self.invalid(&address.span, "address", detail))
    }

    pub(super) fn moved(&mut self, block: Block) {
        let mut content = Content::new(block);
        let span = content.span();
        if let (Some(from), Some(to)) = (self.move_end(&mut content, "from"), self.move_end(&mut content, "to")) {
            if std::mem::discriminant(&from) == std::mem::discriminant(&to) {
                self.declared.module.moved.push(Moved { from, to, span });
            } else {
                self.report.error(
                    &span,
                    "Invalid moved block",
                    "from and to must both be resources or both be modules.",
                );
            }
        }
        content.finish(self.report);
    }

    pub(super) fn removed(&mut self, block: Block) {
        let mut content = Content::new(block);
        let span = content.span();
        let address = self.address(&mut content, "from");
        let mut lifecycle = self.lifecycle(&mut content);
        let destroy = self.flag(&mut lifecycle, "destroy");
        let shared = self.connection(&mut content);
        let provisioners = content.blocks("provisioner").into_iter().map(|it| self.provisioner(it, shared.as_ref()).0);
        let provisioners: Vec<_> = provisioners.collect();
        lifecycle.finish(self.report);
        content.finish(self.report);
        let Some(address) = address else { return };
        let fault = match address.target().filter(|_| address.keys().all(Option::is_none)) {
            None => "A whole resource or module is removed, so from takes no keys.",
            _ if address.mode().is_some_and(|mode| mode != Mode::Managed) => {
                "Only managed resources need a removed block."
            }
            _ if provisioners.iter().any(|each| !each.on_destroy) => "Its provisioners need when = destroy.",
            Some(Target::Module(_)) if !provisioners.is_empty() => "Only a removed resource can have provisioners.",
            Some(from) => {
                let destroys_by_default = self.dialect == Dialect::Terraform;
                if destroy.is_none() && !destroys_by_default {
                    let detail = "The objects will be forgotten, as in OpenTofu, where Terraform would destroy them. \
                                  Say which you mean with lifecycle { destroy = false } or true, or put \
                                  dialect = \"terraform\" in settle.hcl.";
                    self.report.warn(&span, "Removed block without lifecycle", detail);
                } else if destroy == Some(false) && !provisioners.is_empty() {
                    self.report.warn(&span, "Provisioners will not run", "With destroy = false, nothing is destroyed.");
                }
                let destroy = destroy.unwrap_or(destroys_by_default);
                return self.declared.module.removed.entry(from).or_default().push(Removed {
                    destroy,
                    provisioners,
                    span,
                });
            }
        };
        self.report.error(&span, "Invalid removed block", fault);
    }

    /// Declares an empty resource for each import that lacks one, if a block could be generated for it.
    pub(super) fn unwritten_targets(&mut self) {
        let module = &self.declared.module;
        let mut unwritten = Vec::new();
        for (block, imports) in &module.imports {
            let is_single = |import: &Import| import.for_each.is_none() && import.keys.iter().all(Option::is_none);
            if block.module.is_root() && !module.resources.contains_key(&block.name) && imports.iter().all(is_single) {
                unwritten.push((block.clone(), imports[0].span.clone()));
            }
        }
        for (block, span) in unwritten {
            let name = block.name.clone();
            let labels = vec![name.type_name.clone(), name.name.clone()];
            self.resource(Block { kind: "resource".into(), labels, body: Body::empty(span) }, Mode::Managed, None);
            let declared = &mut self.declared;
            if let Some(provider) = declared.import_providers.get(&(block, 0)) {
                declared.module.resources.entry(name.clone()).and_modify(|it| it.provider_name = provider.name.clone());
                declared.resource_providers.insert(name.clone(), provider.clone());
            }
            declared.module.unwritten.insert(name);
        }
    }

    pub(super) fn import(&mut self, block: Block) {
        let mut content = Content::new(block);
        let span = content.span();
        let to = self.address(&mut content, "to");
        let (id, identity) = (self.optional_expr(&mut content, "id"), self.optional_expr(&mut content, "identity"));
        let by_identity = identity.is_some();
        if id.is_some() == by_identity {
            let detail = "Name the object with either the argument \"id\" or the argument \"identity\".";
            self.report.error(&span, "Invalid import block", detail);
        }
        let for_each = self.optional_expr(&mut content, "for_each");
        let provider = content.take("provider", self.report).and_then(|written| self.provider_use(&written.value));
        content.finish(self.report);
        if !self.is_root {
            return self.report.too_new(&span, "An import block outside the root module", "Terraform 1.16");
        }
        let (Some(to), Some(id)) = (to, identity.or(id)) else { return };
        let Some((name, _)) = to.resource.as_ref().filter(|_| to.mode() == Some(Mode::Managed)) else {
            return self.report.error(&to.span, "Invalid import address", "Only a managed resource can be imported.");
        };
        let block = ModulePath(to.calls.iter().map(|(call, _)| call.clone()).collect()).block(name);
        let imports = self.declared.module.imports.entry(block.clone()).or_default();
        self.declared.import_providers.extend(provider.map(|provider| ((block, imports.len()), provider)));
        imports.push(Import { keys: to.keys().cloned().collect(), id, by_identity, for_each, span });
    }
}
