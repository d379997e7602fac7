//! Keeping level with the other hosts that share the store: hearing what they append and say, and
//! taking over the work of one that has died.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::Receiver;
use wharfd_store::{LiveText, Notification};

use crate::Host;
use crate::session::{Session, Speech, State};

/// How often the store is asked for work that nobody does.
const SWEEP_EVERY: Duration = Duration::from_secs(1);
/// Live text is passed on in pieces no more often than this.
const SPEAK_EVERY: Duration = Duration::from_millis(100);

impl Host {
    pub(crate) async fn attend_replicas(self: Arc<Self>, mut news: Receiver<Notification>) {
        let listen = async {
            while let Some(news) = news.recv().await {
                self.hear(news).await;
            }
        };
        let sweep = async {
            loop {
                tokio::time::sleep(SWEEP_EVERY).await;
                self.store_outage.note("the store", self.resume_all().await);
            }
        };
        tokio::join!(listen, sweep);
    }

    /// Only sessions in use are kept level. Any other catches up at its next call.
    async fn hear(&self, news: Notification) {
        let changed = match news {
            Notification::Changed(id) => Vec::from_iter(self.sessions.in_use(&id)),
            Notification::Gap => self.sessions.all_in_use(),
            Notification::LiveText(spoken) => {
                return self
                    .sessions
                    .get(&spoken.session)
                    .into_iter()
                    .for_each(|session| session.overhear(&spoken));
            }
        };
        for session in changed {
            // If the store is down, a gap follows when it is back.
            let _ = self.refresh(&session).await;
        }
    }

    /// Tells the others what this host's turn says, for as long as it is polled.
    pub(crate) async fn speak_for(self: &Arc<Self>, session: &Session) -> std::convert::Infallible {
        let (mut state, mut told) = (session.state.subscribe(), (0, 0));
        while self.store.replicas().is_some() && state.changed().await.is_ok() {
            let mut pieces = Vec::new();
            if let State { summary, speech, .. } = &*state.borrow()
                && let Some(turn) = summary.open_turn()
            {
                told = if told.0 == speech.draft { told } else { (speech.draft, 0) };
                while let Some(rest) = speech.text.get(told.1..).filter(|rest| !rest.is_empty()) {
                    let text = rest[..rest.floor_char_boundary(LiveText::LONGEST)].to_owned();
                    let (at, session) = (told.1, session.header.session_id.clone());
                    told.1 += text.len();
                    pieces.push(LiveText {
                        session,
                        step: (turn.id, turn.steps),
                        attempt: speech.draft,
                        at,
                        text,
                    });
                }
            }
            if !pieces.is_empty() {
                let tell = self.with_store(move |store| {
                    store.replicas().iter().try_for_each(|others| {
                        pieces.iter().try_for_each(|piece| others.publish(piece))
                    })
                });
                // The reply's entry has all of it anyway.
                let _ = tell.await;
                tokio::time::sleep(SPEAK_EVERY).await;
            }
        }
        std::future::pending().await
    }
}

impl Session {
    /// Takes a piece of live text, if it follows on from what has been heard.
    fn overhear(&self, LiveText { step, attempt: draft, at, text, .. }: &LiveText) {
        self.state.send_if_modified(|State { summary, speech, .. }| {
            let is_current = summary.open_turn().is_some_and(|turn| (turn.id, turn.steps) == *step);
            if is_current && *at == 0 {
                *speech = Speech { draft: *draft, text: String::new() };
            }
            let follows = is_current && (speech.draft, speech.text.len()) == (*draft, *at);
            if follows {
                speech.text += text;
            }
            follows
        });
    }
}
