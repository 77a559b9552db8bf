//! What each part of a configuration refers to.

use super::references::Node;
use crate::Str;
use crate::address::{BlockAddr, InstanceKey, ModulePath};
use crate::config::syntax::Expr;
use crate::config::{Condition, Config, Module, ProviderKey, Reference, Repetition, Resource, Subject};
use crate::diagnostic::Span;
use crate::value::Path;

/// One edge of the configuration, from the node that needs it.
pub struct Input {
    pub node: Node,
    /// The part that is read, where the edge comes from an expression.
    pub read: Option<Path>,
    pub span: Option<Span>,
}

/// Finds inputs for the nodes of one configuration.
pub struct Inputs<'c> {
    config: &'c Config,
    found: Vec<Input>,
}

impl<'c> Inputs<'c> {
    pub fn new(config: &'c Config) -> Self {
        Self { config, found: Vec::new() }
    }

    pub fn of(&mut self, node: &Node) -> Vec<Input> {
        if let Some(module) = self.config.modules.get(node.module()) {
            self.collect(node, module);
        }
        std::mem::take(&mut self.found)
    }

    fn collect(&mut self, node: &Node, module: &'c Module) {
        let path = &module.path;
        let caller = path.parent().map(|(parent, name)| {
            let parent = &self.config.modules[&parent];
            (parent, &parent.calls[name])
        });
        if !matches!(node, Node::Call(_) | Node::Provider(_)) {
            self.implied(Node::Call(path.clone()));
        }
        match node {
            Node::Call(_) => {
                if let Some((parent, call)) = caller {
                    self.implied(Node::Call(parent.path.clone()));
                    self.exprs(parent, call.repetition.expr());
                    self.depends_on(parent, &call.depends_on);
                }
            }
            Node::Module(_) => self.contents(module),
            Node::Argument(_, name) => {
                if let Some((parent, call)) = caller {
                    self.exprs(parent, call.arguments.get(name).map(|argument| &*argument.value));
                }
            }
            Node::Variable(_, name) => {
                self.implied(Node::Argument(path.clone(), name.clone()));
                self.conditions(module, &module.variables[name].validations);
                // Validations see variables as given, so two of them may check each other.
                for input in &mut self.found {
                    if let Node::Variable(path, name) = &input.node {
                        input.node = Node::Argument(path.clone(), name.clone());
                    }
                }
            }
            Node::Local(_, name) => self.exprs(module, [&*module.locals[name].value]),
            Node::Output(_, name) => {
                let output = &module.outputs[name];
                self.exprs(module, [&*output.value]);
                self.depends_on(module, &output.depends_on);
                self.conditions(module, &output.preconditions);
            }
            Node::Check(_, name) => self.conditions(module, &module.checks[name].asserts),
            Node::Provider(address) => {
                let block = &module.providers[address];
                self.references(module, block.body.references());
                self.exprs(module, block.for_each.as_deref());
                self.found.retain(|input| input.node != *node);
            }
            Node::Resource(block) => {
                if let Some(resource) = module.resources.get(&block.name) {
                    self.resource(module, block, resource);
                }
            }
        }
    }

    fn contents(&mut self, module: &Module) {
        let path = &module.path;
        let resources = module.resources.values().filter(|resource| resource.check.is_none());
        let nodes = (resources.map(|resource| Node::Resource(path.block(&resource.name))))
            .chain(module.outputs.keys().map(|name| Node::Output(path.clone(), name.clone())))
            .chain(module.variables.keys().map(|name| Node::Variable(path.clone(), name.clone())))
            .chain(module.locals.keys().map(|name| Node::Local(path.clone(), name.clone())))
            .chain(module.calls.keys().map(|name| Node::Module(path.child(name))));
        nodes.for_each(|node| self.implied(node));
    }

