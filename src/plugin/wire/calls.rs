//! The request and the reply of each call.

use super::{Deferred, Diagnostic, Dynamic, Identity, Path, Timestamp};

messages! {
    ClientCapabilities {
        deferral: bool = (bool, tag = "1"),
        write_only: bool = (bool, tag = "2"),
    }
    RawState {
        json: Vec<u8> = (bytes = "vec", tag = "1"),
    }
    /// The reply of calls that give nothing else.
    Verdict {
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "1"),
    }
    ValidateProvider {
        config: Option<Dynamic> = (message, optional, tag = "1"),
    }
    /// Protocol 5 also returns the configuration with defaults, which no engine uses.
    ProviderVerdict {
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "2"),
    }
    Configure {
        engine_version: String = (string, tag = "1"),
        config: Option<Dynamic> = (message, optional, tag = "2"),
        capabilities: Option<ClientCapabilities> = (message, optional, tag = "3"),
    }
    /// For all three modes. Only managed resources have capabilities.
    Validate {
        type_name: String = (string, tag = "1"),
        config: Option<Dynamic> = (message, optional, tag = "2"),
        capabilities: Option<ClientCapabilities> = (message, optional, tag = "3"),
    }
    /// For attributes and for identities.
    Upgrade {
        type_name: String = (string, tag = "1"),
        version: u64 = (uint64, tag = "2"),
        stored: Option<RawState> = (message, optional, tag = "3"),
    }
    UpgradeReply {
        state: Option<Dynamic> = (message, optional, tag = "1"),
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "2"),
    }
    UpgradeIdentityReply {
        identity: Option<Identity> = (message, optional, tag = "1"),
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "2"),
    }
    Read {
        type_name: String = (string, tag = "1"),
        state: Option<Dynamic> = (message, optional, tag = "2"),
        private: Vec<u8> = (bytes = "vec", tag = "3"),
        meta: Option<Dynamic> = (message, optional, tag = "4"),
        capabilities: Option<ClientCapabilities> = (message, optional, tag = "5"),
        identity: Option<Identity> = (message, optional, tag = "6"),
    }
    ReadReply {
        state: Option<Dynamic> = (message, optional, tag = "1"),
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "2"),
        private: Vec<u8> = (bytes = "vec", tag = "3"),
        deferred: Option<Deferred> = (message, optional, tag = "4"),
        identity: Option<Identity> = (message, optional, tag = "5"),
    }
    Plan {
        type_name: String = (string, tag = "1"),
        prior: Option<Dynamic> = (message, optional, tag = "2"),
        proposed: Option<Dynamic> = (message, optional, tag = "3"),
        config: Option<Dynamic> = (message, optional, tag = "4"),
        private: Vec<u8> = (bytes = "vec", tag = "5"),
        meta: Option<Dynamic> = (message, optional, tag = "6"),
        capabilities: Option<ClientCapabilities> = (message, optional, tag = "7"),
        identity: Option<Identity> = (message, optional, tag = "8"),
    }
    PlanReply {
        state: Option<Dynamic> = (message, optional, tag = "1"),
        requires_replace: Vec<Path> = (message, repeated, tag = "2"),
        private: Vec<u8> = (bytes = "vec", tag = "3"),
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "4"),
        legacy: bool = (bool, tag = "5"),
        deferred: Option<Deferred> = (message, optional, tag = "6"),
        identity: Option<Identity> = (message, optional, tag = "7"),
    }
    Apply {
        type_name: String = (string, tag = "1"),
        prior: Option<Dynamic> = (message, optional, tag = "2"),
        planned: Option<Dynamic> = (message, optional, tag = "3"),
        config: Option<Dynamic> = (message, optional, tag = "4"),
        private: Vec<u8> = (bytes = "vec", tag = "5"),
        meta: Option<Dynamic> = (message, optional, tag = "6"),
        identity: Option<Identity> = (message, optional, tag = "7"),
    }
    ApplyReply {
        state: Option<Dynamic> = (message, optional, tag = "1"),
        private: Vec<u8> = (bytes = "vec", tag = "2"),
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "3"),
        legacy: bool = (bool, tag = "4"),
        identity: Option<Identity> = (message, optional, tag = "5"),
    }
    Import {
        type_name: String = (string, tag = "1"),
        id: String = (string, tag = "2"),
        capabilities: Option<ClientCapabilities> = (message, optional, tag = "3"),
        identity: Option<Identity> = (message, optional, tag = "4"),
    }
    ImportReply {
        objects: Vec<Imported> = (message, repeated, tag = "1"),
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "2"),
        deferred: Option<Deferred> = (message, optional, tag = "3"),
    }
    Imported {
        type_name: String = (string, tag = "1"),
        state: Option<Dynamic> = (message, optional, tag = "2"),
        private: Vec<u8> = (bytes = "vec", tag = "3"),
        identity: Option<Identity> = (message, optional, tag = "4"),
    }
    Move {
        source_provider: String = (string, tag = "1"),
        source_type: String = (string, tag = "2"),
        source_version: u64 = (uint64, tag = "3"),
        stored: Option<RawState> = (message, optional, tag = "4"),
        type_name: String = (string, tag = "5"),
        private: Vec<u8> = (bytes = "vec", tag = "6"),
        identity: Option<RawState> = (message, optional, tag = "7"),
        identity_version: u64 = (uint64, tag = "8"),
    }
    MoveReply {
        state: Option<Dynamic> = (message, optional, tag = "1"),
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "2"),
        private: Vec<u8> = (bytes = "vec", tag = "3"),
        identity: Option<Identity> = (message, optional, tag = "4"),
    }
    ReadData {
        type_name: String = (string, tag = "1"),
        config: Option<Dynamic> = (message, optional, tag = "2"),
        meta: Option<Dynamic> = (message, optional, tag = "3"),
        capabilities: Option<ClientCapabilities> = (message, optional, tag = "4"),
    }
    ReadDataReply {
        state: Option<Dynamic> = (message, optional, tag = "1"),
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "2"),
        deferred: Option<Deferred> = (message, optional, tag = "3"),
    }
    ValidateList {
        type_name: String = (string, tag = "1"),
        config: Option<Dynamic> = (message, optional, tag = "2"),
        include_resource: Option<Dynamic> = (message, optional, tag = "3"),
        limit: Option<Dynamic> = (message, optional, tag = "4"),
    }
    List {
        type_name: String = (string, tag = "1"),
        config: Option<Dynamic> = (message, optional, tag = "2"),
        include_resource: bool = (bool, tag = "3"),
        limit: u64 = (uint64, tag = "4"),
    }
    /// A list is answered with a stream of these. One may have nothing but diagnostics.
    ListEvent {
        identity: Option<Identity> = (message, optional, tag = "1"),
        display_name: Vec<u8> = (bytes = "vec", tag = "2"),
        object: Option<Dynamic> = (message, optional, tag = "3"),
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "4"),
    }
    Open {
        type_name: String = (string, tag = "1"),
        config: Option<Dynamic> = (message, optional, tag = "2"),
        capabilities: Option<ClientCapabilities> = (message, optional, tag = "3"),
    }
    OpenReply {
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "1"),
        renew_at: Option<Timestamp> = (message, optional, tag = "2"),
        result: Option<Dynamic> = (message, optional, tag = "3"),
        private: Vec<u8> = (bytes = "vec", tag = "4"),
        deferred: Option<Deferred> = (message, optional, tag = "5"),
    }
    /// To renew an ephemeral resource, and to close one.
    Held {
        type_name: String = (string, tag = "1"),
        private: Vec<u8> = (bytes = "vec", tag = "2"),
    }
    RenewReply {
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "1"),
        renew_at: Option<Timestamp> = (message, optional, tag = "2"),
        private: Vec<u8> = (bytes = "vec", tag = "3"),
    }
    CallFunction {
        name: String = (string, tag = "1"),
        arguments: Vec<Dynamic> = (message, repeated, tag = "2"),
    }
    FunctionReply {
        result: Option<Dynamic> = (message, optional, tag = "1"),
        error: Option<FunctionError> = (message, optional, tag = "2"),
    }
    FunctionError {
        text: String = (string, tag = "1"),
        argument: Option<u64> = (uint64, optional, tag = "2"),
    }
    /// What a plugin printed after its handshake.
    Printed {
        data: Vec<u8> = (bytes = "vec", tag = "2"),
    }
}
