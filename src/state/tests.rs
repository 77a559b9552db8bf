//! The codec against texts in OpenTofu's and Terraform's layouts, and the effect of each record.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const FULL: &str = concat!(
    r#"{"version":4,"terraform_version":"1.11.5","serial":7,"lineage":"l","#,
    r#""outputs":{"o":{"value":{"a":1.5,"b":null},"type":["object",{"a":"number","b":"dynamic"}],"sensitive":true}},"#,
    r#""resources":[{"mode":"data","type":"z","name":"d","provider":"provider[\"registry.terraform.io/a/b\"]","#,
    r#""instances":[{"schema_version":0,"attributes":{},"sensitive_attributes":[]}]},"#,
    r#"{"module":"module.m[10]","mode":"managed","type":"a","name":"b","instances":["#,
    r#"{"index_key":"\u003c é","status":"tainted","provider":"provider[\"h.io/a/b\"].by[\"x\"]","schema_version":2,"#,
    r#""attributes":{"id":"a \" b\\"},"sensitive_attributes":[[{"type":"get_attr","value":"l"},"#,
    r#"{"type":"index","value":{"value":0,"type":"number"}},{"type":"index","value":{"value":"k","type":"string"}}]],"#,
    r#""identity_schema_version":1,"identity":{"id":"i"},"private":"bnVsbA==","dependencies":["a.c","data.z.d"],"#,
    r#""create_before_destroy":true,"skip_destroy":true},"#,
    r#"{"index_key":"\u003c é","deposed":"00c0ffee","provider":"provider[\"h.io/a/b\"].by[\"x\"]","schema_version":2,"#,
    r#""attributes":{},"sensitive_attributes":[],"dependencies":["a.c","data.z.d"]}],"new":[1]},"#,
    r#"{"module":"module.m[2]","mode":"managed","type":"a","name":"b","provider":"provider[\"h.io/a/b\"]","#,
    r#""instances":[{"index_key":3,"schema_version":0,"attributes":{},"sensitive_attributes":[]}]}],"#,
    r#""check_results":[{"object_kind":"check","config_addr":"check.c","status":"fail","objects":["#,
    r#"{"object_addr":"check.c","status":"fail","failure_messages":["no"]}]},"#,
    r#"{"object_kind":"var","config_addr":"var.v","status":"unknown","objects":null}],"#,
    r#""settle":{"doubts":{"a.x[0]":{"provider":"provider[\"h.io/a/b\"]","sent_at":5,"import_id":null}}},"#,
    r#""later":{"a":1}}"#,
    "\n"
);

fn decode(text: &str) -> State {
    State::decode(text.as_bytes()).unwrap()
}

#[test]
fn a_state_is_written_back_byte_for_byte() {
    assert_eq!(String::from_utf8(decode(FULL).encode()).unwrap(), FULL);
    let embedded = serde_json::to_string(&decode(FULL)).unwrap();
    assert_eq!(serde_json::from_str::<State>(&embedded).unwrap(), decode(FULL));
}

#[test]
fn indents_a_byte_order_mark_and_crlf_change_nothing() {
    let indented = format!("\u{feff}{:#}", serde_json::from_str::<serde_json::Value>(FULL).unwrap());
    assert_eq!(decode(&indented.replace('\n', "\r\n")), decode(FULL));
}

