//! Rewrites a file in the layout that `tofu fmt` gives it.
//!
//! Invariant: the meaning never changes. Only spaces between tokens move, apart from the few old spellings in `modernise`.

mod layout;
mod modernise;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use super::native::Text;
use super::native::lexer::{Kind, Start};
use crate::diagnostic::{Result, Source};

/// A token or comment to be written.
struct Piece<'a> {
    kind: Kind,
    text: std::borrow::Cow<'a, str>,
    spaces_before: usize,
}

/// The source in canonical layout. Fails on a syntax error.
pub fn format(source: &Arc<Source>) -> Result<String> {
    let input = Text::whole(source);
    let mut pieces = modernise::pieces(&source.text, &input.tokens(Start::Code)?, &input.body()?);
    layout::arrange(&mut pieces);
    let mut formatted = String::with_capacity(source.text.len());
    for piece in &pieces {
        formatted.extend(std::iter::repeat_n(' ', piece.spaces_before));
        formatted.push_str(&piece.text);
    }
    // OpenTofu keeps the blanks that end a file without a final line break.
    let blanks = source.text.bytes().rev().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    if !formatted.ends_with([' ', '\t']) {
        formatted.extend(std::iter::repeat_n(' ', blanks));
    }
    Ok(formatted)
}
