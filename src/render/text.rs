//! The styles of messages, and the wording of durations, counts and other people's text.

use std::borrow::Cow;
use std::time::Duration;

use anstyle::{AnsiColor, Style};

pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const CAUTION: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// `text` with no way to move the cursor or restyle the terminal: escape sequences are dropped, and other control
/// characters, but for tabs and line ends, are spelt out, as are those that [`legible`] spells.
pub fn inert(text: &str) -> Cow<'_, str> {
    let acts = |c: char| c.is_control() && c != '\n' && c != '\t';
    if !text.contains(acts) {
        return legible(text);
    }
    let mut safe = String::with_capacity(text.len());
    for c in anstream::adapter::strip_str(&text.replace("\r\n", "\n")).flat_map(str::chars) {
        if acts(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    legible(&safe).into_owned().into()
}

/// Spells out what reorders the text around it, or is not allowed in XML. The spelling is valid in JSON and in HCL.
pub fn legible(text: &str) -> Cow<'_, str> {
    let deceives = |c: char| matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}');
    if text.is_ascii() || !text.contains(deceives) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if deceives(c) { safe += &format!("\\u{:04x}", u32::from(c)) } else { safe.push(c) }
    }
    safe.into()
}

/// A provider's message as one line of at most `width` characters.
pub fn one_line(text: &str, width: usize) -> String {
    let line = inert(text).split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(width) {
        Some(_) => line.chars().take(width.saturating_sub(3)).chain("...".chars()).collect(),
        None => line,
    }
}

/// Whole seconds, as in `1m5s`.
pub fn seconds(duration: Duration) -> String {
    let total = duration.as_secs();
    match (total / 3600, total / 60 % 60, total % 60) {
        (0, 0, seconds) => format!("{seconds}s"),
        (0, minutes, seconds) => format!("{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{hours}h{minutes}m{seconds}s"),
    }
}

/// Like [`seconds`], with tenths where the time is short.
pub fn tenths(duration: Duration) -> String {
    if duration.as_secs() < 10 { format!("{:.1}s", duration.as_secs_f64()) } else { seconds(duration) }
}

/// `1 attempt`, `2 attempts`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_cannot_drive_the_terminal() {
        for (given, shown) in [
            ("plain\ttext\n", "plain\ttext\n"),
            ("\x1b[2J\x1b[31mred\x1b[0m", "red"),
            ("\x1b]0;title\x07text", "text"),
            ("one\r\ntwo", "one\ntwo"),
            ("gpj.\u{202e}exe \u{ffff} größer", "gpj.\\u202eexe \\uffff größer"),
            ("\x07\u{2066}", "\\u2066"),
            ("failed\rsucceeded", "failed\\rsucceeded"),
        ] {
            assert_eq!(inert(given), shown);
        }
    }

    #[test]
    fn durations_read_as_go_prints_them() {
        for (total, shown) in [(0, "0s"), (59, "59s"), (60, "1m0s"), (3725, "1h2m5s")] {
            assert_eq!(seconds(Duration::from_secs(total)), shown);
        }
    }

    #[test]
    fn long_messages_are_cut_between_characters() {
        assert_eq!(one_line("größer\n  als  das", 9), "größer...");
        assert_eq!(one_line("größer\n als", 10), "größer als");
    }
}
