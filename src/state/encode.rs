//! Writes a state file with OpenTofu's layout: one line, its order of keys and its escapes.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::value::RawValue;

use super::document::Invocation;
use super::{CheckResult, Extra, FORMAT, Object, Resource, State};
use crate::address::{InstanceKey, Mode, ProviderInstanceAddr, ResourceAddr};
use crate::value::{Marks, Step, Value};
use crate::{COMPATIBLE_VERSION, Str};

impl State {
    pub fn encode(&self) -> Vec<u8> {
        self.encode_as(&self.lineage, self.serial)
    }

    /// Encodes with this lineage and serial in place of the state's own.
    pub fn encode_as(&self, lineage: &str, serial: u64) -> Vec<u8> {
        let mut writer = Writer::default();
        writer.state(self, lineage, serial);
        writer.out.push('\n');
        writer.out.into_bytes()
    }
}

impl Serialize for State {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let bytes = self.encode();
        serde_json::from_slice::<&RawValue>(&bytes).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

/// The outputs and check results as they are written.
pub(super) fn results(state: &State) -> String {
    let mut writer = Writer::default();
    writer.outputs(state);
    writer.checks(&state.checks);
    writer.out
}

pub(super) fn outputs(state: &State) -> String {
    let mut writer = Writer::default();
    writer.outputs(state);
    writer.out
}

#[derive(Default)]
struct Writer {
    out: String,
    /// The dependencies last written and where they stand in `out`, since a block's instances share them.
    last_list: Option<(Arc<[Str]>, std::ops::Range<usize>)>,
}

impl Writer {
    fn state(&mut self, state: &State, lineage: &str, serial: u64) {
        self.object(|w| {
            w.key("version").plain(FORMAT);
            w.key("terraform_version").string(COMPATIBLE_VERSION);
            w.key("serial").plain(serial);
            w.key("lineage").string(lineage);
            w.key("outputs").outputs(state);
            let lasting = state
                .resources
                .iter()
                .filter(|(address, resource)| address.name.mode != Mode::Ephemeral && !resource.instances.is_empty());
            let mut resources: Vec<_> = lasting.map(|entry| (entry.0.module.to_string(), entry)).collect();
            resources.sort_by(|a, b| a.0.cmp(&b.0));
            w.key("resources")
                .list(resources, |w, (module, (address, resource))| w.resource(&module, address, resource));
            w.key("check_results").checks(&state.checks);
            if !state.doubts.is_empty() || !state.invocations.is_empty() || state.unfinished.is_some() {
                w.key("settle").object(|w| w.own(state));
            }
            w.extra(&state.extra);
        });
    }

    fn own(&mut self, state: &State) {
        if !state.doubts.is_empty() {
            self.key("doubts").plain(&state.doubts);
        }
        if let Some(unfinished) = &state.unfinished {
            self.key("unfinished").plain(unfinished);
        }
        if !state.invocations.is_empty() {
            self.key("invocations").list(&state.invocations, |w, (address, &status)| {
                w.plain(Invocation { address: address.clone(), status });
            });
        }
    }

    fn outputs(&mut self, state: &State) {
        self.object(|w| {
            state.outputs.iter().for_each(|(name, value)| w.key(name).output(value, state.deprecations.get(name)))
        });
    }

    fn output(&mut self, value: &Value, deprecation: Option<&Str>) {
        let ty = value.ty();
        // An output that JSON cannot hold, such as an infinity, must not keep the objects from being stored.
        let json = value.unknown_as_null().to_json(&ty).unwrap_or_else(|_| "null".into());
        self.object(|w| {
            w.key("value").raw(&json);
            w.key("type").plain(&ty);
            if value.marks_deep().contains(Marks::SENSITIVE) {
                w.key("sensitive").plain(true);
            }
            if let Some(advice) = deprecation {
                w.key("deprecated").string(advice);
            }
        });
    }

    fn resource(&mut self, module: &str, address: &ResourceAddr, resource: &Resource) {
        // OpenTofu allows one provider block for a resource, and names it on each instance only if it has keys.
        // Instances differ in the block only midway through a change of provider; the first then speaks for all.
        let mut providers = resource.instances.values().map(|instance| &instance.provider);
        let first = providers.clone().next().expect("resources without instances are left out");
        let keyed = providers.any(|provider| provider.key != InstanceKey::None);
        self.object(|w| {
            if !module.is_empty() {
                w.key("module").string(module);
            }
            w.key("mode").string(if address.name.mode == Mode::Data { "data" } else { "managed" });
            w.key("type").string(&address.name.type_name);
            w.key("name").string(&address.name.name);
            if !keyed {
                w.key("provider").string(&first.to_string());
            }
            w.key("instances").list(&resource.instances, |w, (key, instance)| {
                let provider =
                    keyed.then(|| ProviderInstanceAddr { key: instance.provider.key.clone(), ..first.clone() });
                let deposed = instance.deposed.iter().map(|(deposed, object)| (Some(&**deposed), object));
                for (deposed, object) in instance.current.iter().map(|object| (None, object)).chain(deposed) {
                    w.comma();
                    w.object(|w| w.instance(key, deposed, provider.as_ref(), object));
                }
            });
            w.extra(&resource.extra);
        });
    }

