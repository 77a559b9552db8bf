//! Between Go's way with flags and clap's.
//!
//! In Go one dash or two are the same, a switch may be given a value as in `-lock=false`, a value may start with a
//! dash, and the last repeat of a flag wins.

mod refusals;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::Path;

use clap::{Arg, ArgAction, Command, CommandFactory, FromArgMatches};

use super::args::boolean;
use super::commands::Cli;
use crate::diagnostic::{Diagnostic, did_you_mean};

pub enum Parsed {
    Run(Box<Cli>),
    Help(String),
    /// The help of a command that cannot run without a subcommand.
    Incomplete(String),
}

/// Gives the value of an environment variable.
type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The arguments, sorted by what they are as they are read.
struct Reader<'a> {
    root: &'a Command,
    /// The commands named so far, below the root.
    path: Vec<&'a Command>,
    unread: VecDeque<OsString>,
    /// Commands and flags, as clap spells them.
    spelt: Vec<OsString>,
    operands: Vec<OsString>,
    wants_help: bool,
}

/// `args` is without the program's name.
pub fn parse(args: impl IntoIterator<Item = OsString>, environment: Environment<'_>) -> Result<Parsed, Diagnostic> {
    let root = Cli::command();
    let mut reader = Reader {
        root: &root,
        path: Vec::new(),
        unread: args.into_iter().collect(),
        spelt: vec!["settle".into()],
        operands: Vec::new(),
        wants_help: false,
    };
    reader.read(environment)?;
    if reader.wants_help {
        return Ok(Parsed::Help(reader.help()));
    }
    if reader.command().is_subcommand_required_set() {
        return Ok(Parsed::Incomplete(reader.help()));
    }
    let hint = reader.hint();
    let spelt: Vec<_> = reader.spelt.into_iter().chain(["--".into()]).chain(reader.operands).collect();
    let parsed = go_like(root).try_get_matches_from(spelt).and_then(|matches| Cli::from_arg_matches(&matches));
    let invalid = |error| Diagnostic::error("Invalid arguments", format!("{}\n\n{hint}", cause(&error)));
    Ok(Parsed::Run(Box::new(parsed.map_err(invalid)?)))
}

/// The first paragraph of clap's message, with flags spelt as they are typed.
fn cause(error: &clap::Error) -> String {
    let text = error.to_string();
    let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    cause.replace("'--", "'-").replace(" --", " -").replace("[=<BOOL>]", "")
}

