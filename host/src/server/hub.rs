//! The [`Hub`] has one [`Channel`] for each conversation that is being driven or watched. A channel
//! passes its runs' events to its streams, and can tell a newcomer what is under way.

use std::sync::{Arc, Weak};

use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::metrics::Metrics;
use super::stream::{Budget, Stream};
use crate::domain::{Event, InUse, Observer, RunId, ThreadId, Who};

/// How far all clients together may fall behind.
const MAX_TOTAL_BACKLOG: i64 = 256 << 20;

pub(super) struct Hub {
    channels: InUse<ThreadId, Channel>,
    pub metrics: Arc<Metrics>,
    pub budget: Arc<Budget>,
}

pub(super) struct Channel {
    hub: Arc<Hub>,
    root: ThreadId,
    state: Mutex<State>,
    /// Fires when a run has ended.
    pub ended: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    runs: IndexMap<RunId, Underway>,
    streams: Vec<Weak<Stream>>,
}

struct Underway {
    who: Who,
    /// The reply that the model is writing: its position, reasoning and text so far.
    reply: Option<(u32, String, String)>,
}

impl Default for Hub {
    fn default() -> Self {
        let metrics = Arc::new(Metrics::default());
        let budget = Arc::new(Budget::new(MAX_TOTAL_BACKLOG, metrics.backlog.clone()));
        Self { channels: InUse::default(), metrics, budget }
    }
}

impl Hub {
    /// The channel of the root session `root`.
    pub fn channel(self: &Arc<Self>, root: &ThreadId) -> Arc<Channel> {
        self.channels.get_or_make(root, || {
            let (state, ended) = Default::default();
            Channel { hub: self.clone(), root: root.clone(), state, ended }
        })
    }

    /// Every open stream.
    pub fn streams(&self) -> Vec<Arc<Stream>> {
        let channels = self.channels.all();
        let of = |channel: &Arc<Channel>| {
            channel.state.lock().streams.iter().filter_map(Weak::upgrade).collect::<Vec<_>>()
        };
        channels.iter().flat_map(of).collect()
    }
}

impl Channel {
    /// Sends `stream` every event from now on. It first hears what is under way.
    pub fn subscribe(&self, stream: &Arc<Stream>) {
        let mut state = self.state.lock();
        for (run, Underway { who, reply }) in &state.runs {
            stream.event(run, Event::Started(who));
            if let Some((position, reasoning, text)) = reply {
                let so_far = [
                    Event::Thinking { position: *position },
                    Event::Reasoning(reasoning),
                    Event::Text(text),
                ];
                so_far.into_iter().for_each(|event| stream.event(run, event));
            }
        }
        state.streams.retain(|stream| stream.strong_count() > 0);
        state.streams.push(Arc::downgrade(stream));
    }
}

impl Observer for Channel {
    fn event(&self, run: &RunId, event: Event<'_>) {
        let mut state = self.state.lock();
        if let Event::Started(_) | Event::Paused | Event::Ended(_) = event {
            state.tally(run, event, &self.hub.metrics);
        } else {
            self.hub.metrics.count(event);
            state.remember(run, event);
        }
        state.streams.iter().filter_map(Weak::upgrade).for_each(|stream| stream.event(run, event));
        if let Event::Ended(_) = event {
            self.ended.send_replace(());
        }
    }
}

impl State {
    /// Keeps track of which runs this process has.
    fn tally(&mut self, run: &RunId, event: Event, metrics: &Metrics) {
        let was_here = match event {
            Event::Started(who) => {
                self.runs.insert(run.clone(), Underway { who: who.clone(), reply: None }).is_some()
            }
            _ => self.runs.shift_remove(run).is_some(),
        };
        if was_here {
            metrics.count(event);
        }
        if run.parent().is_none() {
            metrics
                .turns
                .inc_by(i64::from(matches!(event, Event::Started(_))) - i64::from(was_here));
        }
        if let Event::Paused = event {
            self.runs.retain(|other, Underway { who, .. }| {
                who.job.is_some() || other.parent().as_ref() != Some(run)
            });
        }
    }
    fn remember(&mut self, run: &RunId, event: Event) {
        match (event, self.runs.get_mut(run).map(|run| &mut run.reply)) {
            (Event::Thinking { position }, Some(reply)) => {
                *reply = Some((position, String::new(), String::new()))
            }
            (Event::Reasoning(more), Some(Some((_, reasoning, _)))) => *reasoning += more,
            (Event::Text(more), Some(Some((_, _, text)))) => *text += more,
            (Event::Retry { .. }, Some(Some((_, reasoning, text)))) => {
                (*reasoning, *text) = Default::default()
            }
            (Event::Message { .. }, Some(reply)) => *reply = None,
            _ => {}
        }
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.hub.channels.forget(&self.root);
    }
}
