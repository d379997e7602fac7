//! A session that is in memory: its log, its workspace, and the state that callers wait on.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::{Mutex, watch};
use tokio_util::sync::CancellationToken;
use wharfd_store::{Claim, Draft, Header, Log, Reader, Summary, Transaction, TurnId, TurnState};
use wharfd_workspace::{Mirror, Workspace};

use crate::checkpoints::{Chain, Checkpointing};
use crate::peers::Peers;
use crate::seen_files::SeenFiles;
use crate::{Error, Result};

/// How much of a log is copied to its mirror at a time.
const MIRROR_PIECE: u64 = 1 << 20;

pub struct Session {
    pub(crate) header: Arc<Header>,
    pub(crate) workspace: Arc<Workspace>,
    pub(crate) state: watch::Sender<State>,
    pub(crate) driver: parking_lot::Mutex<Option<Driving>>,
    /// Whether its workspace is on the machine of another replica.
    pub(crate) is_elsewhere: bool,
    /// Whether other replicas can work in its workspace too.
    pub(crate) is_contended: bool,
    is_shared: bool,
    /// This replica's part of `lock_chain`.
    pub(crate) chain: Arc<Mutex<Chain>>,
    pub(crate) checkpointing: Checkpointing,
    pub(crate) peers: Peers,
    pub(crate) seen_files: parking_lot::Mutex<Arc<SeenFiles>>,
    /// Set when the host begins to shut down.
    pub(crate) stopping: CancellationToken,
    log: Arc<Mutex<Log>>,
    /// With `mirror_log`, how much of the log the workspace's copy is thought to hold.
    mirrored: Option<Mutex<u64>>,
}

/// The turn that a task of this host is driving.
#[derive(Clone)]
pub(crate) struct Driving {
    pub turn_id: TurnId,
    pub cancel: CancellationToken,
    /// Set when another replica has ended the turn.
    pub superseded: CancellationToken,
}

pub(crate) struct State {
    pub summary: Arc<Summary>,
    /// What the turn is doing that its log does not show, such as waiting to retry.
    pub note: Option<String>,
    /// The text so far of the reply that is being written.
    pub speech: Speech,
    /// Why the turn cannot go on just now.
    pub stalled: Option<Error>,
    /// The `tool_started` entries of the direct calls that are running.
    pub in_flight: BTreeSet<u64>,
    pub deleted: bool,
}

#[derive(Default)]
pub(crate) struct Speech {
    /// Tells it from an earlier attempt's.
    pub draft: u32,
    pub text: String,
}

impl Session {
    pub(crate) fn new(
        log: Log,
        workspace: Arc<Workspace>,
        mirror: bool,
        is_shared: bool,
        stopping: CancellationToken,
    ) -> Self {
        let summary = log.summary().clone();
        let state = State {
            summary,
            note: None,
            speech: Speech::default(),
            stalled: None,
            in_flight: BTreeSet::new(),
            deleted: false,
        };
        Self {
            header: log.header().clone(),
            is_contended: is_shared && log.header().workspace.template().is_some(),
            workspace,
            state: watch::Sender::new(state),
            driver: parking_lot::Mutex::default(),
            is_elsewhere: log.is_on_other_machine(),
            is_shared,
            chain: Arc::default(),
            checkpointing: Checkpointing::default(),
            peers: Peers::default(),
            seen_files: parking_lot::Mutex::default(),
            stopping,
            mirrored: mirror.then(|| Mutex::new(log.size())),
            log: Arc::new(Mutex::new(log)),
        }
    }

    pub(crate) fn summary(&self) -> Arc<Summary> {
        self.state.borrow().summary.clone()
    }

    pub(crate) fn say(&self, piece: &str) {
        self.state.send_modify(|State { speech, .. }| {
            if speech.text.is_empty() {
                speech.draft = fastrand::u32(1..);
            }
            speech.text += piece;
        });
    }

    /// The summary as it was before the entry numbered `seq`. For any but the latest this reads
    /// the log from its start.
    pub(crate) async fn summary_before(&self, seq: u64) -> Result<Arc<Summary>> {
        let now = self.summary();
        if seq > now.last_seq {
            return Ok(now);
        }
        let then = self.read(move |log| {
            let mut summary = Summary::default();
            for entry in log.entries() {
                match entry? {
                    entry if entry.seq >= seq => break,
                    entry => summary.apply(&entry),
                }
            }
            Ok(Arc::new(summary))
        });
        then.await
    }

