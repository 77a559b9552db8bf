//! The comment above each object in a plan: what will happen to it, and why.

use crate::address::InstanceKey;
use crate::plan::{Action, Change, Postponed, Why};
use crate::render::text::{BAD, STRONG};
use crate::value::go;

/// Whole lines. With `drift`, the change has happened already.
pub(super) fn of(change: &Change, drift: bool) -> String {
    let address = match &change.deposed {
        Some(key) => format!("{} (deposed object {})", change.address, key.escape_debug()),
        None => change.address.to_string(),
    };
    let only_moves = change.moved_from.as_ref().filter(|_| change.action == Action::NoOp);
    let mut text = match only_moves {
        Some(from) => format!("{STRONG}  # {from}{STRONG:#} has moved to {STRONG}{address}{STRONG:#}\n"),
        None => format!("{STRONG}  # {address}{STRONG:#} {}\n", fate(change, drift)),
    };
    let is_left_over = change.deposed.is_some() && matches!(change.action, Action::Delete | Action::Forget);
    let import = change.importing.as_ref().filter(|_| change.action != Action::NoOp || only_moves.is_some());
    let notes = [
        change.why.as_ref().and_then(|why| reason(change, why)),
        (change.action == Action::ForgetThenCreate).then(|| "the old object will be forgotten, not destroyed".into()),
        is_left_over.then(|| "left over from a partially-failed replacement of this instance".into()),
        change.moved_from.as_ref().filter(|_| only_moves.is_none()).map(|from| format!("moved from {from}")),
        import.map(|key| format!("imported from {}", go::quote(&key.label().1))),
    ];
    text.extend(notes.into_iter().flatten().map(|note| format!("  # ({note})\n")));
    if import.is_some() && change.action.deletes() {
        text.push_str("  # \x1b[33mWarning: this will destroy the imported resource\x1b[0m\n");
    }
    text
}

fn fate(change: &Change, drift: bool) -> String {
    let replaced = format_args!("{BAD}replaced{BAD:#}");
    match (change.action, &change.why) {
        (Action::Delete, _) if drift => "has been deleted".into(),
        _ if drift => "has changed".into(),
        (Action::NoOp, _) => "will be imported".into(),
        (Action::Create, _) => "will be created".into(),
        (Action::Read, _) => "will be read during apply".into(),
        (Action::Update, _) => "will be updated in-place".into(),
        (Action::Delete, _) => format!("will be {BAD}destroyed{BAD:#}"),
        (Action::Forget, _) => format!("will be removed from the settle state {BAD}but will not be destroyed{BAD:#}"),
        (_, Some(Why::Tainted)) => format!("is tainted, so it must be {replaced}"),
        (_, Some(Why::Requested)) => format!("will be {replaced}, as requested"),
        (_, Some(Why::Triggered)) => format!("will be {replaced} due to changes in replace_triggered_by"),
        (Action::DeleteThenCreate | Action::CreateThenDelete | Action::ForgetThenCreate, _) => {
            format!("must be {replaced}")
        }
    }
}

fn reason(change: &Change, why: &Why) -> Option<String> {
    let (address, key) = (&change.address, &change.address.key);
    Some(match why {
        Why::SharedWith(other) => format!("because {other} holds the same object"),
        Why::DestroyIsOff => "because it has destroy = false".into(),
        Why::DestroyWasOff => "because it had destroy = false when it was last applied".into(),
        _ if change.action == Action::Forget => return None,
        Why::Tainted | Why::Requested | Why::Triggered | Why::CannotUpdate => return None,
        Why::ContainerReplaced(container) => format!("because {container}, which holds it, is replaced"),
        Why::AttachmentReplaced(used) => format!("because {used}, which it uses, is replaced"),
        Why::NoResourceConfig => format!("because {} is not in configuration", address.resource.name),
        Why::NoModule => format!("because {} is not in configuration", address.resource.module),
        Why::NoMoveTarget => {
            format!("because {} was moved to {address}, which is not in configuration", change.moved_from.as_ref()?)
        }
        Why::WrongRepetition => match key {
            InstanceKey::None => "because resource uses count or for_each".into(),
            InstanceKey::Int(_) => "because resource does not use count".into(),
            InstanceKey::Str(_) => "because resource does not use for_each".into(),
        },
        Why::CountIndex => format!("because index {key} is out of range for count"),
        Why::EachKey => format!("because key {key} is not in for_each map"),
        Why::Disabled => "because enabled is false".into(),
        Why::ConfigUnknown => "config refers to values not yet known".into(),
        Why::DependencyPending => "depends on a resource or a module with changes pending".into(),
        Why::InCheckBlock => "config will be reloaded to verify a check block".into(),
    })
}

/// What follows "because".
pub fn postponed(why: &Postponed) -> String {
    match why {
        Postponed::InstancesUnknown(argument) => format!("its {argument} depends on values not yet known"),
        Postponed::ProviderConfigUnknown => "its provider's configuration is not yet known".into(),
        Postponed::ResourceConfigUnknown => "its provider cannot plan it with values not yet known".into(),
        Postponed::AbsentPrerequisite => "its provider needs something that does not exist yet".into(),
        Postponed::Behind(target) => format!("it depends on {target}, which is deferred"),
        Postponed::InUseBy(target) => format!("{target}, which is deferred, may still be using it"),
    }
}
