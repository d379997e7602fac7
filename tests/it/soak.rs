//! The soak test. Clients on every interface work continuously while faults are injected, and a
//! ledger of what was acknowledged is compared with what the host has. `docs/testing.md` shows how
//! to run it for longer.
//!
//! The seed fixes the faults and each client's choices, but not how they interleave.

mod clients;
mod faces;
mod faults;
mod footprint;
mod ledger;

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;
use futures::future::join_all;
use tokio::sync::watch;

use self::faces::Face;
use self::footprint::Footprint;
use self::ledger::Ledger;
use crate::support::*;

/// What the clients and the faults share.
struct World {
    client: Client,
    /// The environment for the clients that run as separate processes.
    setup: Setup,
    home: PathBuf,
    disk: Disk,
    model: Model,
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
    /// Lets the clients make about this many more calls.
    async fn pass(&self, calls: u64, random: &mut Rng) {
        let (target, mut ended) = (*self.calls.borrow() + calls, self.calls.subscribe());
        soon("the clients", ended.wait_for(|ended| *ended >= target)).await.unwrap();
        // Pause for a random time, so that the next fault does not always come right after a reply.
        tokio::time::sleep(Duration::from_millis(random.u64(0..20))).await;
    }

    /// Waits until any call ends, or the soak is over.
    async fn stirs(&self) {
        if *self.phase.borrow() != Phase::Over {
            self.calls.subscribe().changed().await.unwrap();
        }
    }

    /// Runs two clients on each interface until `faults` finishes, and then waits for all the work
    /// that they started.
    async fn under_load(&self, seed: u64, faults: impl Future<Output = ()>) {
        self.phase.send_replace(Phase::Up);
        let mut random = Rng::with_seed(seed);
        let faces = (0..2 * Face::KINDS).map(|number| Face::open(number, self));
        let faces = join_all(faces).await.into_iter();
        let clients = join_all(faces.map(|face| clients::work(self, face, random.fork())));
        tokio::join!(clients, async {
            faults.await;
            self.phase.send_replace(Phase::Over);
            self.calls.send_modify(|_| {});
        });
        let sessions = self.ledger.borrow_mut().take_unsettled();
        for session in sessions {
            until("a turn to end", async || session.status().await["busy"] == false).await;
        }
    }
}

#[tokio::test]
async fn nothing_acknowledged_is_lost_nothing_runs_twice_and_nothing_leaks() {
    let (kills, seed) = (setting("WHARF_SOAK_KILLS", 20), setting("WHARF_SOAK_SEED", 1));
    let (model, mut random) = (Model::start(Wire::Chat).await, Rng::with_seed(seed));
    let config = format!(
        "limits.agent_idle_seconds = 1\n{}timeout_seconds = 1\n{}",
        model.table("default"),
        puppet::agent("puppet")
    );
    let (setup, disk) = Disk::under(Setup::new().config(&config));
    let mut host = setup.start().await;
    let world = World {
        client: host.client.clone(),
        setup: Setup::new().env("WHARF_HOME", host.setup.home().to_str().unwrap()),
        ledger: Ledger::new(disk.clone(), host.setup.home()).into(),
        home: host.setup.home(),
        disk,
        model,
        phase: watch::Sender::new(Phase::Up),
        calls: watch::Sender::new(0),
    };

    let crashes = async |random: &mut Rng, host: &mut Host| {
        for round in 0..kills {
            let trouble = faults::begin(&world, round).await;
            world.pass(random.u64(1..30), random).await;
            world.phase.send_replace(Phase::Down);
            host.kill().await;
            drop(trouble);
            faults::while_down(&world, host, random).await;
            host.revive().await;
            world.phase.send_replace(Phase::Up);
            if round % 100 == 99 {
                println!("{} kills", round + 1);
            }
        }
    };
    world.under_load(random.u64(..), crashes(&mut random, &mut host)).await;

    // Killing a host frees whatever it has leaked. So to find leaks, the last host gets the same
    // faults but is not killed.
    let mut footprints = Vec::new();
    let rounds = (kills / 10).max(faults::KINDS);
    for _ in 0..4 {
        let seed = random.u64(..);
        let troubles = async {
            for round in 0..rounds {
                let _trouble = faults::begin(&world, round).await;
                world.pass(20, &mut random).await;
            }
        };
        world.under_load(seed, troubles).await;
        footprints.push(Footprint::at_rest(&host).await);
    }
    println!("seed {seed}, {kills} kills, {} calls, {footprints:?}", *world.calls.borrow());
    footprints[3].assert_level_with(&footprints[1]);
    world.ledger.into_inner().audit(&host).await;
}
