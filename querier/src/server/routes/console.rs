//! The console's files. They hold no data, so they need no token.

use std::hash::{DefaultHasher, Hasher};

use axum::Router;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, ETAG, IF_NONE_MATCH, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

/// Nothing inline, nothing from elsewhere, no frames, and no way to turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const TEXT: &str = "text/plain; charset=utf-8";

struct File {
    path: &'static str,
    kind: &'static str,
    content: &'static [u8],
}

#[cfg(feature = "console")]
macro_rules! bundled {
    ($name:literal, $kind:expr) => {
        File {
            path: concat!("/console/", $name),
            kind: $kind,
            content: include_bytes!(concat!(env!("OUT_DIR"), "/console/dist/", $name)),
        }
    };
}

#[cfg(feature = "console")]
static FILES: &[File] = &[
    File { path: "/", ..bundled!("index.html", "text/html; charset=utf-8") },
    bundled!("main.js", "text/javascript; charset=utf-8"),
    bundled!("main.css", "text/css; charset=utf-8"),
    bundled!("icon.svg", "image/svg+xml"),
    bundled!("inter-latin-wght-normal.woff2", "font/woff2"),
    bundled!("jetbrains-mono-latin-wght-normal.woff2", "font/woff2"),
    bundled!("licenses.txt", TEXT),
];

#[cfg(not(feature = "console"))]
static FILES: &[File] = &[File {
    path: "/",
    kind: TEXT,
    content: b"This is querier. Its API is under /v1, and /openapi.json describes it.\n\n\
        It was built without its console. To get that here, install Node.js and npm, and run:\n\n    \
        cargo run --release --features console -- serve\n",
}];

pub(super) fn paths() -> impl Iterator<Item = &'static str> {
    FILES.iter().map(|file| file.path)
}

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |router, file| {
        let mut hasher = DefaultHasher::new();
        hasher.write(file.content);
        let tag = format!("\"{:x}\"", hasher.finish());
        router.route(file.path, get(async move |request: HeaderMap| file.respond(&tag, &request)))
    })
}

impl File {
    /// A browser asks each time whether its copy still holds, so a new server never runs an old console.
    fn respond(&self, tag: &str, request: &HeaderMap) -> Response {
        let headers = [
            (CONTENT_TYPE, self.kind),
            (ETAG, tag),
            (CACHE_CONTROL, "no-cache"),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (REFERRER_POLICY, "same-origin"),
        ];
        match request.get(IF_NONE_MATCH) {
            Some(known) if known == tag => (StatusCode::NOT_MODIFIED, headers).into_response(),
            _ => (headers, self.content).into_response(),
        }
    }
}
