//! A plan as text. Headings, symbols and the summary line are as OpenTofu prints them, since bots read them too.
//!
//! The text has ANSI styles, which the output stream strips when asked.

mod actions;
mod heading;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use heading::postponed;

use self::actions::ActionPrinter;
use super::diff::{Diff, Pair, Printer, attribute_name, symbol, widest};
use super::objects::{AllSchemas, in_display_order, instance_and_path, schema_of};
use super::outputs;
use super::text::{BAD, CAUTION, FAINT, GOOD, STRONG};
use super::totals::Totals;
use crate::address::Mode;
use crate::plan::{Action, Change, OutputChange, Plan, PlanMode};
use crate::value::{Marks, Type, go};

/// In the order of the legend.
const MEANINGS: [(Action, &str); 8] = [
    (Action::Create, "create"),
    (Action::Update, "update in-place (current -> planned)"),
    (Action::Delete, "destroy"),
    (Action::DeleteThenCreate, "destroy and then create replacement"),
    (Action::CreateThenDelete, "create replacement and then destroy"),
    (Action::Read, "read (data resources)"),
    (Action::ForgetThenCreate, "forget and then create replacement"),
    (Action::Forget, "forget"),
];

const RULE_WIDTH: usize = 77;

/// From drift to output changes and deferrals, or the "No changes." text.
pub fn plan_text(plan: &Plan, schemas: &AllSchemas, show_sensitive: bool) -> String {
    let mut page = Page { plan, schemas, printer: Printer::new(show_sensitive), out: String::new() };
    let acts =
        |change: &&Change| change.action != Action::NoOp || change.moved_from.is_some() || change.importing.is_some();
    let changes: Vec<_> = in_display_order(&plan.changes).into_iter().filter(acts).collect();
    let outputs = page.outputs();
    let is_empty = changes.is_empty() && outputs.is_empty() && plan.deferred.is_empty() && plan.invocations.is_empty();
    let refresh_only = plan.request.mode == PlanMode::RefreshOnly;
    let drifted = (refresh_only || !is_empty) && page.drift();
    if drifted && (plan.errored || !is_empty) {
        page.say(&format!("\n{FAINT}{}{FAINT:#}", "─".repeat(RULE_WIDTH)));
    }
    if is_empty && (plan.errored || !drifted) {
        page.nothing_to_do();
    }
    if !changes.is_empty() || !plan.invocations.is_empty() {
        page.changes(&changes);
    }
    if !outputs.is_empty() {
        page.say("\nChanges to Outputs:");
        page.out.push_str(&outputs);
        let only_outputs = changes.iter().all(|change| change.action == Action::NoOp)
            && plan.deferred.is_empty()
            && plan.invocations.is_empty();
        if only_outputs && !plan.errored {
            page.say("\nApplying this plan saves these outputs to the state. No real object changes.");
        }
    }
    page.deferred();
    if plan.request.minimal_refresh && !plan.errored {
        page.say(&format!(
            "\n{CAUTION}Note:{CAUTION:#} with -minimal-refresh, settle read only the objects that would change. \
             It did not look for other drift."
        ));
    }
    page.out
}

/// Whether the output is sensitive, before or after. If so, neither value is shown.
pub(super) fn is_sensitive(output: &OutputChange) -> bool {
    outputs::is_sensitive(&output.before) || outputs::is_sensitive(&output.after)
}

struct Page<'a> {
    plan: &'a Plan,
    schemas: &'a AllSchemas,
    printer: Printer,
    out: String,
}

