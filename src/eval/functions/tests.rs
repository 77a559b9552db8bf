//! What cannot be recorded from OpenTofu: our limits, secrecy, chance and keys. The rest is in `eval::conformance`.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeySize, Pkcs1PublicEncryptingKey, PrivateDecryptingKey};

use super::encoding::to_base64;
use super::*;
use crate::config::parse_expression;
use crate::diagnostic::Source;
use crate::eval::{Environment, evaluate};

fn error(text: &str) -> String {
    let dir = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/expressions");
    let expr = parse_expression(&Source::new("case.tf", text)).unwrap();
    evaluate(&expr, &Environment { dir, ..Environment::default() }).expect_err(text)[0].detail.clone()
}

#[test]
fn what_is_past_a_limit_is_refused() {
    for (text, reason) in [
        ("setproduct(range(1000), range(1000), range(2))", "at most 1000000 elements"),
        (r#"format("%99999999999999999999d", 1)"#, "at most 1000000"),
        (r#"indent(1e15, "a\nb")"#, "longer than 256 MiB"),
        (r#"templatefile("files/forever.tftpl", {})"#, "at most 1024 deep"),
        (r#"yamldecode(join("", [for i in range(200) : "- "]))"#, "at most 128 levels"),
        (r#"yamldecode(join("\n", ["- &a0 x"], [for i in range(40) : "- &a${i + 1} [*a${i}, *a${i}]"]))"#, "nodes"),
    ] {
        let message = error(text);
        assert!(message.contains(reason), "{text}: {message}");
    }
}

#[test]
fn errors_quote_an_argument_only_if_it_is_not_marked() {
    for call in ["tonumber(X)", "lookup({}, X)", "file(X)", "cidrhost(X, 1)", "regex(\"(${X}\", 1)", "timeadd(X, 1)"] {
        assert!(error(&call.replace('X', r#""hunter2""#)).contains("hunter2"), "{call}");
        assert!(!error(&call.replace('X', r#"sensitive("hunter2")"#)).contains("hunter2"), "{call}");
    }
}

#[test]
fn rsadecrypt_reads_what_the_public_key_encrypted() {
    let key = PrivateDecryptingKey::generate(KeySize::Rsa2048).unwrap();
    let mut ciphertext = [0; 256];
    Pkcs1PublicEncryptingKey::new(key.public_key()).unwrap().encrypt(b"plain", &mut ciphertext).unwrap();
    let body = to_base64(key.as_der().unwrap().as_ref());
    let pem = format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", body.as_str().unwrap());
    let arguments = vec![to_base64(ciphertext), pem.into()];
    let plain = Function::find("rsadecrypt").unwrap().call(arguments, &Environment::default());
    assert_eq!(plain.unwrap(), "plain".into());
}

#[test]
fn no_arguments_make_a_function_panic() {
    let samples = [
        Value::null(Type::Dynamic),
        Value::unknown(Type::Dynamic),
        Value::unknown(Type::list(Type::String)),
        Value::from("é%"),
        Value::from(""),
        Value::from(-1_i64),
        Value::from(i64::MAX),
        Value::tuple([]),
        Value::tuple([Value::null(Type::Dynamic), Value::unknown(Type::String)]),
        Value::object([("a", Value::null(Type::Dynamic))]).marked(Marks::SENSITIVE),
    ];
    let count = samples.len();
    for function in FUNCTIONS.values() {
        for arity in 0..=3 {
            for choice in 0..count.pow(arity) {
                let arguments = (0..arity).map(|at| samples[choice / count.pow(at) % count].clone()).collect();
                let result = function.call(arguments, &Environment::default());
                assert!(result.err().is_none_or(|error| !error.message.is_empty()), "{}", function.name);
            }
        }
    }
}
