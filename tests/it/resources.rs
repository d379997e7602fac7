use futures::StreamExt;

use crate::support::*;

const UPDATED: &str = "notifications/resources/updated";

#[tokio::test]
async fn a_transcript_is_a_resource() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open(json!({"scratch": true, "name": "docs"})).await;
    session.prompt("Say hello").await;
    let listed = host.client.request("resources/list", json!({})).await;
    assert_eq!(each(&listed["resources"], "uri"), [&session.transcript_uri(), "ui://wharf/app"]);
    let by_name = json!({"uri": "wharf://sessions/docs/transcript"});
    let read = host.client.request("resources/read", by_name.clone()).await["contents"].take();
    assert_has!(read[0]["text"], "Say hello\n\n## Agent\n\necho: Say hello");
    let bridge = Bridge::start(&host.setup, &[]).await;
    assert_eq!(bridge.request("resources/read", by_name).await["contents"], read);
    let missing = json!({"uri": "wharf://sessions/none/transcript"});
    assert_eq!(host.client.response("resources/read", missing).await["error"]["code"], -32602);
}

#[tokio::test]
async fn a_listener_hears_when_a_transcript_grows() {
    let host = Host::start().await;
    let session = host.scratch().await;
    let listen = json!({"notifications": {"resourceSubscriptions": [session.transcript_uri()]}});
    let messages = host.client.stream("subscriptions/listen", listen).await;
    let mut updates = messages.filter(|message| std::future::ready(message["method"] == UPDATED));
    soon("the first update", updates.next()).await.unwrap();
    session.write("a", "").await;
    let update = soon("an update", updates.next()).await.unwrap();
    assert_eq!(update["params"]["uri"], session.transcript_uri());
}

#[tokio::test]
async fn a_subscription_on_the_bridge_outlives_the_host() {
    let mut host = Host::start().await;
    let (session, bridge) = (host.scratch().await, Bridge::start(&host.setup, &[]).await);
    let subscribe = json!({"id": 1, "method": "resources/subscribe", "params": {"uri": session.transcript_uri()}});
    bridge.send(subscribe).await;
    let update = || bridge.until(|message| message["method"] == UPDATED);
    update().await;
    host.crash().await;
    update().await;
    session.write("a", "").await;
    assert_eq!(update().await["params"]["uri"], session.transcript_uri());
}
