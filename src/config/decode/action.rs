//! Decodes the `config` of an `action` block, and the `action_trigger` blocks that name actions.

use super::Decoder;
use super::content::Content;
use super::statics::Traversal;
use crate::address::{Mode, ResourceName, TriggerEvent};
use crate::config::parse::with_templates;
use crate::config::syntax::{Access, Block, Body, Expr};
use crate::config::{ActionTrigger, TriggeredAction};
use crate::diagnostic::Span;

impl Decoder<'_> {
    /// `content` is the action's block without its meta-arguments.
    pub(super) fn action_config(&mut self, mut content: Content) -> Body {
        let body = content.block("config", self.report).map_or_else(|| Body::empty(content.span()), |block| block.body);
        content.finish(self.report);
        with_templates(body, &mut self.report.found)
    }

    pub(super) fn action_trigger(&mut self, block: Block) -> ActionTrigger {
        let mut content = Content::new(block);
        let mut events = Vec::new();
        for item in self.required_items(&mut content, "events") {
            let Some(event) = self.trigger_event(&item) else { continue };
            if events.contains(&event) {
                self.report.error(&item.span, "Duplicate event", format!("{} is listed already.", event.keyword()));
            }
            events.push(event);
        }
        let actions = self.required_items(&mut content, "actions");
        let actions = actions.iter().filter_map(|item| self.triggered_action(item)).collect();
        let condition = self.optional_expr(&mut content, "condition");
        if let Some(later) = content.take("on_failure", self.report) {
            self.refuse_later_release(&later.name_span, "on_failure in an action_trigger");
        }
        content.finish(self.report);
        ActionTrigger { events, condition, actions }
    }

    fn required_items(&mut self, content: &mut Content, name: &'static str) -> Vec<Expr> {
        let Some(list) = content.require(name, self.report) else { return Vec::new() };
        let errors_before = self.report.found.len();
        let items = self.list(&list.value, name).to_vec();
        if items.is_empty() && self.report.found.len() == errors_before {
            self.report.error(&list.value.span, format!("No {name} specified"), "The list must not be empty.");
        }
        items
    }

    fn trigger_event(&mut self, item: &Expr) -> Option<TriggerEvent> {
        let keyword = item.as_keyword().unwrap_or_default();
        let event = TriggerEvent::ALL.into_iter().find(|event| event.keyword() == &*keyword);
        if matches!(&*keyword, "before_destroy" | "after_destroy") {
            self.refuse_later_release(&item.span, &format!("The event {keyword}"));
        } else if event.is_none() {
            let known = TriggerEvent::ALL.map(TriggerEvent::keyword);
            let detail = format!("Write one of these, without quotes: {}.", known.join(", "));
            self.report.misspelt(&item.span, "Invalid event", detail, &keyword, known);
        }
        event
    }

    fn triggered_action(&mut self, item: &Expr) -> Option<TriggeredAction> {
        const WHAT: &str = "action reference";
        let item = self.native(item)?;
        let Traversal { root, steps, span } = self.traversal(item, WHAT)?;
        let (type_name, name, key) = match (&*root, steps.as_slice()) {
            ("action", [Access::Attribute(kind, _), Access::Attribute(name, _)]) => (kind, name, None),
            ("action", [Access::Attribute(kind, _), Access::Attribute(name, _), Access::Index(key)]) => {
                (kind, name, Some(key.clone()))
            }
            _ => {
                return self.invalid(
                    &span,
                    WHAT,
                    "Name an action of this module: action.TYPE.NAME, or that with a key.",
                );
            }
        };
        let name = ResourceName { mode: Mode::Action, type_name: type_name.clone(), name: name.clone() };
        Some(TriggeredAction { name, key, span })
    }

    fn refuse_later_release(&mut self, span: &Span, what: &str) {
        let detail = format!("{what} came with Terraform 1.16. settle has the actions of Terraform 1.15.");
        self.report.error(span, "Unsupported feature", detail);
    }
}
