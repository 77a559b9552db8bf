//! Reads addresses from text, as they are typed on a command line and as they stand in a state.

use std::str::FromStr;

use unicode_normalization::UnicodeNormalization;

use super::{
    BlockAddr, InstanceAddr, InstanceKey, Mode, ModuleAddr, ModulePath, ProviderConfigAddr, ProviderInstanceAddr,
    ProviderSource, ResourceAddr, ResourceName, Target, escaped_character, quote,
};
use crate::Str;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a valid address: {cause}")]
pub struct AddressError {
    pub text: String,
    pub cause: String,
}

type Parsed<T> = Result<T, String>;

/// The text that is still to be read. Spaces may stand between any two tokens.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn at_end(&self) -> bool {
        self.0.trim_start().is_empty()
    }

    fn expected(&self, what: &str) -> String {
        match self.0.trim() {
            "" => format!("it ends where {what} should follow"),
            rest => format!("expected {what} at `{rest}`"),
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.0.trim_start().strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn name(&mut self, what: &str) -> Parsed<&'a str> {
        let text = self.0.trim_start();
        let within =
            |c: char| c == '_' || c == '-' || c.is_alphanumeric() || unicode_normalization::char::is_combining_mark(c);
        let (name, rest) = text.split_at(text.find(|c| !within(c)).unwrap_or(text.len()));
        if !name.starts_with(|c: char| c == '_' || c.is_alphabetic()) {
            return Err(self.expected(what));
        }
        self.0 = rest;
        Ok(name)
    }

    fn dot_name(&mut self, what: &str) -> Parsed<&'a str> {
        if self.eat(".") { self.name(what) } else { Err(self.expected(&format!("a dot and {what}"))) }
    }

    /// Reads `word` only if it is the whole of the next name.
    fn keyword(&mut self, word: &str) -> bool {
        let mut ahead = Cursor(self.0);
        let found = ahead.name("").is_ok_and(|name| name == word);
        if found {
            *self = ahead;
        }
        found
    }

    fn key(&mut self) -> Parsed<InstanceKey> {
        if !self.eat("[") {
            return Ok(InstanceKey::None);
        }
        let key = if self.eat("\"") { InstanceKey::Str(self.string()?) } else { InstanceKey::Int(self.index()?) };
        if self.eat("]") { Ok(key) } else { Err(self.expected("`]`")) }
    }

    fn index(&mut self) -> Parsed<u64> {
        let (written, rest) = self.0.split_at(self.0.find(']').unwrap_or(self.0.len()));
        let written = written.trim();
        self.0 = rest;
        let whole = written.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'));
        match whole.map_or(written, |(whole, _)| whole).parse() {
            Ok(index) => Ok(index),
            Err(_) if written.is_empty() || written == "*" => Err("brackets must hold one index or one key".into()),
            Err(_) if written.bytes().all(|byte| byte.is_ascii_digit() || b"-.".contains(&byte)) => {
                Err(format!("{written} is not an index, which is a whole number from 0"))
            }
            Err(_) => Err(format!(
                "a key needs double quotes, as in [{}]. If your shell removed them, put the whole address in single quotes",
                quote(written.trim_matches('\''))
            )),
        }
    }

    /// The rest of a string literal whose opening quote has been read.
    fn string(&mut self) -> Parsed<Str> {
        let mut text = String::new();
        let mut chars = self.0.chars();
        loop {
            match chars.next().ok_or("a key has no closing quote")? {
                '"' => break,
                '\\' => {
                    let (character, length) = escaped_character(chars.as_str())
                        .ok_or(r#"a backslash in a key must start one of \n \r \t \" \\ \uNNNN \UNNNNNNNN"#)?;
                    text.push(character);
                    chars = chars.as_str()[length..].chars();
                }
                sign @ ('$' | '%') => {
                    let rest = chars.as_str();
                    if rest.starts_with('{') {
                        return Err(format!("a key cannot hold a template; write {sign}{sign}{{ for a plain {sign}{{"));
                    }
                    text.push(sign);
                    if let Some(after) = rest.strip_prefix(sign).filter(|after| after.starts_with('{')) {
                        chars = after.chars();
                    }
                }
                plain => text.push(plain),
            }
        }
        self.0 = chars.as_str();
        Ok(text.nfc().collect::<String>().into())
    }

    /// Any leading `module.NAME[KEY]` steps, and whether more of the address follows them.
    fn modules(&mut self) -> Parsed<(ModuleAddr, bool)> {
        let mut steps = Vec::new();
        let mut more = true;
        while more && self.keyword("module") {
            steps.push((self.dot_name("a module's name")?.into(), self.key()?));
            more = self.eat(".");
        }
        Ok((ModuleAddr(steps.into()), more))
    }

    fn target(&mut self) -> Parsed<Target> {
        let (module, more) = self.modules()?;
        if !more {
            return Ok(Target::Module(module));
        }
        let (mode, type_name) = match self.name("a resource's type")? {
            "data" => (Mode::Data, self.dot_name("a data source's type")?),
            "ephemeral" => (Mode::Ephemeral, self.dot_name("an ephemeral resource's type")?),
            // With only one more name, it is a resource of a type called `action`.
            "action" if self.0.split('[').next().is_some_and(|names| names.matches('.').count() > 1) => {
                (Mode::Action, self.dot_name("an action's type")?)
            }
            type_name => (Mode::Managed, type_name),
        };
        let name = ResourceName { mode, type_name: type_name.into(), name: self.dot_name("a resource's name")?.into() };
        Ok(Target::Resource(ResourceAddr { module, name }.instance(self.key()?)))
    }

    fn module(&mut self) -> Parsed<ModuleAddr> {
        if self.at_end() {
            return Ok(ModuleAddr::default());
        }
        match self.modules()? {
            (module, false) => Ok(module),
            (_, true) => Err(self.expected("`module`")),
        }
    }

    fn instance(&mut self) -> Parsed<InstanceAddr> {
        match self.target()? {
            Target::Resource(instance) => Ok(instance),
            Target::Module(_) => Err("it names a module, and a resource is needed".into()),
        }
    }

    fn resource(&mut self) -> Parsed<ResourceAddr> {
        match self.instance()? {
            InstanceAddr { resource, key: InstanceKey::None } => Ok(resource),
            _ => Err("it names one instance, and a whole resource is needed".into()),
        }
    }

    fn block(&mut self) -> Parsed<BlockAddr> {
        let ResourceAddr { module, name } = self.resource()?;
        Ok(without_keys(&module)?.block(&name))
    }

    fn provider_instance(&mut self) -> Parsed<ProviderInstanceAddr> {
        let (module, more) = self.modules()?;
        if !(more && self.keyword("provider")) {
            return Err(self.expected("`provider`"));
        }
        let source = match self.key()? {
            InstanceKey::Str(source) => Cursor(&source).source()?,
            // States from before Terraform 0.13 say `provider.aws`.
            _ => ProviderSource::implied(&Cursor(self.dot_name("a provider's name")?).source()?.name),
        };
        let alias = if self.eat(".") { Some(self.name("an alias")?.into()) } else { None };
        let config = ProviderConfigAddr { module: without_keys(&module)?, source, alias };
        Ok(ProviderInstanceAddr { config, key: self.key()? })
    }

    fn provider_config(&mut self) -> Parsed<ProviderConfigAddr> {
        match self.provider_instance()? {
            ProviderInstanceAddr { config, key: InstanceKey::None } => Ok(config),
            _ => Err("it names one instance of a provider block, and the whole block is needed".into()),
        }
    }

    fn source(&mut self) -> Parsed<ProviderSource> {
        let text = std::mem::take(&mut self.0).to_lowercase();
        let (host, namespace, name) = match text.split('/').collect::<Vec<_>>()[..] {
            [name] => (ProviderSource::DEFAULT_HOST, "hashicorp", name),
            [namespace, name] => (ProviderSource::DEFAULT_HOST, namespace, name),
            [host, namespace, name] => (host.strip_suffix(":443").unwrap_or(host), namespace, name),
            _ => return Err("a provider's source has the form [HOST/]NAMESPACE/NAME".into()),
        };
        let (domain, port) = host.split_once(':').unwrap_or((host, "443"));
        if !domain.split('.').all(is_label) || port.parse::<u16>().is_err() {
            return Err(format!("{host:?} is not a host name"));
        }
        // "-" is the namespace of providers in states that were upgraded from Terraform 0.12.
        let parts = [namespace, name].into_iter().skip(usize::from(namespace == "-"));
        match parts.into_iter().find(|part| !is_label(part) || part.contains("--")) {
            Some(part) => Err(format!("{part:?} must be letters and digits, with single dashes between them")),
            None => Ok(ProviderSource::new(host, namespace, name)),
        }
    }
}

