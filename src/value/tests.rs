//! Tests of numbers and encodings. Conversion and equality are tested through expressions, in `eval`.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn ty(json: &str) -> Type {
    serde_json::from_str(json).unwrap()
}

fn number(text: &str) -> Number {
    Number::parse(text).unwrap()
}

#[test]
fn numbers_print_in_their_shortest_form() {
    for (text, printed) in [
        ("0.1", "0.1"),
        ("-1.50", "-1.5"),
        ("1e3", "1000"),
        (".5e-3", "0.0005"),
        ("1p-2", "0.25"),
        ("9223372036854775808", "9223372036854775808"),
        ("-inf", "-Inf"),
    ] {
        assert_eq!(number(text).to_string(), printed);
    }
    assert_eq!(number("1e400").to_string(), format!("1{}", "0".repeat(400)));
    assert_eq!(number("1.1").times(&number("1.1")).unwrap().to_string().len(), 156);
    assert_eq!((number("-1.5").floor(), number("-1.5").ceil()), (number("-2"), number("-1")));
}

#[test]
fn malformed_and_absurd_numbers_are_refused() {
    for text in ["", ".", "1e", "--1", "1_0", "0x10", " 1", "NaN", "1e1000000000", "1e-1000000000", "1e99999"] {
        assert_eq!(Number::parse(text), None, "{text}");
    }
}

#[test]
fn state_json_reads_and_writes_back_the_same() {
    for (json, type_json) in [
        (r#""\u003ca\u0026b\u003e\n\u2028é""#, r#""string""#),
        ("[0.1,123456789012345678901234567890]", r#"["list","number"]"#),
        (r#"{"a":null,"b":["x","y"]}"#, r#"["object",{"a":"dynamic","b":["set","string"]}]"#),
        (r#"{"value":{"k":[true]},"type":["map",["tuple",["bool"]]]}"#, r#""dynamic""#),
        (r#"{"value":null,"type":"string"}"#, r#""dynamic""#),
    ] {
        let ty = ty(type_json);
        assert_eq!(Value::from_json(json, &ty).unwrap().to_json(&ty).unwrap(), json);
    }
}

#[test]
fn errors_name_the_place() {
    let ty = ty(r#"["object",{"a":["list","number"]}]"#);
    for (json, message) in [
        (r#"{"a":[1,"x"]}"#, r#"attribute "a": element 1: a number is required"#),
        (r#"{"b":1}"#, r#"unsupported attribute "b""#),
    ] {
        assert_eq!(Value::from_json(json, &ty).unwrap_err().to_string(), message);
    }
}

#[test]
fn msgpack_has_the_bytes_of_the_protocol() {
    let prefixed = Value::unknown(Type::String).not_null().refine(|known| known.prefix = Some("a-".into()));
    for (value, ty, bytes) in [
        (Value::unknown(Type::String), Type::String, &b"\xd4\0\0"[..]),
        (prefixed, Type::String, b"\xc7\x07\x0c\x82\x01\xc2\x02\xa2a-"),
        (number("0.5").into(), Type::Number, b"\xcb\x3f\xe0\0\0\0\0\0\0"),
        (number("0.1").into(), Type::Number, b"\xa30.1"),
        (true.into(), Type::Dynamic, b"\x92\xc4\x06\"bool\"\xc3"),
    ] {
        assert_eq!(value.to_msgpack(&ty).unwrap(), bytes);
        assert_eq!(Value::from_msgpack(bytes, &ty).unwrap(), value);
    }
}

#[test]
fn deep_nesting_is_refused() {
    let json = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
    assert_eq!(Value::from_plain_json(&json).unwrap_err().cause, ValueError::too_deep().cause);
    let bytes = b"\x92\xc4\x09\"dynamic\"".repeat(5000);
    assert_eq!(Value::from_msgpack(&bytes, &Type::Dynamic).unwrap_err(), ValueError::too_deep());
}

#[test]
fn the_deepest_value_reads_back_with_its_type() {
    let deepest = (0..MAX_DEPTH).fold(Value::from(true), |inner, _| Value::object([("a", inner)]));
    let any = &Type::Dynamic;
    assert_eq!(Value::from_json(&deepest.to_json(any).unwrap(), any).unwrap(), deepest);
    assert_eq!(Value::from_msgpack(&deepest.to_msgpack(any).unwrap(), any).unwrap(), deepest);
    assert_eq!(serde_json::from_str::<Value>(&serde_json::to_string(&deepest).unwrap()).unwrap(), deepest);
}

#[test]
fn malformed_types_are_refused() {
    let endless = format!(r#"{}"bool"{}"#, r#"["list","#.repeat(5000), "]".repeat(5000));
    for json in ["1", "[]", r#""list""#, r#"["list"]"#, r#"["tuple","bool"]"#, r#"["object",{},[],1]"#, &endless] {
        assert!(serde_json::from_str::<Type>(json).is_err(), "{json}");
    }
}

#[test]
fn what_is_marked_stays_out_of_debug_output_and_errors() {
    let secret = Value::object([("hunter2", Value::from("x"))]).marked(Marks::SENSITIVE);
    let error = secret.convert(&Type::map(Type::Number)).unwrap_err();
    assert!(!format!("{secret:?} {error}").contains("hunter2"));
}

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (any::<i64>(), 1..i64::MAX).prop_map(|(a, b)| Number::from(a).over(&b.into()).unwrap().into()),
        ".{0,8}".prop_map(Value::from),
        Just(Value::null(Type::Dynamic)),
        Just(Value::unknown(Type::Number).refine(|known| known.min = Some((3.into(), false)))),
    ];
    leaf.prop_recursive(4, 32, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::tuple),
            prop::collection::vec((".{0,2}", inner.clone()), 0..4).prop_map(Value::object),
            inner.clone().prop_map(|item| Value::set(item.ty(), [item.clone(), item])),
            inner.prop_map(|item| item.marked(Marks::SENSITIVE)),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn encodings_lose_nothing(value in values()) {
        let saved = serde_json::to_string(&value).unwrap();
        prop_assert_eq!(&serde_json::from_str::<Value>(&saved).unwrap(), &value);
        let known = value.unknown_as_null().unmarked_deep();
        prop_assert_eq!(Value::from_json(&known.to_json(&Type::Dynamic).unwrap(), &Type::Dynamic).unwrap(), known);
    }

    #[test]
    fn cut_msgpack_is_an_error(value in values(), cut in any::<prop::sample::Index>()) {
        let bytes = value.to_msgpack(&Type::Dynamic).unwrap();
        prop_assert!(Value::from_msgpack(&bytes[..cut.index(bytes.len())], &Type::Dynamic).is_err());
    }
}
