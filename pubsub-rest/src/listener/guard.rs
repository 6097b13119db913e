//! Who may ask: the token, and the checks that keep a web page from driving a local server.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use pubsub_core::backend::Secret;
use pubsub_core::{Error, ErrorKind, Result};
use subtle::ConstantTimeEq;

use super::{ListenerBuilder, Refusal};

pub(super) async fn check(State(settings): State<Arc<ListenerBuilder>>, request: Request, next: Next) -> Response {
    if let Err(error) = check_site(&settings, request.headers()) {
        return Refusal::from(error).into_response();
    }
    if let Some(token) = &settings.token
        && !settings.public_paths.iter().any(|path| path == request.uri().path())
        && !bears(request.headers(), token)
    {
        let message = "the token is missing or wrong: send it as `Authorization: Bearer TOKEN`";
        let refusal = Refusal::new(StatusCode::UNAUTHORIZED, ErrorKind::PermissionDenied, message);
        return ([(WWW_AUTHENTICATE, "Bearer")], refusal).into_response();
    }
    next.run(request).await
}

fn check_site(settings: &ListenerBuilder, headers: &HeaderMap) -> Result<()> {
    let deny = |message| Err(Error::new(ErrorKind::PermissionDenied, message));
    let is_allowed = |name: &str| settings.allowed_hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(name));
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let host = host.ok_or_else(|| Error::invalid("the request has no valid Host header"))?;

    // A page can point a name of its own at this server, but it cannot know the token.
    let name = host.host();
    let is_fixed = name.eq_ignore_ascii_case("localhost") || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    if settings.token.is_none() && !is_fixed && !is_allowed(name) {
        return deny(format!("Host {name:?} is not among this server's allowed hosts: use its address, or allow it"));
    }
    for origin in headers.get_all(ORIGIN) {
        let page = Uri::try_from(origin.as_bytes()).ok().filter(|uri| uri.scheme().is_some());
        if !page.as_ref().and_then(Uri::authority).is_some_and(|page| *page == host || is_allowed(page.host())) {
            return deny(format!("a web page with the Origin {origin:?} may not use this server"));
        }
    }
    Ok(())
}

fn bears(headers: &HeaderMap, token: &Secret) -> bool {
    let given = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    given.is_some_and(|(scheme, given)| {
        scheme.eq_ignore_ascii_case("bearer") && given.trim_start().as_bytes().ct_eq(token.expose().as_bytes()).into()
    })
}
