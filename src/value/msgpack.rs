//! Values as MessagePack, the plugin protocol's encoding.
//!
//! An unknown is extension 0, or extension 12 around a map of its refinements.
//! Invariant: a length in the input reserves no memory before its content has been read.

use rmp::encode::{self, ByteBuf};
use rmp::{Marker, decode};

use super::{Data, MAX_DEPTH, Number, Refinements, Step, Type, Value, ValueError};
use crate::Str;

type Result<T> = std::result::Result<T, ValueError>;

const UNKNOWN: i8 = 0;
const REFINED_UNKNOWN: i8 = 12;

// The keys of the map of refinements.
const IS_NULL: i64 = 1;
const PREFIX: i64 = 2;
const MIN: i64 = 3;
const MAX: i64 = 4;
const MIN_LENGTH: i64 = 5;
const MAX_LENGTH: i64 = 6;

/// Providers refuse refinements over 1 KiB, so a prefix is cut to this many bytes.
const MAX_PREFIX: usize = 256;

impl Value {
    /// The plugin protocol's encoding. Where `ty` is dynamic the value's own type is written too. Marks are dropped.
    pub fn to_msgpack(&self, ty: &Type) -> Result<Vec<u8>> {
        let mut out = ByteBuf::new();
        write(self, ty, &mut out)?;
        Ok(out.into_vec())
    }

    pub fn from_msgpack(bytes: &[u8], ty: &Type) -> Result<Self> {
        Reader(bytes).value(ty, 0)
    }
}

fn length(count: usize) -> Result<u32> {
    u32::try_from(count).map_err(|_| ValueError::new("the value is too large to send"))
}

// Writing to a `ByteBuf` cannot fail, so those results are dropped.
fn write(value: &Value, ty: &Type, out: &mut ByteBuf) -> Result<()> {
    if *ty == Type::Dynamic && !value.has_type(ty) {
        let own = value.ty();
        _ = encode::write_array_len(out, 2);
        _ = encode::write_bin(out, &serde_json::to_vec(&own).expect("a type is always valid JSON"));
        return write(value, &own, out);
    }
    if !value.has_shape(ty) {
        return write(&value.convert(ty)?, ty, out);
    }
    match value.data() {
        Data::Null(_) => _ = encode::write_nil(out),
        Data::Unknown(own, Some(known)) if own.kind() == ty.kind() => write_refinements(known, out)?,
        Data::Unknown(..) => {
            _ = encode::write_ext_meta(out, 1, UNKNOWN);
            out.as_mut_vec().push(0);
        }
        Data::Bool(flag) => _ = encode::write_bool(out, *flag),
        Data::Number(number) => write_number(number, out),
        Data::String(text) => _ = encode::write_str(out, text),
        _ => {
            let fields = value.fields();
            match fields {
                Some(fields) => _ = encode::write_map_len(out, length(fields.len())?),
                None => _ = encode::write_array_len(out, length(value.children().count())?),
            }
            let mut parts = ty.parts();
            for (at, child) in value.children().enumerate() {
                if let Some(fields) = fields {
                    _ = encode::write_str(out, &fields[at].0);
                }
                let ty = ty.element().or_else(|| parts.next()).expect("the value has the shape of the type");
                write(child, ty, out).map_err(|error| error.within(value.step_to(at)))?;
            }
        }
    }
    Ok(())
}

fn write_number(number: &Number, out: &mut ByteBuf) {
    if let Some(small) = number.to_i64() {
        _ = encode::write_sint(out, small);
        return;
    }
    let fits_float = number.to_binary().is_none_or(|(bits, power)| power < 0 && i64::try_from(bits).is_ok());
    if fits_float && Number::from_f64(number.to_f64()).as_ref() == Some(number) {
        _ = encode::write_f64(out, number.to_f64());
    } else {
        _ = encode::write_str(out, &number.to_string());
    }
}

