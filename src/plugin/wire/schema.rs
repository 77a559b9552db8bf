//! The messages that describe a provider.
//!
//! A field of type `Bytes` holds an embedded message that is still encoded, so that it costs nothing until it is used.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::Diagnostic;
use super::actions::ActionSchema;

messages! {
    /// Each `Bytes` is a [`Schema`].
    SchemaReply {
        provider: Bytes = (bytes = "bytes", tag = "1"),
        resources: BTreeMap<String, Bytes> = (btree_map = "string, bytes", tag = "2"),
        data_sources: BTreeMap<String, Bytes> = (btree_map = "string, bytes", tag = "3"),
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "4"),
        provider_meta: Option<Bytes> = (bytes = "bytes", optional, tag = "5"),
        capabilities: Option<ServerCapabilities> = (message, optional, tag = "6"),
        functions: BTreeMap<String, Function> = (btree_map = "string, message", tag = "7"),
        ephemerals: BTreeMap<String, Bytes> = (btree_map = "string, bytes", tag = "8"),
        lists: BTreeMap<String, Bytes> = (btree_map = "string, bytes", tag = "9"),
        actions: BTreeMap<String, ActionSchema> = (btree_map = "string, message", tag = "11"),
    }
    ServerCapabilities {
        plan_destroy: bool = (bool, tag = "1"),
        schema_optional: bool = (bool, tag = "2"),
        move_state: bool = (bool, tag = "3"),
    }
    /// Each `Bytes` is an [`IdentitySchema`].
    IdentitiesReply {
        identities: BTreeMap<String, Bytes> = (btree_map = "string, bytes", tag = "1"),
        diagnostics: Vec<Diagnostic> = (message, repeated, tag = "2"),
    }
    FunctionsReply {
        functions: BTreeMap<String, Function> = (btree_map = "string, message", tag = "1"),
    }
    Schema {
        version: u64 = (uint64, tag = "1"),
        block: Option<Block> = (message, optional, tag = "2"),
    }
    /// Each `Bytes` is both an [`Attribute`] and the protocol's own end of one.
    Block {
        attributes: Vec<Bytes> = (bytes = "bytes", repeated, tag = "2"),
        blocks: Vec<NestedBlock> = (message, repeated, tag = "3"),
        description: String = (string, tag = "4"),
        markdown: bool = (bool, tag = "5"),
        deprecated: bool = (bool, tag = "6"),
        deprecation: String = (string, tag = "7"),
    }
    NestedBlock {
        name: String = (string, tag = "1"),
        block: Option<Block> = (message, optional, tag = "2"),
        nesting: i32 = (int32, tag = "3"),
        min_items: u64 = (uint64, tag = "4"),
        max_items: u64 = (uint64, tag = "5"),
    }
    Attribute {
        name: String = (string, tag = "1"),
        ty: Vec<u8> = (bytes = "vec", tag = "2"),
        description: String = (string, tag = "3"),
        required: bool = (bool, tag = "4"),
        optional: bool = (bool, tag = "5"),
        computed: bool = (bool, tag = "6"),
        sensitive: bool = (bool, tag = "7"),
        markdown: bool = (bool, tag = "8"),
        deprecated: bool = (bool, tag = "9"),
    }
    /// From field 10 on, the protocols give the same numbers different meanings.
    AttributeEnd5 {
        write_only: bool = (bool, tag = "10"),
        deprecation: String = (string, tag = "11"),
    }
    AttributeEnd6 {
        nested: Option<NestedAttributes> = (message, optional, tag = "10"),
        write_only: bool = (bool, tag = "11"),
        deprecation: String = (string, tag = "12"),
    }
    NestedAttributes {
        attributes: Vec<Bytes> = (bytes = "bytes", repeated, tag = "1"),
        nesting: i32 = (int32, tag = "3"),
    }
    IdentitySchema {
        version: u64 = (uint64, tag = "1"),
        attributes: Vec<IdentityAttribute> = (message, repeated, tag = "2"),
    }
    IdentityAttribute {
        name: String = (string, tag = "1"),
        ty: Vec<u8> = (bytes = "vec", tag = "2"),
        required: bool = (bool, tag = "3"),
        optional: bool = (bool, tag = "4"),
        description: String = (string, tag = "5"),
    }
    Function {
        parameters: Vec<Parameter> = (message, repeated, tag = "1"),
        variadic: Option<Parameter> = (message, optional, tag = "2"),
        returns: Option<Returns> = (message, optional, tag = "3"),
        summary: String = (string, tag = "4"),
        description: String = (string, tag = "5"),
    }
    Parameter {
        name: String = (string, tag = "1"),
        ty: Vec<u8> = (bytes = "vec", tag = "2"),
        allow_null: bool = (bool, tag = "3"),
        allow_unknown: bool = (bool, tag = "4"),
        description: String = (string, tag = "5"),
    }
    Returns {
        ty: Vec<u8> = (bytes = "vec", tag = "1"),
    }
}
