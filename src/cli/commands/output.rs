//! `output`.

use clap::Args;

use crate::cli::args::{StateFile, VariableFlags};
use crate::cli::context::Context;
use crate::cli::view::View;
use crate::diagnostic::{Diagnostic, Result, did_you_mean};
use crate::render::{outputs, value_text};
use crate::state::State;
use crate::value::{Type, Value};

#[derive(Args)]
#[command(after_help = "Examples:
  settle output -json
  ssh \"$(settle output -raw address)\"")]
pub struct Flags {
    /// Show only this output, even if it is sensitive
    name: Option<String>,
    /// Print JSON, sensitive values included
    #[arg(long)]
    json: bool,
    /// Print a string, number or bool without quotes or a line end
    #[arg(long)]
    raw: bool,
    /// Show sensitive values in the list
    #[arg(long)]
    show_sensitive: bool,
    #[command(flatten)]
    state: StateFile,
    #[command(flatten)]
    variables: VariableFlags,
}

pub async fn run(flags: Flags, context: Context) -> Result<()> {
    if flags.raw && (flags.json || flags.name.is_none()) {
        return Err(
            Diagnostic::error("Invalid flags", "-raw needs the name of an output, and cannot go with -json.").into()
        );
    }
    let context = &context.with_variables(&flags.variables);
    let view = &context.view;
    let state = context.find_state(flags.state.path.as_deref()).await?.read(context).await?.unwrap_or_default();
    let outputs = &state.outputs;
    view.copy_document(|| as_json(&state, flags.name.as_deref()))?;
    match &flags.name {
        None if flags.json => view.json(&outputs::json(&state, true)?),
        _ if outputs.is_empty() && !flags.json => {
            let detail = "The state has no outputs. They are recorded by \"settle apply\".";
            view.report(&Diagnostic::warning("No outputs found", detail).into());
        }
        None => view.terminal.print(&outputs::text(outputs, flags.show_sensitive)),
        Some(name) => {
            let value = outputs.get(name.as_str()).ok_or_else(|| {
                let detail =
                    format!("A new output is recorded by the next apply.{}", did_you_mean(name, outputs.keys()));
                Diagnostic::error(format!("Output {name:?} not found"), detail)
            })?;
            print_one(name, &value.unmarked_deep(), &flags, view)?;
        }
    }
    Ok(())
}

/// What `-json` prints. An output that does not exist is left for the caller to report.
fn as_json(state: &State, name: Option<&str>) -> Result<String> {
    let text = match name.map(|name| state.outputs.get(name)) {
        None => serde_json::to_string_pretty(&outputs::json(state, true)?).map_err(|error| error.to_string()),
        Some(Some(value)) => value.unmarked_deep().to_plain_json().map_err(|error| error.to_string()),
        Some(None) => Ok(String::new()),
    };
    text.map_err(|cause| Diagnostic::error("Cannot write the outputs as JSON", cause).into())
}

fn print_one(name: &str, value: &Value, flags: &Flags, view: &View) -> Result<(), Diagnostic> {
    let unprintable = |detail: String| Diagnostic::error(format!("Cannot print output {name:?}"), detail);
    if flags.json {
        view.data(&value.to_plain_json().map_err(|error| unprintable(error.to_string()))?);
    } else if flags.raw {
        let text = value.convert(&Type::String).ok().and_then(|text| text.as_str().cloned()).ok_or_else(|| {
            let kind = if value.is_null() { "null".into() } else { value.ty().describe() };
            unprintable(format!("-raw takes only strings, numbers and bools, but this is {kind}. Use -json."))
        })?;
        view.terminal.print_exactly(text.as_bytes());
    } else {
        view.say(&value_text(value));
    }
    Ok(())
}