fn write_refinements(known: &Refinements, out: &mut ByteBuf) -> Result<()> {
    let bound = |bound: &Option<(Number, bool)>| {
        bound.as_ref().map(|(number, inclusive)| Value::tuple([number.clone().into(), (*inclusive).into()]))
    };
    let prefix = known.prefix.clone().map(|prefix| match prefix.len() {
        ..=MAX_PREFIX => prefix,
        _ => Refinements::safe_prefix(&prefix[..prefix.floor_char_boundary(MAX_PREFIX - 1)]),
    });
    let entries = [
        (IS_NULL, known.not_null.then(|| false.into())),
        (PREFIX, prefix.map(Value::from)),
        (MIN, bound(&known.min)),
        (MAX, bound(&known.max)),
        (MIN_LENGTH, (known.min_length > 0).then(|| known.min_length.into())),
        (MAX_LENGTH, known.max_length.map(Value::from)),
    ];
    let entries: Vec<_> = entries.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
    let mut body = ByteBuf::new();
    _ = encode::write_map_len(&mut body, length(entries.len())?);
    for (key, value) in entries {
        _ = encode::write_sint(&mut body, key);
        write(&value, &value.ty(), &mut body)?;
    }
    _ = encode::write_ext_meta(out, length(body.as_slice().len())?, REFINED_UNKNOWN);
    out.as_mut_vec().extend(body.as_slice());
    Ok(())
}

/// The input that is still unread.
struct Reader<'a>(&'a [u8]);

fn expected<E>(what: &'static str) -> impl FnOnce(E) -> ValueError {
    move |_| ValueError::new(format!("invalid MessagePack: {what} is required"))
}

impl<'a> Reader<'a> {
    fn peek(&self) -> Result<Marker> {
        self.0.first().map(|&byte| Marker::from_u8(byte)).ok_or(()).map_err(expected("more input"))
    }

