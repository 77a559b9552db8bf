//! `console`: evaluates each expression on standard input against the state.

use std::io::{self, IsTerminal};

use clap::Args;

use crate::cli::args::{StateFile, VariableFlags};
use crate::cli::session::Session;
use crate::cli::workdir::Workdir;
use crate::config;
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::render::value_text;
use crate::state::State;

const HELP: &str = "Type an expression, such as var.size or [for n in range(3) : n * n], to see its value.\n\
                    It goes on over more lines while a bracket is open. Type \"exit\" or Control-D to leave.";

#[derive(Args)]
#[command(after_help = "Example:\n  echo 'cidrsubnet(var.network, 8, 2)' | settle console")]
pub struct Flags {
    #[command(flatten)]
    variables: VariableFlags,
    #[command(flatten)]
    state: StateFile,
}

pub async fn run(flags: Flags, workdir: Workdir) -> Result<()> {
    let workdir = &workdir.with_variables(&flags.variables);
    let project = workdir.load()?;
    let home = workdir.state_home(project.config.root(), flags.state.path.as_deref()).await?;
    let providers = workdir.providers(&project.config)?;
    let state = home.read(workdir).await?.unwrap_or_default();
    let session = Session::start(workdir, &project, providers, &state, None).await?;
    session.run(async |session| converse(session, &state).await).await
}

/// A person gets a prompt and another try after an error; a script gets neither.
async fn converse(session: &Session<'_>, state: &State) -> Result<()> {
    let (view, interactive) = (&session.workdir.view, io::stdin().is_terminal());
    let mut entry = String::new();
    loop {
        if interactive {
            view.terminal.print(if entry.is_empty() { "> " } else { "  " });
            view.terminal.flush();
        }
        let read = io::stdin().read_line(&mut entry);
        let ended = read.map_err(|error| Diagnostic::error("Cannot read standard input", error.to_string()))? == 0;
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

async fn evaluate(session: &Session<'_>, state: &State, text: &str) -> Result<String> {
    let expr = config::parse_expression(&Source::new("<console-input>", text))?;
    Ok(value_text(&session.engine.evaluate(state, &expr).await?))
}

/// Whether a bracket is still open, those in strings and line comments aside.
fn is_unfinished(text: &str) -> bool {
    let mut open = Vec::new();
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match (open.last(), c) {
            (Some('"'), '\\') => drop(chars.next()),
            (Some('"'), '"') => drop(open.pop()),
            (Some('"'), '\n') => return false,
            (Some('"'), '$' | '%') => {
                open.extend(chars.next_if(|&next| next == c || next == '{').filter(|&next| next == '{'))
            }
            (Some('"'), _) => {}
            (_, '#') => drop(chars.find(|&c| c == '\n')),
            (_, '(' | '[' | '{' | '"') => open.push(c),
            (_, ')' | ']' | '}') => drop(open.pop()),
            _ => {}
        }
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
            ("\"(\\\"\"\n", false),
            ("\"$${\"\n", false),
            ("\"${upper(\n", true),
            ("\"never closed\n", false),
        ] {
            assert_eq!(super::is_unfinished(text), unfinished, "{text}");
        }
    }
}
