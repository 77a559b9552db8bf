//! What the user is told of a create in doubt, by a plan and by an apply.

use crate::address::InstanceAddr;
use crate::diagnostic::Diagnostic;
use crate::state::{Doubt, State};

pub struct DoubtNotice<'d> {
    pub state: &'d State,
    pub address: &'d InstanceAddr,
    pub doubt: &'d Doubt,
    /// What an id needs at its end where the object is not where its provider is.
    pub import_suffix: Option<&'d str>,
}

impl DoubtNotice<'_> {
    pub fn summary(&self) -> String {
        format!("A create is in doubt: {}", self.address)
    }

    pub fn warning(&self) -> Diagnostic {
        Diagnostic::warning(self.summary(), self.remedy()).about(self.address)
    }

    pub fn remedy(&self) -> String {
        format!(
            "A request to create {} was sent at {}, and may have made an object that the state does not have.\n\n\
             If the object is there, import it:{}\n\
             If it is not, clear the doubt:\n  settle state rm {}\n\
             To look for the objects of all doubts, and to import or clear many at once, run \"settle doubts\".",
            self.address,
            self.sent_at(),
            self.import_commands(),
            shell_words::quote(&self.address.to_string())
        )
    }

    pub fn sent_at(&self) -> jiff::Timestamp {
        jiff::Timestamp::from_second(self.doubt.sent_at).unwrap_or_default()
    }

    /// The commands that put the object into the state, each on an indented line.
    pub fn import_commands(&self) -> String {
        let address = self.address.to_string();
        let placeholder = format!("ID{}", self.import_suffix.unwrap_or_default());
        let import = shell_words::join(["settle", "import", &address, self.doubt.shown_id().unwrap_or(&placeholder)]);
        if self.state.instance(self.address).is_none_or(|instance| instance.current.is_none()) {
            return format!("\n  {import}");
        }
        let make_room = shell_words::join(["settle", "state", "mv", &address, &Doubt::aside(self.address).to_string()]);
        format!("\n  {make_room}  # the old object, which the next apply deletes\n  {import}")
    }
}
