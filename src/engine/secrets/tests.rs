use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::value::Marks;

fn redact(secret: &str, message: &str) -> String {
    let secrets = Secrets::default();
    secrets.learn(&Value::object([("open", "cat".into()), ("shut", Value::from(secret).marked(Marks::SENSITIVE))]));
    secrets.redact(message).replace(MASK, "*")
}

#[test]
fn secrets_are_masked_however_they_are_quoted() {
    for (secret, message, expected) in [
        ("hunter2", "bad password hunter2.", "bad password *."),
        ("first line\nsecond line", "near: second line", "near: *"),
        ("pin", "the pin is spinning", "the * is spinning"),
        ("pin", r"a\npin\n", r"a\n*\n"),
        ("a", "a cat", "a cat"),
        ("a\"b c/d1", r#"got "a\"b c/d1""#, r#"got "*""#),
        ("a<b&c/d", r#""a\u003cb\u0026c\/d""#, r#""*""#),
        ("é😀\x01\x07z", r"\u00e9\ud83d\ude00\u0001\u0007z or é\U0001f600\x01\az", "* or *"),
        ("a\"b\\n&", r#"{"body":"{\"p\":\"a\\\"b\\\\n\\u0026\"}"}"#, r#"{"body":"{\"p\":\"*\"}"}"#),
        ("a b/c&d+", "GET /?p=a+b%2Fc%26d%2B", "GET /?p=*"),
        ("a b/é&d+", "GET /a%20b%2f%c3%a9&d+/", "GET /*/"),
        ("a b&\"c", r#""x=1\u0026p=%22a+b%26%5C%22c%22""#, r#""x=1\u0026p=%22*%22""#),
        ("100%41 \"sure\"", r#"100%41 \"sure\""#, "*"),
        ("a<b&'c\"", "<P>a&lt;b&amp;&#39;c&#x22;</P>", "<P>*</P>"),
        ("it's mine", "PASSWORD 'it''s mine'", "PASSWORD '*'"),
        ("hunter2", "data: aHVudGVyMg==, or aHVudGVyMg%3D%3D", "data: *, or *"),
        ("hunter2", "Basic Ym9iOmh1bnRlcjI=", "Basic Ym9iOm*I="),
        ("hunter2", "Basic YW5uYTpodW50ZXIy", "Basic YW5uYTp*"),
        ("???>>>", "Pz8_Pj4- and Pz8/Pj4+", "* and *"),
    ] {
        assert_eq!(redact(secret, message), expected, "{secret:?} in {message}");
    }
}

#[test]
fn a_secret_is_left_where_it_is_a_part_of_what_is_shown() {
    let secrets = Secrets::default();
    let secret = |text: &str| Value::from(text).marked(Marks::SENSITIVE);
    let ephemeral_result =
        Value::object([("path", "db/main".into()), ("key", "hunter2".into())]).marked(Marks::EPHEMERAL);
    secrets.learn(&Value::tuple([secret("prod"), secret("a-prod-key"), ephemeral_result]));
    secrets.learn_plain(Value::tuple(["prod/logs".into(), "db/main".into(), secret("hunter2-x")]));
    for (message, expected) in [
        ("arn:group:prod/logs in prod", "arn:group:prod/logs in *"),
        ("GET prod%2Flogs", "GET prod%2Flogs"),
        ("a-prod-key", "*"),
        ("db/main has hunter2-x", "db/main has *-x"),
    ] {
        assert_eq!(secrets.redact(message).replace(MASK, "*"), expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn broken_escapes_around_a_secret_do_not_hide_it(noise in r"(\\|\\u|\\x|\\U|%|&|&#|;|\+|'|d8|c3|a9|00|é|😀){0,12}") {
        let redacted = redact("é-secret-é", &format!("{noise} %C3%A9-secret-é{noise}"));
        prop_assert_eq!(redacted, format!("{noise} *{noise}"));
    }
}