    fn instance(
        &mut self,
        key: &InstanceKey,
        deposed: Option<&str>,
        provider: Option<&ProviderInstanceAddr>,
        object: &Object,
    ) {
        match key {
            InstanceKey::None => {}
            InstanceKey::Int(index) => self.key("index_key").plain(index),
            InstanceKey::Str(key) => self.key("index_key").string(key),
        }
        if object.tainted {
            self.key("status").string("tainted");
        }
        if let Some(deposed) = deposed {
            self.key("deposed").string(deposed);
        }
        if let Some(provider) = provider {
            self.key("provider").string(&provider.to_string());
        }
        self.key("schema_version").plain(object.schema_version);
        self.key("attributes").raw(if object.attributes.is_empty() { "{}" } else { &object.attributes });
        self.key("sensitive_attributes").list(&object.sensitive_paths, |w, path| w.list(&path.0, Self::step));
        if let Some((version, identity)) = &object.identity {
            self.key("identity_schema_version").plain(version);
            self.key("identity").raw(identity);
        }
        if !object.private.is_empty() {
            self.key("private").string(&BASE64_STANDARD.encode(&object.private));
        }
        if !object.dependencies.is_empty() {
            self.key("dependencies").dependencies(&object.dependencies);
        }
        if object.create_before_destroy {
            self.key("create_before_destroy").plain(true);
        }
        if object.skip_destroy {
            self.key("skip_destroy").plain(true);
        }
        self.extra(&object.extra);
    }

    fn step(&mut self, step: &Step) {
        self.object(|w| {
            w.key("type").string(if matches!(step, Step::Attribute(_)) { "get_attr" } else { "index" });
            w.key("value");
            match step {
                Step::Attribute(name) => w.string(name),
                Step::Key(key) => w.object(|w| {
                    w.key("value").string(key);
                    w.key("type").string("string");
                }),
                Step::Index(index) => w.object(|w| {
                    w.key("value").plain(index);
                    w.key("type").string("number");
                }),
            }
        });
    }

    fn dependencies(&mut self, blocks: &Arc<[Str]>) {
        match &self.last_list {
            Some((last, written)) if Arc::ptr_eq(last, blocks) => self.out.extend_from_within(written.clone()),
            _ => {
                let start = self.out.len();
                self.list(blocks.iter(), |w, block| w.string(block));
                self.last_list = Some((blocks.clone(), start..self.out.len()));
            }
        }
    }

    /// Sorted, so that OpenTofu's random order does not count as a change.
    fn checks(&mut self, checks: &[CheckResult]) {
        let mut checks: Vec<_> = checks.iter().collect();
        checks.sort_by_key(|check| &check.config_address);
        self.list_or_null(checks, |w, check| {
            let mut objects: Vec<_> = check.objects.iter().collect();
            objects.sort_by_key(|object| &object.address);
            w.key("object_kind").plain(check.kind);
            w.key("config_addr").string(&check.config_address);
            w.key("status").plain(check.status);
            w.key("objects").list_or_null(objects, |w, object| {
                w.key("object_addr").string(&object.address);
                w.key("status").plain(object.status);
                if !object.failures.is_empty() {
                    w.key("failure_messages").list(&object.failures, |w, message| w.string(message));
                }
            });
        });
    }

    fn extra(&mut self, extra: &Extra) {
        extra.iter().for_each(|(key, json)| self.key(key).raw(json));
    }

    fn comma(&mut self) {
        if !self.out.ends_with(['{', '[', ',']) {
            self.out.push(',');
        }
    }

    fn key(&mut self, key: &str) -> &mut Self {
        self.comma();
        self.string(key);
        self.out.push(':');
        self
    }

    fn object(&mut self, members: impl FnOnce(&mut Self)) {
        self.out.push('{');
        members(self);
        self.out.push('}');
    }

    fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) {
        self.out.push('[');
        for item in items {
            self.comma();
            write(self, item);
        }
        self.out.push(']');
    }

    /// A list of objects, which is null when it is empty.
    fn list_or_null<T>(&mut self, items: Vec<T>, mut members: impl FnMut(&mut Self, T)) {
        if items.is_empty() { self.raw("null") } else { self.list(items, |w, item| w.object(|w| members(w, item))) }
    }

    fn raw(&mut self, json: &str) {
        self.out.push_str(json);
    }

    fn plain(&mut self, value: impl Serialize) {
        self.raw(&serde_json::to_string(&value).expect("the state's plain data has only string keys"));
    }

    fn string(&mut self, text: &str) {
        if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\' | b'<' | b'>' | b'&')) {
            return self.out.extend(["\"", text, "\""]);
        }
        for c in serde_json::Value::from(text).to_string().chars() {
            match c {
                '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => self.raw(&format!("\\u{:04x}", u32::from(c))),
                _ => self.out.push(c),
            }
        }
    }
}
