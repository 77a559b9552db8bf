//! A section of a CI job's summary.

/// GitHub drops a step's whole summary if it is over 1 MiB, and a step may have several sections.
const LONGEST_SECTION: usize = 256 * 1024;

/// `text` may have styles. It stands in a block of code that nothing in it can end.
pub fn section(heading: &str, text: &str) -> String {
    let plain = anstream::adapter::strip_str(text).to_string();
    let mut body = super::text::legible(plain.trim_matches('\n')).into_owned();
    if body.len() > LONGEST_SECTION {
        // The totals are at the end.
        let head = body.floor_char_boundary(LONGEST_SECTION * 3 / 4);
        let tail = body.ceil_char_boundary(body.len() - LONGEST_SECTION / 4);
        body.replace_range(head..tail, "\n\n[... the job's log has the rest ...]\n\n");
    }
    let longest_run = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("\n### {heading}\n\n{fence}text\n{body}\n{fence}\n")
}
