//! Functions that encode and decode: base64, gzip, character sets, URLs, CSV, JSON and YAML.

use std::collections::HashSet;
use std::io::Read;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::arguments::{check_length, check_size};
use super::signature::*;
use super::{Arguments, Failure, Function, Result, deflate, yaml_decode, yaml_encode};
use crate::eval::MAX_TEXT_BYTES;
use crate::value::{Excess, Type, Value};

/// Like Go, it lets the unused bits of the last character be anything.
const BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

const QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b' ');

pub static FUNCTIONS: &[Function] = &[
    function("base64decode", &[TEXT], TO_TEXT, |args| utf8(&base64_argument(args)?)),
    function("base64encode", &[TEXT], TO_TEXT, |args| Ok(to_base64(args.text(0)))),
    function("base64gunzip", &[TEXT], TO_TEXT, base64gunzip),
    function("base64gzip", &[TEXT], TO_TEXT, |args| Ok(to_base64(deflate::gzip(args.text(0).as_bytes())))),
    function("csvdecode", &[TEXT], TO_ANY, csvdecode),
    function("jsondecode", &[TEXT], TO_ANY, |args| {
        Value::from_plain_json(document(args)?).map_err(|error| match error.is_too_deep() {
            true => Excess::Depth.into(),
            false => Failure::at(0, "cannot decode").detail(error),
        })
    }),
    function("jsonencode", &[ANYTHING], TO_TEXT, jsonencode),
    function("textdecodebase64", &[TEXT, TEXT], TO_TEXT, |args| {
        let text = Charset::named(args)?.decode(&base64_argument(args)?);
        text.map(Value::from).ok_or_else(|| Failure::at(0, "the bytes are not valid in this encoding"))
    }),
    function("textencodebase64", &[TEXT, TEXT], TO_TEXT, |args| {
        let bytes = Charset::named(args)?.encode(args.text(0));
        bytes.map(to_base64).ok_or_else(|| Failure::at(0, "the string has characters that this encoding lacks"))
    }),
    function("urldecode", &[TEXT], TO_TEXT, urldecode),
    function("urlencode", &[TEXT], TO_TEXT, |args| {
        Ok(utf8_percent_encode(args.text(0), QUERY).to_string().replace(' ', "+").into())
    }),
    function("yamldecode", &[TEXT], TO_ANY, |args| yaml_decode::decode(document(args)?)),
    function("yamlencode", &[ANYTHING], TO_TEXT, |args| {
        Ok(if args.wholly_known() { yaml_encode::encode(&args[0]).into() } else { Value::unknown(Type::String) })
    })
    .nullable(),
];

pub fn to_base64(bytes: impl AsRef<[u8]>) -> Value {
    BASE64.encode(bytes).into()
}

pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text.replace(['\r', '\n'], "")).ok()
}

pub fn base64_argument(args: &Arguments) -> Result<Vec<u8>> {
    from_base64(args.text(0)).ok_or_else(|| Failure::at(0, "the string is not valid base64"))
}

pub fn utf8(bytes: &[u8]) -> Result<Value> {
    str::from_utf8(bytes).map(Value::from).map_err(|_| Failure::new("the result is not valid UTF-8"))
}

/// The text to decode, unless its commas and line breaks could make too many elements.
fn document<'a>(args: &'a Arguments) -> Result<&'a str> {
    let text = args.text(0);
    check_length(text.bytes().filter(|byte| matches!(byte, b',' | b'\n')).count())?;
    Ok(text)
}

fn base64gunzip(args: &Arguments) -> Result<Value> {
    let (packed, mut bytes) = (base64_argument(args)?, Vec::new());
    let mut reader = flate2::read::MultiGzDecoder::new(&packed[..]).take(MAX_TEXT_BYTES as u64 + 1);
    reader.read_to_end(&mut bytes).map_err(|error| Failure::at(0, "invalid gzip data").detail(error))?;
    check_size(bytes.len())?;
    utf8(&bytes)
}

fn urldecode(args: &Arguments) -> Result<Value> {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !args.text(0).split('%').skip(1).all(is_escape) {
        return Err(Failure::at(0, "each % must be followed by two hexadecimal digits"));
    }
    Ok(Value::string(percent_decode_str(&args.text(0).replace('+', " ")).decode_utf8_lossy()))
}

fn jsonencode(args: &Arguments) -> Result<Value> {
    if args.wholly_known() {
        return args[0].to_plain_json().map(Value::from).map_err(|error| Failure::at(0, error.cause));
    }
    let opening = match args[0].ty() {
        _ if !args[0].is_known() && !args[0].refinements().not_null => None,
        Type::String => Some("\""),
        Type::Map(_) | Type::Object(_) => Some("{"),
        Type::List(_) | Type::Set(_) | Type::Tuple(_) => Some("["),
        _ => None,
    };
    Ok(Value::unknown(Type::String).refine(|known| known.prefix = opening.map(Into::into)))
}