    fn resource(&mut self, module: &Module, block: &BlockAddr, resource: &Resource) {
        // Conditions and provisioners may name their own resource, as another way to say `self`.
        self.conditions(module, &resource.postconditions);
        for provisioner in resource.provisioners.iter().filter(|provisioner| !provisioner.on_destroy) {
            self.references(module, provisioner.body.references());
        }
        resource.connections.iter().for_each(|connection| self.references(module, connection.references()));
        // What follows the change holds nothing up, and may refer to whatever depends on the resource.
        for trigger in resource.action_triggers.iter().filter(|it| it.events.iter().any(|event| event.is_before())) {
            for action in &trigger.actions {
                let node = Node::Resource(module.path.block(&action.name));
                self.found.push(Input { node, read: None, span: Some(action.span.clone()) });
            }
        }
        self.found.retain(|input| !matches!(&input.node, Node::Resource(other) if other == block));

        self.references(module, resource.body.references());
        self.exprs(module, resource.repetition.expr());
        self.exprs(module, resource.prevent_destroy.as_deref());
        self.exprs(module, &resource.replace_triggered_by);
        self.conditions(module, &resource.preconditions);
        self.depends_on(module, &resource.depends_on);
        self.implied(Node::Provider(resource.provider.config.clone()));
        match &resource.provider.key {
            Some(ProviderKey::Resource(key)) => self.exprs(module, [&**key]),
            Some(ProviderKey::Call(path, key)) => {
                if let Some((parent, _)) = path.parent() {
                    self.exprs(&self.config.modules[&parent], [&**key]);
                }
            }
            None => {}
        }
        for import in self.config.root().imports.get(block).into_iter().flatten() {
            let exprs = import.keys.iter().flatten().chain([&*import.id]).chain(import.for_each.as_deref());
            self.exprs(self.config.root(), exprs);
        }
    }

    fn implied(&mut self, node: Node) {
        self.found.push(Input { node, read: None, span: None });
    }

    fn conditions(&mut self, module: &Module, conditions: &[Condition]) {
        self.exprs(module, conditions.iter().flat_map(|each| [&*each.condition, &*each.error_message]));
    }

    fn exprs<'e>(&mut self, module: &Module, exprs: impl IntoIterator<Item = &'e Expr>) {
        for expr in exprs {
            self.references(module, expr.references());
        }
    }

    fn references(&mut self, module: &Module, references: Vec<Reference>) {
        for Reference { subject, rest, span, .. } in references {
            if let Some(node) = referent(self.config, module, &subject) {
                self.found.push(Input { node, read: Some(rest), span: Some(span) });
            }
        }
    }

    fn depends_on(&mut self, module: &Module, references: &[Reference]) {
        for reference in references {
            if let Some(node) = referent(self.config, module, &reference.subject) {
                self.found.push(Input { node, read: None, span: Some(reference.span.clone()) });
            }
        }
    }
}

/// The node that a subject stands for in `module`.
pub fn referent(config: &Config, module: &Module, subject: &Subject) -> Option<Node> {
    let path = &module.path;
    Some(match subject {
        Subject::Variable(name) => Node::Variable(path.clone(), name.clone()),
        Subject::Local(name) => Node::Local(path.clone(), name.clone()),
        Subject::Resource(name) => Node::Resource(path.block(name)),
        Subject::Module { call, key, output } => {
            let child = path.child(call);
            match named_output(config, &child, &module.calls.get(call)?.repetition, key, output.as_ref()) {
                Some(output) => Node::Output(child, output.clone()),
                None => Node::Module(child),
            }
        }
        _ => return None,
    })
}

/// In `module.m.x`, `x` is an instance key and not an output if the call repeats.
pub fn named_output<'n>(
    config: &Config,
    child: &ModulePath,
    repetition: &Repetition,
    key: &InstanceKey,
    output: Option<&'n Str>,
) -> Option<&'n Str> {
    let repeats = matches!(repetition, Repetition::Count(_) | Repetition::ForEach(_));
    output.filter(|name| repeats == (*key != InstanceKey::None) && config.modules[child].outputs.contains_key(*name))
}
