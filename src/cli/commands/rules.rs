//! `rules check`: how an error would be classed, and by which rule.

use std::io;

use clap::{Args, Subcommand, ValueEnum};
use serde::Deserialize;
use serde_json::json;

use crate::address::{InstanceAddr, ProviderSource};
use crate::cli::context::Context;
use crate::diagnostic::{Diagnostic, Result};
use crate::rules::{Activity, Class, Failure, Rules, Ruling};

#[derive(Subcommand)]
pub enum Command {
    /// Say how an error message would be classed, by settle.hcl and the built-in rules
    Check(Flags),
}

#[derive(Args)]
#[command(
    after_help = "With -json and no MESSAGE, each line of standard input is an object with \"message\" and any of
\"provider\", \"resource_type\", \"address\" and \"action\", and gets one line in reply.

Examples:
  settle rules check -type=aws_vpc -action=delete 'DependencyViolation: The vpc has dependencies'
  settle rules check -address=aws_iam_role.app < error.txt"
)]
pub struct Flags {
    #[command(flatten)]
    question: Question,
    /// Answer in JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args, Deserialize)]
struct Question {
    /// The provider's words [default: standard input]
    message: Option<String>,
    /// The provider, such as aws, or its source, such as cyrilgdn/postgresql [default: from the resource type]
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// The resource type [default: from the address]
    #[arg(long = "type", value_name = "TYPE")]
    resource_type: Option<String>,
    /// The instance, for rules that are scoped by address
    #[arg(long)]
    address: Option<InstanceAddr>,
    /// What was being done
    #[arg(long, default_value = "create")]
    action: Option<Action>,
}

#[derive(Clone, Copy, Default, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    #[default]
    Create,
    Read,
    Update,
    Delete,
    Provision,
    Invoke,
}

impl Question {
    fn put_to(&self, rules: &Rules, message: &str) -> Result<Ruling> {
        let from_address = self.address.as_ref().map(|address| &**address.type_name());
        let type_name = self.resource_type.as_deref().or(from_address).unwrap_or_default();
        let provider = self.provider.as_deref().or(type_name.split('_').next()).unwrap_or_default();
        let invalid = |error| Diagnostic::error("Invalid provider source", format!("{error}."));
        let provider = &match provider.contains('/') {
            true => provider.parse().map_err(invalid)?,
            false => ProviderSource::implied(provider),
        };
        let activity = match self.action.unwrap_or_default() {
            Action::Create => Activity::Create,
            Action::Read => Activity::Read,
            Action::Update => Activity::Update,
            Action::Delete => Activity::Delete,
            Action::Provision => Activity::Provision,
            Action::Invoke => Activity::Invoke,
        };
        Ok(rules.classify(&Failure {
            provider,
            type_name,
            address: self.address.as_ref(),
            activity,
            message,
            arguments: None,
        }))
    }
}

pub fn run(Command::Check(Flags { question, json }): Command, workdir: &Context) -> Result<()> {
    let (_, rules) = workdir.load_rules()?;
    let unreadable = |error: io::Error| Diagnostic::error("Cannot read standard input", error.to_string());
    if json && question.message.is_none() {
        for (line, number) in io::stdin().lines().zip(1..) {
            let line = line.map_err(unreadable)?;
            let line = line.trim_start_matches('\u{feff}').trim();
            if line.is_empty() {
                continue;
            }
            let invalid = |detail: String| Diagnostic::error(format!("Invalid question on line {number}"), detail);
            let question: Question = serde_json::from_str(line).map_err(|error| invalid(error.to_string()))?;
            let message = question.message.as_ref().ok_or_else(|| invalid("It has no \"message\".".into()))?;
            workdir.view.data(&as_json(&question.put_to(&rules, message)?));
        }
        return Ok(());
    }
    let message = question.message.clone().map_or_else(|| io::read_to_string(io::stdin()), Ok).map_err(unreadable)?;
    let ruling = question.put_to(&rules, &message)?;
    workdir.view.data(&if json { as_json(&ruling) } else { as_text(&ruling) });
    if ruling.class == Class::Unrecognised
        && (&question.provider, &question.resource_type, &question.address) == (&None, &None, &None)
    {
        let detail = "Only the general rules were tried. Add -provider, -type or -address to try those of a cloud.";
        workdir.view.report(&Diagnostic::warning("No provider was named", detail).into());
    }
    Ok(())
}

fn class_name(class: Class) -> String {
    match class {
        Class::Retry(reason) => reason.to_string(),
        Class::Permanent => "permanent".into(),
        Class::Unrecognised => "unrecognised".into(),
    }
}

fn as_json(ruling: &Ruling) -> String {
    let Ruling { class, rule, needs_suspect, leaves_doubt, made_object, in_read, .. } = ruling;
    json!({
        "class": class_name(*class),
        "needs_suspect": needs_suspect,
        "leaves_doubt": leaves_doubt,
        "made_object": made_object,
        "in_read": in_read,
        "rule": rule,
    })
    .to_string()
}

fn as_text(ruling: &Ruling) -> String {
    let effect = match ruling.class {
        Class::Retry(_) if ruling.needs_suspect => {
            "Retried while something that this run changes may explain it, and otherwise only for a few seconds."
        }
        Class::Retry(_) => "Retried until its patience runs out.",
        Class::Permanent => "Never retried.",
        Class::Unrecognised => "Tried once more only if it names an object that this run has yet to change.",
    };
    let doubt = if ruling.leaves_doubt {
        "\nThe request may have taken effect, so a create is not blindly sent again."
    } else {
        ""
    };
    format!("Class: {}\nRule:  {}\n{effect}{doubt}", class_name(ruling.class), ruling.rule.as_deref().unwrap_or("none"))
}
