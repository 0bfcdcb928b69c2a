use super::*;

const ROUTES: &str = r#"
[[routes]]
condition = { path = "cents", gt = 0 }
destination = "ledger"
delaySeconds = 0.5

[[routes]]
type = "order.*"
destination = "mail"
maxRetries = 0
"#;

#[test]
fn test_prints_a_line_for_each_payload_and_needs_no_store() {
    let desk = Desk::new();
    desk.write("r.toml", ROUTES);
    let ran = desk.feed("routes test r.toml --type order.paid", "\u{feff}{\"cents\": 1}\r\n\r\n7").exits(0, &[]);
    let mail = r#"{"destination":"mail","delaySeconds":0,"maxRetries":0}"#;
    assert_eq!(
        ran.out,
        format!("[{{\"destination\":\"ledger\",\"delaySeconds\":0.5,\"maxRetries\":5}},{mail}]\n[{mail}]\n")
    );
    assert_eq!(
        desk.feed("routes test r.toml", "{}\n{\n")
            .exits(2, &["line 2 of the input is not JSON", "only with --type"])
            .out,
        "[]\n"
    );
    assert!(!desk.0.path().join("shop.db").exists());
}

#[test]
fn test_stops_once_nobody_reads_its_output() {
    let desk = Desk::new();
    desk.write("r.toml", ROUTES);
    let mut child = desk.command("routes test r.toml").spawn().unwrap();
    drop(child.stdout.take());
    let more_than_a_pipe_holds = format!("\"{}\"\n", "x".repeat(1_000)).repeat(4_000);
    let fed = child.stdin.take().unwrap().write_all(more_than_a_pipe_holds.as_bytes());
    assert!(child.wait().unwrap().success() && fed.is_err());
}

#[test]
fn a_malformed_file_changes_nothing_and_a_plan_shows_what_a_sound_one_would() {
    let desk = Desk::new();
    desk.write("r.toml", ROUTES);
    desk.write("bad.toml", &ROUTES.replace("maxRetries", "maxRetrys"));
    desk.write("new.toml", &ROUTES.replace("\"mail\"", "\"post\""));
    desk.run("routes apply r.toml").exits(0, &["+ route order.* → mail, 0 retries"]);
    for command in ["check", "plan", "apply"] {
        desk.run(&format!("routes {command} bad.toml")).exits(1, &["bad.toml:10:1", "did you mean `maxRetries`?"]);
    }
    desk.run("routes plan r.toml").exits(0, &["No changes."]);
    desk.run("events publish order.paid 1").exits(0, &[]);
    desk.run("routes plan new.toml")
        .exits(0, &["- route order.* → mail", "+ route order.* → post", "backlog of 1 dispatch ends misconfigured"]);
    desk.run("routes show").exits(0, &["mail", "not served"]);
    desk.run("routes check r.toml").exits(1, &["nothing serves `ledger`", "nothing serves `mail`"]);
    assert!(desk.command("routes check r.toml").env_remove("SAGALINE_DB").output().unwrap().status.success());
}