    fn take(&mut self, count: u32) -> Result<&'a [u8]> {
        self.0.split_off(..count as usize).ok_or(()).map_err(expected("more input"))
    }

    fn bytes(&mut self) -> Result<&'a [u8]> {
        let count = match self.peek()? {
            Marker::Bin8 | Marker::Bin16 | Marker::Bin32 => decode::read_bin_len(&mut self.0),
            _ => decode::read_str_len(&mut self.0),
        };
        self.take(count.map_err(expected("a string"))?)
    }

    /// Go strings may hold any bytes; OpenTofu too ends up with U+FFFD for those that are not UTF-8.
    fn text(&mut self) -> Result<std::borrow::Cow<'a, str>> {
        self.bytes().map(String::from_utf8_lossy)
    }

    fn flag(&mut self) -> Result<bool> {
        decode::read_bool(&mut self.0).map_err(expected("a bool"))
    }

    fn size(&mut self) -> Result<usize> {
        decode::read_int(&mut self.0).map_err(expected("a length"))
    }

    fn array(&mut self, wanted: usize) -> Result<()> {
        match decode::read_array_len(&mut self.0) {
            Ok(count) if count as usize == wanted => Ok(()),
            _ => Err(ValueError::new(format!("invalid MessagePack: an array of {wanted} elements is required"))),
        }
    }

    fn number(&mut self) -> Result<Number> {
        let number = match self.peek()? {
            Marker::F32 => decode::read_f32(&mut self.0).ok().and_then(|float| Number::from_f64(float.into())),
            Marker::F64 => decode::read_f64(&mut self.0).ok().and_then(Number::from_f64),
            Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => Number::parse(&self.text()?),
            _ => decode::read_int::<i128, _>(&mut self.0).ok().map(|whole| Number::from_integer(whole.into())),
        };
        number.ok_or(()).map_err(expected("a number"))
    }

    fn bound(&mut self) -> Result<(Number, bool)> {
        self.array(2)?;
        Ok((self.number()?, self.flag()?))
    }

    fn unknown(&mut self, ty: Type) -> Result<Value> {
        let extension = decode::read_ext_meta(&mut self.0).map_err(expected("an extension"))?;
        let mut body = Reader(self.take(extension.size)?);
        if extension.typeid != REFINED_UNKNOWN || extension.size <= 1 {
            return Ok(Value::unknown(ty));
        }
        let mut known = Refinements::default();
        for _ in 0..decode::read_map_len(&mut body.0).map_err(expected("a map of refinements"))? {
            match decode::read_int(&mut body.0).map_err(expected("the key of a refinement"))? {
                IS_NULL if body.flag()? => return Ok(Value::null(ty)),
                IS_NULL => known.not_null = true,
                PREFIX => known.prefix = Some(body.text()?.into()),
                MIN => known.min = Some(body.bound()?),
                MAX => known.max = Some(body.bound()?),
                MIN_LENGTH => known.min_length = body.size()?,
                MAX_LENGTH => known.max_length = Some(body.size()?),
                // The protocol lets a reader ignore refinements.
                _ => break,
            }
        }
        Ok(Value::unknown(ty).refine(|refinements| *refinements = known))
    }

    fn value(&mut self, ty: &Type, depth: usize) -> Result<Value> {
        use Marker::{Ext8, Ext16, Ext32, FixExt1, FixExt2, FixExt4, FixExt8, FixExt16};
        match (self.peek()?, ty) {
            _ if depth > MAX_DEPTH => Err(ValueError::too_deep()),
            (Marker::Null, _) => self.take(1).map(|_| Value::null(ty.without_optional())),
            (FixExt1 | FixExt2 | FixExt4 | FixExt8 | FixExt16 | Ext8 | Ext16 | Ext32, _) => {
                self.unknown(ty.without_optional())
            }
            (_, Type::Bool) => self.flag().map(Value::from),
            (_, Type::Number) => self.number().map(Value::from),
            (_, Type::String) => self.text().map(Value::string),
            (_, Type::Dynamic) => {
                self.array(2)?;
                let ty: Type = serde_json::from_slice(self.bytes()?).map_err(expected("a type"))?;
                self.value(&ty, depth + usize::from(ty == Type::Dynamic))
            }
            (_, Type::List(element) | Type::Set(element)) => {
                let count = decode::read_array_len(&mut self.0).map_err(expected("an array"))?;
                Value::sequence(ty, element, self.items((0..count).map(|_| &**element), depth)?)
            }
            (_, Type::Tuple(types)) => {
                self.array(types.len())?;
                self.items(types.iter(), depth).map(Value::tuple)
            }
            (_, Type::Map(element)) => {
                let (keys, values) = self.entries(|key| Ok((key.into(), &**element)), Step::Key, depth)?;
                Value::keyed(element, keys, values)
            }
            (_, Type::Object(object)) => {
                let attribute = |key: &str| match object.attributes.get_key_value(key) {
                    Some((name, ty)) => Ok((name.clone(), ty)),
                    None => Err(ValueError::new(format!("unsupported attribute {key:?}"))),
                };
                let (names, values) = self.entries(attribute, Step::Attribute, depth)?;
                let value = Value::object(names.into_iter().zip(values));
                if value.known_length() == Some(object.attributes.len()) { Ok(value) } else { value.convert(ty) }
            }
        }
    }

    fn items<'t>(&mut self, types: impl Iterator<Item = &'t Type>, depth: usize) -> Result<Vec<Value>> {
        (0..).zip(types).map(|(at, ty)| self.value(ty, depth + 1).map_err(|e| e.within(Step::Index(at)))).collect()
    }

    fn entries<'t>(
        &mut self,
        find: impl Fn(&str) -> Result<(Str, &'t Type)>,
        step: fn(Str) -> Step,
        depth: usize,
    ) -> Result<(Vec<Str>, Vec<Value>)> {
        let count = decode::read_map_len(&mut self.0).map_err(expected("a map"))?;
        let entries = (0..count).map(|_| {
            let (key, ty) = find(&self.text()?)?;
            let value = self.value(ty, depth + 1).map_err(|error| error.within(step(key.clone())))?;
            Ok((key, value))
        });
        entries.collect()
    }
}
