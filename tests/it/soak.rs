//! The soak test. Clients on every interface work continuously while faults are injected, and a
//! ledger of what was acknowledged is compared with what the host has. `docs/testing.md` shows how
//! to run it for longer.
//!
//! The seed fixes the faults and each client's choices, but not how they interleave.

mod account;
mod clients;
mod developers;
mod faces;
mod faults;
mod footprint;
mod ledger;
mod store;

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;
use futures::future::join_all;
use tokio::sync::watch;

use self::faces::{Face, Reply};
use self::footprint::Footprint;
use self::ledger::Ledger;
use self::store::Store;
use crate::support::*;

/// After this many kills the sessions are audited, and most are deleted, so that a long run keeps its pace.
const KILLS_BETWEEN_AUDITS: u64 = 100;

/// What the clients and the faults share.
struct World {
    client: Client,
    /// The environment for the clients that run as separate processes.
    setup: Setup,
    home: PathBuf,
    disk: Disk,
    store: Store,
    model: Model,
    receiver: Webhooks,
    ledger: RefCell<Ledger>,
    phase: watch::Sender<Phase>,
    /// How many calls have ended, successfully or not.
    calls: watch::Sender<u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Up,
    Down,
    Over,
}

impl World {
    async fn call(&self, face: &Face, tool: &str, arguments: &Value) -> Reply {
        self.phase.subscribe().wait_for(|phase| *phase != Phase::Down).await.unwrap();
        let reply = soon(tool, face.call(self, tool, arguments)).await;
        self.calls.send_modify(|calls| *calls += 1);
        self.ledger.borrow_mut().count(face.name(), &reply);
        reply
    }

    /// Retries a call until it succeeds. Use it only for calls that are safe to repeat.
    async fn insist(&self, face: &Face, tool: &str, arguments: &Value) -> Value {
        let acknowledged = async {
            loop {
                if let Ok(result) = self.call(face, tool, arguments).await {
                    return result;
                }
            }
        };
        soon(&format!("{tool} {arguments} to succeed"), acknowledged).await
    }

    fn is_over(&self) -> bool {
        *self.phase.borrow() == Phase::Over
    }

    /// Lets the clients make about this many more calls.
    async fn pass(&self, calls: u64, random: &mut Rng) {
        let (target, mut ended) = (*self.calls.borrow() + calls, self.calls.subscribe());
        soon("the clients", ended.wait_for(|ended| *ended >= target)).await.unwrap();
        // Pause for a random time, so that the next fault does not always come right after a reply.
        tokio::time::sleep(Duration::from_millis(random.u64(0..20))).await;
    }

    /// Waits until any call ends, or the soak is over.
    async fn stirs(&self) {
        if !self.is_over() {
            self.calls.subscribe().changed().await.unwrap();
        }
    }

    async fn audit_and_delete(&self, host: &Host) {
        let mut ledger = self.ledger.take();
        ledger.audit(host, &self.receiver).await;
        ledger.delete_most().await;
        self.ledger.replace(ledger);
    }

    /// Runs two clients on each interface, and two developers, until `faults` finishes. Then it waits for all
    /// the work that they started, and returns the shared sessions that they used.
    async fn under_load(&self, seed: u64, faults: impl Future<Output = ()>) -> Vec<Session> {
        self.phase.send_replace(Phase::Up);
        let mut random = Rng::with_seed(seed);
        let faces = (0..2 * Face::KINDS).map(|number| Face::open(number, self));
        let faces = join_all(faces).await.into_iter();
        let clients = join_all(faces.map(|face| clients::work(self, face, random.fork())));
        let developers = [(Face::Mcp, None), (Face::Rest, Some("puppet"))];
        let developers =
            developers.map(|(face, agent)| developers::work(self, face, agent, random.fork()));
        tokio::join!(clients, join_all(developers), async {
            faults.await;
            self.phase.send_replace(Phase::Over);
            self.calls.send_modify(|_| {});
        });
        let sessions = self.ledger.borrow_mut().take_unsettled();
        for session in &sessions {
            until("a turn to end", async || session.status().await["busy"] == false).await;
        }
        sessions
    }
}

#[tokio::test]
async fn nothing_acknowledged_is_lost_nothing_runs_twice_and_nothing_leaks() {
    let (kills, seed) = (setting("WHARF_SOAK_KILLS", 20), setting("WHARF_SOAK_SEED", 1));
    let (model, mut random) = (Model::start(Wire::Chat).await, Rng::with_seed(seed));
    let receiver = Webhooks::answering(Some(200)).await;
    let config = format!(
        "limits.agent_idle_seconds = 1\n{}timeout_seconds = 1\n{}{}",
        model.table("default"),
        puppet::agent("puppet"),
        receiver.table()
    );
    let (setup, disk) = Disk::under(Setup::new().config(&config));
    let mut host = setup.start().await;
    let world = World {
        client: host.client.clone(),
        setup: Setup::new().env("WHARF_HOME", host.setup.home().to_str().unwrap()),
        ledger: RefCell::default(),
        home: host.setup.home(),
        store: Store::of(&host.setup, &disk),
        disk,
        model,
        receiver,
        phase: watch::Sender::new(Phase::Up),
        calls: watch::Sender::new(0),
    };

    for first in (0..kills).step_by(KILLS_BETWEEN_AUDITS as usize) {
        let (seed, end) = (random.u64(..), kills.min(first + KILLS_BETWEEN_AUDITS));
        let crashes = async {
            for round in first..end {
                let trouble = faults::begin(&world, round).await;
                world.pass(random.u64(1..30), &mut random).await;
                world.phase.send_replace(Phase::Down);
                host.kill().await;
                drop(trouble);
                faults::while_down(&world, &host, &mut random).await;
                host.revive().await;
                world.phase.send_replace(Phase::Up);
            }
        };
        world.under_load(seed, crashes).await;
        if end < kills {
            world.audit_and_delete(&host).await;
            println!("{end} kills");
        }
    }

    // Killing a host frees whatever it has leaked. So to find leaks, the last host gets the same
    // faults but is not killed.
    let mut footprints = Vec::new();
    let rounds = (kills / 10).clamp(faults::KINDS, KILLS_BETWEEN_AUDITS);
    // Under the long rounds of a long run, the allocator takes more phases to reach its working size.
    let phases = if rounds > faults::KINDS { 8 } else { 4 };
    for _ in 0..phases {
        let seed = random.u64(..);
        let troubles = async {
            for round in 0..rounds {
                let _trouble = faults::begin(&world, round).await;
                world.pass(20, &mut random).await;
            }
        };
        let sessions = world.under_load(seed, troubles).await;
        footprints.push(Footprint::at_rest(&host, &sessions).await);
        // The host keeps hundreds of idle sessions in memory, which would look like a leak.
        world.audit_and_delete(&host).await;
    }
    println!("seed {seed}, {kills} kills, {} calls, {footprints:?}", *world.calls.borrow());
    world.ledger.borrow().report();
    footprints[phases - 1].assert_level_with(&footprints[phases / 2 - 1]);
}