impl<'a> Reader<'a> {
    fn command(&self) -> &'a Command {
        self.path.last().unwrap_or(&self.root)
    }

    fn names(&self) -> Vec<&'a str> {
        self.path.iter().map(|command| command.get_name()).collect()
    }

    fn hint(&self) -> String {
        format!("See \"{}\".", [vec!["settle"], self.names(), vec!["-help"]].concat().join(" "))
    }

    fn read(&mut self, environment: Environment<'_>) -> Result<(), Diagnostic> {
        while let Some(arg) = self.unread.pop_front() {
            let text = arg.to_string_lossy();
            if text == "--" {
                self.operands.extend(self.unread.drain(..));
            } else if text.len() > 1 && text.starts_with('-') {
                self.read_flag(arg)?;
            } else if self.operands.is_empty()
                && let Some(command) = self.command().find_subcommand(&arg)
            {
                self.path.push(command);
                self.spelt.push(command.get_name().into());
                let goes_on = self.unread.front().is_some_and(|next| command.find_subcommand(next).is_some());
                if !goes_on && !command.is_subcommand_required_set() {
                    self.insert_from(environment)?;
                }
            } else if self.command().is_subcommand_required_set() {
                if text != "help" {
                    return Err(self.unknown_command(&text));
                }
                self.wants_help = true;
            } else if self.command().get_positionals().next().is_none() && !self.wants_help {
                return Err(self.unexpected_operand(&text));
            } else {
                self.operands.push(arg);
            }
        }
        Ok(())
    }

    /// Puts the arguments from the environment right after the command, so that those that were typed win.
    fn insert_from(&mut self, environment: Environment<'_>) -> Result<(), Diagnostic> {
        // What is set for OpenTofu's commands is not meant for these.
        if matches!(self.names()[..], ["version" | "completions" | "example" | "rules", ..]) {
            return Ok(());
        }
        for name in ["TF_CLI_ARGS".into(), format!("TF_CLI_ARGS_{}", self.names().join("_").replace('-', "_"))] {
            let words = shell_words::split(&environment(&name).unwrap_or_default())
                .map_err(|error| Diagnostic::error(format!("Invalid {name}"), format!("It has a {error}.")))?;
            words.into_iter().rev().for_each(|word| self.unread.push_front(word.into()));
        }
        Ok(())
    }

    fn flags(&self) -> impl Iterator<Item = &'a Arg> + use<'a> {
        self.command().get_arguments().chain(self.root.get_arguments().filter(|flag| flag.is_global_set()))
    }

    fn read_flag(&mut self, arg: OsString) -> Result<(), Diagnostic> {
        let text = arg.to_str().ok_or_else(|| Diagnostic::error("Invalid arguments", "A flag is not UTF-8 text."))?;
        let bare = text.strip_prefix("--").unwrap_or(&text[1..]);
        let (name, has_value) = bare.split_once('=').map_or((bare, false), |(name, _)| (name, true));
        match (name, self.flags().find(|flag| flag.get_long() == Some(name))) {
            ("help" | "h", _) => self.wants_help = true,
            ("version" | "v", _) if self.path.is_empty() => self.unread.push_front("version".into()),
            (_, Some(flag)) => {
                let mut spelt = OsString::from(format!("--{bare}"));
                if !has_value && flag.get_action().takes_values() {
                    let missing = || Diagnostic::error(format!("The flag -{name} needs a value"), self.hint());
                    let value = self.unread.front().ok_or_else(missing)?;
                    spelt.extend(["=".as_ref(), value.as_os_str()]);
                    self.unread.pop_front();
                }
                self.spelt.push(spelt);
            }
            // Go reads no flags after an operand, so an id to import may start with a dash.
            (_, None) if self.operands.len() == 1 && self.names() == ["import"] => self.operands.push(arg),
            (_, None) => return Err(self.unknown_flag(name)),
        }
        Ok(())
    }

    fn unknown_command(&self, name: &str) -> Diagnostic {
        if let Some(instead) = refusals::command(name).filter(|_| self.path.is_empty()) {
            return Diagnostic::error(format!("The command {name:?} is not supported"), instead);
        }
        let near = did_you_mean(name, self.command().get_subcommands().map(Command::get_name));
        Diagnostic::error(format!("Unknown command {name:?}"), format!("{}{near}", self.hint()))
    }

    fn unexpected_operand(&self, text: &str) -> Diagnostic {
        let advice = if Path::new(text).is_dir() {
            " To run in another directory, give -chdir=DIR before the command.".into()
        } else if boolean(text).is_ok() {
            " A switch takes its value after an equals sign, as in -lock=false.".into()
        } else {
            did_you_mean(text, self.command().get_subcommands().map(Command::get_name))
        };
        Diagnostic::error(format!("Unexpected argument {text:?}"), format!("{}{advice}", self.hint()))
    }

    fn unknown_flag(&self, name: &str) -> Diagnostic {
        if let Some(instead) = refusals::flag(&self.names().join(" "), name) {
            return Diagnostic::error(format!("The flag -{name} is not supported"), instead);
        }
        let near = match name {
            "chdir" => " -chdir goes before the command.".into(),
            _ => {
                did_you_mean(&format!("-{name}"), self.flags().filter_map(Arg::get_long).map(|long| format!("-{long}")))
            }
        };
        Diagnostic::error(format!("Unknown flag -{name}"), format!("{}{near}", self.hint()))
    }

    fn help(&self) -> String {
        let mut root = self.root.clone().disable_help_flag(true).disable_help_subcommand(true).max_term_width(120);
        root.build();
        let command = self.names().into_iter().try_fold(&mut root, |parent, name| parent.find_subcommand_mut(name));
        // A space takes the place of the second dash, which keeps the columns.
        command.expect("the path names commands").render_help().to_string().replace("  --", "   -")
    }
}

/// Lets every flag repeat and every switch take a value.
fn go_like(command: Command) -> Command {
    let with_value = |flag: Arg| {
        if !matches!(flag.get_action(), ArgAction::SetTrue) {
            return flag;
        }
        let flag = if flag.get_default_values().is_empty() { flag.default_value("false") } else { flag };
        let flag = flag.action(ArgAction::Set).value_name("BOOL").value_parser(boolean);
        flag.num_args(0..=1).require_equals(true).default_missing_value("true")
    };
    command.args_override_self(true).mut_args(with_value).mut_subcommands(go_like)
}
