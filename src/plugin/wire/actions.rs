//! The messages for actions. One is validated with the same messages as a resource.

use bytes::Bytes;

use super::calls::{ClientCapabilities, Verdict};
use super::{Deferred, Diagnostic, Dynamic};

messages! {
    /// The `Bytes` are a `Schema`.
    ActionSchema {
        schema: Bytes = (bytes = "bytes", tag = "1"),
    }
    /// To plan an action, and to invoke one.
    Request {
        type_name: String = (string, tag = "1"),
        config: Option<Dynamic> = (message, optional, tag = "2"),
        capabilities: Option<ClientCapabilities> = (message, optional, tag = "3"),
    }
    PlanReply {
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "1"),
        deferred: Option<Deferred> = (message, optional, tag = "2"),
    }
    /// An invocation is answered with a stream of these. Each has one of its fields.
    Event {
        progress: Option<Progress> = (message, optional, tag = "1"),
        completed: Option<Verdict> = (message, optional, tag = "2"),
    }
    Progress {
        message: Vec<u8> = (bytes = "vec", tag = "1"),
    }
}
