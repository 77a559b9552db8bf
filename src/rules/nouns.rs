//! Tells whether an error or an argument speaks of a kind of object, by the words of its resource type.
//!
//! A name alone proves little, since a role, a bucket and a log group may all be called "app".

use super::mentions::{Token, is_word_part, token};

/// What an argument's name may end in, after the kind of object that it names.
const NAMING_WORDS: [&str; 6] = ["name", "id", "arn", "identifier", "url", "ref"];

/// A name of this length with a digit in it is taken for one that the cloud picked.
const SHORTEST_ID: usize = 8;

/// In lower case and in the singular.
#[derive(Clone, Debug, Default)]
pub struct Words(Vec<String>);

impl Words {
    /// `NoSuchBucket` and `log_group_names` are three words each.
    pub fn of(text: &str) -> Self {
        let mut spaced = String::with_capacity(text.len());
        let mut follows_lower = false;
        for letter in text.chars() {
            if follows_lower && letter.is_uppercase() {
                spaced.push(' ');
            }
            follows_lower = letter.is_lowercase();
            spaced.extend(letter.to_lowercase());
        }
        let words = spaced.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
        Self(words.map(singular).collect())
    }

    /// Without the provider's prefix and any version.
    pub fn of_type(type_name: &str) -> Self {
        let is_version = |word: &str| word.strip_prefix('v').is_some_and(|it| it.starts_with(char::is_numeric));
        Self(Self::of(type_name).0.into_iter().skip(1).filter(|word| !is_version(word)).collect())
    }

    /// The cloud's own words, without the user's names: a role called "gateway-admin" is no gateway.
    pub fn of_error(message: &str, is_name: impl Fn(Token) -> bool) -> Self {
        let pieces = message.split(|letter| !is_word_part(letter));
        let own: Vec<&str> = pieces.filter(|piece| token(piece).is_some_and(|piece| !is_name(piece))).collect();
        Self::of(&own.join(" "))
    }

    /// How many of a type's last words are here: 2 for "the log group does not exist" and `aws_cloudwatch_log_group`.
    pub fn likeness(&self, kind: &Self) -> usize {
        kind.0.iter().rev().take_while(|word| self.0.contains(word)).count()
    }

    /// Whether every word is here that sets `kind` apart from its `parent`, and not just because `refused` has them too.
    pub fn single_out(&self, kind: &Self, parent: &Self, refused: &Self) -> bool {
        let telling: Vec<&String> = kind.0.iter().filter(|word| !parent.0.contains(word)).collect();
        telling.iter().all(|word| self.0.contains(word)) && telling.iter().any(|word| !refused.0.contains(word))
    }

    /// Whether an argument with these words, in a block of the type `own`, takes the `name` of an object of `kind`.
    pub fn take_name_of(&self, kind: &Self, own: &Self, name: &str) -> bool {
        let Some(noun) = kind.0.last() else { return false };
        let Some(stem_end) = self.0.iter().rposition(|word| !NAMING_WORDS.contains(&word.as_str())) else {
            return false;
        };
        if self.0[stem_end] != *noun {
            return false;
        }
        // Many services have a "group" or a "policy", so the noun alone will do only within one service.
        let is_spelt_out = self.0[..=stem_end].ends_with(&kind.0[kind.0.len().saturating_sub(2)..]);
        is_spelt_out || kind.0.first() == own.0.first() || is_unique_name(name)
    }
}

/// Whether a name is one that objects of two kinds do not share by chance, such as an id or an ARN.
pub fn is_unique_name(name: &str) -> bool {
    let has_long_code = |part: &str| part.len() >= SHORTEST_ID && part.contains(|letter: char| letter.is_ascii_digit());
    name.matches(':').count() > 1 || name.split(|letter: char| !letter.is_alphanumeric()).any(has_long_code)
}

fn singular(word: &str) -> String {
    if let Some(stem) = word.strip_suffix("ies") {
        return format!("{stem}y");
    }
    word.strip_suffix('s').filter(|stem| stem.len() > 1 && !stem.ends_with('s')).unwrap_or(word).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_takes_a_name_only_if_it_is_called_after_the_type() {
        for (own, argument, kind, name, expected) in [
            ("sim_instance", "parameters", "sim_parameter", "host", true),
            ("sim_instance", "size", "sim_role", "small", false),
            ("aws_flow_log", "log_group_name", "aws_cloudwatch_log_group", "app", true),
            ("aws_flow_log", "log_group_name", "aws_iam_group", "app", false),
            ("aws_iam_group_policy", "group", "aws_iam_group", "app", true),
            ("aws_flow_log", "iam_role_arn", "aws_iam_role", "app", true),
            ("aws_sfn_state_machine", "role_arn", "aws_iam_role", "arn:aws:iam::1:role/app", true),
            ("aws_iam_role", "role_description", "aws_iam_role", "app", false),
            ("kubernetes_pod_v1", "config_map_ref name", "kubernetes_config_map_v1", "app", true),
        ] {
            let takes = Words::of(argument).take_name_of(&Words::of_type(kind), &Words::of_type(own), name);
            assert_eq!(takes, expected, "{own}.{argument} and {kind}");
        }
    }

    #[test]
    fn an_error_singles_out_a_kind_only_in_the_clouds_own_words() {
        for (message, kind, parent, refused, expected) in [
            ("vpc-1 has no internet gateway", "aws_internet_gateway", "aws_vpc", "aws_eip", true),
            ("vpc-1 has no internet gateway", "aws_vpn_gateway", "aws_vpc", "aws_eip", false),
            ("creating gateway-admin: net-1 is full", "sim_gateway", "sim_network", "sim_instance", false),
            ("creating listener rule: net-1 is full", "sim_listener", "sim_network", "sim_listener_rule", false),
            ("Versioning must be 'Enabled'", "aws_s3_bucket_versioning", "aws_s3_bucket", "aws_s3_object", true),
        ] {
            let said = Words::of_error(message, |name| Some(name) == token("gateway-admin"));
            let [kind_words, parent, refused] = [kind, parent, refused].map(Words::of_type);
            assert_eq!(said.single_out(&kind_words, &parent, &refused), expected, "{kind} in {message}");
        }
    }
}
