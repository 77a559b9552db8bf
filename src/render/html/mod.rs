//! The self-contained page of a comparison or of one apply.
//!
//! Invariant: it has no script and loads nothing, and the template escapes every text that is put into it.

use std::time::Duration;

use askama::Template;

use super::comparison::{self, NOTES, Table};
use super::text::{counted, one_line};
use crate::compare::{AttemptSpan, Comparison, Ended, Row, Standing, Timeline};

/// More rows than anyone reads, and few enough for a browser to draw at once. Those with refusals are kept first.
const MAX_ROWS: usize = 1000;
/// Room for a provider's error with its context, in characters.
const MESSAGE_WIDTH: usize = 600;
/// The area of the chart inside its axes, in the units of its view box.
const PLOT: (f64, f64) = (1100.0, 150.0);

#[derive(Template)]
#[template(config = "src/render/html/askama.toml", path = "page.html")]
struct Page {
    title: &'static str,
    tables: Vec<Table>,
    notes: &'static str,
    curves: Vec<Curve>,
    curve_ticks: Vec<Tick>,
    heading: String,
    panels: Vec<Panel>,
    ticks: Vec<Tick>,
}

struct Curve {
    name: String,
    path: String,
}

struct Tick {
    percent: String,
    label: String,
}

struct Panel {
    name: String,
    summary: String,
    lines: Vec<Line>,
    omitted: usize,
    /// Where a command ended and another followed, in percent.
    reruns: Vec<String>,
}

struct Line {
    label: String,
    bars: Vec<Bar>,
}

struct Bar {
    class: &'static str,
    left: String,
    width: String,
    title: String,
    is_trouble: bool,
}

/// An axis of time that ends on a round number.
struct Scale {
    step: f64,
    steps: u32,
}

impl Scale {
    fn up_to(longest: Duration) -> Self {
        let seconds = longest.as_secs_f64().max(0.1);
        let unit = 10_f64.powf((seconds / 5.0).log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().find(|it| it * unit * 5.0 >= seconds).unwrap_or(10.0) * unit;
        Self { step, steps: (seconds / step).ceil() as u32 }
    }

    fn share(&self, time: Duration) -> f64 {
        time.as_secs_f64() / (self.step * f64::from(self.steps))
    }

    fn percent(&self, time: Duration) -> String {
        format!("{:.2}", self.share(time) * 100.0)
    }

    fn ticks(&self) -> Vec<Tick> {
        let times = (0..=self.steps).map(|step| (self.step * f64::from(step) * 100.0).round() / 100.0);
        times.map(|at| Tick { percent: self.percent(Duration::from_secs_f64(at)), label: format!("{at}s") }).collect()
    }
}

impl Curve {
    fn of(standing: &Standing, scale: &Scale) -> Self {
        let step = |(before, &time): (usize, &Duration)| {
            let share = (before + 1) as f64 / standing.runs as f64;
            format!("H{:.0}V{:.0}", scale.share(time) * PLOT.0, (1.0 - share) * PLOT.1)
        };
        let mut steps: Vec<String> = standing.times.iter().enumerate().map(step).collect();
        steps.dedup();
        Self { name: standing.name.clone(), path: format!("M0 {}{}H{}", PLOT.1, steps.concat(), PLOT.0) }
    }
}

impl Line {
    fn of(row: &Row, scale: &Scale) -> Self {
        let bar = |class, from: Duration, to: Duration, title| {
            let (left, width) = (scale.percent(from), scale.percent(to.saturating_sub(from)));
            Bar { class, left, width, title, is_trouble: !matches!(class, "done" | "wait") }
        };
        let (mut bars, mut refused_at) = (Vec::new(), None::<Duration>);
        for (before, AttemptSpan { began, until, ended, message }) in row.attempts.iter().enumerate() {
            if let Some(since) = refused_at {
                let title = format!("Waited {:.1}s", began.saturating_sub(since).as_secs_f64());
                bars.push(bar("wait", since, *began, title));
            }
            let class = match ended {
                Some(Ended::Done) => "done",
                Some(Ended::Refused) => "refused",
                Some(Ended::Failed) | None => "failed",
            };
            let title = format!("Attempt {}, {class} at {:.1}s. {message}", before + 1, until.as_secs_f64());
            bars.push(bar(class, *began, *until, one_line(&title, MESSAGE_WIDTH)));
            refused_at = (*ended != Some(Ended::Done)).then_some(*until);
        }
        Self { label: one_line(&format!("{} ({})", row.address, row.verb), MESSAGE_WIDTH), bars }
    }
}

impl Panel {
    fn of(name: &str, timeline: &Timeline, scale: &Scale) -> Self {
        let mut rows: Vec<_> = timeline.rows.iter().filter(|row| !row.is_routine()).enumerate().collect();
        let omitted = rows.len().saturating_sub(MAX_ROWS);
        rows.sort_by_key(|(_, row)| row.wasted() == 0);
        rows.truncate(MAX_ROWS);
        rows.sort_by_key(|(position, _)| *position);
        let (commands, wasted) =
            (counted(timeline.ends.len(), "command"), counted(timeline.wasted(), "wasted attempt"));
        Self {
            name: name.into(),
            summary: format!("{:.1}s, {commands}, {wasted}", timeline.length().as_secs_f64()),
            lines: rows.into_iter().map(|(_, row)| Line::of(row, scale)).collect(),
            omitted,
            reruns: timeline.ends.iter().rev().skip(1).map(|&end| scale.percent(end)).collect(),
        }
    }
}

impl Page {
    fn of(title: &'static str, heading: String, timelines: &[(&str, &Timeline)]) -> Self {
        let scale = Scale::up_to(timelines.iter().map(|(_, timeline)| timeline.length()).max().unwrap_or_default());
        let panels = timelines.iter().map(|(name, timeline)| Panel::of(name, timeline, &scale)).collect();
        let (tables, curves, curve_ticks) = Default::default();
        Self { title, tables, notes: NOTES, curves, curve_ticks, heading, panels, ticks: scale.ticks() }
    }

    fn text(&self) -> String {
        self.render().expect("writing to a string cannot fail")
    }
}

pub fn comparison_page(comparison: &Comparison) -> String {
    let standings = &comparison.strategies;
    let timelines: Vec<_> = standings.iter().map(|it| (it.name.as_str(), &it.timeline)).collect();
    let scale = Scale::up_to(standings.iter().filter_map(|it| it.times.last()).max().copied().unwrap_or_default());
    let page = Page {
        tables: comparison::tables(comparison),
        curves: standings.iter().map(|standing| Curve::of(standing, &scale)).collect(),
        curve_ticks: scale.ticks(),
        ..Page::of("settle compare", format!("The apply of seed {}", comparison.first_seed), &timelines)
    };
    page.text()
}

pub fn apply_page(timeline: &Timeline) -> String {
    Page::of("settle apply", "Timeline".into(), &[("This run", timeline)]).text()
}
