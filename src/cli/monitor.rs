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
use crate::render::{progress, stream};

/// The board shows waits in tenths of a second.
const TICK: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Manner {
    /// `-concise`: only refusals are shown.
    Concise,
    Lines,
    Live,
    Stream,
}

pub struct Monitor {
    view: Arc<View>,
    manner: Manner,
    board: RefCell<Board>,
    /// When the engine's clock read zero.
    origin: Cell<Instant>,
    /// With when it began.
    timeline: RefCell<Option<(Instant, Timeline)>>,
}

impl Monitor {
    /// Must be called within the command's `LocalSet`.
    pub fn start(view: &Arc<View>, concise: bool) -> Rc<Self> {
        let manner = match view.format {
            _ if concise => Manner::Concise,
            Format::Stream => Manner::Stream,
            _ if view.terminal.live_width().is_some() => Manner::Live,
            _ => Manner::Lines,
        };
        let monitor = Rc::new(Self {
            view: view.clone(),
            manner,
            board: RefCell::default(),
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
        if self.view.format == Format::Stream {
            if self.manner == Manner::Stream || matches!(event, Event::Parked { .. }) {
                self.view.terminal.print(&stream::event(now, &event).unwrap_or_default());
            }
        } else if self.deserves_a_line(&event)
            && let Some(line) = progress::line(now, &event)
        {
            self.view.say(&line);
        }
        if self.manner != Manner::Concise {
            self.origin.set(Instant::now().checked_sub(now).unwrap_or(self.origin.get()));
            self.board.borrow_mut().note(now, event);
        }
    }

    fn deserves_a_line(&self, event: &Event) -> bool {
        match (self.manner, event) {
            // The board shows the later refusals.
            (Manner::Live, Event::Parked { task, .. }) => !self.board.borrow().is_retrying(task),
            (_, Event::Parked { .. }) => true,
            (Manner::Concise, _) | (_, Event::Provisioned { .. }) => false,
            (_, Event::Done { task, .. }) => task.verb != Verb::Refresh,
            (Manner::Live, Event::Started { task, .. }) => task.verb == Verb::Refresh,
            _ => true,
        }
    }

    fn tick(&self) {
        let (now, terminal) = (self.origin.get().elapsed(), &self.view.terminal);
        let mut board = self.board.borrow_mut();
        match self.manner {
            Manner::Concise => {}
            Manner::Lines => board.reminders(now).iter().for_each(|each| self.view.say(&each.line)),
            Manner::Stream => board.reminders(now).iter().for_each(|each| terminal.print(&stream::reminder(each))),
            Manner::Live => {
                terminal.show_live(&terminal.live_width().map(|width| board.text(now, width)).unwrap_or_default())
            }
        }
    }
}
