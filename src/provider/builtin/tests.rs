//! The built-in provider, through the `Provider` trait.

use super::*;
use crate::address::ProviderSource;
use crate::value::Marks;

struct OneState;

#[async_trait]
impl RemoteStates for OneState {
    async fn read(
        &self,
        _reader: Option<&InstanceAddr>,
        _backend: &str,
        _settings: &BTreeMap<Str, Value>,
        workspace: &str,
    ) -> Result<Option<State>> {
        let outputs = BTreeMap::from([("a".into(), Value::from("stored").marked(Marks::SENSITIVE))]);
        Ok((workspace == "default").then(|| State { outputs, ..State::default() }))
    }
}

const CALL: Call<'static> = Call { type_name: "terraform_data", address: None, meta: None, may_defer: true };

fn builtin() -> Arc<dyn Provider> {
    provider(Arc::new(OneState))
}

fn json(text: &str) -> Value {
    Value::from_plain_json(text).unwrap()
}

#[tokio::test]
async fn input_is_updated_in_place_and_triggers_replace() {
    let prior = json(r#"{"id":"x","input":1,"output":1,"triggers_replace":"a"}"#);
    for (name, value, unknown, replaces) in [
        ("input", "1", "", false),
        ("input", "2", "output", false),
        ("input", "null", "output", false),
        ("triggers_replace", r#""b""#, "id output", true),
    ] {
        let proposed = with(&prior, [(name, json(value))]);
        let planned = builtin().plan(CALL, &prior.clone().into(), &proposed, &proposed).await.value.unwrap();
        let fields = planned.object.value.fields().unwrap();
        let unknowns: Vec<_> = fields.iter().filter(|(_, value)| !value.is_known()).map(|(name, _)| &**name).collect();
        assert_eq!((&*unknowns.join(" "), !planned.requires_replace.is_empty()), (unknown, replaces), "{name}={value}");

        let applied = builtin().apply(CALL, &prior, &planned.object, &proposed).await.value.unwrap().object.value;
        assert_eq!(applied.get("output"), proposed.get("input"));
        assert_eq!(applied.get("id") != prior.get("id"), replaces);
    }
}

#[tokio::test]
async fn only_a_null_resource_can_be_moved_in() {
    let provider = &ProviderSource::implied("null");
    let stored = r#"{"id":"7","triggers":{"a":"b"}}"#;
    let source =
        Moved { provider, type_name: "null_resource", schema_version: 0, json: stored, private: &[], identity: None };
    let moved = builtin().move_from("terraform_data", source).await.value.unwrap().value;
    assert_eq!(moved, json(r#"{"id":"7","input":null,"output":null,"triggers_replace":{"a":"b"}}"#));
    assert!(builtin().move_from("terraform_data", Moved { type_name: "random_id", ..source }).await.has_errors());
}

#[tokio::test]
async fn remote_outputs_win_over_defaults_and_a_missing_state_is_an_error() {
    let config = json(r#"{"backend":"local","config":null,"defaults":{"a":1,"b":2},"outputs":null,"workspace":null}"#);
    let read = builtin().read_data(CALL, &config).await.value.unwrap();
    assert_eq!(read.get("outputs"), Some(&json(r#"{"a":"stored","b":2}"#)));
    for (name, value, summary) in
        [("workspace", "other", "Unable to find remote state"), ("defaults", "text", "Invalid default values")]
    {
        assert_eq!(
            builtin().read_data(CALL, &with(&config, [(name, value.into())])).await.problems[0].summary,
            summary
        );
    }
}

#[test]
fn values_are_written_as_source_text() {
    for (function, value, expected) in [
        ("encode_expr", r#"[1.5,"${a}\u00a0",null,{}]"#, r#"[1.5, "$${a}\u00a0", null, {}]"#),
        ("encode_expr", r#"{"a b":true,"c":[]}"#, "{\n  \"a b\" = true\n  c     = []\n}"),
        ("encode_tfvars", r#"{"a":1,"long":"x","z":{"for":2}}"#, "a    = 1\nlong = \"x\"\nz = {\n  \"for\" = 2\n}\n"),
    ] {
        let text = functions::call(function, &[json(value)]).unwrap();
        assert_eq!(text, expected.into());
        if function == "encode_tfvars" {
            assert_eq!(functions::call("decode_tfvars", &[text]).unwrap(), json(value));
        }
    }
}

#[test]
fn what_a_tfvars_file_cannot_hold_is_refused() {
    for (function, value, cause) in [
        ("encode_tfvars", "[]", "an object is required"),
        ("encode_tfvars", r#"{"a b":1}"#, "not a valid name"),
        ("decode_tfvars", r#""a = 1\nb = var.c""#, "line 2 of the text"),
    ] {
        let message = functions::call(function, &[json(value)]).unwrap_err().message;
        assert!(message.contains(cause), "{message}");
    }
}
