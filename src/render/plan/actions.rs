//! The actions that a plan invokes, laid out as Terraform does.

use crate::address::InstanceAddr;
use crate::plan::{Action, Change, Invocation, Plan};
use crate::render::diff::{Pair, Printer};
use crate::render::objects::{AllSchemas, schema_of};
use crate::render::text::STRONG;
use crate::value::{Type, Value, go};

pub struct ActionPrinter<'a> {
    pub plan: &'a Plan,
    pub schemas: &'a AllSchemas,
    pub printer: Printer,
}

impl ActionPrinter<'_> {
    /// What goes below a change.
    pub fn around(&self, change: &Change) -> String {
        let mut out = String::new();
        if change.deposed.is_some() || !self.is_written(&change.address) {
            return out;
        }
        for (side, is_before) in [("before", true), ("after", false)] {
            let all = self.plan.invocations_of(&change.address).iter();
            let blocks: String =
                all.filter(|it| it.address.precedes_a_change() == is_before).map(|it| self.block(it)).collect();
            if !blocks.is_empty() {
                out += &format!(
                    "\n{STRONG}    # Actions to be invoked {side} this change in order:{STRONG:#}\n{blocks}\n"
                );
            }
        }
        out
    }

    /// Those of `-invoke`, and those that are still due after an earlier change.
    pub fn on_their_own(&self) -> String {
        let mut out = String::new();
        for invocation in &self.plan.invocations {
            let address = &invocation.address;
            let note = match &address.trigger {
                None => String::new(),
                Some(trigger) if self.is_written(&trigger.resource) => continue,
                Some(trigger) => {
                    format!("  # (because it is still due: {} of {})\n", trigger.event.keyword(), trigger.resource)
                }
            };
            out += &format!(
                "\n{STRONG}  # {}{STRONG:#} will be invoked\n{note}{}",
                address.action,
                self.block(invocation)
            );
        }
        if out.is_empty() { out } else { format!("\nsettle will invoke the following action(s):\n{out}") }
    }

    fn is_written(&self, resource: &InstanceAddr) -> bool {
        self.plan.position_of(resource).is_some_and(|at| self.plan.changes[at].action != Action::NoOp)
    }

    fn block(&self, Invocation { address, provider, config }: &Invocation) -> String {
        let name = &address.action.resource.name;
        let pair = Pair::new(&Value::null(config.ty()), config);
        let diff = match schema_of(self.schemas, &provider.config.source, name) {
            Ok(schema) => pair.as_block(&schema.block),
            Err(_) => pair.as_type(&Type::Dynamic),
        };
        let mut arguments = String::new();
        self.printer.without_symbols().print(&mut arguments, &diff);
        let (type_name, name) = (go::quote(&name.type_name), go::quote(&name.name));
        format!("    action {type_name} {name} {{\n        config {}\n    }}\n", arguments.replace('\n', "\n        "))
    }
}
