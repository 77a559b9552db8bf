use std::time::Duration;

use super::{Parsed, parse};
use crate::cli::args::duration;
use crate::cli::commands::{Cli, Command, plan};
use crate::diagnostic::Diagnostic;
use crate::workdir::variables::Assignment;

fn parse_with(line: &str, environment: &[(&str, &str)]) -> Result<Command, Diagnostic> {
    let lookup = |name: &str| environment.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
    match parse(line.split_whitespace().map(Into::into), &lookup)? {
        Parsed::Run(cli) => Ok(cli.command),
        _ => panic!("{line} asks for help"),
    }
}

fn plan_flags(line: &str, environment: &[(&str, &str)]) -> plan::Flags {
    let Ok(Command::Plan(flags)) = parse_with(line, environment) else { panic!("{line} is not a plan") };
    flags
}

#[test]
fn the_definitions_are_consistent() {
    <Cli as clap::CommandFactory>::command().debug_assert();
}

#[test]
fn every_spelling_of_a_value_means_the_same() {
    for line in ["plan -var x=-1", "plan -var=x=-1", "plan --var x=-1", "plan --var=x=-1"] {
        assert_eq!(plan_flags(line, &[]).run.variables.0, [Assignment::Pair("x=-1".into())], "{line}");
    }
}

#[test]
fn the_last_repeat_of_a_switch_wins() {
    for (line, lock) in
        [("plan", true), ("plan -lock=false", false), ("plan -lock=0 -lock", true), ("plan -lock --lock=F", false)]
    {
        assert_eq!(plan_flags(line, &[]).locking.lock, lock, "{line}");
    }
}

#[test]
fn variables_and_files_keep_their_order_after_those_from_the_environment() {
    let environment =
        [("TF_CLI_ARGS", "-var 'a=b c'"), ("TF_CLI_ARGS_plan", "-var-file=first"), ("TF_CLI_ARGS_apply", "-x")];
    let (pair, file) = (|text: &str| Assignment::Pair(text.into()), |text: &str| Assignment::File(text.into()));
    assert_eq!(
        plan_flags("plan -var-file one -var x=1 -var-file=two", &environment).run.variables.0,
        [file("first"), pair("a=b c"), file("one"), pair("x=1"), file("two")]
    );
}

#[test]
fn durations_are_read_as_go_reads_them() {
    for (text, milliseconds) in [
        ("0", 0),
        ("0s", 0),
        ("1m30s", 90_000),
        ("1.5s", 1500),
        ("250ms", 250),
        ("2h", 7_200_000),
        (".5s", 500),
        ("1.5m30s", 120_000),
    ] {
        assert_eq!(duration(text), Ok(Duration::from_millis(milliseconds)), "{text}");
    }
    for text in ["", "30", "-1s", "soon", "2 hours", "9999999999h"] {
        assert!(duration(text).is_err(), "{text}");
    }
}

#[test]
fn a_mistake_is_named() {
    for (line, words) in [
        ("aply", "Did you mean \"apply\"?"),
        ("state lst", "Did you mean \"list\"?"),
        ("env", "\"env\" is not supported"),
        ("apply -auto-aprove", "Did you mean \"-auto-approve\"?"),
        ("plan -chdir=x", "goes before the command"),
        ("plan -out", "-out needs a value"),
        ("plan -lock=maybe", "'maybe' for '-lock'"),
        ("plan -parallelism=0", "'-parallelism <N>'"),
        ("plan extra", "Unexpected argument \"extra\""),
        ("plan -lock false", "as in -lock=false"),
        ("init .", "-chdir=DIR"),
        ("providers .", "-chdir=DIR"),
        ("providers lok", "Did you mean \"lock\"?"),
        ("output a b", "'b'"),
        ("graph -type=plan", "-type is not supported"),
        ("import a.b", "<ID>"),
    ] {
        let error = parse_with(line, &[]).err().expect(line);
        assert!(format!("{} {}", error.summary, error.detail).contains(words), "{line}: {error:?}");
    }
}
