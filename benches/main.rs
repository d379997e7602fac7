//! Measures the figures in `docs/performance.md`. `benches/run` installs the programs that Wharf is
//! compared with, and then runs this.

#[path = "../tests/support/mod.rs"]
mod support;

mod calls;
mod checkpoints;
mod client;
mod cost;
mod figures;
mod peers;
mod pods;
mod replay;
mod repository;
mod scale;
mod terminals;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if wanted.first().is_some_and(|first| first == peers::SERVE_PLAIN_AXUM) {
        return peers::serve_plain_axum(&wanted[1], &wanted[2]);
    }
    let in_cluster = std::env::var_os("WHARF_VOLUMES").is_some();
    let groups: [(&str, futures::future::LocalBoxFuture<()>); 19] = [
        ("http", Box::pin(calls::over_http())),
        ("stdio", Box::pin(calls::over_stdio())),
        ("turns", Box::pin(calls::sessions_and_turns())),
        ("in-flight", Box::pin(calls::turns_in_flight())),
        ("handshakes", Box::pin(scale::handshakes())),
        ("sessions", Box::pin(scale::sessions())),
        ("sessions-postgres", Box::pin(scale::sessions_on_postgres())),
        ("log", Box::pin(scale::long_log())),
        ("search", Box::pin(checkpoints::search())),
        ("size", Box::pin(cost::of_size())),
        ("age", Box::pin(cost::of_age())),
        ("crowd", Box::pin(cost::of_other_sessions())),
        ("neighbours", Box::pin(cost::of_other_work())),
        ("diffs", Box::pin(checkpoints::diffs())),
        ("apply", Box::pin(checkpoints::apply())),
        ("isolate", Box::pin(checkpoints::isolate())),
        ("isolate-large", Box::pin(checkpoints::isolate_large())),
        ("terminals", Box::pin(terminals::run())),
        ("pods", Box::pin(pods::run())),
    ];
    for (name, group) in groups {
        if (wanted.is_empty() || wanted.iter().any(|it| it == name))
            && in_cluster == (name == "pods")
        {
            group.await;
        }
    }
}
