//! An HTTP proxy. It tunnels with `CONNECT`, which serves HTTPS and SSH, and it forwards plain HTTP.

use std::convert::Infallible;
use std::sync::Arc;

use http_body_util::Either;
use hyper::body::{Body, Incoming};
use hyper::header::{CONNECTION, HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode, Uri, client, server, upgrade};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio_util::either::Either as Stream;

use super::Slot;
use super::dial::{Dialed, Dialer, Failure};
use super::relay::relay;

/// The body is a server's, or the proxy's own text.
type Reply = Response<Either<Incoming, String>>;

pub(super) async fn serve(dialer: Arc<Dialer>, stream: TcpStream, slot: Slot) {
    let respond = |request: Request<Incoming>| async {
        let reply = match *request.method() {
            Method::CONNECT => tunnel(&dialer, request, slot.clone()).await,
            _ => forward(&dialer, request).await,
        };
        Ok::<_, Infallible>(reply.unwrap_or_else(explain))
    };
    let mut server = server::conn::http1::Builder::new();
    let server = server.preserve_header_case(true).half_close(true);
    let _ =
        server.serve_connection(TokioIo::new(stream), service_fn(respond)).with_upgrades().await;
}

async fn tunnel(dialer: &Dialer, request: Request<Incoming>, slot: Slot) -> Result<Reply, Failure> {
    let asked = request.uri().authority().ok_or(Failure::BadRequest("CONNECT needs a host."))?;
    let server = match dialer.dial(asked, true).await? {
        (_, Dialed::Direct(stream)) => Stream::Left(stream),
        (destination, Dialed::Upstream(stream, credentials)) => {
            let connect = Request::connect(&destination).header(HOST, &destination);
            let connect = connect.body(String::new()).map_err(std::io::Error::other)?;
            let response = send(stream, connect, credentials).await?;
            if !response.status().is_success() {
                return Err(Failure::Unreachable(format!(
                    "the host's own proxy answered {} for {destination}",
                    response.status()
                )));
            }
            Stream::Right(TokioIo::new(upgrade::on(response).await?))
        }
    };
    tokio::spawn(async move {
        if let Ok(client) = upgrade::on(request).await.map(TokioIo::new) {
            relay(client, server).await;
        }
        drop(slot);
    });
    Ok(Response::new(Either::Right(String::new())))
}

async fn forward(dialer: &Dialer, mut request: Request<Incoming>) -> Result<Reply, Failure> {
    const NEEDS_URL: Failure =
        Failure::BadRequest("This is a proxy. Send it a whole http:// URL, or CONNECT.");
    let uri = request.uri().clone();
    let asked = uri.authority().filter(|_| uri.scheme_str() == Some("http")).ok_or(NEEDS_URL)?;
    let (destination, dialed) = dialer.dial(asked, false).await?;
    let host = destination.strip_suffix(":80").unwrap_or(&destination);
    let path = uri.path_and_query().map_or("/", |it| it.as_str());
    let (stream, target, credentials) = match dialed {
        Dialed::Direct(stream) => (stream, path.to_owned(), None),
        Dialed::Upstream(stream, it) => (stream, format!("http://{host}{path}"), it),
    };
    *request.uri_mut() = target.parse::<Uri>().map_err(|_| NEEDS_URL)?;
    let headers = request.headers_mut();
    // A server with several sites chooses by this header, so it must name the host that was judged.
    headers.insert(HOST, host.parse().map_err(|_| NEEDS_URL)?);
    headers.remove(PROXY_AUTHORIZATION);
    headers.remove("proxy-connection");
    Ok(send(stream, request, credentials).await?.map(Either::Left))
}

/// Sends one request on a new connection. `credentials` are for the host's own proxy.
async fn send<B>(
    stream: TcpStream,
    mut request: Request<B>,
    credentials: Option<HeaderValue>,
) -> hyper::Result<Response<Incoming>>
where
    B: Body<Data: Send, Error: std::error::Error + Send + Sync> + Send + 'static,
{
    request.headers_mut().extend(credentials.map(|it| (PROXY_AUTHORIZATION, it)));
    let mut client = client::conn::http1::Builder::new();
    let (mut sender, connection) =
        client.preserve_header_case(true).handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection.with_upgrades());
    sender.send_request(request).await
}

fn explain(failure: Failure) -> Reply {
    let (status, text) = match failure {
        Failure::BadRequest(why) => (StatusCode::BAD_REQUEST, why.into()),
        Failure::Refused(why) => (StatusCode::FORBIDDEN, why),
        Failure::Unreachable(why) => (StatusCode::BAD_GATEWAY, why),
    };
    let mut reply = Response::new(Either::Right(format!("Wharf's proxy: {text}\n")));
    *reply.status_mut() = status;
    reply.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    reply
}
