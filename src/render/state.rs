//! A state as text.

use super::diff::{Pair, Printer};
use super::objects::{AllSchemas, ModuleTree, Stored, stored};
use crate::address::{InstanceAddr, Mode};
use crate::diagnostic::Result;
use crate::state::State;
use crate::value::go;

/// The whole state with its outputs, or one instance of it.
pub fn state_text(
    state: &State,
    only: Option<&InstanceAddr>,
    schemas: &AllSchemas,
    show_sensitive: bool,
) -> Result<String> {
    if state.resources.is_empty() && state.outputs.is_empty() {
        return Ok("The state file is empty. No resources are represented.\n".into());
    }
    let printer = Printer::new(show_sensitive).showing_unchanged(true).without_symbols();
    let mut out = String::new();
    module(&mut out, &stored(state, only, schemas)?, printer);
    if only.is_none() && !state.outputs.is_empty() {
        out.push_str("\n\nOutputs:\n\n");
        for (name, value) in &state.outputs {
            out.extend([name, " = "]);
            printer.print(&mut out, &Pair::new(value, value).as_type(&value.ty()));
            out.push('\n');
        }
    }
    Ok(out)
}

fn module(out: &mut String, tree: &ModuleTree<Stored>, printer: Printer) {
    for (at, each) in tree.items.iter().enumerate() {
        if !out.is_empty() {
            out.push_str(if at == 0 { "\n\n" } else { "\n" });
        }
        let status = match &each.deposed {
            Some(key) => format!(" (deposed object {})", key.escape_debug()),
            None if each.object.tainted => " (tainted)".into(),
            None => String::new(),
        };
        let (address, name) = (&each.address, &each.address.resource.name);
        let keyword = if name.mode == Mode::Managed { "resource" } else { "data" };
        out.push_str(&format!(
            "# {address}:{status}\n{keyword} {} {} ",
            go::quote(&name.type_name),
            go::quote(&name.name)
        ));
        let value = each.value();
        printer.print(out, &Pair::new(&value, &value).as_block(&each.schema.block));
        out.push('\n');
    }
    for child in tree.children.values() {
        module(out, child, printer);
    }
}