fn is_label(text: &str) -> bool {
    !text.is_empty() && text.trim_matches('-') == text && text.chars().all(|c| c == '-' || c.is_alphanumeric())
}

fn without_keys(module: &ModuleAddr) -> Parsed<ModulePath> {
    match module.0.iter().find(|(_, key)| *key != InstanceKey::None) {
        Some((call, key)) => Err(format!("module.{call}{key} must have no key here")),
        None => Ok(module.path()),
    }
}

macro_rules! as_text {
    ($($address:ty => $read:ident),*) => {$(
        impl FromStr for $address {
            type Err = AddressError;

            fn from_str(text: &str) -> Result<Self, AddressError> {
                let mut cursor = Cursor(text);
                cursor
                    .$read()
                    .and_then(|address| if cursor.at_end() { Ok(address) } else { Err(cursor.expected("the end")) })
                    .map_err(|cause| AddressError { text: text.into(), cause })
            }
        }

        impl serde::Serialize for $address {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $address {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

as_text!(
    ModuleAddr => module,
    BlockAddr => block,
    ResourceAddr => resource,
    InstanceAddr => instance,
    Target => target,
    ProviderSource => source,
    ProviderConfigAddr => provider_config,
    ProviderInstanceAddr => provider_instance
);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Each case gives the address as it prints, or `!` and a part of the error.
    fn check<A: FromStr<Err = AddressError> + ToString>(cases: &[(&str, &str)]) {
        for (text, expected) in cases {
            match (text.parse::<A>().map(|address| address.to_string()), expected.strip_prefix('!')) {
                (Err(error), Some(part)) => assert!(error.cause.contains(part), "{error}"),
                (parsed, _) => assert_eq!(parsed.as_deref(), Ok(*expected), "{text}"),
            }
        }
    }

    #[test]
    fn targets() {
        check::<Target>(&[
            (" a . b [ 1.0 ] ", "a.b[1]"),
            ("module.m[\"x.y]\"].module.n", "module.m[\"x.y]\"].module.n"),
            ("module.module.data.modules.data", "module.module.data.modules.data"),
            (r#"a.b["\u00e9\n\"$${x}"]"#, r#"a.b["é\n\"$${x}"]"#),
            ("a.b[\"e\u{301}\"]", "a.b[\"é\"]"),
            ("module.m[0].action.a.b[\"x\"]", "module.m[0].action.a.b[\"x\"]"),
            ("action.b[\"x.y\"]", "action.b[\"x.y\"]"),
            ("a.b[web]", "!shell removed"),
            ("a.b[-1]", "!whole number"),
            ("a.b[*]", "!one index"),
            ("a.b[\"${x}\"]", "!template"),
            ("a.b[\"x", "!closing quote"),
            ("a.b.id", "!expected the end at `.id`"),
            ("data.a", "!resource's name"),
            ("module.m.", "!resource's type"),
            ("", "!resource's type"),
        ]);
    }

    #[test]
    fn each_kind_of_address_refuses_the_others() {
        check::<ModuleAddr>(&[("", ""), ("module.a[0]", "module.a[0]"), ("module.a.b.c", "!`module`")]);
        check::<InstanceAddr>(&[("module.a", "!names a module")]);
        check::<ResourceAddr>(&[("a.b[0]", "!one instance")]);
        check::<BlockAddr>(&[("module.m.a.b", "module.m.a.b"), ("module.m[0].a.b", "!no key")]);
    }

    #[test]
    fn providers() {
        check::<ProviderSource>(&[
            ("aws", "registry.opentofu.org/hashicorp/aws"),
            ("DataDog/datadog", "registry.opentofu.org/datadog/datadog"),
            ("Example.com:8443/a/b", "example.com:8443/a/b"),
            ("registry.terraform.io/-/aws", "registry.terraform.io/-/aws"),
            ("a/b/c/d", "!form"),
            ("../a/b", "!host"),
            ("a/..", "!letters"),
            ("a/b_c", "!letters"),
        ]);
        check::<ProviderInstanceAddr>(&[
            (r#"module.m.provider["h.io/a/b"].west["x"]"#, r#"module.m.provider["h.io/a/b"].west["x"]"#),
            ("provider.aws.west", r#"provider["registry.opentofu.org/hashicorp/aws"].west"#),
            ("provider.terraform", r#"provider["terraform.io/builtin/terraform"]"#),
            ("aws.west", "!`provider`"),
        ]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_key_reads_back(key in r#"[a$%{}"\\\n\x00é\]]{0,8}"#) {
            let address = "a.b".parse::<ResourceAddr>().unwrap().instance(InstanceKey::Str(key.into()));
            prop_assert_eq!(address.to_string().parse(), Ok(address));
        }
    }
}
