//! What a provider promises: a plan keeps to the configuration, and what was known of a value stays true.
//!
//! Invariant: no finding quotes a value, or a key inside a sensitive attribute. The values here are unmarked, so any
//! of them may be a secret.

use std::collections::HashSet;

use super::walk::children;
use super::{Attribute, Block, NestedBlock, Nesting};
use crate::value::{Data, Path, Step, Type, Value, ValueError};

impl Block {
    /// How a planned value breaks the contract with the configuration.
    pub fn check_plan(&self, prior: &Value, config: &Value, planned: &Value) -> Vec<ValueError> {
        let mut audit = Audit::default();
        audit.planned_object(self, Some(prior), config, planned);
        self.discreet(audit.findings)
    }

    /// How a later value departs from what was known of it earlier.
    pub fn check_holds(&self, earlier: &Value, later: &Value) -> Vec<ValueError> {
        let mut audit = Audit::default();
        audit.holds(earlier, later);
        self.discreet(audit.findings)
    }

    fn discreet(&self, mut findings: Vec<ValueError>) -> Vec<ValueError> {
        for ValueError { path, .. } in &mut findings {
            let is_sensitive = |length: &usize| {
                self.attribute_at(&Path(path.0[..*length].to_vec())).is_some_and(|attribute| attribute.sensitive)
            };
            if let Some(length) = (1..path.0.len()).find(is_sensitive) {
                path.0.truncate(length);
            }
        }
        findings.dedup();
        findings
    }
}

#[derive(Default)]
struct Audit {
    path: Path,
    findings: Vec<ValueError>,
}

impl Audit {
    fn report(&mut self, cause: impl Into<String>) {
        self.findings.push(ValueError { path: self.path.clone(), cause: cause.into() });
    }

    fn within(&mut self, step: Step, check: impl FnOnce(&mut Self)) {
        self.path.0.push(step);
        check(self);
        self.path.0.pop();
    }

    fn planned_object(&mut self, block: &Block, prior: Option<&Value>, config: &Value, planned: &Value) {
        match (config.is_null(), planned.is_null()) {
            (false, true) => return self.report("is configured, but planned to be absent"),
            (true, false) => return self.report("is not configured, but planned to exist"),
            _ if config.is_known() && !planned.is_known() => {
                return self.report("is planned to be unknown as a whole, where only its attributes may be");
            }
            _ => {}
        }
        for (name, planned) in planned.fields().into_iter().flat_map(|fields| fields.iter()) {
            let Some(config) = config.get(name).filter(|config| !alike(config, planned)) else { continue };
            let prior = prior.and_then(|prior| prior.get(name));
            self.within(Step::Attribute(name.clone()), |audit| {
                if let Some(attribute) = block.attributes.get(name) {
                    audit.planned_attribute(attribute, prior, config, planned);
                } else if let Some(nested) = block.blocks.get(name) {
                    audit.planned_nested(nested, prior, config, planned);
                }
            });
        }
    }

    fn planned_attribute(&mut self, attribute: &Attribute, prior: Option<&Value>, config: &Value, planned: &Value) {
        // A provider may keep the prior value to say that the configured one means the same.
        let keeps_prior = !config.is_null() && !planned.is_null() && prior == Some(planned);
        let is_computed = attribute.is_read_only() || attribute.computed && config.is_null();
        if keeps_prior || is_computed || attribute.write_only && planned.is_null() {
            return;
        }
        match &attribute.nested {
            _ if config.is_null() => self.report("is neither configured nor computed, but has a planned value"),
            Some(nested) => self.planned_nested(nested, prior, config, planned),
            None => self.report("is planned to have neither its configured nor its prior value"),
        }
    }

