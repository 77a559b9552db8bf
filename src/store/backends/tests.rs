//! Settings: how they are recorded, and which are refused. The servers are tested in `tests/interop`.

use super::*;

fn settings(json: &str) -> BTreeMap<Str, Value> {
    Value::from_plain_json(json).unwrap().fields().unwrap().iter().cloned().collect()
}

/// The hashes are those that OpenTofu 1.11.5 recorded for the same blocks.
#[test]
fn settings_are_recorded_as_opentofu_records_them() {
    let (json, _) = Backend::recorded("local", &settings("{}"), &settings(r#"{"path":"x","other":null}"#)).unwrap();
    assert_eq!(json, r#"{"path":"x","workspace_dir":null}"#);
    for (kind, block, hash) in [
        ("local", r#"{"path":"x"}"#, 173457266),
        ("http", r#"{"address":"http://127.0.0.1:5077/s","retry_max":"0","headers":{"a":"b"}}"#, 2805853711),
    ] {
        assert_eq!(Backend::recorded(kind, &settings(block), &settings(block)).unwrap().1, hash, "{kind}");
    }
}

#[tokio::test]
async fn bad_settings_are_refused_by_name_and_without_their_secrets() {
    for (kind, given, expected) in [
        ("consul", "{}", r#"no "consul" backend"#),
        ("gcs", "{}", r#""bucket" is required"#),
        ("gcs", r#"{"bucket":"b","encryption_key":"hunter2"}"#, r#""encryption_key" must be 32 bytes"#),
        ("gcs", r#"{"bucket":"b","credentials":"hunter2"}"#, r#""credentials" is neither JSON nor a file"#),
        ("gcs", r#"{"bucket":"b","credentials":"{\"type\":\"gdch\"}"}"#, r#"the type "gdch" is not supported"#),
        ("azurerm", r#"{"key":"k","storage_account_name":"a.b/c"}"#, r#""storage_account_name" must be 3 to 24"#),
        ("kubernetes", r#"{"secret_suffix":"A/b"}"#, r#""secret_suffix" may have only"#),
        ("kubernetes", r#"{"exec":{"comand":"hunter2"}}"#, r#"no setting "exec.comand""#),
        ("kubernetes", r#"{"secret_suffix":"s","config_path":"absent"}"#, "absent, which does not exist"),
        ("local", r#"{"pth":"x"}"#, r#"no setting "pth". Did you mean "path"?"#),
        ("s3", r#"{"assume_role":{"arn":"hunter2"}}"#, r#"no setting "assume_role.arn""#),
        ("s3", r#"{"encrypt":"hunter2"}"#, r#""encrypt" must be of the type bool"#),
        ("s3", r#"{"key":"/a"}"#, r#""key" must not start"#),
        ("s3", r#"{"retry_mode":"adaptive"}"#, r#""retry_mode""#),
        ("http", r#"{"address":"ftp://u:hunter2@127.0.0.1"}"#, r#""address" must be an http"#),
        ("http", r#"{"address":"http://127.0.0.1","headers":"{a=hunter2"}"#, r#""headers" must be of the type"#),
        ("http", r#"{"address":"http://127.0.0.1","headers":{"a":"hunter2\n"}}"#, r#""headers" has "a""#),
        ("http", r#"{"address":"http://127.0.0.1","client_private_key_pem":"hunter2"}"#, "together"),
        ("http", r#"{"address":"http://127.0.0.1","retry_max":-1}"#, r#""retry_max" must be a whole"#),
        ("pg", r#"{"conn_str":"postgres://u:hunter2@127.0.0.1/d?service=shop"}"#, "service"),
        ("pg", r#"{"conn_str":"password='hunter2"}"#, r#""conn_str" cannot be used"#),
    ] {
        let errors = Backend::new(kind, &settings(given), Path::new("."), Path::new(".")).await.err().unwrap();
        assert!(errors[0].detail.contains(expected) && !format!("{errors:?}").contains("hunter2"), "{errors:?}");
    }
}
