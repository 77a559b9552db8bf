//! Picks out what is telling in an error: the cloud's code, or the words for a rule that would match it.

use std::sync::LazyLock;

use regex::Regex;

use super::{Activity, Failure, Rules};

/// More words than this are likely to take in something that differs the next time.
const MOST_WORDS: usize = 6;

/// Where messages have a code, the surest first. Unlike a pack's `code_places`, these must never give a plain word.
static CODES: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    [
        r#"\b(?:api error|Code ?=|code =|with error:|Reason:) ?\\?"?([A-Z][A-Za-z0-9_.]*[A-Za-z0-9])"#,
        r"(?:^|[:,] )([A-Z][A-Za-z0-9]*[a-z0-9]\.?[A-Z][A-Za-z0-9.]*):(?: |$)",
        r", ([a-z]+[A-Z][A-Za-z]+)$",
        r"[( ]([A-Z]{2,}(?:_[A-Z]+)+|[a-z]+(?:_[a-z]+)*_error)[:)]",
        r"\b((?:Error|HTTP|[Ss]tatus|StatusCode|status code)[:=]? ?[45][0-9]{2})\b",
    ]
    .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
});

/// Labels that stand where codes do.
const NO_CODES: [&str; 6] = ["StatusCode", "RequestID", "RequestId", "HostID", "ErrorCode", "ErrorMessage"];

/// The cloud's code for an error, such as `InvalidVpcID.NotFound`, in a message of one line.
pub fn error_code(message: &str) -> Option<&str> {
    let found = CODES.iter().flat_map(|pattern| pattern.captures_iter(message));
    found.filter_map(|groups| Some(groups.get(1)?.as_str())).find(|code| !NO_CODES.contains(code))
}

impl Rules {
    /// A `retry` block that matches the error. Its pattern holds only letters, digits and plain punctuation.
    pub fn rule_for(&self, failure: &Failure<'_>) -> Option<String> {
        let message = failure.message.split_whitespace().collect::<Vec<_>>().join(" ");
        let nameless = self.without_names(&Failure { message: &message, ..*failure });
        // A bare status is shared by too many errors, so it comes last.
        let code = error_code(&message);
        let pattern = match code.filter(|code| !code.ends_with(|c: char| c.is_ascii_digit())) {
            Some(code) => code.to_owned(),
            None => telling_words(&nameless, &message).or(code.map(String::from))?,
        };
        let name: String = pattern.chars().map(|c| if c.is_alphanumeric() { c } else { '-' }).collect();
        let (action, class) = match failure.activity {
            Activity::Create => ("create", ""),
            Activity::Update => ("update", ""),
            Activity::Delete => ("delete", ""),
            Activity::Provision => ("provision", ""),
            Activity::Invoke => ("invoke", ""),
            // While planning, only this class is retried without a suspect.
            Activity::Read => ("read", "\n  class               = \"transient\""),
        };
        Some(format!(
            "retry \"{}\" {{\n  type                = \"{}\"\n  action              = \"{action}\"\n  \
             error_message_regex = \"{pattern}\"{class}\n}}",
            name.to_lowercase(),
            failure.type_name
        ))
    }
}

/// The longest run of plain words in the last part that has several. Providers put their own words before the cloud's.
fn telling_words(nameless: &str, message: &str) -> Option<String> {
    let mut lone_word = None;
    for part in nameless.rsplit(": ") {
        let mut runs: Vec<Vec<&str>> = vec![Vec::new()];
        for token in part.split(' ') {
            let word = token.trim_end_matches(['.', ',', ';', '!']);
            // A blanked name is a lone `x`.
            let is_plain = !word.is_empty() && word != "x" && word.chars().all(|c| c.is_alphabetic() || c == '\'');
            if let Some(run) = runs.last_mut().filter(|run| is_plain && run.len() < MOST_WORDS) {
                run.push(word);
            }
            if !is_plain || word != token {
                runs.push(Vec::new());
            }
        }
        runs.retain(|run| !run.is_empty() && message.contains(&run.join(" ")));
        match runs.into_iter().max_by_key(Vec::len) {
            Some(run) if run.len() > 1 => return Some(run.join(" ")),
            Some(run) => lone_word = lone_word.or(Some(run.concat())),
            None => {}
        }
    }
    lone_word
}