impl Page<'_> {
    fn say(&mut self, line: &str) {
        self.out.extend([line, "\n"]);
    }

    fn nothing_to_do(&mut self) {
        if self.plan.errored {
            return self.say(&format!("\n{BAD}Planning failed.{BAD:#} The errors below say why.\n"));
        }
        let (verdict, detail) = match self.plan.request.mode {
            PlanMode::Normal if self.plan.request.minimal_refresh => {
                ("The state matches the configuration.", "settle compared the two, and they agree.")
            }
            PlanMode::Normal => (
                "Your infrastructure matches the configuration.",
                "settle compared the real objects with the configuration, and they agree.",
            ),
            PlanMode::Destroy => {
                ("No objects need to be destroyed.", "None were created, or all of them have been deleted already.")
            }
            PlanMode::RefreshOnly => (
                "Your infrastructure still matches the configuration.",
                "settle compared the real objects with the state, and they agree.",
            ),
        };
        self.say(&format!("\n{GOOD}No changes.{GOOD:#}{STRONG} {verdict}{STRONG:#}\n\n{detail}"));
    }

    fn diff(&self, change: &Change, pair: &Pair) -> Diff {
        match schema_of(self.schemas, &change.provider.config.source, &change.address.resource.name) {
            Ok(schema) => pair.as_block(&schema.block),
            // The values carry their own marks, so they can be shown safely without it.
            Err(_) => pair.as_type(&Type::Dynamic),
        }
    }

    fn object(&mut self, change: &Change, heading: &str, diff: &Diff) {
        let name = &change.address.resource.name;
        let keyword = if name.mode == Mode::Managed { "resource" } else { "data" };
        let (type_name, name) = (go::quote(&name.type_name), go::quote(&name.name));
        self.out.extend(["\n", heading, symbol(change.action), " ", keyword, " ", &type_name, " ", &name, " "]);
        let printer = if change.action == Action::Forget { self.printer.without_symbols() } else { self.printer };
        printer.showing_unchanged(change.importing.is_some()).print(&mut self.out, diff);
        self.out.push('\n');
    }

    /// Tells whether there was any to show.
    fn drift(&mut self) -> bool {
        let plan = self.plan;
        let refresh_only = plan.request.mode == PlanMode::RefreshOnly;
        let mut relevant: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (instance, path) in plan.relevant.iter().map(instance_and_path) {
            relevant.entry(instance).or_default().push(path);
        }
        let mut any = false;
        for change in in_display_order(&plan.drift) {
            let pair = Pair::new(&change.before, &change.after);
            let diff = match relevant.get(&change.address) {
                _ if refresh_only => self.diff(change, &pair),
                Some(paths) => self.diff(change, &pair.only_at(paths.clone())),
                None => continue,
            };
            if !refresh_only && diff.action == Action::NoOp {
                continue;
            }
            if !std::mem::replace(&mut any, true) {
                self.say(&format!(
                    "\n{CAUTION}Note:{CAUTION:#}{STRONG} Objects have changed outside of settle{STRONG:#}"
                ));
                self.say("\nThese differ from what the state recorded, which may bear on this plan:");
            }
            self.object(change, &heading::of(change, true), &diff);
        }
        if any && plan.request.invoke.is_some() {
            self.say("\n\nApplying this plan also records these values in the state.");
        } else if any && refresh_only {
            self.say("\n\nThis is a refresh-only plan. Applying it records these values in the state,");
            self.say("and leaves the real objects as they are.");
        } else if any {
            self.say("\n\nThe plan below may undo these changes. To keep one, make it in the");
            self.say("configuration too, or list the attribute in ignore_changes.");
        }
        any
    }

    fn changes(&mut self, changes: &[&Change]) {
        if changes.iter().any(|change| change.action != Action::NoOp) {
            self.say("\nResource actions are indicated with the following symbols:");
        }
        for (action, meaning) in MEANINGS {
            if changes.iter().any(|change| change.action == action) {
                self.say(&format!("{} {meaning}", symbol(action)));
            }
        }
        self.say(if self.plan.errored {
            "\nsettle planned the following actions, but then encountered a problem:"
        } else {
            "\nsettle will perform the following actions:"
        });
        let actions = ActionPrinter { plan: self.plan, schemas: self.schemas, printer: self.printer };
        for change in changes {
            let diff = self.diff(change, &Pair::new(&change.before, &change.after).forced_by(&change.replace_paths));
            let mut heading = heading::of(change, false);
            if self.plan.request.generated.contains_key(&change.address) {
                heading += "  # (config will be generated)\n";
            }
            self.object(change, &heading, &diff);
            self.out += &actions.around(change);
        }
        self.say(&format!("\n{STRONG}Plan:{STRONG:#} {}.", Totals::planned(self.plan).to_do()));
        self.out += &actions.on_their_own();
    }

    fn outputs(&self) -> String {
        let names: Vec<_> = self.plan.outputs.keys().map(|name| attribute_name(name)).collect();
        let width = widest(&names);
        let mut out = String::new();
        for (name, output) in names.iter().zip(self.plan.outputs.values()) {
            let marks = if is_sensitive(output) { Marks::SENSITIVE } else { Marks::NONE };
            let [before, after] = [&output.before, &output.after].map(|side| side.clone().marked(marks));
            let diff = Pair::new(&before, &after).as_type(&Type::Dynamic);
            if diff.action != Action::NoOp {
                out.push_str(&format!("{} {name:width$} = ", symbol(diff.action)));
                self.printer.print(&mut out, &diff);
                out.push('\n');
            }
        }
        out
    }

    fn deferred(&mut self) {
        if self.plan.deferred.is_empty() {
            return;
        }
        self.say(&format!("\n{CAUTION}Deferred:{CAUTION:#} these cannot be planned yet, and are not counted above.\n"));
        for deferral in &self.plan.deferred {
            let (target, why) = (&deferral.target, postponed(&deferral.why));
            self.say(&format!("{STRONG}  # {target}{STRONG:#} is deferred\n  # (because {why})"));
        }
        if !self.plan.errored {
            self.say("\nAt least one more round follows: it plans them once this one is applied.");
        }
    }
}
