//! URLs, and a port that is not Storm's.

use pubsub_core::{Capability, ErrorKind, PubSub};
use pubsub_drpc::DrpcPubSub;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::{ask, assert_error, service_at};

#[test]
fn a_url_is_checked() {
    for url in ["drpc://a", "drpc://a:1/", "drpc://[::1],[::1]:5,b:2?invocations_port=9&poll_interval=1ms"] {
        let capabilities = DrpcPubSub::from_url(url).unwrap().capabilities();
        assert_eq!(capabilities.iter().collect::<Vec<_>>(), [Capability::SingleReply]);
    }
    for (url, complaint) in [
        ("kafka://a", "does not start with drpc://"),
        ("drpc://", "is no DRPC server"),
        ("drpc://a:1,", "is no DRPC server"),
        ("drpc://a:port", "is no DRPC server"),
        ("drpc://a:65535", "is no DRPC server"),
        ("drpc://a/function", "is no DRPC server"),
        ("drpc://me:secret@a", "takes no user"),
        ("drpc://a?timout=1s", "has no option \"timout\""),
        ("drpc://a?timeout=0s", "timeout must be above 0"),
        ("drpc://a?poll_interval=9999years", "at most 7 days"),
        ("drpc://a?max_in_flight=0", "max_in_flight must be 1 to"),
        ("drpc://a?max_buffer_size=100", "max_buffer_size must be"),
    ] {
        assert_error(DrpcPubSub::from_url(url), ErrorKind::Invalid, complaint);
    }
}

#[tokio::test]
async fn a_reply_that_is_not_storms_is_an_error() {
    let framed = |body: &[u8]| {
        let message = [b"\x80\x01\x00\x02\0\0\0\x07execute\0\0\0\0", body].concat();
        [&(message.len() as u32).to_be_bytes(), &message[..]].concat()
    };
    let replies = [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n".to_vec(), ErrorKind::SerDe, "no Thrift frame"),
        (b"\0\0\0\x09cut".to_vec(), ErrorKind::OutcomeUnknown, "hung up"),
        (framed(b"\0"), ErrorKind::SerDe, "holds no result"),
        (framed(b"\x0b\0\0\x7f\xff\xff\xff"), ErrorKind::SerDe, "cannot read the reply"),
        (framed(&b"\x0c\0\0".repeat(100_000)), ErrorKind::SerDe, "cannot read the reply"),
        (framed(b"\x0b\0\0\0\0\0\x02{}\0"), ErrorKind::SerDe, "not Base64"),
        (framed(b"\x0c\0\x02\x0b\0\x01\0\0\0\x02no\0\0"), ErrorKind::PermissionDenied, "refused the call: no"),
    ];
    for (reply, kind, complaint) in replies {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let service = service_at(&listener.local_addr().unwrap().to_string());
        let answer = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            let mut call = vec![0; stream.read_u32().await.unwrap() as usize];
            stream.read_exact(&mut call).await.unwrap();
            stream.write_all(&reply).await.unwrap();
        };
        assert_error(tokio::join!(ask(&service, ""), answer).0, kind, complaint);
    }
}
