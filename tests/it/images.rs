//! Images in the built-in agent's prompts.

use crate::support::*;

fn make_image() -> String {
    format!("echo {PNG} | base64 -d > shot.png; echo words > notes.txt")
}

#[tokio::test]
async fn an_image_reaches_each_provider_and_stays_as_it_was_sent() {
    for wire in Wire::ALL {
        let (mut host, model) = Host::with_model(wire).await;
        let session = host.open_on("s", &make_image()).await;
        let turn =
            session.call("session_prompt", json!({"text": "Look.", "images": ["shot.png"]})).await;
        assert_eq!(turn["final_text"], "echo: Look.");
        std::fs::remove_file(session.root.join("shot.png")).unwrap();
        host.crash().await;
        session.prompt("And now?").await;
        assert!(model.requests().iter().all(|request| request.has(PNG)), "{wire:?}");
    }
}

#[tokio::test]
async fn what_is_not_an_image_is_refused_before_a_turn_starts() {
    let (host, _model) = Host::with_model(Wire::Chat).await;
    let session = host.open_on("s", &make_image()).await;
    for (images, code, cause) in [
        (json!(["notes.txt"]), "invalid_argument", "notes.txt is not a PNG"),
        (
            json!(["shot.png", "data:image/png;base64,AAAA"]),
            "invalid_argument",
            "Image 2 is not a PNG",
        ),
        (json!(["data:image/png,raw"]), "invalid_argument", "not in base64"),
        (json!(["shot.jpg"]), "not_found", "shot.png"),
        (json!(vec!["shot.png"; 9]), "invalid_argument", "at most 8"),
    ] {
        let prompt = json!({"text": "Look.", "images": images});
        assert_has!(session.fails("session_prompt", prompt, code).await, cause);
    }
    assert!(session.entries("turn_started").await.is_empty());
}

#[tokio::test]
async fn a_model_that_refuses_images_still_gets_the_text() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    model.refuse(400, "This model does not support image input", |request| request.has(PNG));
    let session = host.open_on("s", &make_image()).await;
    let turn =
        session.call("session_prompt", json!({"text": "Look.", "images": ["shot.png"]})).await;
    assert_has!(turn["warnings"], "not shown an image");
    assert_eq!(model.refusals(), 1);
    assert_eq!(session.prompt("Go on.").await["final_text"], "echo: Go on.");
    assert_eq!(model.refusals(), 0);
}

#[tokio::test]
async fn the_cli_and_an_editor_send_images_that_are_not_in_the_workspace() {
    let (host, model) = Host::with_model(Wire::Chat).await;
    host.setup.folder("desk", &make_image());
    let session = host.scratch().await;
    host.setup.stdout(&["prompt", &session.id, "--image", "desk/shot.png", "Look."]).await;
    assert!(model.last().has(PNG));
    let (code, _, error) =
        host.setup.cli(&["prompt", &session.id, "--image", "gone.png", "x"], b"").await;
    assert!(code == 2 && error.contains("gone.png cannot be read"), "{code}: {error}");

    let (session, editor) = (host.scratch().await, Bridge::spawn(&host.setup, "acp", &[]));
    let prompt = json!([{"type": "image", "mimeType": "image/png", "data": PNG}]);
    let params = json!({"sessionId": session.id, "prompt": prompt});
    editor.send(json!({"id": 1, "method": "session/prompt", "params": params})).await;
    assert_eq!(editor.until(|it| it["id"] == 1).await["result"]["stopReason"], "end_turn");
    assert!(model.last().has(PNG) && !model.last().has("Look."));
}
