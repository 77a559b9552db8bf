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
fn what_is_past_a_limit_is_refused_and_no_fallback_hides_it() {
    for (text, reason) in [
        ("setproduct(range(1000), range(1000), range(2))", "at most 1000000 elements"),
        (r#"indent(1e15, "a\nb")"#, "longer than 256 MiB"),
        (r#"templatefile("files/forever.tftpl", {})"#, "at most 1024 deep"),
        (r#"split("", indent(11000000, "\n"))"#, "more than 10000000 elements"),
        (
            r#"jsondecode(replace(format("%11s", ""), " ", replace(format("%1000000s", ""), " ", ",")))"#,
            "more than 10000000 elements",
        ),
        (r#"formatlist("%[2]s%[1]d", range(300), indent(1000000, "\n"))"#, "longer than 256 MiB"),
        (r#"bcrypt("a", 31)"#, "at most 18"),
        (
            r#"jsondecode(format("%s%s", replace(format("%200s", ""), " ", "["), replace(format("%200s", ""), " ", "]")))"#,
            "100 levels",
        ),
        (r#"templatestring("$${bcrypt(a, 31)}", { a = "a" })"#, "at most 18"),
        (r#"yamldecode(join("", [for i in range(200) : "- "]))"#, "at most 100 levels"),
        (
            r#"yamldecode(join("\n", ["- &a0 x"], [for i in range(40) : "- &a${i + 1} [*a${i}, *a${i}]"]))"#,
            "at most 1 GiB",
        ),
    ] {
        let message = error(&format!("try({text}, 0)"));
        assert!(message.contains(reason), "{text}: {message}");
    }
}

#[test]
fn numbers_past_their_limits_are_refused() {
    assert!(error(r#"format("%99999999999999999999d", 1)"#).contains("at most 1000000"));
    assert!(error(r#"tonumber("1e99999")"#).contains("1e±39456"));
    assert!(error("1e39000 * 1e39000").contains("1e±39456"));
}

#[test]
fn the_functions_that_are_remembered_exist() {
    assert!(REMEMBERED.iter().all(|name| Function::find(name).is_some()));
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
