//! The dashboard and the MCP App in headless Chromium. The browser scripts are in
//! `components/scenes`. They send this test one-line requests for whatever a browser cannot do.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::oidc::Provider;
use crate::support::*;
use crate::{installed, node, proxy};

pub async fn play_on(mut host: Host, model: &Model, scene: &str) {
    let url = host.client.url();
    let port = url.rsplit(':').next().unwrap().parse().unwrap();
    let config = std::fs::read_to_string(host.setup.home().join("config.toml")).unwrap_or_default();
    let public_url = config.split('"').nth(1).filter(|_| config.starts_with("public_url"));
    let stage = json!({"url": url, "publicUrl": public_url, "token": host.setup.token(), "chromium": installed("chromium")});
    let mut command = node(&format!("scenes/{scene}.cjs"));
    let command = command.arg(stage.to_string()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut player = command.spawn().unwrap();
    let mut answers = player.stdin.take().unwrap();
    let mut requests = BufReader::new(player.stdout.take().unwrap()).lines();
    let mut speech = None;
    while let Some(line) = soon(scene, requests.next_line()).await.unwrap() {
        let (request, mut answer): (Value, _) = (line.parse().unwrap(), Value::Null);
        let (first, second) = (&request[1], &request[2]);
        match text(&request[0]) {
            "wharf" => {
                let arguments: Vec<_> = list(first).iter().map(text).collect();
                answer = host.setup.stdout(&arguments).await.trim().into();
            }
            "folder" => answer = json!(host.setup.folder(text(first), text(second))),
            "model says" => model.queue([Answer::say(text(first))]),
            "model calls" => {
                model.queue([Answer::call(text(first), &second.to_string())]);
            }
            "model fails" => model.queue([Answer::error(400, "No credit")]),
            "model begins" => speech = Some(model.speak()),
            "model goes on" => speech.as_ref().unwrap()(first.as_str()),
            "kill" => host.kill().await,
            "revive" => host.revive_on(port).await,
            _ => panic!("the scene asks for {request}"),
        }
        answers.write_all(format!("{answer}\n").as_bytes()).await.unwrap();
    }
    assert!(player.wait().await.unwrap().success(), "the scene {scene} failed, as printed above");
}

async fn play(scene: &str) {
    let model = Model::start(Wire::Chat).await;
    // A scene may start the host again on the same port.
    let host = Setup::new().model(&model).start_on(free_address().port()).await;
    play_on(host, &model, scene).await;
}

#[tokio::test]
async fn a_person_prompts_approves_reviews_and_types_in_a_terminal() {
    play("work").await;
}

#[tokio::test]
async fn a_person_steers_cancels_rewinds_forks_and_applies() {
    play("review").await;
}

#[tokio::test]
async fn the_list_is_live_paged_and_searchable_by_keyboard_and_on_a_phone() {
    play("list").await;
}

#[tokio::test]
async fn a_reader_gets_no_controls_and_is_signed_out_when_revoked() {
    play("sharing").await;
}

#[tokio::test]
async fn the_page_recovers_from_a_restart() {
    play("restart").await;
}

#[tokio::test]
async fn a_person_attaches_an_image_and_denies_with_a_reason() {
    play("images").await;
}

#[tokio::test]
async fn nothing_is_done_that_the_page_has_not_shown() {
    play("unseen").await;
}

#[tokio::test]
async fn signs_are_true_and_input_is_not_lost() {
    play("signs").await;
}

#[tokio::test]
async fn a_days_work_is_reviewed_and_landed_in_views_that_pass_an_audit() {
    play("day").await;
}

#[tokio::test]
async fn single_sign_on_works_behind_nginx_with_tls() {
    let (model, address) = (Model::start(Wire::Chat).await, free_address());
    let public_url = format!("https://{}:{}", proxy::NAME, address.port());
    let setup = Setup::new().model(&model);
    let (_provider, host) =
        Provider::with_host_at(setup, "client_id = 'public'", Some(public_url)).await;
    let _nginx = proxy::nginx(&host, address).await;
    play_on(host, &model, "tls").await;
}

#[tokio::test]
async fn markup_stays_text() {
    play("markup").await;
}

#[tokio::test]
async fn the_app_works_in_a_host_built_on_ext_apps() {
    play("app").await;
}

#[tokio::test]
async fn single_sign_on_works_in_tabs_side_by_side() {
    let model = Model::start(Wire::Chat).await;
    let setup = Setup::new().model(&model);
    let (_provider, host) = Provider::with_host(setup, "client_id = 'public'").await;
    play_on(host, &model, "tabs").await;
}

#[tokio::test]
async fn single_sign_on_works_with_a_client_secret_and_explains_refusals() {
    let model = Model::start(Wire::Chat).await;
    let keys = "client_id = 'confidential'\nclient_secret_env = 'SECRET'";
    let (_provider, host) =
        Provider::with_host(Setup::new().env("SECRET", "s3cret +/%"), keys).await;
    play_on(host, &model, "refusals").await;
}
