//! A server that receives notifications.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};

use super::*;

#[derive(Default)]
struct State {
    /// The status to answer with. With `None`, no answer ever comes.
    status: Option<u16>,
    received: Vec<Value>,
}

pub struct Webhooks {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Webhooks {
    pub async fn answering(status: Option<u16>) -> Self {
        let state = Arc::new(Mutex::new(State { status, received: Vec::new() }));
        let shared = state.clone();
        let receive = async move |headers: HeaderMap, body: String| {
            let mut event: Value = body.parse().unwrap();
            assert_eq!(headers["webhook-id"], text(&event["id"]));
            let status = {
                let mut state = shared.lock().unwrap();
                event["answered"] = json!(state.status);
                state.received.push(event);
                state.status
            };
            let Some(status) = status else { return std::future::pending().await };
            StatusCode::from_u16(status).unwrap()
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/hook?token=hush", listener.local_addr().unwrap());
        let router = axum::Router::new().route("/hook", axum::routing::post(receive));
        tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        Self { url, state }
    }

    pub fn table(&self) -> String {
        format!("[[notify]]\nurl = {:?}\n", self.url)
    }

    pub fn answer(&self, status: u16) {
        self.state.lock().unwrap().status = Some(status);
    }

    /// Every event so far, each with the status that it was `answered` with.
    pub fn received(&self) -> Vec<Value> {
        self.state.lock().unwrap().received.clone()
    }

    /// Like `received`, but also forgets the events.
    pub fn take(&self) -> Vec<Value> {
        std::mem::take(&mut self.state.lock().unwrap().received)
    }

    pub async fn at_least(&self, count: usize) -> Vec<Value> {
        until("a notification", async || self.received().len() >= count).await;
        self.received()
    }
}
