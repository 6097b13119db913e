use std::time::Duration;

use pubsub_core::backend::UrlOptions;

fn refusal(url: &str) -> String {
    let take_all = |mut url: UrlOptions| {
        url.take::<u32>("partitions")?;
        url.take_secret("token")?;
        url.finish()
    };
    UrlOptions::parse(url).and_then(take_all).unwrap_err().to_string()
}

#[test]
fn options_are_decoded_and_parsed() {
    let mut url = UrlOptions::parse("ACME://me:p%40ss+@a:1,b:2/x?wait=1m&size=2KiB&x.y=a%26b+c").unwrap();
    assert_eq!((url.scheme(), url.location()), ("acme", "a:1,b:2/x"));
    assert_eq!(url.take_credentials(), Some(("me".into(), "p@ss+".into())));
    assert_eq!(url.take_duration("wait").unwrap(), Some(Duration::from_secs(60)));
    assert_eq!(url.take_size("size").unwrap(), Some(2048));
    assert_eq!(url.take_matching(|name| name.contains('.')), [("x.y".into(), "a&b+c".into())]);
    url.finish().unwrap();
    assert_eq!(UrlOptions::parse("acme://h:1?user=a@b.c").unwrap().location(), "h:1");
    assert_eq!(UrlOptions::parse("sqlite:///home/a@b/x.db").unwrap().location(), "/home/a@b/x.db");
}

#[test]
fn mistakes_are_named() {
    assert_eq!(
        refusal("acme://h?partition=4"),
        "acme://h has no option \"partition\"; its options are: partitions, token, token_env, token_file"
    );
    assert!(refusal("acme://h?partitions=x").starts_with("option \"partitions\" of acme://h cannot be \"x\""));
    assert!(refusal("acme://h?partitions=1&partitions=2").contains("twice"));
    assert!(refusal("acme://h?token_env=PUBSUB_TEST_UNSET").contains("PUBSUB_TEST_UNSET"));
    assert!(refusal("localhost:9092").contains("scheme"));
}

#[test]
fn secrets_never_show() {
    for url in [
        "acme://me:hunter2@h",
        "acme://me:hunter2/x@h",
        "acme://me:hunter2?x@h",
        "acme://me:hunter2?x=y@h",
        "acme://me:hunter2?x&y@h",
        "acme://h?tokn=hunter2",
        "acme://h?token=hunter2&token_env=X",
        "me:hunter2@h",
    ] {
        assert!(!refusal(url).contains("hunter2"), "{url}");
        assert!(!format!("{:?}", UrlOptions::parse(url)).contains("hunter2"), "{url}");
    }
}

#[test]
fn secrets_come_from_the_environment() {
    let mut url = UrlOptions::parse("acme://h?token_env=CARGO_PKG_NAME").unwrap();
    let token = url.take_secret("token").unwrap().unwrap();
    assert_eq!((token.expose(), format!("{token:?}").as_str()), ("pubsub-core", "<secret>"));
}