#[test]
fn dependencies_are_shared_sorted_and_without_keys() {
    let state = decode(&FULL.replace(r#"["a.c","data.z.d"]"#, r#"["module.m[1].a.c","a.c","module.m[0].a.c"]"#));
    let instance = state.instance(&r#"module.m[10].a.b["< é"]"#.parse().unwrap()).unwrap();
    let list = &instance.current.as_ref().unwrap().dependencies;
    assert_eq!(list.join(" "), "a.c module.m.a.c");
    assert!(Arc::ptr_eq(list, &instance.deposed["00c0ffee"].dependencies));
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause() {
    for (from, to, expected) in [
        (FULL, &FULL[..200], "cut short at line 1, column 200"),
        (FULL, "{}", "no \"version\""),
        (FULL, r#"{"version":3,"modules":[]}"#, "format version 3, which is older"),
        (FULL, r#"{"version":5,"resources":{}}"#, "format version 5"),
        (FULL, r#"{"serial":1,"encrypted_data":"x","encryption_version":"v0"}"#, "encrypted"),
        (FULL, "<<<<<<< HEAD", "line 1 column 1"),
        (r#""serial":7"#, r#""serial":7,"serial":8"#, "\"serial\" is repeated"),
        (r#""mode":"data""#, r#""mode":"list""#, "resources[0]: \"list\" is not a mode"),
        (r#""index_key":3"#, r#""index_key":-3"#, "module.m[2].a.b: -3 is not an index_key"),
        (r#""deposed":"00c0ffee","#, "", "appears twice"),
        ("00c0ffee", "c0ffee", "deposed key"),
        ("tainted", "odd", "not a status"),
        ("bnVsbA==", "!", "base64"),
        ("data.z.d", "a.b[0]", "the dependency \"a.b[0]\""),
        (r#""attributes":{}"#, r#""attributes_flat":{}"#, "attributes_flat"),
        (r#""attributes":{}"#, r#""atributes":{}"#, "it has no \"attributes\""),
        ("1.5", "[]", "output \"o\""),
    ] {
        let error = State::decode(FULL.replace(from, to).as_bytes()).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn content_is_compared_as_it_is_written() {
    let mut state = decode(FULL);
    state.serial += 1;
    state.checks.reverse();
    assert!(state.same_content(&decode(FULL)));
    for (from, to) in
        [("registry.terraform.io", "registry.opentofu.org"), ("1.5", "2"), ("\"no\"", "\"\""), (":5", ":6")]
    {
        assert!(!state.same_content(&decode(&FULL.replace(from, to))), "{from}");
    }
}

#[test]
fn records_create_depose_and_remove() {
    let address: InstanceAddr = "a.b[0]".parse().unwrap();
    let provider: ProviderInstanceAddr = "provider.a".parse().unwrap();
    let object = |id: &str| Arc::new(Object { attributes: id.into(), ..Object::default() });
    let put = |id, depose: Option<&str>| Record::Put {
        address: address.clone(),
        provider: provider.clone(),
        object: object(id),
        depose: depose.map(Str::from),
    };
    let updated = |id: Option<&str>| Record::Updated {
        address: address.clone(),
        provider: provider.clone(),
        object: id.map(object),
    };
    let doubt = Doubt { provider: provider.clone(), sent_at: 0, import_id: None, sensitive: false };
    let mut state = State::default();
    for (record, doubts, current, deposed) in [
        (Record::BeginCreate { address: address.clone(), doubt: doubt.clone() }, 1, None, None),
        (Record::CreateHadNoEffect { address: address.clone() }, 0, None, None),
        (put("1", Some("unneeded")), 0, Some("1"), None),
        (Record::BeginCreate { address: address.clone(), doubt }, 1, Some("1"), None),
        (updated(None), 1, Some("1"), None),
        (updated(Some("1b")), 1, Some("1b"), None),
        (put("2", Some("00000001")), 0, Some("2"), Some("1b")),
        (Record::Remove { address: address.clone(), deposed: None }, 0, None, Some("1b")),
        (Record::Remove { address: address.clone(), deposed: Some("00000001".into()) }, 0, None, None),
    ] {
        state.apply(&record);
        let instance = state.instance(&address);
        assert_eq!(state.doubts.len(), doubts);
        assert_eq!(instance.and_then(|instance| instance.current.clone()), current.map(object));
        assert_eq!(instance.and_then(|instance| instance.deposed.values().next().cloned()), deposed.map(object));
    }
    assert_eq!(state, State::default());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_state_is_refused_or_survives_a_round_trip(at in 0..FULL.len(), byte in b' '..=b'~') {
        let mut bytes = FULL.as_bytes().to_vec();
        bytes[at] = byte;
        if let Ok(state) = State::decode(&bytes) {
            prop_assert_eq!(State::decode(&state.encode()).unwrap().encode(), state.encode());
        }
    }
}
