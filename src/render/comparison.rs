//! A comparison as tables, for the terminal and for the page.

use super::text::{FAINT, STRONG, inert};
use crate::chaos::Clock;
use crate::compare::{Comparison, Standing};

const COLUMNS: [&str; 12] = [
    "Strategy",
    "Converged",
    "Median",
    "p95",
    "Gave up",
    "Commands",
    "Calls",
    "Wasted",
    "Duplicates",
    "Leaks",
    "Doubts",
    "Destroyed",
];
pub(super) const NOTES: &str = "Times are those of the apply. Gave up is the median time of the runs that did not \
converge.\nCommands, calls and wasted attempts are means for a run. Duplicates, leaks and doubts are totals.";

pub(super) struct Table {
    pub title: String,
    pub columns: &'static [&'static str],
    pub rows: Vec<Vec<String>>,
}

fn cells(standing: &Standing) -> Vec<String> {
    let time = |seconds: Option<f64>| seconds.map_or_else(|| "-".into(), |seconds| format!("{seconds:.1}s"));
    let destroy = standing.destroy_median_seconds.map(|it| format!(" in {it:.1}s")).unwrap_or_default();
    vec![
        format!("{}{}", inert(&standing.name), if standing.clock == Clock::Wall { " (wall clock)" } else { "" }),
        format!("{}/{}", standing.converged, standing.runs),
        time(standing.median_seconds),
        time(standing.p95_seconds),
        time(standing.give_up_seconds),
        format!("{:.1}", standing.commands),
        format!("{:.1}", standing.calls),
        format!("{:.1}", standing.wasted_attempts),
        standing.duplicates.to_string(),
        standing.leaks.to_string(),
        standing.doubts.to_string(),
        format!("{}/{}{destroy}", standing.destroyed, standing.converged),
    ]
}

pub(super) fn tables(comparison: &Comparison) -> Vec<Table> {
    let calm = "With no lag and no faults".to_owned();
    let title = match comparison.faults.as_slice() {
        [] => calm.clone(),
        faults => format!("With {} (rate {})", faults.join(", "), comparison.rate),
    };
    let cases = [(title, &comparison.strategies), (calm, &comparison.without_faults)];
    let table = |(title, all): (_, &Vec<_>)| Table { title, columns: &COLUMNS, rows: all.iter().map(cells).collect() };
    cases.into_iter().filter(|(_, standings)| !standings.is_empty()).map(table).collect()
}

pub fn text(comparison: &Comparison) -> String {
    let mut lines = Vec::new();
    for Table { title, columns, mut rows } in tables(comparison) {
        rows.insert(0, columns.iter().map(ToString::to_string).collect());
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default();
        let pad = |(column, cell): (usize, &String)| match column {
            0 => format!("{cell:<0$}", width(column)),
            _ => format!("{cell:>0$}", width(column)),
        };
        lines.push(format!("{STRONG}{title}{STRONG:#}"));
        lines.extend(rows.iter().map(|row| row.iter().enumerate().map(pad).collect::<Vec<_>>().join("  ")));
        lines.push(String::new());
    }
    lines.push(format!("{FAINT}{NOTES}{FAINT:#}"));
    lines.join("\n")
}
