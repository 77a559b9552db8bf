//! Chooses the spaces before each piece: indents, gaps, and the columns of `=` and of comments. Lines stay as they are.

use unicode_segmentation::UnicodeSegmentation;

use super::Piece;
use crate::config::native::lexer::Kind;
use crate::config::syntax::Operator;

const INDENT: usize = 2;

/// The pieces between two line breaks. A heredoc belongs to the line that opens it.
type Line<'l, 'a> = &'l mut [Piece<'a>];

pub fn arrange(pieces: &mut [Piece<'_>]) {
    let mut lines: Vec<Line<'_, '_>> = pieces.split_mut(|piece| piece.kind == Kind::Newline).collect();
    // How many brackets each level of indent has left open.
    let mut levels = Vec::new();
    for line in &mut lines {
        indent(line, &mut levels);
        for at in 1..line.len() {
            let before = at.checked_sub(2).map(|before| line[before].kind);
            line[at].spaces_before = usize::from(wants_gap(before, &line[at - 1], &line[at]));
        }
    }
    align(&mut lines, assignment);
    align(&mut lines, trailing_comment);
}

fn opens(kind: Kind) -> bool {
    matches!(
        kind,
        Kind::OpenBrace | Kind::OpenBracket | Kind::OpenParen | Kind::OpenInterpolation | Kind::OpenDirective
    )
}

fn closes(kind: Kind) -> bool {
    matches!(kind, Kind::CloseBrace | Kind::CloseBracket | Kind::CloseParen | Kind::CloseSequence)
}

/// How many more brackets these open than close, before any heredoc.
fn net_opened(pieces: &[Piece<'_>]) -> isize {
    let kinds = pieces.iter().map(|piece| piece.kind).take_while(|&kind| kind != Kind::OpenHeredoc);
    kinds.map(|kind| isize::from(opens(kind)) - isize::from(closes(kind))).sum()
}

/// However many brackets a line leaves open, they make one level, which ends when all are closed.
fn indent(line: &mut [Piece<'_>], levels: &mut Vec<isize>) {
    let mut net = net_opened(line);
    while net < 0
        && let Some(open) = levels.pop()
    {
        net += open;
        if net > 0 {
            levels.push(std::mem::take(&mut net));
        }
    }
    if let Some(first) = line.first_mut() {
        first.spaces_before = INDENT * levels.len();
    }
    if net > 0 {
        levels.push(net);
    }
}

/// Whether a space goes between two neighbours. `before` precedes them both.
fn wants_gap(before: Option<Kind>, left: &Piece<'_>, right: &Piece<'_>) -> bool {
    use Kind::*;
    match (left.kind, right.kind) {
        (_, Comment) if is_line_comment(right) => true,
        // Joined, these would be read as one token, such as the number 0.1.
        (Dot, Number) if before == Some(Number) => true,
        (Dot, Name) if before == Some(Number) && starts_like_exponent(&right.text) => true,
        (Name, OpenParen | DoubleColon) | (DoubleColon, Name) | (Dot, _) | (_, Dot | Comma | Ellipsis) => false,
        (Comma, _) => true,
        (Text | OpenQuote | OpenHeredoc, _) | (_, Text | CloseQuote | CloseHeredoc) => false,
        (Name, _) if left.text == "in" && before == Some(Name) => true,
        (kind, OpenBracket) if matches!(kind, Name | Number) || closes(kind) => false,
        (Bang, _) | (OpenBrace, CloseBrace) => false,
        (Operator(self::Operator::Subtract), _) => !matches!(
            before,
            None | Some(OpenParen | OpenBrace | OpenBracket | Assign | Colon | Comma | Question | Bang | Operator(_))
        ),
        (OpenBrace, _)
        | (_, CloseBrace)
        | (OpenInterpolation | OpenDirective, OpenBrace)
        | (CloseBrace, CloseSequence) => true,
        (CloseSequence, OpenInterpolation | OpenDirective) => false,
        (left, right) => !opens(left) && !closes(right),
    }
}

fn starts_like_exponent(name: &str) -> bool {
    matches!(name.as_bytes(), [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'-', b'0'..=b'9', ..])
}

fn is_line_comment(piece: &Piece<'_>) -> bool {
    piece.kind == Kind::Comment && !piece.text.starts_with("/*")
}

/// The line's first `=`, if the value ends on this line.
fn assignment(line: &[Piece<'_>]) -> Option<usize> {
    let at = line.iter().position(|piece| piece.kind == Kind::Assign)?;
    (net_opened(&line[at..]) == 0).then_some(at)
}

fn trailing_comment(line: &[Piece<'_>]) -> Option<usize> {
    line.last().filter(|last| line.len() > 1 && is_line_comment(last)).map(|_| line.len() - 1)
}

/// Moves the pieces that `find` picks to one column, in each run of lines that all have one.
fn align(lines: &mut [Line<'_, '_>], find: fn(&[Piece<'_>]) -> Option<usize>) {
    let place = |line: &[Piece<'_>]| {
        let at = find(line)?;
        Some((at, line[..at].iter().map(|piece| piece.spaces_before + width(&piece.text)).sum::<usize>()))
    };
    let mut placed: Vec<_> = lines.iter_mut().map(|line| (place(line), line)).collect();
    for run in placed.split_mut(|(place, _)| place.is_none()) {
        let column = run.iter().filter_map(|(place, _)| place.map(|(_, width)| width + 1)).max().unwrap_or(0);
        for (place, line) in run {
            if let Some((at, width)) = *place {
                line[at].spaces_before = column - width;
            }
        }
    }
}

fn width(text: &str) -> usize {
    text.graphemes(true).count()
}