    fn planned_nested(&mut self, nested: &NestedBlock, prior: Option<&Value>, config: &Value, planned: &Value) {
        if !config.is_known() {
            return self.report("is unknown in the configuration, but has a planned value");
        }
        if nested.nesting.is_single() {
            return self.planned_object(&nested.block, prior, config, planned);
        }
        if planned.is_null() || !planned.is_known() {
            return self.report(format!("is configured, but planned to be {}", kind(planned)));
        }
        if nested.nesting == Nesting::Set {
            // Its elements cannot be told apart well enough to compare them.
            if children(planned).any(|(_, each)| !each.is_known()) && children(config).all(|(_, each)| each.is_known())
            {
                self.report("has an element that is planned to be unknown as a whole");
            }
            return;
        }
        let (configured, count) = (children(config).count(), children(planned).count());
        if configured != count {
            return self.report(format!("has {configured} elements in the configuration, but {count} in the plan"));
        }
        for (step, planned) in children(planned) {
            let (prior, config) = (prior.and_then(|prior| prior.child(&step)), config.child(&step));
            self.within(step, |audit| match config {
                Some(config) => audit.planned_object(&nested.block, prior, config, planned),
                None => audit.report("is not configured, but planned to exist"),
            });
        }
    }

    fn holds(&mut self, earlier: &Value, later: &Value) {
        match (earlier.data(), later.data()) {
            (Data::Null(Type::Dynamic), _) | (Data::Null(_), Data::Null(_)) => {}
            (Data::Unknown(ty, _), _) => {
                if !later.ty().conforms_to(ty) {
                    self.report(format!("was to be {}, but is now {}", ty.describe(), later.ty().describe()));
                } else if !ty.has_dynamic() && earlier.equals(later).as_bool() == Some(false) {
                    self.report("is not within what was known of it");
                }
            }
            (Data::Object(before), Data::Object(after)) if before.keys().eq(after.keys()) => {
                for ((name, earlier), later) in before.iter().zip(after.values()) {
                    if earlier != later {
                        self.within(Step::Attribute(name.clone()), |audit| audit.holds(earlier, later));
                    }
                }
            }
            (Data::List(..), Data::List(..))
            | (Data::Tuple(_), Data::Tuple(_))
            | (Data::Map(..), Data::Map(..))
            | (Data::Object(_), Data::Object(_)) => self.elements_hold(earlier, later),
            (Data::Set(_, before), Data::Set(_, after)) => self.set_holds(before, after),
            _ if earlier == later => {}
            _ if kind(earlier) == kind(later) => self.report("has changed its value"),
            _ => self.report(format!("was {}, but is now {}", kind(earlier), kind(later))),
        }
    }

    fn elements_hold(&mut self, earlier: &Value, later: &Value) {
        for (step, earlier) in children(earlier) {
            let later = later.child(&step);
            self.within(step, |audit| match later {
                Some(later) => audit.holds(earlier, later),
                None => audit.report("has vanished"),
            });
        }
        for (step, _) in children(later).filter(|(step, _)| earlier.child(step).is_none()) {
            self.within(step, |audit| audit.report("has appeared"));
        }
    }

    /// Elements with unknowns may turn out equal, so a set may shrink, but each must have its counterpart.
    fn set_holds(&mut self, earlier: &[Value], later: &[Value]) {
        let fits = |earlier: &Value, later: &Value| {
            let mut audit = Audit::default();
            audit.holds(earlier, later);
            audit.findings.is_empty()
        };
        let (before, after): (HashSet<_>, HashSet<_>) = (earlier.iter().collect(), later.iter().collect());
        if later.len() > earlier.len() {
            self.report(format!("has grown from {} to {} elements", earlier.len(), later.len()));
        } else if earlier.iter().any(|old| !after.contains(old) && !later.iter().any(|new| fits(old, new))) {
            self.report("has lost an element");
        } else if later.iter().any(|new| !before.contains(new) && !earlier.iter().any(|old| fits(old, new))) {
            self.report("has gained an element");
        }
    }
}

fn kind(value: &Value) -> String {
    match value.data() {
        Data::Null(_) => "null".into(),
        Data::Unknown(..) => "unknown".into(),
        _ => format!("a known {}", value.ty().describe()),
    }
}

/// Equal but for refinements, which providers need not keep.
fn alike(a: &Value, b: &Value) -> bool {
    fn unrefined(value: &Value) -> Value {
        match value.data() {
            Data::Unknown(ty, _) => Value::unknown(ty.clone()),
            _ if value.is_wholly_known() => value.clone(),
            _ => value.map_children(|_, each| unrefined(each)),
        }
    }
    a == b || !a.is_wholly_known() && unrefined(a) == unrefined(b)
}