    /// Runs `change` with the log to itself, so it can look at the state and append, once, as one step.
    pub(crate) async fn change<T: Send + 'static>(
        self: &Arc<Self>,
        change: impl FnOnce(Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let changed = self.with_log(change).await?;
        self.mirror().await;
        Ok(changed)
    }

    /// Makes the turn or restore this host's, if it `is_due` and no other has it.
    pub(crate) async fn claim(
        self: &Arc<Self>,
        is_due: impl FnOnce(&Summary) -> bool + Send + 'static,
    ) -> Result<Claim> {
        let claim = |log: Transaction| {
            Ok(if is_due(log.summary()) { log.claim()? } else { Claim::NotOurs })
        };
        let mut log = self.log.lock().await;
        // A log that nobody shares is claimed in memory.
        if !self.is_shared {
            return claim(log.begin()?);
        }
        drop(log);
        self.change(claim).await
    }

    /// Takes in what other replicas have appended.
    pub(crate) async fn refresh(self: &Arc<Self>) -> Result<()> {
        self.on_log(|log, observe| Ok(log.refresh().map(|()| observe(log.summary()))?)).await
    }

    pub(crate) async fn with_log<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.on_log(|log, observe| {
            let transaction = log.begin()?;
            observe(transaction.summary());
            work(transaction)
        })
        .await
    }

    async fn on_log<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&mut Log, &dyn Fn(&Summary)) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (mut log, session) = (self.log.clone().lock_owned().await, self.clone());
        let done = tokio::task::spawn_blocking(move || {
            let turn = |summary: &Summary| {
                summary.turn.as_ref().map(|turn| (turn.id, summary.open_turn().is_some()))
            };
            let before = turn(log.summary());
            let done = work(&mut log, &|now| {
                // Another replica has had a turn, of which this one's agent and driver know nothing.
                if turn(now) != before {
                    session.peers.stop();
                    session.driver.lock().iter().for_each(|driving| driving.superseded.cancel());
                }
            });
            session.publish(log.summary());
            done
        });
        done.await.map_err(Error::bug)?
    }

    fn publish(&self, summary: &Arc<Summary>) {
        self.state.send_if_modified(|state| {
            let appended = state.summary.last_seq != summary.last_seq;
            if appended {
                let step =
                    |summary: &Summary| summary.open_turn().map(|turn| (turn.id, turn.steps));
                // In the same move, so that no follower sees a text both live and in the log.
                if step(&state.summary) != step(summary) {
                    state.speech = Speech::default();
                }
                (state.summary, state.note) = (summary.clone(), None);
                state.stalled.take_if(|error| error.is_temporary());
            }
            appended
        });
        if let Some(turn) = summary.open_turn().filter(|turn| turn.state == TurnState::Cancelling) {
            self.cancel(turn.id);
        }
    }

    /// Stops what this host is doing for the turn.
    pub(crate) fn cancel(&self, turn: TurnId) {
        self.driver
            .lock()
            .iter()
            .filter(|driving| driving.turn_id == turn)
            .for_each(|driving| driving.cancel.cancel());
    }

    pub(crate) async fn append(self: &Arc<Self>, draft: Draft) -> Result<u64> {
        self.change(|log| Ok(log.append(draft)?)).await
    }

    /// Reads the log as it is now, without holding up appends.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&mut Reader) -> std::io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let log = self.log.clone().lock_owned().await;
        let read = tokio::task::spawn_blocking(move || {
            let mut reader = log.reader()?;
            drop(log);
            Ok(read(&mut reader).map_err(wharfd_store::Error::from)?)
        });
        read.await.map_err(Error::bug)?
    }

    /// Brings the workspace's copy of the log up to date. The copy is a convenience, so a failure
    /// is reported in the host's log and fails no call.
    pub(crate) async fn mirror(&self) {
        let Some(mirrored) = &self.mirrored else { return };
        let mut mirrored = mirrored.lock().await;
        let copy = async {
            while !self.state.borrow().deleted {
                let at = *mirrored;
                let bytes = self.read(move |log| log.bytes_from(at, MIRROR_PIECE)).await?;
                let last = (bytes.len() as u64) < MIRROR_PIECE;
                let piece =
                    Mirror { file_name: format!("{}.jsonl", self.header.session_id), at, bytes };
                *mirrored = self.workspace.call(piece, &CancellationToken::new()).await?;
                if last && *mirrored >= at {
                    break;
                }
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = copy.await {
            tracing::warn!(session_id = %self.header.session_id, %error, "cannot mirror the log");
        }
    }
}