fn csvdecode(args: &Arguments) -> Result<Value> {
    let invalid = |error| Failure::at(0, "invalid CSV").detail(error);
    check_csv_quotes(document(args)?)?;
    // The empty first line keeps the reader from dropping a byte order mark, which OpenTofu makes part of a name.
    let text = format!("\n{}", args.text(0).trim_end_matches('\r').replace("\r\n", "\n"));
    let mut reader = csv::ReaderBuilder::new().terminator(csv::Terminator::Any(b'\n')).from_reader(text.as_bytes());
    let names: Vec<crate::Str> = reader.headers().map_err(invalid)?.iter().map(Into::into).collect();
    if names.is_empty() || names.iter().collect::<HashSet<_>>().len() < names.len() {
        return Err(Failure::at(0, "the first line must give each column a name of its own"));
    }
    let rows = reader.records().map(|record| match record {
        Ok(record) => Ok(Value::object(names.iter().cloned().zip(record.iter().map(Value::from)))),
        Err(error) => Err(match error.position() {
            Some(place) => Failure::at(0, format!("row {} has not as many fields as the header", place.record())),
            None => invalid(error),
        }),
    });
    let rows = rows.collect::<Result<Vec<_>>>()?;
    Ok(Value::list(Type::object(names.into_iter().map(|name| (name, Type::String))), rows))
}

/// The `csv` crate makes the best of stray quotes, which can silently merge rows. OpenTofu refuses them.
fn check_csv_quotes(text: &str) -> Result<()> {
    let pieces: Vec<_> = text.split('"').collect();
    let mut unquoted = pieces.iter().enumerate().step_by(2);
    let well_placed = unquoted.all(|(at, piece)| {
        piece.is_empty()
            || (at == 0 || piece.starts_with([',', '\n', '\r']))
                && (at + 1 == pieces.len() || piece.ends_with([',', '\n']))
    });
    if well_placed && pieces.len() % 2 == 1 {
        return Ok(());
    }
    Err(Failure::at(0, "invalid CSV: quotes must enclose a whole field, and be doubled inside it"))
}

/// `encoding_rs` follows the web, where Latin-1 and ASCII mean Windows-1252 and nothing is written as UTF-16.
enum Charset {
    /// Each byte up to this one stands for the code point of that number.
    Direct(u8),
    Utf16 {
        order: &'static Encoding,
        bom: bool,
    },
    Other(&'static Encoding),
}

impl Charset {
    fn named(args: &Arguments) -> Result<Self> {
        let name = args.text(1).trim().to_ascii_lowercase();
        match Encoding::for_label_no_replacement(name.as_bytes()) {
            None => Err(Failure::at(1, "unsupported encoding").quoting(args.text(1))),
            Some(_) if name == "utf-16" => Ok(Self::Utf16 { order: UTF_16BE, bom: true }),
            Some(order) if order == UTF_16BE || order == UTF_16LE => Ok(Self::Utf16 { order, bom: false }),
            Some(_) if name.contains("ascii") || name.starts_with("ansi") => Ok(Self::Direct(0x7f)),
            Some(web) if web == encoding_rs::WINDOWS_1252 && !name.contains("1252") => Ok(Self::Direct(0xff)),
            Some(web) => Ok(Self::Other(web)),
        }
    }

    fn encode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Direct(last) => text.chars().map(|c| u8::try_from(c).ok().filter(|&byte| byte <= last)).collect(),
            Self::Utf16 { order, bom } => {
                let units = bom.then_some(0xfeff).into_iter().chain(text.encode_utf16());
                Some(units.flat_map(if order == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes }).collect())
            }
            Self::Other(encoding) => {
                let (bytes, _, unmappable) = encoding.encode(text);
                (!unmappable).then(|| bytes.into_owned())
            }
        }
    }

    fn decode(self, bytes: &[u8]) -> Option<String> {
        let text = match self {
            Self::Direct(last) => {
                return bytes.iter().map(|&byte| (byte <= last).then_some(char::from(byte))).collect();
            }
            Self::Utf16 { order, bom: true } => order.decode(bytes).0,
            Self::Utf16 { order: encoding, .. } | Self::Other(encoding) => {
                encoding.decode_without_bom_handling(bytes).0
            }
        };
        (!text.contains(char::REPLACEMENT_CHARACTER)).then(|| text.into_owned())
    }
}
