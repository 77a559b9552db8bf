//! `console`: evaluates each expression on standard input against the state.

use std::io::{self, IsTerminal};

use clap::Args;

use crate::cli::args::{StateFile, VariableFlags};
use crate::cli::context::Context;
use crate::cli::line_editor::{LineEditor, Typed};
use crate::cli::presenter::quiet_conduct;
use crate::config;
use crate::config::syntax::ExprKind;
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::render::text::inert;
use crate::render::value_text;
use crate::state::State;
use crate::workdir::Session;
use crate::workdir::providers::ProviderSet;

const HELP: &str = "Type an expression, such as var.size or [for n in range(3) : n * n], to see its value.\n\
                    It goes on over more lines while a bracket is open. The arrow keys edit and recall lines.\n\
                    Type \"exit\" or Control-D to leave.";

#[derive(Args)]
#[command(after_help = "Example:\n  echo 'cidrsubnet(var.network, 8, 2)' | settle console")]
pub struct Flags {
    #[command(flatten)]
    variables: VariableFlags,
    #[command(flatten)]
    state: StateFile,
}

pub async fn run(flags: Flags, context: Context) -> Result<()> {
    let context = &context.with_variables(&flags.variables);
    let project = context.load()?;
    let home = context.state_home(project.config.root(), flags.state.path.as_deref()).await?;
    let providers = ProviderSet::starting(context, &project.config)?;
    let state = home.read(context).await?.unwrap_or_default();
    let session = Session::start(context, &project, providers, &state, quiet_conduct(context)).await?;
    session.run(async |session| converse(session, &state, context).await).await
}

/// A person gets a prompt and another try after an error; a script gets neither.
async fn converse(session: &Session<'_>, state: &State, context: &Context) -> Result<()> {
    let (view, interactive) = (&context.view, io::stdin().is_terminal());
    let editor = interactive.then(LineEditor::new).transpose()?;
    let mut entry = String::new();
    loop {
        let typed = match &editor {
            Some(editor) => {
                view.terminal.flush();
                editor.read(if entry.is_empty() { "> " } else { "  " }, &context.interrupt).await?
            }
            None => read_piped()?,
        };
        let ended = matches!(typed, Typed::End);
        match typed {
            Typed::Line(line) => entry += &line,
            Typed::Dropped => entry.clear(),
            Typed::End => {}
        }
        if !ended && is_unfinished(&entry) {
            continue;
        }
        match std::mem::take(&mut entry).trim_start_matches('\u{feff}').trim() {
            "" if !ended => {}
            "" | "exit" => return Ok(()),
            "help" => view.say(HELP),
            text => match evaluate(session, state, text).await {
                Ok(value) => view.say(&value),
                Err(errors) if interactive => view.report(&errors),
                Err(errors) => return Err(errors),
            },
        }
    }
}

fn read_piped() -> Result<Typed> {
    let mut line = String::new();
    let read = io::stdin().read_line(&mut line);
    let length = read.map_err(|error| Diagnostic::error("Cannot read standard input", error.to_string()))?;
    Ok(if length == 0 { Typed::End } else { Typed::Line(line) })
}

async fn evaluate(session: &Session<'_>, state: &State, text: &str) -> Result<String> {
    let expr = config::parse_expression(&Source::new("<console-input>", text))?;
    let value = session.engine.evaluate(state, &expr).await?;
    Ok(match (&expr.kind, value.as_str()) {
        // What `type` gives is to be read as a type, not as a string.
        (ExprKind::Call { name, .. }, Some(outline)) if &**name == "type" => inert(outline).into_owned(),
        _ => value_text(&value),
    })
}

/// Whether a bracket or a comment is still open. Brackets in strings and comments do not count.
fn is_unfinished(text: &str) -> bool {
    let (mut open, mut rest) = (Vec::new(), text);
    while let Some(c) = rest.chars().next() {
        let starts_with = |marks: &[&str]| marks.iter().any(|mark| rest.starts_with(mark));
        let mut length = c.len_utf8();
        if open.last() == Some(&'"') {
            match c {
                '\n' => return false,
                '"' => _ = open.pop(),
                _ if starts_with(&["\\\\", "\\\"", "$$", "%%"]) => length = 2,
                _ if starts_with(&["${", "%{"]) => {
                    open.push('{');
                    length = 2;
                }
                _ => {}
            }
        } else if starts_with(&["#", "//"]) {
            length = rest.find('\n').unwrap_or(rest.len());
        } else if let Some(comment) = rest.strip_prefix("/*") {
            let Some(end) = comment.find("*/") else { return true };
            length = end + "/**/".len();
        } else if "([{\"".contains(c) {
            open.push(c);
        } else if ")]}".contains(c) {
            open.pop();
        }
        rest = &rest[length..];
    }
    !open.is_empty()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_entry_goes_on_while_a_bracket_is_open() {
        for (text, unfinished) in [
            ("1 + 2\n", false),
            ("merge({\n", true),
            ("[1, # ]\n", true),
            ("[1, // ]\n", true),
            ("[1, /* ] */\n", true),
            ("1 /* (\n", true),
            ("1 /* ( */ / 2\n", false),
            ("\"(\\\"\"\n", false),
            ("\"$${\"\n", false),
            ("\"${upper(\n", true),
            ("\"never closed\n", false),
        ] {
            assert_eq!(super::is_unfinished(text), unfinished, "{text}");
        }
    }
}
