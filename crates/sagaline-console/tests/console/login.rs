//! Tokens, login links and sessions.

use sagaline_console::Token;

use crate::support::{ADMIN, Answer, READER, Rig};

fn cookie(answer: &Answer) -> &str {
    answer.header("set-cookie").split(';').next().unwrap()
}

#[test]
fn a_weak_secret_is_refused_and_no_secret_is_shown() {
    assert_eq!(Token::new("short").unwrap_err().to_string(), "a token needs 16 characters or more, and this has 5");
    assert!(Token::new("sixteen letters and spaces").is_err());
    assert_eq!(Token::new(format!("{ADMIN}\r\n")).unwrap().secret(), ADMIN);
    let token = Token::random();
    assert_ne!(token.secret(), Token::random().secret());
    assert!(!format!("{token:?} {}", token.login_path()).contains(token.secret()));
}

#[tokio::test]
async fn a_link_gives_a_session_with_its_token_s_rights() {
    let rig = Rig::new().await;
    let answer = rig.call("", "GET", &format!("/{}", Token::new(READER).unwrap().login_path()), &[], "").await;
    assert_eq!((answer.status, answer.header("location")), (303, "/ops/overview"));
    let set = answer.header("set-cookie");
    assert!(set.ends_with("Path=/ops; Max-Age=604800; HttpOnly; SameSite=Lax") && !set.contains(READER), "{set}");

    let session = [("cookie", &*format!("other=1; {}", cookie(&answer)))];
    rig.call("", "GET", "/runs", &session, "").await.says(200, "Read-only");
    rig.call("", "POST", "/api/sagas/echo/runs", &session, "1").await.json(403);
}

#[tokio::test]
async fn a_ticket_is_good_only_as_it_was_issued() {
    let rig = Rig::new().await;
    let link = format!("/{}", Token::new(ADMIN).unwrap().login_path());
    let (_, ticket) = link.split_once('=').unwrap();
    let logged_in = rig.call("", "GET", &link, &[], "").await;
    let (_, session) = cookie(&logged_in).split_once('=').unwrap();

    let prolonged = format!("/login?ticket=9{ticket}");
    for bad in [prolonged, format!("/login?ticket={session}"), format!("/{}", Token::random().login_path())] {
        assert_eq!(rig.call("", "GET", &bad, &[], "").await.says(401, "This link").header("set-cookie"), "");
    }
    rig.call("", "GET", "/api/runs", &[("cookie", &format!("sagaline-7000={ticket}"))], "").await.json(401);
}

#[tokio::test]
async fn logging_in_leads_back_to_the_page_that_was_asked_for_and_never_elsewhere() {
    let rig = Rig::new().await;
    rig.call("", "GET", "/runs?status=stuck", &[], "").await.says(401, r#"name="next" value="runs?status=stuck""#);
    // Only a form can go there, so it is no page to come back to.
    rig.call("", "POST", "/logout", &[], "").await.says(401, r#"name="next" value="""#);
    let leads = [
        ("runs%3Fstatus=stuck", "/ops/runs?status=stuck"),
        ("//example.com", "/ops/overview"),
        ("a%0D%0Ab:c", "/ops/overview"),
    ];
    for (next, location) in leads {
        let behind_tls = [("x-forwarded-proto", "https")];
        let answer = rig.call("", "POST", "/login", &behind_tls, &format!("token={ADMIN}&next={next}")).await;
        assert_eq!(answer.header("location"), location);
        assert!(answer.header("set-cookie").ends_with("; Secure"));
    }
    rig.call("", "POST", "/login", &[], &"x".repeat(100_000)).await.says(413, "over the limit");
}
