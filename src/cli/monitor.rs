//! Follows an engine's events and shows them: live on a terminal, as plain lines elsewhere, or as JSON.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::view::{Format, View};
use crate::compare::Timeline;
use crate::diagnostic::Diagnostic;
use crate::engine::{Event, Observer, Task, Verb};
use crate::render::board::Board;
use crate::render::refusals::{Mention, Refusals};
use crate::render::{progress, stream};

/// The board shows waits in tenths of a second.
const TICK: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq)]
enum ProgressStyle {
    /// `-concise`: only refusals are shown.
    Concise,
    Lines,
    Live,
    Stream,
}

pub struct Monitor {
    view: Arc<View>,
    style: ProgressStyle,
    board: RefCell<Board>,
    refusals: RefCell<Refusals>,
    /// When the engine's clock read zero.
    origin: Cell<Instant>,
    /// With when it began.
    timeline: RefCell<Option<(Instant, Timeline)>>,
}

impl Monitor {
    /// Must be called within the command's `LocalSet`.
    pub fn start(view: &Arc<View>, concise: bool) -> Rc<Self> {
        let style = match view.format {
            _ if concise => ProgressStyle::Concise,
            Format::Stream => ProgressStyle::Stream,
            _ if view.terminal.live_width().is_some() => ProgressStyle::Live,
            _ => ProgressStyle::Lines,
        };
        let monitor = Rc::new(Self {
            view: view.clone(),
            style,
            board: RefCell::default(),
            refusals: RefCell::default(),
            origin: Instant::now().into(),
            timeline: RefCell::default(),
        });
        let weak = Rc::downgrade(&monitor);
        tokio::task::spawn_local(async move {
            while weak.upgrade().map(|monitor| monitor.tick()).is_some() {
                tokio::time::sleep(TICK).await;
            }
        });
        monitor
    }

    pub fn observer(self: &Rc<Self>) -> Box<Observer> {
        let monitor = self.clone();
        Box::new(move |now, event| monitor.observe(now, event))
    }

    /// Ends a plan or an apply, so that what follows has the screen to itself.
    pub fn clear(&self) {
        self.board.take();
        self.refusals.take();
        self.view.terminal.show_live("");
    }

    /// Keeps the events from now on, for [`Self::take_timeline`].
    pub fn begin_timeline(&self) {
        self.timeline.replace(Some((Instant::now(), Timeline::default())));
    }

    pub fn take_timeline(&self, diagnostics: &[Diagnostic]) -> Timeline {
        let Some((began, mut timeline)) = self.timeline.take() else { return Timeline::default() };
        timeline.end_command(began.elapsed(), diagnostics);
        timeline
    }

    fn observe(&self, now: Duration, mut event: Event) {
        if let Some((began, timeline)) = &mut *self.timeline.borrow_mut() {
            timeline.note(began.elapsed(), &event);
        }
        // OpenTofu's messages give no id for an object that is gone.
        if let Event::Done { task: Task { verb: Verb::Delete, .. }, label, .. } = &mut event {
            *label = None;
        }
        tracing::debug!("{}", progress::line(now, &event).unwrap_or_else(|| "applying".into()));
        self.view.copy_stream(|| stream::event(now, &event).unwrap_or_default());
        if self.view.format == Format::Stream {
            if self.style == ProgressStyle::Stream || matches!(event, Event::Parked { .. }) {
                self.view.terminal.print(&stream::event(now, &event).unwrap_or_default());
            }
        } else if let Event::Parked { .. } = event {
            match self.refusals.borrow_mut().note(now, &event) {
                // The board shows that it goes on.
                Some(Mention::Reminder(_)) if self.style == ProgressStyle::Live => {}
                Some(Mention::New(line) | Mention::Reminder(line)) => self.view.say(&line),
                None => {}
            }
        } else if self.deserves_a_line(&event)
            && let Some(line) = progress::line(now, &event)
        {
            self.view.terminal.print(&(line + "\n"));
        }
        if self.style != ProgressStyle::Concise {
            self.origin.set(Instant::now().checked_sub(now).unwrap_or(self.origin.get()));
            self.board.borrow_mut().note(now, event);
        }
    }

    fn deserves_a_line(&self, event: &Event) -> bool {
        match (self.style, event) {
            (_, Event::Deferred { .. }) => true,
            (_, Event::Started { task, attempt: 2.., .. }) if self.refusals.borrow().has_met(task) => false,
            (ProgressStyle::Concise, _) | (_, Event::Provisioned { .. }) => false,
            (_, Event::Done { task, .. }) => task.verb != Verb::Refresh,
            (ProgressStyle::Live, Event::Started { task, .. }) => task.verb == Verb::Refresh,
            _ => true,
        }
    }

    fn tick(&self) {
        let (now, terminal) = (self.origin.get().elapsed(), &self.view.terminal);
        let mut board = self.board.borrow_mut();
        match self.style {
            ProgressStyle::Concise => {}
            ProgressStyle::Lines => board.reminders(now).iter().for_each(|each| self.view.say(&each.line)),
            ProgressStyle::Stream => {
                board.reminders(now).iter().for_each(|each| terminal.print(&stream::reminder(each)))
            }
            ProgressStyle::Live => {
                terminal.show_live(&terminal.live_width().map(|width| board.text(now, width)).unwrap_or_default())
            }
        }
    }
}
