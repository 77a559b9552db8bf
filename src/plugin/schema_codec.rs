//! Schemas to and from their messages. They are read in either protocol, and written in protocol 6.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;

use super::wire::{Protocol, schema as wire};
use crate::Str;
use crate::schema::{
    Attribute, Block, Description, IdentitySchema, NestedBlock, Nesting, Parameter, Schema, Signature,
};
use crate::value::Type;

/// Far deeper than any provider nests attributes, and shallow enough for the stack.
const MAX_ATTRIBUTE_DEPTH: usize = 64;

const NESTINGS: [(i32, Nesting); 5] =
    [(1, Nesting::Single), (2, Nesting::List), (3, Nesting::Set), (4, Nesting::Map), (5, Nesting::Group)];

#[derive(Debug, thiserror::Error)]
pub enum SchemaError {
    #[error(transparent)]
    Message(#[from] prost::DecodeError),
    #[error("a type cannot be read: {0}")]
    Type(#[from] serde_json::Error),
    #[error("{0} is not a kind of nesting")]
    Nesting(i32),
    #[error("attributes nest more than {MAX_ATTRIBUTE_DEPTH} deep")]
    TooDeep,
}

type Result<T> = std::result::Result<T, SchemaError>;

pub fn read_schema(encoded: &Bytes, identity: Option<&Bytes>, protocol: Protocol) -> Result<Schema> {
    let schema = wire::Schema::decode(encoded.clone())?;
    let block = read_block(schema.block.unwrap_or_default(), protocol)?;
    Ok(Schema { version: schema.version, block, identity: identity.map(read_identity).transpose()? })
}

fn read_block(block: wire::Block, protocol: Protocol) -> Result<Block> {
    let nested = |nested: wire::NestedBlock| {
        let block = read_block(nested.block.unwrap_or_default(), protocol)?;
        let nesting = read_nesting(nested.nesting)?;
        Ok((
            nested.name.into(),
            NestedBlock { nesting, block, min_items: nested.min_items, max_items: nested.max_items },
        ))
    };
    Ok(Block {
        attributes: read_attributes(block.attributes, protocol, 0)?,
        blocks: block.blocks.into_iter().map(nested).collect::<Result<_>>()?,
        description: Description { text: block.description, markdown: block.markdown },
        deprecated: block.deprecated,
        deprecation: block.deprecation,
        ..Block::default()
    })
}

fn read_attributes(encoded: Vec<Bytes>, protocol: Protocol, depth: usize) -> Result<BTreeMap<Str, Attribute>> {
    if depth > MAX_ATTRIBUTE_DEPTH {
        return Err(SchemaError::TooDeep);
    }
    encoded.into_iter().map(|attribute| read_attribute(attribute, protocol, depth)).collect()
}

fn read_attribute(encoded: Bytes, protocol: Protocol, depth: usize) -> Result<(Str, Attribute)> {
    let attribute = wire::Attribute::decode(&*encoded)?;
    let end = match protocol {
        Protocol::V5 => {
            let wire::AttributeEnd5 { write_only, deprecation } = wire::AttributeEnd5::decode(encoded)?;
            wire::AttributeEnd6 { nested: None, write_only, deprecation }
        }
        Protocol::V6 => wire::AttributeEnd6::decode(encoded)?,
    };
    let (ty, nested) = match end.nested {
        None => (serde_json::from_slice(&attribute.ty)?, None),
        Some(nested) => {
            let block = Block::of(read_attributes(nested.attributes, protocol, depth + 1)?);
            let nesting = read_nesting(nested.nesting)?;
            let object = block.ty().clone();
            let ty = match nesting {
                Nesting::Single | Nesting::Group => object,
                Nesting::List => Type::list(object),
                Nesting::Set => Type::set(object),
                Nesting::Map => Type::map(object),
            };
            (ty, Some(Box::new(NestedBlock { nesting, block, min_items: 0, max_items: 0 })))
        }
    };
    let read = Attribute {
        nested,
        required: attribute.required,
        optional: attribute.optional,
        computed: attribute.computed,
        sensitive: attribute.sensitive,
        write_only: end.write_only,
        deprecation: end.deprecation,
        deprecated: attribute.deprecated,
        description: Description { text: attribute.description, markdown: attribute.markdown },
        ..Attribute::optional(ty)
    };
    Ok((attribute.name.into(), read))
}

fn read_nesting(number: i32) -> Result<Nesting> {
    NESTINGS.iter().find(|each| each.0 == number).map(|each| each.1).ok_or(SchemaError::Nesting(number))
}

fn read_identity(encoded: &Bytes) -> Result<IdentitySchema> {
    let identity = wire::IdentitySchema::decode(&**encoded)?;
    let attribute = |attribute: wire::IdentityAttribute| {
        let read = Attribute {
            required: attribute.required,
            optional: !attribute.required,
            description: Description { text: attribute.description, markdown: false },
            ..Attribute::optional(serde_json::from_slice(&attribute.ty)?)
        };
        Ok((attribute.name, read))
    };
    let attributes = identity.attributes.into_iter().map(attribute).collect::<Result<Vec<_>>>()?;
    Ok(IdentitySchema { version: identity.version, block: Block::of(attributes) })
}

pub fn read_signature(function: &wire::Function) -> Result<Signature> {
    let parameter = |parameter: &wire::Parameter| {
        Ok(Parameter {
            name: parameter.name.as_str().into(),
            ty: serde_json::from_slice(&parameter.ty)?,
            allow_null: parameter.allow_null,
            allow_unknown: parameter.allow_unknown,
            description: parameter.description.clone(),
        })
    };
    Ok(Signature {
        parameters: function.parameters.iter().map(parameter).collect::<Result<_>>()?,
        variadic: function.variadic.as_ref().map(parameter).transpose()?,
        returns: serde_json::from_slice(function.returns.as_ref().map_or(&[], |returns| &returns.ty))?,
        summary: function.summary.clone(),
        description: function.description.clone(),
    })
}

pub fn write_schema(schema: &Schema) -> Bytes {
    wire::Schema { version: schema.version, block: Some(write_block(&schema.block)) }.encode_to_vec().into()
}

fn write_block(block: &Block) -> wire::Block {
    let nested = |(name, nested): (&Str, &NestedBlock)| wire::NestedBlock {
        name: name.to_string(),
        block: Some(write_block(&nested.block)),
        nesting: write_nesting(nested.nesting),
        min_items: nested.min_items,
        max_items: nested.max_items,
    };
    wire::Block {
        attributes: block.attributes.iter().map(write_attribute).collect(),
        blocks: block.blocks.iter().map(nested).collect(),
        description: block.description.text.clone(),
        markdown: block.description.markdown,
        deprecated: block.deprecated,
        deprecation: block.deprecation.clone(),
    }
}

fn write_attribute((name, attribute): (&Str, &Attribute)) -> Bytes {
    let start = wire::Attribute {
        name: name.to_string(),
        ty: if attribute.nested.is_some() { Vec::new() } else { write_type(&attribute.ty) },
        description: attribute.description.text.clone(),
        required: attribute.required,
        optional: attribute.optional,
        computed: attribute.computed,
        sensitive: attribute.sensitive,
        markdown: attribute.description.markdown,
        deprecated: attribute.deprecated,
    };
    let nested = attribute.nested.as_ref().map(|nested| wire::NestedAttributes {
        attributes: nested.block.attributes.iter().map(write_attribute).collect(),
        nesting: write_nesting(nested.nesting),
    });
    let end =
        wire::AttributeEnd6 { nested, write_only: attribute.write_only, deprecation: attribute.deprecation.clone() };
    // Two messages end to end read as one that has the fields of both.
    [start.encode_to_vec(), end.encode_to_vec()].concat().into()
}

fn write_nesting(nesting: Nesting) -> i32 {
    NESTINGS.iter().find(|each| each.1 == nesting).expect("every nesting has a number").0
}

fn write_type(ty: &Type) -> Vec<u8> {
    serde_json::to_vec(ty).expect("every type has a JSON form")
}

pub fn write_identity(identity: &IdentitySchema) -> Bytes {
    let attribute = |(name, attribute): (&Str, &Attribute)| wire::IdentityAttribute {
        name: name.to_string(),
        ty: write_type(&attribute.ty),
        required: attribute.required,
        optional: !attribute.required,
        description: attribute.description.text.clone(),
    };
    let attributes = identity.block.attributes.iter().map(attribute).collect();
    wire::IdentitySchema { version: identity.version, attributes }.encode_to_vec().into()
}

pub fn write_signature(signature: &Signature) -> wire::Function {
    let parameter = |parameter: &Parameter| wire::Parameter {
        name: parameter.name.to_string(),
        ty: write_type(&parameter.ty),
        allow_null: parameter.allow_null,
        allow_unknown: parameter.allow_unknown,
        description: parameter.description.clone(),
    };
    wire::Function {
        parameters: signature.parameters.iter().map(parameter).collect(),
        variadic: signature.variadic.as_ref().map(parameter),
        returns: Some(wire::Returns { ty: write_type(&signature.returns) }),
        summary: signature.summary.clone(),
        description: signature.description.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn write_only_is_field_10_in_protocol_5_and_field_11_in_protocol_6() {
        let start = b"\x0a\x01a\x12\x08\"string\"";
        for (protocol, end, write_only) in [
            (Protocol::V5, &b"\x50\x01"[..], true),
            (Protocol::V5, b"\x5a\x03old", false),
            (Protocol::V6, b"\x58\x01", true),
            (Protocol::V6, b"\x62\x03old", false),
        ] {
            let (name, attribute) = read_attribute([start, end].concat().into(), protocol, 0).unwrap();
            assert_eq!((&*name, attribute.ty, attribute.write_only), ("a", Type::String, write_only), "{end:?}");
        }
    }

    #[test]
    fn nested_attributes_blocks_and_identities_survive_the_wire() {
        let inner = || Block::of([("secret", Attribute { sensitive: true, ..Attribute::required(Type::Number) })]);
        let nested = |nesting| NestedBlock { nesting, block: inner(), min_items: 0, max_items: 0 };
        let ty = Type::set(Type::object([("secret", Type::Number)]));
        let rules = Attribute { nested: Some(Box::new(nested(Nesting::Set))), ..Attribute::optional(ty) };
        let mut block = Block::of([("rules", rules)]);
        block.blocks.insert("tag".into(), NestedBlock { max_items: 3, ..nested(Nesting::List) });
        let identity = IdentitySchema { version: 2, block: Block::of([("id", Attribute::required(Type::String))]) };
        let schema = Schema { version: 7, block, identity: None };

        let read = read_schema(&write_schema(&schema), Some(&write_identity(&identity)), Protocol::V6).unwrap();
        assert_eq!((read.version, read.block.ty()), (7, schema.block.ty()));
        assert!(read.block.attributes["rules"].nested.as_ref().unwrap().block.attributes["secret"].sensitive);
        assert_eq!(read.block.blocks["tag"].max_items, 3);
        assert!(read.identity.is_some_and(|read| read.version == 2 && read.block.attributes["id"].required));
    }
}
