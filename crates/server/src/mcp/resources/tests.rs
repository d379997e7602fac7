use rmcp::model::ErrorCode;
use serde_json::{Value, json};
use wharfd_protocol::Code;

use super::*;
use crate::mcp::testing::{FakeBackend, SESSION};

fn templates() -> Value {
    json!({"templates": [{"name": "rust", "description": ""}]})
}

fn page() -> Value {
    let session = json!({
        "session_id": SESSION, "name": "docs", "owner": "ana", "own": true, "workspace": "/w",
        "busy": false, "closed": false, "updated_at": "",
    });
    json!({"sessions": [session], "next_cursor": "next"})
}

#[tokio::test]
async fn only_the_first_page_has_the_app_and_the_pod_templates() {
    let transcript = &*transcript_uri(SESSION);
    for (cursor, backend, expected) in [
        (
            None,
            FakeBackend::returning([Ok(templates()), Ok(page())]),
            vec![transcript, APP_URI, "wharf://templates/rust"],
        ),
        (
            None,
            FakeBackend::returning([Err(Code::Unavailable), Ok(page())]),
            vec![transcript, APP_URI],
        ),
        (Some("later".into()), FakeBackend::returning([Ok(page())]), vec![transcript]),
    ] {
        let listed = list(&backend.caller(), cursor).await.unwrap();
        assert_eq!(listed.resources.iter().map(|it| &it.uri).collect::<Vec<_>>(), expected);
        assert_eq!(listed.next_cursor.as_deref(), Some("next"));
    }
}

#[tokio::test]
async fn the_app_and_a_pod_template_are_read_as_text() {
    for (uri, text) in [
        (APP_URI, web::APP),
        ("wharf://templates/rust", "A pod template: pass template \"rust\" to session_new."),
    ] {
        let read = read(&FakeBackend::returning([Ok(templates())]).caller(), uri).await.unwrap();
        assert_eq!(json!(read.contents)[0]["text"], text);
    }
}

#[tokio::test]
async fn a_missing_resource_is_reported_with_its_uri() {
    for uri in ["file:///a", "wharf://templates/go", "wharf://sessions/none/transcript"] {
        let error =
            read(&FakeBackend::returning([Ok(templates())]).caller(), uri).await.unwrap_err();
        assert_eq!(
            (error.code, error.data),
            (ErrorCode::RESOURCE_NOT_FOUND, Some(json!({"uri": uri})))
        );
    }
}
