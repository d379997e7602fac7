//! The faults that the soak injects, both while a host runs and between one host and the next.

use std::any::Any;
use std::fs::{self, OpenOptions};
use std::os::unix::fs::FileExt;
use std::process::Stdio;
use std::time::Duration;

use fastrand::Rng;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpSocket, TcpStream};

use super::World;
use super::store::Store;
use crate::support::*;

pub const KINDS: u64 = 7;
const END_CONNECTIONS: &str = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'wharf'";

/// A fault, which lasts until this is dropped.
pub struct Trouble<'a> {
    world: &'a World,
    _held: Vec<Box<dyn Any>>,
}

impl Drop for Trouble<'_> {
    fn drop(&mut self) {
        self.world.disk.mend();
        self.world.model.forget();
        self.world.receiver.answer(200);
    }
}

pub async fn begin(world: &World, round: u64) -> Trouble<'_> {
    let mut held: Vec<Box<dyn Any>> = Vec::new();
    match round % KINDS {
        0 => {}
        1 => world.disk.begin(Disk::FULL),
        2 => world.disk.begin(Disk::FAILING),
        3 => {
            // The provider stalls before a reply, and in the middle of one.
            let say = world.model.speak();
            say(Some("Well,"));
            held.push(Box::new((say, world.model.hold())));
        }
        4 => held.push(Box::new(clients_that_never_read(world).await)),
        5 => world.receiver.answer(500),
        _ => match &world.store {
            Store::Files { .. } => remove_index(world),
            Store::Postgres { url } => drop(venue::query(url, END_CONNECTIONS)),
        },
    }
    Trouble { world, _held: held }
}

/// Opens clients that follow a busy session and never read. They request more data than the sockets
/// and a pipe can buffer.
async fn clients_that_never_read(world: &World) -> (Vec<TcpStream>, Bridge) {
    let session = world.ledger.borrow_mut().next(&mut Rng::with_seed(0)).1;
    let events = session.map(|session| (format!("/api/sessions/{}/events", session.id), 1));
    let (url, token) = (world.client.url(), world.client.token());
    let (address, mut sockets) = (url.trim_start_matches("http://"), Vec::new());
    for (path, times) in events.iter().cycle().take(10).chain(&[("/web/dashboard.css".into(), 600)])
    {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_recv_buffer_size(1024).unwrap();
        let mut socket = socket.connect(address.parse().unwrap()).await.unwrap();
        let request = format!(
            "GET {path} HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}\r\n\r\n"
        );
        soon("room to ask", socket.write_all(request.repeat(*times).as_bytes())).await.unwrap();
        sockets.push(socket);
    }
    let bridge = Bridge::start(&world.setup, &[]).await;
    for id in 0..8 {
        bridge.send(json!({"id": id, "method": "tools/list"})).await;
    }
    (sockets, bridge)
}

fn remove_index(world: &World) {
    shell(&world.home, "rm -f index.db*");
}

pub async fn while_down(world: &World, host: &Host, random: &mut Rng) {
    let has_files = matches!(world.store, Store::Files { .. });
    if has_files && random.bool() {
        cut_power(world, random);
    }
    match random.u32(..8) {
        0 if has_files => remove_index(world),
        1..4 if has_files => harm_index(world, random),
        4 => {
            // Start a host and kill it while it is recovering.
            let mut serve = host.setup.command(&["serve", "--port", "0"]);
            let mut doomed = serve.stdout(Stdio::null()).spawn().unwrap();
            tokio::time::sleep(Duration::from_millis(random.u64(..100))).await;
            doomed.kill().await.unwrap();
        }
        _ => {}
    }
}

/// Simulates a power cut: each log loses a random amount of what was not synced.
fn cut_power(world: &World, random: &mut Rng) {
    for file in fs::read_dir(world.home.join("sessions")).unwrap() {
        let path = file.unwrap().path();
        let (synced, len) = (world.disk.synced_len(&path), path.metadata().unwrap().len());
        if synced < len {
            let file = OpenOptions::new().write(true).open(path).unwrap();
            file.set_len(random.u64(synced..len)).unwrap();
        }
    }
}

fn harm_index(world: &World, random: &mut Rng) {
    const PAGE: u64 = 4096;
    let name = if random.bool() { "index.db" } else { "index.db-wal" };
    let Ok(file) = OpenOptions::new().write(true).open(world.home.join(name)) else { return };
    let at = random.u64(..=file.metadata().unwrap().len() / PAGE) * PAGE;
    let mut garbage = [0; PAGE as usize];
    random.fill(&mut garbage);
    if random.bool() { file.write_all_at(&garbage, at) } else { file.set_len(at) }.unwrap();
}
